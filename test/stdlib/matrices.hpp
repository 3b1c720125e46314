// Seeded matrices, and comparisons of their values and derivatives.
#pragma once

#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include "algebra/operations.hpp"
#include "graph/errors.hpp"
#include "graph/plain_evaluator.hpp"
#include "graph/recording.hpp"
#include "stdlib/built_in.hpp"

namespace stanc {

/// Elements are uniform on (-1, 1).
inline RealMatrix random_matrix(int rows, int cols, int seed = 0) {
  Rng rng(seed, rows * 1000 + cols);
  return tabulate(rows, cols, [&](int, int) { return 2 * rng.uniform() - 1; });
}

inline RealMatrix positive_definite(const RealMatrix& root) {
  return times_own_transpose(root) + identity(root.rows());
}

inline Value matrix_of(int rows, int cols, const std::vector<Real>& elements) {
  return RealMatrix(rows, cols, elements).as();
}

inline std::vector<Real> flattened(const Value& value) {
  std::vector<Real> reals;
  value.flatten_into(reals);
  return reals;
}

inline void expect_close(Reals actual, Reals expected, double tolerance = 1e-10) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t k = 0; k < actual.size(); ++k) {
    const double wanted = expected[k].constant();
    ASSERT_NEAR(actual[k].constant(), wanted, tolerance * (1 + std::abs(wanted))) << "element " << k;
  }
}

inline void expect_close(const RealMatrix& actual, const RealMatrix& expected, double tolerance = 1e-10) {
  EXPECT_EQ(actual.rows(), expected.rows());
  expect_close(actual.reals(), expected.reals(), tolerance);
}

enum class Pullback : bool { Absent, Present };

/// Holds the gradient of a random weighting of the results against a central difference in a random
/// direction, and the gradient recorded as a formula against that of the blocks' own reverse pass.
inline void expect_derivatives(const std::function<Value(const RealMatrix&)>& function, const RealMatrix& at,
                               Pullback pullback = Pullback::Present) {
  const auto weighted = [&](Reals x) {
    const std::vector<Real> results = flattened(function({at.rows(), at.cols(), x}));
    return dot(random_matrix(static_cast<int>(results.size()), 1, 7).reals(), results);
  };
  const Recording recording = record(at.reals().size(), [&](Reals x) {
    const std::vector<Real> result{weighted(x)};
    return pullback == Pullback::Present ? concatenated(result, differentiate(result[0], x)) : result;
  });
  PlainEvaluator evaluator(*recording.graph, as_doubles(at.reals()));
  evaluator.catch_up();
  ASSERT_TRUE(evaluator.passes_checks());
  EXPECT_NEAR(evaluator.value(recording.outputs[0]), weighted(at.reals()).constant(), 1e-8);
  std::vector<double> gradient(at.reals().size());
  evaluator.reverse(Reals(recording.outputs).first(1), std::vector{1.0}, gradient);

  constexpr double kStep = 1e-6;
  const RealMatrix step = kStep * random_matrix(at.rows(), at.cols(), 8);
  const double rise = (weighted((at + step).reals()) - weighted((at - step).reals())).constant() / 2 / kStep;
  const double slope =
      dot(step.reals(), std::vector<Real>(gradient.begin(), gradient.end())).constant() / kStep;
  EXPECT_NEAR(slope, rise, 1e-6 * (1 + std::abs(rise)));
  for (std::size_t k = 1; k < recording.outputs.size(); ++k) {
    ASSERT_NEAR(evaluator.value(recording.outputs[k]), gradient[k - 1],
                1e-9 * (1 + std::abs(gradient[k - 1])));
  }
}

struct InvalidCall {
  std::string name;
  std::vector<Value> arguments;
  std::string mentions;
};

inline void expect_refused(const std::vector<InvalidCall>& calls) {
  for (const InvalidCall& invalid : calls) {
    SCOPED_TRACE(invalid.name);
    expect_complaint(invalid.mentions, [&] { built_in(invalid.name, invalid.arguments); });
  }
}

}  // namespace stanc
