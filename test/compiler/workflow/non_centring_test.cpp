// Funnels written in each way that automatic non-centring reads. Without data, each scale keeps its prior.
#include <cmath>

#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"
#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

struct Funnel {
  std::string name, declaration, prior;
};

class NonCentring : public testing::TestWithParam<Funnel> {};

TEST_P(NonCentring, LeavesTheScaleItsPrior) {
  const Compiled compiled("parameters { real v; real m; " + GetParam().declaration +
                          " } model { real s = exp(v); v ~ normal(0, 2); m ~ std_normal(); " +
                          GetParam().prior + " }");
  const Sample fit = sample(*compiled.model, {.draws = 8000});
  EXPECT_GE(fit.state.walker.centring.members.size(), 5U);
  EXPECT_EQ(fit.divergences, 0);
  EXPECT_NEAR(fit.share_below(0, -2 * 2.3263), 0.01, 0.006);
  EXPECT_NEAR(fit.share_below(0, 0), 0.5, 0.03);
  EXPECT_NEAR(fit.mean([](Doubles x) { return x[1] * x[1]; }), 1, 0.1);
}

const std::string kCorrelated = "matrix[6, 6] C = add_diag(rep_matrix(0.6, 6, 6), 0.4); ";

INSTANTIATE_TEST_SUITE_P(
    Priors, NonCentring,
    testing::Values(
        Funnel{"lognormal", "vector<lower=0>[6] a;", "a ~ lognormal(m, s / (1 + s));"},
        Funnel{"log", "vector<lower=0>[6] a;", "log(a) ~ normal(m, s / (1 + s)); target += -sum(log(a));"},
        Funnel{"shifted", "vector[6] a;", "a - m ~ normal(0, s);"},
        Funnel{"differences", "vector[6] a;", "a[1] ~ std_normal(); a[2:6] - a[1:5] ~ normal(0, s);"},
        Funnel{"second_differences", "vector[7] a;",
               "a[1:2] ~ std_normal(); a[3:7] - 2 * a[2:6] + a[1:5] ~ normal(0, s);"},
        Funnel{"sum_to_zero", "sum_to_zero_vector[6] a;", "a ~ normal(0, s); target += v;"},
        Funnel{"covariance", "vector[6] a;", kCorrelated + "a ~ multi_normal(rep_vector(m, 6), s^2 * C);"},
        Funnel{"cholesky", "array[2] vector[6] a;",
               kCorrelated + "a ~ multi_normal_cholesky(rep_vector(m, 6), s * cholesky_decompose(C));"},
        Funnel{"precision", "vector[6] a;",
               kCorrelated + "a ~ multi_normal_prec(rep_vector(m, 6), C / s^2);"}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace stanc
