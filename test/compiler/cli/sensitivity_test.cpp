// Power scaling against a normal posterior, whose scaled forms are known.
#include <algorithm>
#include <cmath>

#include "shell_test.hpp"

namespace stanc {
namespace {

struct Normal {
  double mean, precision;

  double cdf(double x) const { return std::erfc((mean - x) * std::sqrt(precision / 2)) / 2; }
};

Normal product(Normal a, Normal b) {
  const double precision = a.precision + b.precision;
  return {(a.mean * a.precision + b.mean * b.precision) / precision, precision};
}

/// By quadrature over the range of the draws.
double exact_sensitivity(Normal scaled, Normal other, double lowest, double highest) {
  constexpr int kSteps = 2000;
  double total = 0;
  for (const double power : {1 / 1.01, 1.01}) {
    double larger = 0;
    for (const double side : {0, 1}) {
      double divergence = 0, bound = 0;
      for (int step = 0; step < kSteps; ++step) {
        const double x = std::lerp(lowest, highest, (step + 0.5) / kSteps);
        const double p = std::abs(side - product(scaled, other).cdf(x));
        const double q = std::abs(side - product({scaled.mean, power * scaled.precision}, other).cdf(x));
        divergence += p * std::log2(2 * p / (p + q)) + q * std::log2(2 * q / (p + q));
        bound += p + q;
      }
      larger = std::max(larger, std::sqrt(divergence / bound));
    }
    total += larger / std::log2(1.01) / 2;
  }
  return total;
}

using SensitivityCommand = ShellTest;

TEST_F(SensitivityCommand, MatchesNormalPosteriorsAndNamesTheConflict) {
  folder_.write("m.stan", R"(
    data { vector[3] y; }
    parameters { real torn; real<lower=-50> free; real tight; }
    model { torn ~ normal(0, 0.5); free ~ normal(0, 10); tight ~ normal(0, 0.1);
            y ~ normal([torn, free, tight], [0.5, 1, 10]); })");
  run("mini-stanc sample m.stan --set 'y=[4, 1, 0]' --seed 1 --draws 5000 -o fit");
  const std::string json = run("mini-stanc sensitivity fit --format json");
  const auto expect = [&](const std::string& name, Normal prior, Normal likelihood,
                          const std::string& diagnosis) {
    const std::size_t start = json.find('"' + name + "\": {");
    const std::string line = json.substr(start, json.find('\n', start) - start);
    const auto [lowest, highest] = std::ranges::minmax(column("fit", name));
    const auto expect_near = [&](const std::string& key, double exact) {
      EXPECT_NEAR(std::stod(line.substr(line.find(key) + key.size() + 2)), exact, 0.015 + 0.05 * exact)
          << line;
    };
    expect_near("prior", exact_sensitivity(prior, likelihood, lowest, highest));
    expect_near("likelihood", exact_sensitivity(likelihood, prior, lowest, highest));
    EXPECT_HAS(line, "\"diagnosis\": \"" + diagnosis + '"');
  };
  expect("torn", {0, 4}, {4, 4}, "conflict");
  expect("free", {0, 0.01}, {1, 1}, "");
  expect("tight", {0, 100}, {0, 0.01}, "strong prior");
  EXPECT_HAS(run("mini-stanc sensitivity fit"), "may conflict for 1 variable: torn");
}

TEST_F(SensitivityCommand, ScalesOnlyTheTopOfAHierarchy) {
  folder_.write("m.stan", R"(
    data { vector[4] y; }
    transformed data { matrix[4, 2] x = [[1, 0], [0, 1], [1, 1], [2, 1]]; }
    parameters { vector[2] beta; real<lower=0> tau; real<lower=0> sigma; vector[4] z; vector[4] centred; }
    model { beta ~ std_normal(); tau ~ lognormal(0, 0.3); sigma ~ lognormal(0, 0.3); z ~ std_normal();
            centred ~ normal(0, tau); y ~ normal(x * beta + tau * z + centred, sigma); })");
  run("mini-stanc sample m.stan --set 'y=[1, 2, 0, 1]' --seed 1 -o fit");
  EXPECT_HAS(run("mini-stanc sensitivity fit --format json"), R"("scaled_priors": ["beta", "tau", "sigma"])");
  EXPECT_HAS(run("mini-stanc sensitivity fit | tr '\\n' ' '"), "standardised effects: z.");
  EXPECT_HAS(run("mini-stanc sensitivity fit --prior centred,z --format json"),
             R"("scaled_priors": ["z", "centred"])");
  EXPECT_HAS(run("mini-stanc sensitivity fit --prior y", 1), "y is not a parameter with a prior");
}

}  // namespace
}  // namespace stanc
