// Far tails, ends of the support, and checks that relate one argument to another.
#include <numbers>

#include "calculus.hpp"
#include "distributions/elementwise.hpp"

namespace stanc {
namespace {

using enum Aspect;
using std::numbers::pi;

Real formula(std::string_view name, Aspect aspect, const std::vector<Real>& arguments) {
  return evaluate(distribution_named(name), aspect, arguments);
}

double value(std::string_view name, Aspect aspect, const std::vector<Real>& arguments) {
  return formula(name, aspect, arguments).constant();
}

struct Example {
  std::string_view name;
  Aspect aspect;
  std::vector<Real> arguments;
  double expected = 0;
};

TEST(Edges, ValuesMatchClosedForms) {
  const double log_phi_of_minus_40 =
      -800 - std::log(40 * std::sqrt(2 * pi)) + std::log1p(-1 / 1.6e3 + 3 / 2.56e6 - 15 / 4.096e9);
  const Example examples[] = {
      {"normal", LogCcdf, {40, 0, 1}, log_phi_of_minus_40},
      {"cauchy", LogCcdf, {1e30, 0, 1}, -std::log(pi * 1e30)},
      {"student_t", LogCdf, {-1e30, 1, 0, 1}, -std::log(pi * 1e30)},
      {"student_t", LogDensity, {1, 1e14, 0, 1}, -0.5 - kLogSqrtTwoPi},
      {"exp_mod_normal", LogDensity, {1, 0, 1, 1e10}, -0.5 - kLogSqrtTwoPi},
      {"gumbel", LogCcdf, {900, 0, 1}, -900},
      {"weibull", LogCdf, {1e-200, 3, 1}, -600 * std::log(10.0)},
      {"gamma", LogCcdf, {2000, 2, 1}, std::log(2001.0) - 2000},
      // With shape 1 the distribution function is Phi^2.
      {"skew_normal", LogCdf, {-40, 0, 1, 1}, 2 * log_phi_of_minus_40},
      {"skew_normal", LogCcdf, {40, 0, 1, 1}, std::log(2.0) + log_phi_of_minus_40},
      {"skew_normal", Cdf, {0, 0, 1, 3}, 0.5 - std::atan(3.0) / pi},
      {"von_mises", Cdf, {1, 2, 0}, (1 + pi) / (2 * pi)},
      {"von_mises", Cdf, {1, 1, 1e6}, 0.5},
      {"neg_binomial_2", LogDensity, {4, 3, 1e15}, 4 * std::log(3.0) - 3 - std::log(24.0)},
      {"neg_binomial_2", LogCdf, {0, 3, 1e15}, -3},
      {"neg_binomial_2", LogCdf, {0, 1e30, 2}, -2 * std::log(0.5e30)},
      {"beta_binomial", Cdf, {299'999, 999'999, 1, 1}, 0.3},
      {"beta_neg_binomial", LogCcdf, {9999, 1, 5, 1}, value("yule_simon", LogCcdf, {10'000, 5})},
      {"binomial", LogDensity, {0, 5, 0}, 0},
      {"binomial", LogDensity, {5, 5, 1}, 0},
      {"poisson", LogDensity, {0, 0}, 0},
      {"poisson_log", LogDensity, {0, -kInfinity}, 0},
      {"bernoulli_logit", LogDensity, {1, kInfinity}, 0},
      {"beta", LogDensity, {0, 1, 3}, std::log(3.0)},
      {"weibull", LogDensity, {0, 1, 2}, -std::log(2.0)},
      {"chi_square", LogDensity, {0, 2}, -std::log(2.0)},
      {"uniform", Cdf, {3, 0, 1}, 1},
  };
  for (const auto& [name, aspect, arguments, expected] : examples)
    EXPECT_NEAR(value(name, aspect, arguments), expected, 1e-8 + 1e-12 * std::abs(expected)) << name;
}

TEST(Edges, DensityIsZeroOutsideTheSupport) {
  const std::pair<std::string_view, std::vector<Real>> examples[] = {
      {"uniform", {2, 0, 1}},        {"inv_gamma", {0, 2, 1}},        {"lognormal", {0, 0, 1}},
      {"weibull", {-1, 2, 1}},       {"pareto", {0.5, 1, 2}},         {"gumbel", {-kInfinity, 0, 1}},
      {"discrete_range", {0, 1, 3}}, {"beta_binomial", {6, 5, 1, 1}}, {"poisson", {1, 0}},
      {"poisson", {1, kInfinity}},   {"poisson_log", {1, kInfinity}}, {"bernoulli", {1, 0}},
  };
  for (const auto& [name, arguments] : examples)
    EXPECT_EQ(value(name, LogDensity, arguments), -kInfinity) << name;
}

TEST(Edges, RelationsBetweenArgumentsAreChecked) {
  Rng rng;
  const ImmediateScope scope({&rng});
  const Example examples[] = {
      {"uniform", LogDensity, {1, 1, 1}},
      {"uniform", Draw, {2, 1}},
      {"discrete_range", Cdf, {1, 2, 1}},
      {"binomial", LogDensity, {6, 5, 0.5}},
      {"binomial_logit", LogDensity, {6, 5, 0}},
      {"beta_proportion", LogDensity, {0.5, 1, 2}},
      {"pareto_type_2", LogDensity, {0, 1, 1, 1}},
      {"pareto_type_2", LogCcdf, {0, 1, 1, 1}},
      {"von_mises", Cdf, {4, 0, 1}},
      {"von_mises", Cdf, {-4, 0, 1}},
      {"hypergeometric", Draw, {9, 4, 4}},
      {"hypergeometric", LogDensity, {5, 6, 4, 4}},
      {"hypergeometric", LogDensity, {1, 6, 4, 4}},
      {"normal", Draw, {0, kInfinity}},
      {"poisson", Draw, {2e9}},
      {"neg_binomial_2_log", Draw, {40, 5}},
  };
  for (const Example& example : examples)
    EXPECT_THROW(formula(example.name, example.aspect, example.arguments), Rejection) << example.name;
}

TEST(Edges, GradientsHoldWhereTheGeneralRuleIsSingular) {
  for (const std::string_view name : {"cauchy", "double_exponential"})
    expect_right_gradient([&](Reals x) { return formula(name, LogCcdf, {0, x[0], x[1]}); }, {0, 2});
  expect_right_gradient(
      [](Reals x) {
        return formula("student_t", LogCcdf, {0, x[0], x[1], x[2]});
      },
      {3, 0, 2});
  expect_right_gradient([](Reals x) { return formula("skew_normal", LogCdf, {0, x[0], 1, x[1]}); }, {0, 0});
  expect_right_gradient([](Reals x) { return formula("gamma", LogDensity, {2, x[0], x[1]}); }, {1, 1});
  expect_right_gradient([](Reals x) { return formula("gamma", LogCcdf, {0, x[0], x[1]}); }, {0.5, 1});
  expect_right_gradient([](Reals x) { return formula("normal", LogCdf, {kInfinity, x[0], x[1]}); }, {0, 1});
  expect_right_gradient([](Reals x) { return formula("weibull", LogDensity, {0, 1, x[0]}); }, {2});
  expect_right_gradient([](Reals x) { return formula("poisson", LogDensity, {0, square(x[0])}); }, {0});
}

}  // namespace
}  // namespace stanc
