// Truncations whose interval lies far out in either tail, or is narrow beside the scale.
#include <cmath>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "compiled.hpp"

namespace stanc {
namespace {

/// Two model blocks must give the same log density and gradient in `a`.
void expect_same_density(const std::string& functions, const std::string& truncated,
                         const std::string& by_hand, double tolerance = 1e-9) {
  SCOPED_TRACE(truncated);
  const auto program = [&](const std::string& body) {
    return "functions {" + functions + "} parameters { real a; } model {" + body + "}";
  };
  Compiled actual(program(truncated));
  Compiled expected(program(by_hand));
  for (const double a : {-0.3, 0.2}) {
    const double lp = expected.lp({a});
    ASSERT_TRUE(std::isfinite(lp));
    EXPECT_NEAR(actual.lp({a}), lp, tolerance * (1 + std::abs(lp)));
    EXPECT_NEAR(actual.gradient[0], expected.gradient[0],
                100 * tolerance * (1 + std::abs(expected.gradient[0])));
  }
}

/// The mass by Simpson's rule, on the log scale.
std::string integrated(const std::string& name, const std::string& parameters, double y, double lower,
                       double upper) {
  return fmt::format(R"(
      vector[801] terms;
      real h = ({4:.17e} - {3:.17e}) / 800;
      for (k in 0:800)
        terms[k + 1] = log((k % 800 == 0 ? 1 : 2 + 2 * (k % 2)) * h / 3) + {0}_lpdf({3:.17e} + k * h | {1});
      target += {0}_lpdf({2:.17e} | {1}) - log_sum_exp(terms);)",
                     name, parameters, y, lower, upper);
}

TEST(Truncation, KeepsTheMassOfAFarOrNarrowInterval) {
  struct Example {
    std::string name, parameters;
    double lower, upper;
  };
  const Example examples[] = {
      {"normal", "a, 1", 60, 60.05},
      {"normal", "a, 1", -60.05, -60},
      {"normal", "a, 1", -1, 2},
      {"normal", "a, 1e14 * exp(a)", 0, 1},
      {"cauchy", "a, 1e15 * exp(a)", -3, 1},
      {"student_t", "5, a, 1e12", 1, 2},
      {"student_t", "1e6, a, 1", 50, 50.05},
      {"logistic", "a, 1", 900, 902},
      {"double_exponential", "a, 1", 900, 902},
      {"gumbel", "a, 1", 900, 902},
      {"skew_normal", "a, 1, -2", 30, 30.02},
      {"exp_mod_normal", "a, 1, 2", 500, 501},
      {"lognormal", "a, 0.1", 300, 301},
      {"exponential", "exp(a)", 2000, 2002},
      {"gamma", "3 + a, 2", 700, 701},
      {"gamma", "900 + a, 2", 10, 10.02},
      {"weibull", "2, exp(a)", 50, 50.02},
      {"beta", "2 + a, 3000", 0.5, 0.5005},
      {"von_mises", "a, 2000", 2, 2.001},
  };
  for (const auto& [name, parameters, lower, upper] : examples) {
    const double y = (lower + 2 * upper) / 3;
    expect_same_density(
        "", fmt::format("{:.17e} ~ {}({}) T[{:.17e}, {:.17e}];", y, name, parameters, lower, upper),
        integrated(name, parameters, y, lower, upper));
  }
}

TEST(Truncation, KeepsTheMassOfFarCounts) {
  for (const auto& [name, parameters] : {std::pair{"poisson", "exp(a)"},
                                         {"poisson", "5000 * exp(a)"},
                                         {"binomial", "1000, inv_logit(a - 6)"},
                                         {"neg_binomial_2", "0.1 * exp(a), 30"},
                                         {"beta_binomial", "1000, exp(a), 1e5"}}) {
    expect_same_density("", fmt::format("401 ~ {}({}) T[400, 402];", name, parameters),
                        fmt::format("target += {0}_lpmf(401 | {1}) - log_sum_exp({{{0}_lpmf(400 | {1}), "
                                    "{0}_lpmf(401 | {1}), {0}_lpmf(402 | {1})}});",
                                    name, parameters));
  }
}

TEST(Truncation, ChoosesATailForEachElement) {
  expect_same_density(
      "", "[0.1, 0.5, 0.9] ~ normal(a + [-70, 0, 70], 1) T[0, 1];",
      "0.1 ~ normal(a - 70, 1) T[0, ]; 0.5 ~ normal(a, 1) T[0, 1]; 0.9 ~ normal(a + 70, 1) T[, 1];");
}

TEST(Truncation, TakesBoundsThatVaryOrLieAtTheEndsOfTheSupport) {
  expect_same_density("", "80.5 ~ normal(0, 1) T[80 + a, 90 + a];", "80.5 ~ normal(0, 1) T[80 + a, ];");
  expect_same_density("", "51 ~ normal(a, exp(a)) T[50, positive_infinity()];",
                      "51 ~ normal(a, exp(a)) T[50, ];");
  expect_same_density("", "1 ~ gamma(2, exp(a)) T[0, 3];", "1 ~ gamma(2, exp(a)) T[, 3];");
  expect_same_density("", "1 ~ poisson(exp(a)) T[0, 3];", "1 ~ poisson(exp(a)) T[, 3];");
}

TEST(Truncation, UsesAUsersUpperTailOnlyWhereTheLowerOneFails) {
  const std::string waiting = R"(
      real wait_lpdf(real y, real rate) { return log(rate) - rate * y; }
      real wait_lpdf(vector y, vector rate) { return sum(log(rate) - rate .* y); }
      real wait_lcdf(real y, real rate) { return log(1 - exp(-rate * y)); }
      real wait_lcdf(real y, vector rate) { return sum(log(1 - exp(-rate * y))); }
      real wait_lccdf(real y, vector rate) { return -sum(rate) * y; })";
  const std::string upper_tail = "real wait_lccdf(real y, real rate) { return -rate * y; }";
  expect_same_density(waiting + upper_tail, "60.5 ~ wait(exp(a)) T[60, 61];",
                      "60.5 ~ exponential(exp(a)) T[60, 61];");
  expect_same_density(waiting + upper_tail, "[1.2, 1.5]' ~ wait(exp(a) * [1, 900]') T[1, 2];",
                      "[1.2, 1.5]' ~ exponential(exp(a) * [1, 900]') T[1, 2];");
  expect_same_density(waiting + R"(real wait_lccdf(real y, real rate) { reject("unused"); })",
                      "1.5 ~ wait(exp(a)) T[1, 2];", "1.5 ~ exponential(exp(a)) T[1, 2];");
}

}  // namespace
}  // namespace stanc
