// The pass for chains of log_sum_exp has to recognise what the built-ins record.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"
#include "tape/program.hpp"

namespace stanc {
namespace {

/// `step` sets b from a, the emissions e and the log transitions L. Its extra terms go to `scale`.
std::string program(std::string_view step) {
  return fmt::format(R"(
      parameters {{ array[3] simplex[3] A; vector[3] mu; }}
      transformed parameters {{
        real scale = 0;
        vector[3] a = mu;
        array[30] simplex[3] filtered;
        for (t in 1:30) {{
          matrix[3, 3] L;
          vector[3] b, e;
          for (k in 1:3) {{
            L[k] = log(A[k])';
            e[k] = normal_lpdf(5 * sin(t) | mu[k], 0.1);
          }}
          {}
          a = b;
          filtered[t] = softmax(a);
        }}
      }}
      model {{ target += scale + log_sum_exp(a); }})",
                     step);
}

TEST(ForwardAlgorithm, IsOneCircuitHoweverItIsWritten) {
  const Numbers point{0.3, -1, 2, 0.5, -0.2, 0.1, -3, 0.4, 4};
  Compiled plain(program("b = log((exp(a - max(a))' * exp(L))') + max(a) + e;"));
  const double density = plain.lp(point);
  const std::string vectors = "for (k in 1:3) b[k] = log_sum_exp(a + L[, k]) + e[k];";
  const std::vector<std::string> steps{
      vectors,
      vectors + "scale += log_sum_exp(b); b -= log_sum_exp(b);",
      vectors + "scale += log_sum_exp(b); b = log_softmax(b);",
      R"(for (k in 1:3) {
           array[3] real acc;
           for (j in 1:3) acc[j] = a[j] + L[j, k] + e[k];
           b[k] = log_sum_exp(acc);
         })",
      "b = rep_vector(negative_infinity(), 3); for (j in 1:3) b = log_sum_exp(b, a[j] + L[j]' + e);",
      R"(for (k in 1:3) {
           real w = A[1, k] + A[2, k];
           b[k] = e[k] + log_sum_exp(log(w) + log_mix(A[1, k] / w, a[1], a[2]), a[3] + L[3, k]);
         })"};
  for (const std::string& step : steps) {
    SCOPED_TRACE(step);
    Compiled compiled(program(step));
    EXPECT_NEAR(compiled.lp(point), density, 1e-12 * std::fabs(density));
    for (std::size_t k = 0; k < point.size(); ++k)
      EXPECT_NEAR(compiled.gradient[k], plain.gradient[k], 1e-9 * (1 + std::fabs(plain.gradient[k])));
    const Tape tape(compiled.model->record(Computation::LogDensity), TapeMode::LogDensity);
    EXPECT_EQ(
        std::ranges::count_if(tape.program().block_steps,
                              [](const BlockStep& each) { return each.block->name().starts_with("chain"); }),
        1);
  }
}

}  // namespace
}  // namespace stanc
