// Replicates against exact distribution functions and moments.
#include "workflow/replicates.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"
#include "compiler/workflow/distributed.hpp"

namespace stanc {
namespace {

constexpr int kDraws = 4000;

double logistic_cdf(double x) { return 1 / (1 + std::exp(-x)); }
double poisson_mass(int y, double rate) { return std::exp(y * std::log(rate) - rate - std::lgamma(y + 1)); }

Cdf summed(const std::function<double(int)>& mass) {
  return [=](double y) {
    double total = 0;
    for (int k = 0; k <= y; ++k) total += mass(k);
    return total;
  };
}

Cdf truncated(const Cdf& cdf, double lower, double upper) {
  return [=](double y) { return std::clamp((cdf(y) - cdf(lower)) / (cdf(upper) - cdf(lower)), 0.0, 1.0); };
}

/// A program with the parameters a and b, at the point 0.5, 2.
struct Case {
  std::string data, json, model;
  std::string functions = {};
  Past past = Past::Observed;

  std::string text() const {
    return "functions {" + functions + "}\ndata {" + data + "}\nparameters { real a; real b; }\nmodel {" +
           model + "}";
  }

  /// For each element, its draws.
  std::vector<Numbers> draws(int count = kDraws) const {
    const Compiled compiled(text(), json);
    const Replicator replicator(*compiled.model, {.past = past});
    Replicator::Drawer drawer(replicator);
    std::vector<Numbers> columns(replicator.elements().size());
    Numbers row(columns.size());
    Rng rng(7);
    for (int draw = 0; draw < count; ++draw) {
      drawer.draw(Numbers{0.5, 2}, rng, row);
      for (std::size_t k = 0; k < row.size(); ++k) columns[k].push_back(row[k]);
    }
    return columns;
  }

  std::string refusal() const try {
    draws(1);
    return "";
  } catch (const factors::Underivable& error) {
    return error.what();
  }
};

Case of_real(const std::string& model, const std::string& functions = "", const std::string& bounds = "") {
  return {"array[2] real" + bounds + " y;", R"({"y": [1.2, 0.7]})", model, functions};
}
Case of_int(const std::string& model, const std::string& functions = "", const std::string& bounds = "") {
  return {"array[2] int" + bounds + " y;", R"({"y": [1, 2]})", model, functions};
}
std::string each(const std::string& statement) { return "for (n in 1:2) {" + statement + "}"; }

#define EXPECT_LAW(test, cdf) EXPECT_TRUE(follows((test).draws().at(1), cdf)) << (test).model

const Cdf kNormal = [](double y) { return normal_cdf(y, 0.5, 2); };
const Cdf kPoisson = summed([](int y) { return poisson_mass(y, 2); });

TEST(Replicates, ComeFromEachRowsOwnDistribution) {
  EXPECT_LAW(of_real("y ~ normal(a, b);"), kNormal);
  EXPECT_LAW(of_real(each("target += normal_lpdf(y[n] | a * (n - 1), b);")), kNormal);
  EXPECT_LAW(of_int("y ~ poisson(b);"), kPoisson);
  EXPECT_LAW(of_int("y ~ binomial_logit(2, a);"), summed([](int y) {
               const double p = logistic_cdf(0.5);
               return (y == 1 ? 2 : 1) * std::pow(p, y) * std::pow(1 - p, 2 - y);
             }));
  EXPECT_LAW(of_int("y ~ categorical([a, a / b, a / b]');"), [](double y) { return 0.25 + y / 4; });
  EXPECT_LAW(of_int("y ~ ordered_logistic([0, a]', [0, b]');"),
             [](double y) { return y < 3 ? logistic_cdf(2 * (y - 1) - 0.5) : 1; });
}

TEST(Replicates, OfGlmsUseTheirRowOfPredictors) {
  const std::string x = "[[9, 9], [1, -1]]";
  EXPECT_LAW(of_real("to_vector(y) ~ normal_id_glm(" + x + ", b, [a, b]', b);"), kNormal);
  EXPECT_LAW(of_int("y ~ poisson_log_glm(" + x + " / 9, log(b), [a, a]');"), kPoisson);
  EXPECT_LAW(of_int("y ~ ordered_logistic_glm(" + x + ", [1, a]', [0, b]');"),
             [](double y) { return y < 3 ? logistic_cdf(2 * (y - 1) - 0.5) : 1; });
  EXPECT_LAW(of_int("y ~ categorical_logit_glm(" + x + ", [0, a]', [[0, b], [a, 4]]);"),
             [](double y) { return y < 2 ? logistic_cdf(1) : 1; });
}

TEST(Replicates, OfVectorsAreDrawnTogether) {
  for (const std::string family : {"multi_normal([a, b]', [[1, 0.8], [0.8, 1]])",
                                   "multi_normal_prec([a, b]', inverse([[a + a, 0.8], [0.8, 1]]))"}) {
    std::vector<Numbers> y =
        Case{"array[1] vector[2] y;", R"({"y": [[0, 1]]})", "y ~ " + family + ";"}.draws();
    std::ranges::transform(y[0], y[1], y[0].begin(), std::minus{});
    EXPECT_TRUE(follows(y[0], [](double x) { return normal_cdf(x, -1.5, std::sqrt(0.4)); })) << family;
  }
  const std::vector<Numbers> counts =
      Case{"array[3] int y;", R"({"y": [1, 0, 6]})", "y ~ multinomial([a, a / b, a / b]');"}.draws();
  for (int k = 0; k < kDraws; ++k) ASSERT_EQ(counts[0][k] + counts[1][k] + counts[2][k], 7);
  EXPECT_NEAR(std::reduce(counts[0].begin(), counts[0].end()) / kDraws, 3.5, 0.09);
}

TEST(Replicates, KeepWithinATruncation) {
  EXPECT_LAW(of_real("y ~ normal(a, b) T[0, ];"), truncated(kNormal, 0, INFINITY));
  EXPECT_LAW(of_real(each("y[n] ~ normal(a, b) T[, 1.5];")), truncated(kNormal, -INFINITY, 1.5));
  EXPECT_LAW(of_real("y ~ normal([b, a], b) T[-1, 3];"), truncated(kNormal, -1, 3));
  EXPECT_LAW(of_real(each("target += normal_lpdf(y[n] | a, b) - log_diff_exp(normal_lcdf(3 | a, b), "
                          "normal_lcdf(-1 | a, b));")),
             truncated(kNormal, -1, 3));
  EXPECT_LAW(of_real(each("target += normal_lpdf(y[n] | a, b) - log1m_exp(normal_lcdf(0 | a, b));")),
             truncated(kNormal, 0, INFINITY));
  EXPECT_LAW(of_int("y ~ poisson(b) T[1, 3];"), truncated(kPoisson, 0, 3));
  EXPECT_LAW(of_int(each("target += poisson_log_lpmf(y[n] | log(b)) - log1m_exp(-b);"), "", "<lower=1>"),
             truncated(kPoisson, 0, 99));
}

TEST(Replicates, ReachATruncationFarInATail) {
  const Cdf above = [](double y) { return 1 - normal_cdf(-y, 20, 2) / normal_cdf(0, 20, 2); };
  EXPECT_LAW(of_real("y ~ normal(-40 * a, b) T[0, ];"), above);
  EXPECT_LAW(of_real("y ~ normal(21 + a, b) T[, 1.5];"),
             [](double y) { return normal_cdf(y, 21.5, 2) / normal_cdf(1.5, 21.5, 2); });
  EXPECT_LAW(of_int("y ~ poisson(10 * b) T[, 3];"),
             truncated(summed([](int y) { return poisson_mass(y, 20); }), -1, 3));
}

TEST(Replicates, OfCensoredValuesAreNotCensored) {
  for (const std::string term : {"normal_lccdf(y[2] | a, b)", "normal_lcdf(y[2] | a, b)",
                                 "log_diff_exp(normal_lcdf(4 | a, b), normal_lcdf(y[2] | a, b))"}) {
    const Case test = of_real("y[1] ~ normal(a, b); target += " + term + ";");
    EXPECT_LAW(test, kNormal);
    const Compiled compiled(test.text(), test.json);
    const Replicator replicator(*compiled.model);
    EXPECT_FALSE(replicator.elements()[0].is_censored);
    EXPECT_TRUE(replicator.elements()[1].is_censored);
  }
  // Here the data are the clipped values themselves.
  EXPECT_LAW(of_real(each("if (y[n] <= 0) target += normal_lcdf(0 | a, b); else y[n] ~ normal(a, b);")),
             [](double y) { return y < 0 ? 0 : kNormal(y); });
}

TEST(Replicates, OfMixturesChooseAComponent) {
  const Cdf mixed = [](double y) { return 0.25 * normal_cdf(y, -3) + 0.75 * normal_cdf(y, 2); };
  EXPECT_LAW(of_real(each("target += log_mix(a / 2, normal_lpdf(y[n] | -3, 1), normal_lpdf(y[n] | b, 1));")),
             mixed);
  EXPECT_LAW(of_real(each("target += log_sum_exp({log(a / 2) + normal_lpdf(y[n] | -3, 1), log(a) + "
                          "normal_lpdf(y[n] | b, 1), log(a / 2) + normal_lpdf(y[n] | b, 1)});")),
             mixed);
  EXPECT_LAW(of_real(each("target += log(a / 2 * exp(normal_lpdf(y[n] | -3, 1)) + 0.75 * "
                          "exp(normal_lpdf(y[n] | b, 1)));")),
             mixed);
  EXPECT_LAW(of_real(each("if (a > b) y[n] ~ cauchy(a, -b); else y[n] ~ normal(a, b);")), kNormal);
}

TEST(Replicates, OfHurdlesAndInflatedZerosHaveTheirPoints) {
  const Cdf inflated = [](double y) { return 0.25 + 0.75 * kPoisson(y); };
  EXPECT_LAW(
      of_int(each("if (y[n] == 0) target += log_sum_exp(log(a / 2), log1m(a / 2) + poisson_lpmf(y[n] | b));"
                  "else target += log1m(a / 2) + poisson_lpmf(y[n] | b);")),
      inflated);
  EXPECT_LAW(
      of_int(
          each("y[n] ~ zip(a / 2, b);"),
          "real zip_lpmf(int y, real p, real rate) {"
          "  if (y) return bernoulli_lpmf(0 | p) + poisson_lpmf(y | rate);"
          "  return log_sum_exp(bernoulli_lpmf(1 | p), bernoulli_lpmf(0 | p) + poisson_lpmf(0 | rate)); }"),
      inflated);
  const Cdf hurdle = [](double y) { return 0.25 + 0.75 * truncated(kPoisson, 0, 99)(y); };
  EXPECT_LAW(of_int(each("if (y[n] > 0) { target += log1m(a / 2); y[n] ~ poisson(b) T[1, ]; }"
                         "else target += log(a / 2);"),
                    "", "<lower=0>"),
             hurdle);
  EXPECT_LAW(of_real(each("y[n] ~ hurdle(a / 2, b);"),
                     "real hurdle_lpdf(real y, real p, real rate) {"
                     "  return y == 0 ? log(p) : log1m(p) + exponential_lpdf(y | rate); }"),
             [](double y) { return 1 - 0.75 * std::exp(-2 * y); });
}

TEST(Replicates, OfAFormulaForIntsAreEnumerated) {
  EXPECT_LAW(of_int(each("y[n] ~ counts(b);"),
                    "real counts_lpmf(int y, real rate) { return y * log(rate) - rate - lgamma(y + 1); }"),
             kPoisson);
  // The first and last categories are equally likely, so the masses from 0 to 2 would sum to 1 as well.
  const Cdf categories = [](double y) { return y < 1 ? 0 : y < 2 ? 0.25 : y < 3 ? 0.75 : 1; };
  const std::string statement = each("y[n] ~ table([a / 2, a, a / 2]');");
  EXPECT_LAW(of_int(statement, "real table_lpmf(int y, vector p) { return log(p[y]); }"), categories);
  EXPECT_LAW(
      of_int(statement, "real table_lpmf(int y, vector p) { return log(sum(p[1:y]) - sum(p[1:y - 1])); }",
             "<lower=1>"),
      categories);
}

TEST(Replicates, InvertAVariateThatIsAFunctionOfTheData) {
  const Cdf lognormal = [](double y) { return kNormal(std::log(y)); };
  EXPECT_LAW(of_real("log(y) ~ normal(a, b);"), lognormal);
  EXPECT_LAW(of_real(each("target += normal_lpdf(log(y[n]) | a, b) - log(y[n]);")), lognormal);
  EXPECT_LAW(of_real("logit(to_vector(y) / 2) ~ normal(a, b);"),
             [](double y) { return kNormal(std::log(y / (2 - y))); });
  EXPECT_LAW(of_int(each("y[n] - 1 ~ poisson(b);")), [](double y) { return kPoisson(y - 1); });
}

TEST(Replicates, OfAWeightedTermAreUnweighted) {
  const Case test = of_real(each("target += 3 * (normal_lpdf(y[n] | a, b) - normal_lccdf(0 | a, b));"));
  EXPECT_LAW(test, truncated(kNormal, 0, INFINITY));
  const Compiled compiled(test.text(), test.json);
  EXPECT_MENTIONS(Replicator(*compiled.model).notes().at(0), "2 weighted values");
}

TEST(Replicates, OfASeriesFollowTheObservedOrTheDrawnPast) {
  // The later element comes first in the program.
  Case series{"vector[3] y;", R"({"y": [4, 6, 0]})",
              "y[3] ~ normal(a * y[2], b); y[2] ~ normal(a * y[1], b);"};
  EXPECT_LAW(series, [](double y) { return normal_cdf(y, 3, 2); });
  series.past = Past::Drawn;
  EXPECT_LAW(series, [](double y) { return normal_cdf(y, 1, std::sqrt(5.0)); });
  series.model += "y[1] ~ normal(y[3], b);";
  EXPECT_MENTIONS(series.refusal(), "depend on it");
}

TEST(Replicates, AreRefusedWhereTheLawIsNotEstablished) {
  const auto expect_refusal = [](const Case& test, const std::string& reason) {
    const std::string message = test.refusal();
    EXPECT_MENTIONS(message, reason) << test.model;
    EXPECT_MENTIONS(message, ":4:") << test.model;
    EXPECT_MENTIONS(message, "generated quantities") << test.model;
  };
  expect_refusal(of_real(each("target += normal_lpdf(y[n] | a, b) - log(b);")), "sum to 0.5");
  expect_refusal(of_real(each("target += a * normal_lpdf(y[n] | a, b);")), "y[1] cannot be drawn");
  expect_refusal(of_real("y ~ normal(a, b); y ~ cauchy(a, b);"), "more than one distribution");
  expect_refusal(of_real("y ~ normal(mean(y), b);"), "depend on it");
  expect_refusal(of_real("sqrt(y) ~ normal(a, b);"), "cannot be inverted");
  expect_refusal(of_real(each("target += normal_lpdf(log(y[n]) | a, b) + log(y[n]);")), "Jacobian");
  expect_refusal(
      of_real(each("target += log_mix(a, normal_lpdf(log(y[n]) | a, b), normal_lpdf(y[n] | a, b));")),
      "different functions");
  expect_refusal(of_real("y ~ wiener(b, 0.1, a, a);"), "no wiener_rng");
  expect_refusal(of_real(each("y[n] ~ own(a);"), "real own_lpdf(real y, real m) { return -square(y - m); }"),
                 "not made of built-in distributions");
  expect_refusal(
      of_int(each("y[n] ~ own(b);"), "real own_lpmf(int y, real r) { return y * log(r) - lgamma(y + 1); }"),
      "not a distribution");
  expect_refusal(
      of_int(each("if (y[n] == 0) target += log(a); else target += log1m(a) + poisson_lpmf(y[n] | b);")),
      "sum to 0.93");
}

}  // namespace
}  // namespace stanc
