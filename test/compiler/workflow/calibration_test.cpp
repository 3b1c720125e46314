// Calibration passes a right sampler and fails wrong ones.
#include "workflow/calibration.hpp"

#include "compiler/eval/compiled.hpp"
#include "compiler/workflow/distributed.hpp"

namespace stanc {
namespace {

constexpr const char* kNormal = R"(
  data { vector[5] y; }
  parameters { real mu; real<lower=0> sigma; }
  model { mu ~ normal(0, 1); sigma ~ lognormal(0, 0.5); y ~ normal(mu, sigma); })";

Calibration run(const std::string& program, CalibrationSettings settings = {},
                const std::string& json = "{}") {
  settings.simulations = 100;
  settings.seed = 1;
  return calibrate(checked_program(program), DataSet::from_json(json), settings);
}

/// NUTS, with each draw's first coordinate changed given the mean of all.
CalibrationSettings distorted(double (*change)(double x, double mean)) {
  return {.sampler = [change](const Model& posterior, std::size_t count, Rng& rng) {
    IndependentDraws draws = draw_by_nuts(posterior, count, rng);
    double mean = 0;
    for (const Numbers& point : draws.points) mean += point[0] / static_cast<double>(count);
    for (Numbers& point : draws.points) point[0] = change(point[0], mean);
    return draws;
  }};
}

TEST(Calibration, PassesNutsOnAnyNumberOfThreads) {
  const Calibration calibration = run(kNormal);
  EXPECT_FALSE(has_problem(calibration.ranks.findings));
  EXPECT_EQ(calibration.ranks.verdict, "Calibration passed in 100 simulations.");
  EXPECT_EQ(calibration.p_values, run(kNormal, {.threads = 2}).p_values);
}

TEST(Calibration, PassesModelsWhoseDataAreTransformedOrFedForward) {
  for (const char* program : {
           R"(data { array[6] int<lower=0> y; }
              parameters { simplex[2] p; real<lower=0> rate; cholesky_factor_corr[2] L; }
              model {
                rate ~ gamma(6, 2); L ~ lkj_corr_cholesky(2);
                for (n in 1:6)
                  if (y[n] == 0) target += log(p[1]);
                  else { target += log(p[2]); y[n] ~ poisson(rate) T[1, ]; }
              })",
           R"(data { vector[6] r; } transformed data { vector[6] y = log(r); }
              parameters { real<lower=-1, upper=1> rho; }
              model { y[1] ~ normal(0, 1); y[2:6] ~ normal(rho * y[1:5], 1); })",
           R"(data { array[8] int<lower=0, upper=1> z; } transformed data { int k = sum(z); }
              parameters { real<lower=0, upper=1> p; } model { k ~ binomial(8, p); })"})
    EXPECT_EQ(run(program).ranks.verdict, "Calibration passed in 100 simulations.") << program;
}

TEST(Calibration, FailsASamplerThatIsBiased) {
  const Calibration shifted = run(kNormal, distorted([](double x, double) { return x + 0.3; }));
  EXPECT_MENTIONS(shifted.ranks.verdict, "failed");
  EXPECT_EQ(shifted.ranks.quantities[0].remark, "draws too high");
  EXPECT_FALSE(shifted.ranks.quantities[1].is_problem);
  const Calibration narrow = run(kNormal, distorted([](double x, double mean) { return (x + mean) / 2; }));
  EXPECT_EQ(narrow.ranks.quantities[0].remark, "draws too narrow");
}

TEST(Calibration, FailsASamplerThatIgnoresTheDataByTheLogLikelihood) {
  const Compiled prior(
      "parameters { real mu; real<lower=0> sigma; } model { mu ~ normal(0, 1); sigma ~ lognormal(0, 0.5); }");
  const auto from_prior = [&](const Model&, std::size_t count, Rng& rng) {
    return draw_by_nuts(*prior.model, count, rng);
  };
  const std::vector<RankedQuantity> quantities = run(kNormal, {.sampler = from_prior}).ranks.quantities;
  EXPECT_FALSE(quantities[0].is_problem || quantities[1].is_problem);
  EXPECT_TRUE(quantities[2].is_problem);
}

TEST(Calibration, RefusesAPriorThatDependsOnTheOutcomes) {
  const auto refusal = [](const std::string& rest) {
    return complaint<factors::Underivable>(
        [&] { run("data { vector[2] y; }" + rest, {}, R"({"y": [1, 2]})"); });
  };
  EXPECT_MENTIONS(refusal("parameters { real mu; } model { mu ~ normal(mean(y), 1); y ~ normal(mu, 1); }"),
                  "this prior depends on the outcomes");
  EXPECT_MENTIONS(refusal("transformed data { real s = sd(y); } parameters { real mu; }"
                          "model { mu ~ normal(0, s); y ~ normal(mu, 1); }"),
                  "s brings the outcomes");
  EXPECT_MENTIONS(refusal("parameters { real<lower=0, upper=min(y)> mu; } model { y ~ normal(mu, 1); }"),
                  "y brings the outcomes");
  EXPECT_MENTIONS(refusal("parameters { real mu; } model { mu ~ normal(0, 1); y[1] ~ normal(mu, 1);"
                          "target += normal_lccdf(y[2] | mu, 1); }"),
                  "y[2] is censored");
}

}  // namespace
}  // namespace stanc
