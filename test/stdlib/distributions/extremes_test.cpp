// Infinite log odds, and the paths for large shapes and counts that the sweep of accuracy does not reach.
#include "calculus.hpp"
#include "distributions/elementwise.hpp"

namespace stanc {
namespace {

using enum Aspect;

Real formula(std::string_view name, Aspect aspect, const std::vector<Real>& arguments) {
  return evaluate(distribution_named(name), aspect, arguments);
}

/// The value and the gradient.
std::pair<double, Numbers> on_tape(const std::function<Real(Reals)>& density, const Numbers& point) {
  Workspace workspace(
      Tape(record(point.size(), [&](Reals x) { return std::vector{density(x)}; }), TapeMode::LogDensity));
  Numbers gradient(point.size());
  const double value = workspace.gradient(point, gradient);
  return {value, gradient};
}

TEST(InfiniteLogOdds, MakeAnOutcomeCertain) {
  const auto certain = [](const char* name, const std::function<std::vector<Value>(Real)>& arguments) {
    EXPECT_EQ(number(name, arguments(0.5)), 0) << name;
    const auto density = [&](Reals x) { return built_in(name, arguments(x[0])).scalar(); };
    EXPECT_EQ(on_tape(density, {0.5}), std::pair(0.0, Numbers{0})) << name;
  };
  using Values = std::vector<Value>;
  certain("bernoulli_logit_lpmf", [](Real a) { return Values{whole(0), a - kInfinity}; });
  certain("binomial_logit_lpmf", [](Real a) { return Values{whole(0), whole(7), a - kInfinity}; });
  certain("binomial_logit_lpmf", [](Real a) { return Values{whole(7), whole(7), a + kInfinity}; });
  certain("binomial_logit_lpmf", [](Real a) { return Values{whole(0), whole(5'000'000), a - kInfinity}; });
  certain("poisson_log_lpmf", [](Real a) { return Values{whole(0), a - kInfinity}; });
  certain("neg_binomial_2_log_lpmf", [](Real a) { return Values{whole(0), a - kInfinity, exp(a)}; });
  certain("categorical_logit_lpmf", [](Real a) {
    return Values{whole(2), Value::vector({a - kInfinity, a, -kInfinity})};
  });
  certain("multinomial_logit_lpmf", [](Real a) {
    return Values{ints({0, 4}), Value::vector({a - kInfinity, a})};
  });
  for (const char* name : {"ordered_logistic_lpmf", "ordered_probit_lpmf"})
    certain(name, [](Real a) { return Values{whole(1), a - kInfinity, Value::vector({0, 1})}; });
}

TEST(InfiniteLogOdds, MakeTheOthersImpossible) {
  const Value never = real(-kInfinity);
  const Value only_second = Value::vector({-kInfinity, 0, -kInfinity});
  expect_results({
      {"binomial_logit_lpmf", {whole(1), whole(7), never}, {-kInfinity}},
      {"binomial_logit_lpmf", {whole(1), whole(7), real(kInfinity)}, {-kInfinity}},
      {"neg_binomial_2_log_lpmf", {whole(1), never, real(2)}, {-kInfinity}},
      {"categorical_logit_lpmf", {whole(1), only_second}, {-kInfinity}},
      {"multinomial_logit_lpmf", {ints({1, 3, 0}), only_second}, {-kInfinity}},
      {"ordered_logistic_lpmf", {whole(2), never, Value::vector({0, 1})}, {-kInfinity}},
      {"ordered_probit_lpmf", {whole(2), never, Value::vector({0, 1})}, {-kInfinity}},
  });
  Rng rng;
  const ImmediateScope scope({&rng});
  for (int draw = 0; draw < 50; ++draw) {
    expect_results({
        {"bernoulli_logit_rng", {never}, {0}},
        {"bernoulli_logit_rng", {real(kInfinity)}, {1}},
        {"poisson_log_rng", {never}, {0}},
        {"neg_binomial_2_log_rng", {never, real(2)}, {0}},
        {"categorical_logit_rng", {only_second}, {2}},
        {"multinomial_logit_rng", {only_second, whole(5)}, {0, 5, 0}},
        {"ordered_logistic_rng", {never, Value::vector({0, 1})}, {1}},
    });
  }
  const Value none = Value::vector({-kInfinity, -kInfinity, -kInfinity});
  expect_refusals({
      {"categorical_logit_rng", {none}},
      {"categorical_logit_lpmf", {whole(1), none}},
      {"categorical_logit_rng", {Value::vector({kInfinity, 0})}},
      {"multinomial_logit_lpmf", {ints({0, 0, 0}), none}},
      {"multinomial_logit_rng", {none, whole(2)}},
      {"poisson_log_rng", {real(kInfinity)}},
  });
}

TEST(LargeOffsets, LeaveSoftmaxAlone) {
  const Numbers plain = numbers("softmax", {Value::vector({0, 1, 3})});
  EXPECT_EQ(numbers("softmax", {Value::vector({1e15, 1e15 + 1, 1e15 + 3})}), plain);
}

TEST(LargeShapes, DataThatShareParametersHaveTheSumOfTheirDensities) {
  for (const double shape : {0.3, 40.0, 4e14}) {
    const double spread = std::min(0.1, 1 / std::sqrt(shape));
    const std::vector<Real> data{0.5 - spread, 0.5 + 2 * spread, 0.5, 0.5 - 4 * spread};
    for (const auto& entry : {std::pair{"gamma", Numbers{shape, 2 * shape}},
                              {"inv_gamma", {shape, shape / 2}},
                              {"beta", {shape, shape}},
                              {"beta_proportion", {0.5, shape}}}) {
      const Distribution& distribution = distribution_named(entry.first);
      const Numbers& point = entry.second;
      const auto [value, gradient] = on_tape(
          [&](Reals x) {
            return evaluate(distribution, LogDensity, std::vector<Value>{Value::vector(data), x[0], x[1]})
                .scalar();
          },
          point);
      const auto [expected, expected_gradient] = on_tape(
          [&](Reals x) {
            Real total = 0.0;
            for (const Real y : data) total += formula(distribution.name, LogDensity, {y, x[0], x[1]});
            return total;
          },
          point);
      EXPECT_NEAR(value, expected, 1e-6) << distribution.name << " " << shape;
      for (std::size_t k = 0; k < 2; ++k)
        EXPECT_NEAR(gradient[k], expected_gradient[k], 1e-6 * std::abs(expected_gradient[k]))
            << distribution.name << " " << shape;
    }
  }
}

// The Laplace approximation needs them.
TEST(LargeShapes, HaveSecondDerivatives) {
  const auto expect_curvature = [](const std::function<Real(Reals)>& density, const Numbers& point) {
    for (std::size_t k = 0; k < point.size(); ++k) {
      const auto slope = [&](Reals x) { return differentiate(density(x), x)[k]; };
      const Numbers curvature = on_tape(slope, point).second;
      for (std::size_t j = 0; j < point.size(); ++j) {
        const auto moved = [&](double factor) {
          Numbers x = point;
          x[j] *= factor;
          return on_tape(density, x).second[k];
        };
        const double expected = (moved(1 + 1e-6) - moved(1 - 1e-6)) / (2e-6 * point[j]);
        EXPECT_NEAR(curvature[j], expected, 1e-5 * std::abs(expected)) << k << " " << j;
      }
    }
  };
  for (const double size : {3.0, 3e6}) {
    SCOPED_TRACE(size);
    for (const char* name : {"gamma", "inv_gamma", "beta"})
      expect_curvature(
          [&](Reals x) {
            return formula(name, LogDensity, {x[0], x[1], x[2]});
          },
          {0.3, size, 2 * size});
    expect_curvature(
        [&](Reals x) {
          return formula("beta_neg_binomial", LogDensity, {size, x[0], x[1], x[2]});
        },
        {size, 2 * size, 5 * size});
    expect_curvature(
        [](Reals x) {
          return built_in("dirichlet_lpdf", {Value::vector({x[0], 1.0 - x[0]}), Value::vector({x[1], x[2]})})
              .scalar();
        },
        {0.3, size, 2 * size});
    expect_curvature(
        [](Reals x) {
          return formula("von_mises", LogDensity, {0.5, x[0], x[1]});
        },
        {0.2, size / 1e3 + 1});
  }
  expect_curvature([](Reals x) { return formula("gamma", LogCcdf, {x[0], 2.5, x[1]}); }, {3, 1.5});
  expect_curvature([](Reals x) { return formula("neg_binomial_2", LogCdf, {4, x[0], 2.5}); }, {3});
  expect_curvature([](Reals x) { return formula("student_t", LogCdf, {1, 4, x[0], x[1]}); }, {0.3, 2});
  expect_curvature([](Reals x) { return formula("von_mises", LogCdf, {x[0], x[1], 2}); }, {0.3, 1});
}

TEST(LargeCounts, HaveBetaMixtureTailsThatStepByTheirMasses) {
  const std::pair<std::string_view, std::vector<Real>> examples[] = {
      {"beta_binomial", {3e8, 1e9, 3e9, 7e9}},      {"beta_binomial", {1e5, 1e9, 1e9, 1e13}},
      {"beta_binomial", {2e4, 2e9, 1e12, 1e17}},    {"beta_binomial", {7e8, 2e9, 0.5, 2}},
      {"beta_neg_binomial", {1e5, 1e9, 1e13, 1e9}}, {"beta_neg_binomial", {1e6, 0.01, 0.02, 1e12}},
  };
  for (const auto& [name, arguments] : examples) {
    std::vector<Real> before = arguments;
    before[0] -= 1.0;
    const double mass = std::exp(formula(name, LogDensity, arguments).constant());
    EXPECT_NEAR((formula(name, Cdf, arguments) - formula(name, Cdf, before)).constant(), mass,
                1e-10 + 1e-7 * mass)
        << name << " " << arguments[0].constant();
  }
}

}  // namespace
}  // namespace stanc
