// Non-centring all effects together must be one-to-one with the stated Jacobian, whatever the program and the
// fit.
#include <cmath>

#include <Eigen/LU>
#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"
#include "inference/gaussian/joint_effects.hpp"
#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

constexpr const char* kData = R"(transformed data {
  int N = 24;
  vector[N] t = linspaced_vector(N, 0, 6), y = 2 * sin(t) + cos(7 * t);
  array[N] int g, h, k;
  for (n in 1:N) { g[n] = n % 4 + 1; h[n] = n % 3 + 1; k[n] = n % 5; }
})";

struct Program {
  std::string name, parameters, model;
  /// How many coordinates are no effects.
  std::size_t others;
  bool is_exact;
};

class JointCentring : public testing::TestWithParam<Program> {
 protected:
  Numbers random_point() {
    Numbers point(model_.dimension());
    for (double& coordinate : point) coordinate = 2 * compiled_.rng.uniform() - 1;
    return point;
  }

  /// From draws that have nothing to do with the posterior.
  Centring careless_fit() {
    Window draws{model_.dimension()};
    for (int draw = 0; draw < 5; ++draw) draws.add(random_point(), random_point(), 0);
    return model_.joint_effects()->fit(draws);
  }

  Compiled compiled_{std::string(kData) + "parameters { real<lower=0> s, r; " + GetParam().parameters +
                     " } model { s ~ cauchy(0, 1); r ~ exponential(1); " + GetParam().model + " }"};
  const Model& model_ = *compiled_.model;
};

TEST_P(JointCentring, HasItsInverseAndItsJacobian) {
  ASSERT_NE(model_.joint_effects(), nullptr);
  CoordinateChange change(*model_.joint_effects(), careless_fit());
  const auto size = static_cast<Eigen::Index>(model_.dimension());
  const auto image_at = [&](Numbers point, Eigen::Index moved, double step) -> Eigen::VectorXd {
    point[moved] += step;
    change.forward(point);
    return Eigen::Map<const Eigen::VectorXd>(change.image().data(), size);
  };
  Numbers point(size), back(size);
  change.invert(random_point(), point);
  Eigen::MatrixXd jacobian(size, size);
  for (Eigen::Index k = 0; k < size; ++k)
    jacobian.col(k) = (image_at(point, k, 1e-6) - image_at(point, k, -1e-6)) / 2e-6;
  const Eigen::VectorXd pivots = Eigen::PartialPivLU<Eigen::MatrixXd>(jacobian).matrixLU().diagonal();
  EXPECT_NEAR(change.forward(point), pivots.array().abs().log().sum(), 1e-4);
  change.invert(Numbers(std::from_range, change.image()), back);
  for (Eigen::Index k = 0; k < size; ++k) EXPECT_NEAR(back[k], point[k], 1e-7);
}

TEST_P(JointCentring, MakesTheEffectsOfANormalModelStandardNormal) {
  const Centring centring = careless_fit();
  EXPECT_EQ(centring.members.size() + GetParam().others, model_.dimension());
  ASSERT_EQ(model_.joint_effects()->is_exact(), GetParam().is_exact);
  Target target(model_);
  target.set_centring(centring);
  Point point(model_.dimension());
  point.position = PaddedVector(random_point());
  target.evaluate(point);
  for (const std::size_t effect : GetParam().is_exact ? centring.members : std::vector<std::size_t>())
    EXPECT_NEAR(point.gradient.values()[effect], -point.position.values()[effect], 1e-7);
}

INSTANTIATE_TEST_SUITE_P(
    Programs, JointCentring,
    testing::Values(
        Program{"crossed", "real m; vector[4] a; vector[3] b;",
                "a ~ normal(m, s); b ~ normal(0, 2); y ~ normal(a[g] + b[h], r);", 2, true},
        Program{"by_hand", "real m; vector<offset=m, multiplier=s>[4] a; vector[3] z;",
                "a ~ normal(m, s); z ~ std_normal(); y ~ normal(a[g] + t .* (r * z)[h], 1);", 2, true},
        Program{"ring", "vector[N] f;",
                "target += -0.5 * s * dot_self(f - append_row(f[2:N], f[1])); y ~ normal(f, r);", 2, true},
        Program{"process", "vector[N] f;",
                "f ~ multi_normal(0 * t, add_diag(gp_exp_quad_cov(to_array_1d(t), 1, s), 0.01)); y ~ "
                "normal(f, r);",
                2, true},
        Program{
            "whitened_process", "vector[N] z;",
            "z ~ std_normal(); "
            "y ~ normal(cholesky_decompose(add_diag(gp_exp_quad_cov(to_array_1d(t), 1, s), 0.01)) * z, r);",
            2, true},
        Program{"zero_sum", "sum_to_zero_vector[N] a;", "a ~ normal(0, s); y ~ normal(a, r);", 2, true},
        Program{"bilinear", "real b; vector[N] x;",
                "x ~ normal(0, s); t ~ normal(x, 1); y ~ normal(b * x, r);", 3, true},
        Program{"lognormal", "vector<lower=0>[4] a;", "a ~ lognormal(r, s);", 0, false},
        Program{"counts", "real m; vector[4] z;",
                "z ~ std_normal(); k ~ poisson_log(m + s * z[g] + r * t / 6);", 1, false},
        Program{"branch", "real a; vector[4] x;",
                "x ~ normal(0, s); a ~ std_normal(); if (a > 0) y[1:4] ~ normal(x, sqrt(a) * r);", 3, false}),
    [](const auto& info) { return info.param.name; });

TEST(JointCentringOfAChain, StaysDefinedWhereTheFormIsNotDefinite) {
  Compiled compiled(
      "parameters { real a; vector[2] x; } "
      "model { a ~ std_normal(); target += sin(a) * dot_self(x) - sum(x .^ 4); }");
  Window draws{3};
  for (const double x : {0.1, 0.2, 0.3}) draws.add(Numbers{0, x, -x}, Numbers(3), 0);
  const gaussian::JointEffects& effects = *compiled.model->joint_effects();
  CoordinateChange change(effects, effects.fit(draws));
  for (const double a : {-1.5, 0.0, 1.5}) EXPECT_TRUE(std::isfinite(change.forward(Numbers{a, 1, 1})));
}

TEST(JointCentringOfAChain, IsChosenForARidgeAndKeepsTheScalesPrior) {
  // With a flat prior on m, the one observation says nothing of v. The precision is dense, and costs many
  // gradients, so the chain first tries its diagonal.
  const Compiled compiled(R"(
    parameters { real v; real m; vector[12] a; vector[12] b; }
    model { v ~ normal(0, 1.5); a ~ normal(m, 10); b ~ normal(-a, exp(v) / 100); 3 ~ normal(sum(a) - sum(b), 0.01); })");
  const Sample fit = sample(*compiled.model, {.draws = 8000});
  EXPECT_TRUE(fit.state.walker.centring.is_joint);
  EXPECT_EQ(fit.divergences, 0);
  EXPECT_LT(fit.leapfrogs_per_draw, 15);
  EXPECT_NEAR(fit.share_below(0, -1.5 * 2.3263), 0.01, 0.006);
  EXPECT_NEAR(fit.share_below(0, 0), 0.5, 0.03);
}

}  // namespace
}  // namespace stanc
