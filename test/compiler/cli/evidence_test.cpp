// Evidence against exact values, and the priors that have none.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "shell_test.hpp"

namespace stanc {
namespace {

using std::numbers::pi;

double log_normal(double x, double mean, double variance) {
  return -0.5 * (std::log(2 * pi * variance) + (x - mean) * (x - mean) / variance);
}

double number_after(const std::string& json, const std::string& key) {
  const std::size_t at = json.find('"' + key + "\": ");
  return at == json.npos ? NAN : std::stod(json.substr(at + key.size() + 4));
}

class EvidenceCommand : public ShellTest {
 protected:
  EvidenceCommand() { folder_.write("data.json", R"({"y": [0.3, 1.9, 1.1, 0.6], "k": [2, 0, 5, 3]})"); }

  void fit(const std::string& parameters, const std::string& model, const std::string& options,
           const std::string& functions = "") {
    folder_.write("m.stan", fmt::format("functions {{ {} }} data {{ vector[4] y; array[4] int k; }}\n"
                                        "parameters {{ {} }}\nmodel {{ {} }}",
                                        functions, parameters, model));
    run("mini-stanc sample m.stan --data data.json --overwrite --threads 1 " + options);
  }

  void expect_evidence(const std::string& parameters, const std::string& model, double exact, int seed = 1,
                       const std::string& functions = "") {
    fit(parameters, model, fmt::format("-o fit --seed {}", seed), functions);
    const std::string json = run("mini-stanc evidence fit --format json");
    const double error = std::abs(number_after(json, "log_evidence") - exact);
    EXPECT_LT(error, std::min(0.05, 5 * number_after(json, "mcse"))) << model << '\n' << json << exact;
  }

  /// The likelihood ignores the parameters, so the bridge must find the mass that the formulas give.
  void expect_normalised(const std::string& parameters, const std::string& prior,
                         const std::string& functions = "") {
    expect_evidence(parameters, prior + " y[1] ~ normal(0, 1);", log_normal(0.3, 0, 1), 1, functions);
  }

  std::string refusal(const std::string& parameters, const std::string& prior) {
    fit(parameters + " real m;", prior + "\nm ~ std_normal(); y ~ normal(m, 1);",
        "-o fit --seed 1 --chains 1 --warmup 5 --draws 5 --max-treedepth 2");
    return run("mini-stanc evidence fit", 1);
  }
};

/// For y ~ normal(mu, 1) and mu ~ normal(0, 2), by Bayes's rule at mu = 0.
constexpr double kPrecision = 4.25, kMean = 3.9 / kPrecision;
double normal_evidence() {
  double total = log_normal(0, 0, 4) - log_normal(0, kMean, 1 / kPrecision);
  for (const double y : {0.3, 1.9, 1.1, 0.6}) total += log_normal(y, 0, 1);
  return total;
}

TEST_F(EvidenceCommand, MatchesConjugateModels) {
  // The posterior's mass above 0, over the prior's.
  const double half = normal_evidence() + std::log(std::erfc(-kMean * std::sqrt(kPrecision / 2)));
  const double counts = std::lgamma(12) - 12 * std::log(4.5) + 2 * std::log(0.5) - std::log(2 * 120 * 6);
  // sigma2 ~ inv_gamma(3, 2), mu ~ normal(0, sigma).
  const double rate = 2 + (5.27 - 3.9 * 3.9 / 5) / 2;
  const double both =
      -2 * std::log(2 * pi) - std::log(5) / 2 + 3 * std::log(2) - 5 * std::log(rate) + std::log(12);
  for (const int seed : {1, 2, 3}) {
    expect_evidence("real mu;", "mu ~ normal(0, 2); y ~ normal(mu, 1);", normal_evidence(), seed);
    expect_evidence("real<lower=0> mu;", "mu ~ normal(0, 2); y ~ normal(mu, 1);", half, seed);
    expect_evidence("real<lower=0> rate;", "rate ~ gamma(2, 0.5); k ~ poisson(rate);", counts, seed);
    expect_evidence("real<lower=0, upper=1> p;", "k[1] ~ binomial(9, p);", -std::log(10), seed);
    expect_evidence("real mu; real<lower=0> v;",
                    "v ~ inv_gamma(3, 2); mu ~ normal(0, sqrt(v)); y ~ normal(mu, sqrt(v));", both, seed);
  }
  for (const char* prior :
       {"mu ~ normal(0, 2) T[0, ];", "target += normal_lpdf(mu | 0, 2) - normal_lccdf(0 | 0, 2);",
        "real total = 0; total += normal_lpdf(mu | 0, 2) - 1 * normal_lccdf(0 | 0, 2); target += total;",
        "mu ~ normal(0, 2); target += log(2);"})
    expect_evidence("real<lower=0> mu;", prior + std::string("y ~ normal(mu, 1);"), half);
  expect_evidence("real mu;", "mu ~ normal(0, 2) T[0, ]; y ~ normal(mu, 1);", half);
}

TEST_F(EvidenceCommand, NormalisesPriorsCutByBounds) {
  expect_normalised(
      "real<lower=1, upper=3> a; vector<lower=[-1, 2]'>[2] b; real<upper=2> c; real<lower=-1, upper=4> d;",
      "a ~ gamma(2, 3); b ~ student_t(9, 0, 1); c ~ normal(2, a);");
  expect_normalised(
      "real m; real<lower=0> s; vector<lower=0>[2] a; real<lower=m> b; real<lower=m, upper=m + s> c;",
      "m ~ std_normal(); s ~ lognormal(0, 0.2); a ~ normal(m, s) T[0, ]; b ~ normal(m, s); c ~ uniform(m, m "
      "+ s);");
  expect_normalised("real<lower=-pi(), upper=pi()> a; real<offset=a, multiplier=2> b; real<lower=0> c;",
                    "a ~ von_mises(0, 2); b ~ normal(a, 2); c ~ wrapped(3);",
                    "real wrapped_lpdf(real x, real s) { return normal_lpdf(x | 1, s); }");
}

TEST_F(EvidenceCommand, NormalisesOrderedVectors) {
  expect_normalised("real m; ordered[3] a; positive_ordered[2] b;",
                    "m ~ std_normal(); a ~ normal(m, 2); b ~ normal(0, 1);");
  expect_normalised("ordered[3] a; positive_ordered[2] b;",
                    "a ~ normal([1, 0, 2], [1, 2, 1]); b[1] ~ normal(0, 1); b[2] ~ gamma(2, 2);");
}

TEST_F(EvidenceCommand, KnowsTheVolumesOfStructures) {
  expect_normalised("simplex[4] p; corr_matrix[3] R; cholesky_factor_corr[3] L;", "");
  expect_normalised("array[2] simplex[3] p; corr_matrix[3] R; cholesky_factor_corr[3] L;",
                    "p ~ dirichlet([2, 3, 4]'); R ~ lkj_corr(2); L ~ lkj_corr_cholesky(1);");
  expect_normalised("cov_matrix[2] S; cholesky_factor_cov[2] L; vector[2] v;",
                    "S ~ inv_wishart(12, 9 * identity_matrix(2)); L ~ wishart_cholesky(6, "
                    "identity_matrix(2)); v ~ multi_normal([0, 1], S);");
  expect_normalised(
      "sum_to_zero_vector[3] z; column_stochastic_matrix[3, 2] C; tuple(real<lower=0, upper=5>, simplex[3]) "
      "t;",
      "z ~ normal(0.5, 2); C[:, 1] ~ dirichlet([2, 2, 2]');");
}

TEST_F(EvidenceCommand, RefusesPriorsWithoutAKnownNormaliser) {
  const std::vector<std::array<const char*, 3>> cases = {
      {"real a; real<lower=0> b; vector[2] c;", "c[1] ~ std_normal();", "the prior of a, b, c is flat"},
      {"real a;", "a ~ std_normal(); a ~ cauchy(0, 1);", "gives a a second prior"},
      {"real<lower=0> a;", "log(a) ~ std_normal();", "not a parameter itself"},
      {"real a;", "target += -0.5 * square(a);", "m.stan:3:9"},
      {"real a;", "target += 0.5 * std_normal_lpdf(a);", "to a power"},
      {"real a;", "a ~ std_normal(); target += std_normal_lcdf(a);", "depends on other parameters"},
      {"real a;", "a ~ std_normal(); target += 3;", "may belong to the prior or to the likelihood"},
      {"real a; real b;", "a ~ normal(b, 1); b ~ normal(a, 1);", "itself"},
      {"real a; real<lower=a> b;", "a ~ normal(b, 1); b ~ normal(a, 1);", "itself"},
      {"real a; real<lower=-1000> b;", "a ~ normal(0, 1e4); b ~ normal(a, 1);", "Add T[lower, upper]"},
      {"real a; real<lower=1> b;", "a ~ std_normal(); b ~ normal(a, 1) T[0, ];", "the declared bounds"},
      {"real<lower=0, upper=1> a; real<lower=0, upper=a> b;", "", "b ~ uniform(lower, upper)"},
      {"real a;", "a ~ von_mises(0, 1);", "no known normaliser"},
      {"vector<lower=0>[2] a;", "a ~ multi_normal([0, 0], identity_matrix(2));", "no known normaliser"},
      {"simplex[3] a;", "a ~ beta(2, 2);", "no known normaliser"},
      {"ordered[2] a;", "a[1] ~ std_normal();", "no known normaliser"},
      {"real a;", "if (a >= 0) print(a); a ~ std_normal() T[0, ];", "cannot be told"},
      {"unit_vector[2] a;", "", "unit vector a"}};
  for (const auto& [parameters, prior, reason] : cases) EXPECT_HAS(refusal(parameters, prior), reason);

  folder_.write("j.stan",
                R"(data { vector[4] y; } parameters { real a; } transformed parameters { jacobian += a; }
                             model { a ~ std_normal(); y ~ normal(a, 1); })");
  EXPECT_HAS(run("mini-stanc sample j.stan --data data.json -o j; mini-stanc evidence j", 1),
             "a Jacobian of its own");
}

TEST_F(EvidenceCommand, SaysWhatItAssumes) {
  fit("real mu;", "mu ~ normal(0, 2); for (n in 1:4) target += -0.5 * square(y[n] - mu);",
      "-o written --seed 1");
  EXPECT_HAS(run("mini-stanc evidence written --observed y"), "with all its constants");
  fit("real s;", "s ~ normal(1, 1); y ~ normal(1, s);", "-o open --seed 1");
  EXPECT_HAS(run("mini-stanc evidence open"), "rejects values that the declarations allow");
  run("mini-stanc laplace m.stan --data data.json --init open -o normal");
  EXPECT_HAS(run("mini-stanc evidence normal", 1), "an approximation by laplace");
}

TEST_F(EvidenceCommand, CompareGivesBayesFactorsOfTheSameData) {
  fit("real mu;", "mu ~ normal(0, 2); y ~ normal(mu, 1);", "-o free --seed 1");
  fit("", "y ~ normal(0, 1);", "-o null");
  const std::string json = run("mini-stanc compare null free --evidence --format json --threads 1");
  // The ratio of Savage and Dickey.
  EXPECT_NEAR(number_after(json.substr(json.find("\"null\"")), "log_bayes_factor"),
              log_normal(0, kMean, 1 / kPrecision) - log_normal(0, 0, 4), 0.01);
  EXPECT_EQ(json, run("mini-stanc compare null free --evidence --format json --threads 3"));
  EXPECT_HAS(run("mini-stanc compare null free --evidence"), "favour free over null");

  fit("real mu;", "mu ~ normal(0, 2); log(y) ~ normal(mu, 1);", "-o logged --seed 1");
  EXPECT_HAS(run("mini-stanc compare free logged --evidence", 1), "the same data on the same scale");
  run(R"(echo '{"mu": -9}' >low.json; echo '{"mu": 9}' >high.json)");
  fit("real mu;", "mu ~ normal(0, 2); y ~ normal(abs(mu), 0.05);",
      "-o split --seed 1 --chains 2 --init low.json --init high.json");
  EXPECT_HAS(run("mini-stanc compare free split --evidence"), "split has not converged, so these figures");
}

}  // namespace
}  // namespace stanc
