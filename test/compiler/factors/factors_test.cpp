#include "factors/factors.hpp"

#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"
#include "factors/weighted.hpp"

namespace stanc::factors {
namespace {

using Role = Factor::Role;

constexpr auto kData = R"({"N": 6, "x": [0.3, -1.2, 0.3, 2.0, 0.3, -0.4], "y": [1.5, 0.4, 2.2, 0.9, 1.5, 3.1],
  "k": [0, 3, 1, 0, 3, 2], "cens": [0, 1, 0, -1, 1, 0], "low": [0.1, 0.2, 0.3, 0.1, 0.5, 0.2], "U": 4.0,
  "v": [[0.1, 0.5], [1.2, -0.3], [0.4, 0.9], [-1, 2], [0, 0], [2, 1]]})";

std::string program(const std::string& model, const std::string& generated, const std::string& functions) {
  return fmt::format(R"(
    functions {{ {} }}
    data {{ int N; vector[N] x; vector[N] y; array[N] int k; array[N] int cens; vector[N] low; real U;
            array[N] vector[2] v; }}
    transformed data {{ matrix[N, 1] X = to_matrix(x); int one = 1; }}
    parameters {{ real a; real b; real<lower=0> s; real<lower=0, upper=1> p; }}
    model {{
      vector[N] mu = a + b * x;
      a ~ normal(0, 2);
      {}
    }}
    generated quantities {{ {} }})",
                     functions, model, generated);
}

const Numbers kPoint = {0.3, -0.4, 0.2, -0.6};

Numbers values_at(const Tape& tape, const Numbers& point) {
  Numbers values(tape.output_count());
  EXPECT_TRUE(Workspace(tape).forward(point, values));
  return values;
}

Numbers pointwise(const Factors& factors, const Numbers& point) {
  std::vector<std::vector<std::size_t>> sets;
  while (sets.size() < factors.observations.size()) sets.push_back({sets.size()});
  return values_at(likelihood_tape(factors, sets), point);
}

struct Case {
  std::string model;
  /// The log likelihood of observation n, in which m is its mean.
  std::string term;
  std::string functions = {};
  std::vector<std::string> observed = {};
  int count = 6;
};

void expect_terms(const Case& given) {
  SCOPED_TRACE(given.model);
  const std::string generated = fmt::format(
      "vector[{0}] log_lik; for (n in 1:{0}) {{ real m = a + b * x[min(n, N)]; log_lik[n] = {1}; }}",
      given.count, given.term);
  Compiled compiled(program(given.model, generated, given.functions), kData);
  const Factors factors = find_factors(*compiled.model, {.observed = given.observed});
  const Numbers derived = pointwise(factors, kPoint);
  const Numbers written = compiled.outputs(kPoint);
  ASSERT_EQ(derived.size(), given.count);
  for (std::size_t n = 0; n < derived.size(); ++n)
    EXPECT_NEAR(derived[n], written[kPoint.size() + n], 1e-12) << n;

  // Leaving one out takes away its term and nothing else.
  Weights weights{Numbers(derived.size(), 1)};
  weights.observations[1] = 0;
  const std::unique_ptr<CompiledModel> without = reweigh(factors, weights);
  Numbers gradient(kPoint.size());
  for (const bool jacobian : {true, false}) {
    EXPECT_NEAR(without->log_density(jacobian)->gradient(kPoint, gradient, nullptr),
                compiled.lp(kPoint, jacobian) - derived[1], 1e-11);
  }
}

std::string refusal(const std::string& model, const std::vector<std::string>& observed = {},
                    const std::string& functions = {}) {
  const Compiled compiled(program(model, "", functions), kData);
  return complaint<std::exception>([&] { find_factors(*compiled.model, {.observed = observed}); });
}

std::vector<std::string> names_in(const std::string& model, const std::string& functions = {}) {
  const Compiled compiled(program(model, "", functions), kData);
  std::vector<std::string> names;
  for (const Observation& observation : find_factors(*compiled.model).observations)
    names.push_back(observation.name);
  return names;
}

TEST(Factors, FindsTheRowsOfBuiltIns) {
  const std::string normal = "normal_lpdf(y[n] | m, s)";
  for (const Case& given : std::vector<Case>{
           {"y ~ normal(mu, s);", normal},
           {"for (n in 1:N) y[N + 1 - n] ~ normal(mu[N + 1 - n], s);", normal},
           {"y[4:] ~ normal(mu[4:], s); target += normal_lpdf(y[{3, 1, 2}] | mu[{3, 1, 2}], s);", normal},
           {"y ~ normal_id_glm(X, a, [b]', s);", normal},
           {"real lp = normal_lpdf(b | 0, 1); for (n in 1:N) lp += normal_lpdf(y[n] | mu[n], s); target += "
            "lp;",
            normal},
           {"vector[N] z = y; z ~ normal(mu, s); target += -log(s); target += -0.5 * square(b);", normal},
           {"y ~ gamma(s, p);", "gamma_lpdf(y[n] | s, p)"},
           {"k ~ poisson_log_glm([1.0], mu, [b]');", "poisson_log_lpmf(k[n] | m + b)"},
           {"for (n in 1:N) target += low[n] * poisson_log_lpmf(k[n] | mu[n]);",
            "low[n] * poisson_log_lpmf(k[n] | m)"},
           {"for (n in 1:N) k[n] + 1 ~ categorical_logit([a, b, s, 0]');",
            "categorical_logit_lpmf(k[n] + 1 | [a, b, s, 0]')"},
           {"v ~ multi_normal([a, b]', [[1 + s, p], [p, 2]]);",
            "multi_normal_lpdf(v[n] | [a, b]', [[1 + s, p], [p, 2]])"},
           {"log(y) ~ normal(mu, s); target += -sum(log(y));", "lognormal_lpdf(y[n] | m, s)"},
           {"y[1] ~ normal(a, s); y[2:] ~ normal(a + b * y[:N - 1], s);",
            "normal_lpdf(y[n] | n == 1 ? a : a + b * y[n - 1], s)"},
           {"y ~ normal(normal_lpdf(x[1] | b, 1), s);", "normal_lpdf(y[n] | normal_lpdf(x[1] | b, 1), s)"},
       })
    expect_terms(given);
}

TEST(Factors, GivesEachObservationItsNormaliser) {
  for (const Case& given : std::vector<Case>{
           {"y ~ normal(mu, s) T[0, ];", "normal_lpdf(y[n] | m, s) - normal_lccdf(0 | m, s)"},
           {"y ~ normal(a, s) T[, U]; b ~ normal(a, s) T[-1, ];",
            "normal_lpdf(y[n] | a, s) - normal_lcdf(U | a, s)"},
           {"y ~ normal(mu, s) T[0, U];",
            "normal_lpdf(y[n] | m, s) - log(normal_cdf(U | m, s) - normal_cdf(0 | m, s))"},
           {"for (n in 1:N) y[n] ~ normal(a, s) T[low[n], ];",
            "normal_lpdf(y[n] | a, s) - normal_lccdf(low[n] | a, s)"},
           {"y ~ normal(mu, s); target += -normal_lccdf(low | mu, s);",
            "normal_lpdf(y[n] | m, s) - normal_lccdf(low[n] | m, s)"},
           {"target += normal_lpdf(y | a, s) - N * normal_lccdf(0 | a, s);",
            "normal_lpdf(y[n] | a, s) - normal_lccdf(0 | a, s)"},
           {"real z = log1m_exp(-s); for (n in 1:N) target += exponential_lpdf(y[n] / 4 | s) - z;",
            "exponential_lpdf(y[n] / 4 | s) - log1m_exp(-s)"},
       })
    expect_terms(given);
}

TEST(Factors, CountsCensoredValuesAsObservations) {
  const std::string censored =
      "cens[n] == 0 ? normal_lpdf(y[n] | m, s) : cens[n] == 1 ? normal_lccdf(y[n] | m, s) : normal_lcdf(y[n] "
      "| m, s)";
  for (const Case& given : std::vector<Case>{
           {"for (n in 1:N) { real m = mu[n]; target += " + censored + "; }", censored},
           {"y[{1, 3, 6}] ~ normal(mu[{1, 3, 6}], s); target += normal_lccdf(y[{2, 5}] | mu[{2, 5}], s) + "
            "normal_lcdf(y[4] | mu[4], s);",
            censored},
           {"y ~ normal(a, s); target += 3 * normal_lccdf(U | a, s);",
            "n <= N ? normal_lpdf(y[n] | a, s) : normal_lccdf(U | a, s)",
            "",
            {},
            9},
           {"for (n in 1:N) { if (y[n] > 2) target += normal_lccdf(2 | mu[n], s); else y[n] ~ normal(mu[n], "
            "s); }",
            "y[n] > 2 ? normal_lccdf(2 | m, s) : normal_lpdf(y[n] | m, s)"},
           {"for (n in 1:N) target += log_diff_exp(normal_lcdf(y[n] | mu[n], s), normal_lcdf(low[n] | mu[n], "
            "s));",
            "log_diff_exp(normal_lcdf(y[n] | m, s), normal_lcdf(low[n] | m, s))"},
           {"target += weibull_lccdf(y | s, exp(mu)); target += log(y) * b;",
            "weibull_lccdf(y[n] | s, exp(m)) + log(y[n]) * b"},
       })
    expect_terms(given);
}

TEST(Factors, KeepsMixturesAndHurdlesWhole) {
  const std::string hurdle = "k[n] == 0 ? log(p) : log1m(p) + poisson_lpmf(k[n] | s) - log1m_exp(-s)";
  for (const Case& given : std::vector<Case>{
           {"for (n in 1:N) target += " + hurdle + ";", hurdle},
           {"for (n in 1:N) { if (k[n] == 0) 1 ~ bernoulli(p); else { 0 ~ bernoulli(p); k[n] ~ poisson(s) "
            "T[1, ]; } }",
            hurdle},
           {"for (n in 1:N) { (k[n] == 0) ~ bernoulli(p); if (k[n] > 0) k[n] ~ poisson(s) T[1, ]; }", hurdle},
           {"for (n in 1:N) { if (k[n] == 0) target += bernoulli_lpmf(one | p); else target += log1m(p) + "
            "poisson_lpmf(k[n] | s) - log1m_exp(-s); }",
            hurdle},
           {"for (n in 1:N) target += log_sum_exp([log(p) + normal_lpdf(y[n] | a, s), normal_lpdf(y[n] | b, "
            "1), -9]);",
            "log_sum_exp([log(p) + normal_lpdf(y[n] | a, s), normal_lpdf(y[n] | b, 1), -9])"},
           {"for (n in 1:N) { if (x[n] < b) y[n] ~ normal(a, s); else y[n] ~ normal(0, s); }",
            "normal_lpdf(y[n] | x[n] < b ? a : 0, s)"},
       })
    expect_terms(given);
}

TEST(Factors, LooksIntoFunctions) {
  const std::string normal = "normal_lpdf(y[n] | m, s)";
  const std::string scalar = "real foo_lpdf(real y, real m) { return m - exp(m) * y; }";
  for (const Case& given : std::vector<Case>{
           {"for (n in 1:N) y[n] ~ foo(mu[n]);", "exponential_lpdf(y[n] | exp(m))", scalar},
           {"y ~ foo(mu);", "exponential_lpdf(y[n] | exp(m))",
            scalar + "real foo_lpdf(vector y, vector m) { return sum(m) - dot_product(exp(m), y); }"},
           // The overloads differ, so the rows come from the one that is called.
           {"y ~ foo(mu);", "normal_lpdf(y[n] | m, 1)",
            scalar + "real foo_lpdf(vector y, vector m) { return normal_lpdf(y | m, 1); }"},
           {"for (n in 1:N) v[n] ~ foo(p);", "v[n, 1] * log(p) + v[n, 2] * log1m(p)",
            "real foo_lpdf(vector v, real p) { return v[1] * log(p) + v[2] * log1m(p); }"},
           {"add_lp(y, mu, s);", normal, "void add_lp(vector z, vector m, real s) { z ~ normal(m, s); }"},
           {"target += reduce_sum(part_lpdf, to_array_1d(y), 1, mu, s);", normal,
            "real part_lpdf(array[] real z, int i, int j, vector m, real s) { return normal_lupdf(z | "
            "m[i:j], s); }"},
           {"for (n in 1:N) y[n] ~ foo(s);", "foo_lpdf(y[n] | s)",
            "real foo_lpdf(real y, real s) { real t = s; while (t > y / 9) t /= 2; return -t * y; }"},
           {"real t = s; while (t > y[1] / 9) t /= 2; y ~ normal(t, s);", "normal_lpdf(y[n] | s / 8, s)"},
       })
    expect_terms(given);
}

TEST(Factors, TakesTheNamedObservations) {
  const std::string both = "for (n in 1:N) { y[n] ~ normal(mu[n], s); k[n] ~ poisson(s); }";
  for (const Case& given : std::vector<Case>{
           {both, "poisson_lpmf(k[n] | s)", "", {"k"}},
           {"for (n in 1:N) { real q = softmax([a, b, s, 0]')[k[n] + 1]; target += log(q); }",
            "log_softmax([a, b, s, 0]')[k[n] + 1]",
            "",
            {"k"}},
           {both, "n <= N ? normal_lpdf(y[n] | m, s) : poisson_lpmf(k[n - N] | s)", "", {}, 12},
           {"y - mu ~ normal(0, s);", "normal_lpdf(y[n] | m, s)", "", {"y"}},
           {"for (n in 1:N) target += log(softmax([a, b, s, 0]')[k[n] + 1]);",
            "log_softmax([a, b, s, 0]')[k[n] + 1]",
            "",
            {"k"}},
           {"for (n in 1:N) target += -0.5 * square((y[n] - mu[n]) / s) - log(s);",
            "normal_lpdf(y[n] | m, s) + 0.5 * log(2 * pi())",
            "",
            {"y"}},
       })
    expect_terms(given);
  EXPECT_MENTIONS(refusal(both, {"z"}), "no ints or reals named z; the variates are y, k");
  EXPECT_MENTIONS(refusal(both, {"low"}), "the model does not read low");
}

TEST(Factors, JoinsObservationsThatShareATerm) {
  expect_terms(
      {"for (n in 1:N) target += log(p) + normal_lpdf(v[n] | a, s);", "log(p) + normal_lpdf(v[n] | a, s)"});
  EXPECT_EQ(names_in("v[:2] ~ multi_normal([a, b]', diag_matrix([s, s]'));"),
            (std::vector<std::string>{"v[1,1:2]", "v[2,1:2]"}));
  EXPECT_EQ(names_in("target += log_mix(p, normal_lpdf(y | a, s), normal_lpdf(y | b, s));"),
            std::vector<std::string>{"y[1:6]"});
  EXPECT_EQ(
      names_in("y ~ foo(mu, s);",
               "real foo_lpdf(vector y, vector m, real s) { return -dot_self(y - m) / s - 3 * log(s); }"),
      std::vector<std::string>{"y[1:6]"});
}

TEST(Factors, RefusesWhatItCannotAttribute) {
  for (const auto& [model, cause] : std::vector<std::pair<std::string, std::string>>{
           {"k ~ poisson(s); target += -N * log1m_exp(-s);", "normaliser of several"},
           {"k ~ poisson_log(mu); target += -sum(log1m_exp(-exp(mu)));", "normaliser of several"},
           {"y ~ normal(a, s); target += -2 * normal_lccdf(0 | a, s);", "normaliser of several"},
           {"target += exponential_lccdf(y | s); target += 4 * log(s);", "normaliser of several"},
           {"for (n in 1:N) { y[n] ~ normal(a, s); target += log(p); }", "among observations"},
           {"for (n in 1:N) { if (cens[n]) target += log(p); else y[n] ~ normal(a, s); }",
            "among observations"},
           {"real lp = -log(p); for (n in 1:N) lp += normal_lpdf(y[n] | a, s); target += lp;",
            "among observations"},
           {"target += normal_lpdf(y | a, s) + N * log(2);", "among observations"},
           {"y ~ normal(a, s); target += b * sd(y);", "reads several observations"},
           {"y ~ normal(a, s); 3 ~ poisson(s);", "fixed number"},
           {"k ~ poisson(s); y - mu ~ normal(0, s);", "mixes data with parameters"},
           {"[y[1], b]' ~ multi_normal([0, 0]', diag_matrix([s, s]'));",
            "both an observation and a parameter"},
           {"real t = s; int n = 1; while (t > 0.1 && n < N) { y[n] ~ normal(a, t); t /= 2; n += 1; }",
            "reads several"},
           {"target += -dot_self(y - mu);", "name its outcome with --observed"},
       }) {
    const std::string message = refusal(model);
    EXPECT_MENTIONS(message, cause) << model;
    EXPECT_MENTIONS(message, ":10:") << model;
    EXPECT_MENTIONS(message, "by hand");
  }
  EXPECT_MENTIONS(refusal("target += -0.5 * square((y - mu) / s); target += -N * log(s);", {"y"}),
                  "among observations");
}

TEST(Factors, TellsPriorsFromTheJacobian) {
  Compiled compiled(program("y ~ normal(mu, s); s ~ exponential(1); target += -abs(b);", "", ""), kData);
  const Factors factors = find_factors(*compiled.model);
  const Numbers sums = values_at(
      sums_tape(factors, 4, [](const Factor& factor) { return static_cast<std::size_t>(factor.role); }),
      kPoint);
  EXPECT_NEAR(sums[static_cast<int>(Role::Prior)],
              -0.3 * 0.3 / 8 - std::log(2 * std::sqrt(2 * M_PI)) - std::exp(0.2), 1e-13);
  EXPECT_NEAR(sums[static_cast<int>(Role::WrittenPrior)], -0.4, 1e-13);
  EXPECT_NEAR(sums[static_cast<int>(Role::Jacobian)], compiled.lp(kPoint) - compiled.lp(kPoint, false),
              1e-12);
  EXPECT_EQ(factors.describe_observed(), "y (6)");
}

TEST(Factors, AnObservationLeftOutRestrictsNothing) {
  Compiled compiled(program("y ~ uniform(0, 3 * s);", "", ""), kData);
  const Factors factors = find_factors(*compiled.model);
  Numbers gradient(4);
  const Numbers point = {0, 0, 0, 0};
  const auto density = [&](const Weights& weights) {
    return reweigh(factors, weights)->log_density(false)->gradient(point, gradient, nullptr);
  };
  const double prior = density({Numbers(6, 0)});
  EXPECT_EQ(density({Numbers(6, 1)}), -HUGE_VAL);
  EXPECT_NEAR(density({{1, 1, 1, 1, 1, 0}}), prior - 5 * std::log(3), 1e-13);
  EXPECT_NEAR(density({Numbers(6, 0.5), Numbers(6, 1)}), prior - 3 * std::log(3), 1e-13);
}

}  // namespace
}  // namespace stanc::factors
