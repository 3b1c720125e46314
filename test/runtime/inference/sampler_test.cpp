// Posteriors with known answers. Tolerances are about four standard errors.
#include <numbers>

#include <gtest/gtest.h>

#include "graph/errors.hpp"
#include "inference/metric_fit.hpp"
#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

/// Standard deviations 0.01, 1 and 100, with a correlation of 0.99 between the last two.
Real narrow_gaussian(Reals x) {
  const Real first = (x[0] - 5.0) / 0.01;
  const Real last = (x[2] / 100.0 - 0.99 * x[1]) / std::sqrt(1 - 0.99 * 0.99);
  return -0.5 * (square(first) + square(x[1]) + square(last));
}

Real standard_normal(Reals x) { return -0.5 * dot(x, x); }

bool fails_with(const std::string& words, const std::function<void()>& action) {
  try {
    action();
  } catch (const EvaluationError& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

TEST(Sampler, RecoversAGaussianWithEachMetric) {
  const FormulaModel model(3, narrow_gaussian);
  for (const MetricKind metric : {MetricKind::Automatic, MetricKind::Diagonal, MetricKind::Dense}) {
    const Sample fit = sample(model, {.draws = 40'000, .metric = metric});
    EXPECT_EQ(fit.divergences, 0);
    EXPECT_NEAR(fit.mean([](Doubles x) { return x[0]; }), 5, 0.0003);
    EXPECT_NEAR(fit.mean([](Doubles x) { return x[1] * x[2]; }), 99, 7);
    EXPECT_NEAR(fit.share_below(0, 5 - 0.01 * 2.3263), 0.01, 0.004);
    EXPECT_NEAR(fit.share_below(2, 100 * 1.6449), 0.95, 0.012);
  }
}

TEST(Sampler, KeepsTheDistributionAtAnyStepSizeAndDepth) {
  const FormulaModel model(2, [](Reals x) { return x[0] - exp(x[0]) - 0.5 * square(x[1] / 3.0); });
  for (const auto& [step, depth] : {std::pair{0.1, 10}, {0.3, 3}, {0.9, 1}, {0.7, 10}}) {
    const Sample fit = sample(model, {.warmup = 100,
                                      .draws = 100'000,
                                      .max_depth = depth,
                                      .metric = MetricKind::Unit,
                                      .adapt = false,
                                      .initial_step_size = step,
                                      .step_size_jitter = 0.2});
    EXPECT_NEAR(fit.mean([](Doubles x) { return x[0]; }), -std::numbers::egamma, 0.05);
    EXPECT_NEAR(fit.share_below(0, std::log(-std::log(0.05))), 0.95, 0.005);
    EXPECT_NEAR(fit.mean([](Doubles x) { return x[1] * x[1]; }), 9, 0.9);
  }
}

TEST(Sampler, ReachesHeavyTails) {
  // Student's t with 3 degrees of freedom.
  const FormulaModel model(
      2, [](Reals x) { return -2.0 * (log1p(square(x[0]) / 3.0) + log1p(square(x[1]) / 3.0)); });
  const Sample fit = sample(model, {.draws = 100'000});
  EXPECT_NEAR(fit.share_below(0, -4.5407), 0.01, 0.004);
  EXPECT_NEAR(fit.share_below(1, 2.3534), 0.95, 0.007);
}

TEST(Warmup, LearnsAGaussianExactlyAndStopsEarly) {
  const Sample fit = sample(FormulaModel(3, narrow_gaussian), {.draws = 500});
  const Metric& metric = fit.state.walker.metric;
  const double unit = metric.covariance(1, 1);
  EXPECT_NEAR(metric.covariance(0, 0) / unit, 1e-4, 1e-6);
  EXPECT_NEAR(metric.covariance(2, 2) / unit, 1e4, 100);
  EXPECT_NEAR(metric.covariance(1, 2) / unit, 99, 1);
  EXPECT_LT(fit.state.warmup_done, 200);
  EXPECT_LT(fit.leapfrogs_per_draw, 6);
}

TEST(Warmup, ChoosesTheRankByCost) {
  EXPECT_EQ(sample(FormulaModel(200, standard_normal), {.draws = 1}).state.walker.metric.rank(), 0U);
  // The sum is pinned down 300 times as tightly as any other direction.
  const FormulaModel pinned(200, [](Reals x) { return standard_normal(x) - 200.0 * square(sum(x)); });
  const Sample fit = sample(pinned, {.draws = 200});
  EXPECT_GE(fit.state.walker.metric.rank(), 1U);
  EXPECT_LT(fit.state.walker.metric.rank(), 20U);
  const Sample diagonal = sample(pinned, {.draws = 200, .max_rank = 0});
  EXPECT_EQ(diagonal.state.walker.metric.rank(), 0U);
  EXPECT_LT(3 * fit.leapfrogs_per_draw, diagonal.leapfrogs_per_draw);
}

TEST(Metric, AddsNoDirectionsWhereTheDrawsSpanFewOfManyUnevenOnes) {
  // An autoregression. The draws move slowly along its wide directions, as a chain's do.
  constexpr std::size_t kDimension = 1000;
  constexpr double kCorrelation = 0.9;
  Rng rng(1);
  Window draws{kDimension};
  std::vector<double> position(kDimension);
  std::vector<double> gradient(kDimension);
  for (int draw = 0; draw < 200; ++draw) {
    const auto neighbours = [&](std::size_t i) {
      return kCorrelation * (position[(i + 1) % kDimension] + position[(i + kDimension - 1) % kDimension]);
    };
    constexpr double kPrecision = 1 + kCorrelation * kCorrelation;
    for (int sweep = 0; sweep < 30; ++sweep) {
      for (std::size_t i = 0; i < kDimension; ++i)
        position[i] = neighbours(i) / kPrecision + (rng.uniform() - 0.5) * std::sqrt(12 / kPrecision);
    }
    for (std::size_t i = 0; i < kDimension; ++i) gradient[i] = neighbours(i) - kPrecision * position[i];
    draws.add(position, gradient, 0);
  }
  draws.keep_latest(120);
  Metric metric = fit_diagonal(draws, Metric::identity(kDimension), 100, true);
  add_directions(draws, {.step_cost = 2e4, .fit_cost = 1e12, .max_rank = SIZE_MAX}, metric);
  EXPECT_LT(metric.rank(), 20U);
}

TEST(Warmup, RunsExactlyTheLengthAskedFor) {
  const FormulaModel model(2, standard_normal);
  for (const MetricKind metric :
       {MetricKind::Automatic, MetricKind::Diagonal, MetricKind::Dense, MetricKind::Unit}) {
    for (const int length : {0, 1, 2, 5, 21, 150, 400}) {
      const Sample fit =
          sample(model, {.warmup = length, .draws = 3, .metric = metric, .stop_when_settled = false});
      EXPECT_EQ(fit.state.warmup_done, length);
      EXPECT_TRUE(std::isnormal(fit.state.walker.step_size));
    }
  }
}

TEST(Warmup, MeetsTheAcceptanceGoal) {
  // Logistic, since steps on a normal have no error.
  const FormulaModel model(200, [](Reals x) {
    Real total = 0;
    for (const Real each : x) total += each - 2.0 * log1p_exp(each);
    return total;
  });
  for (const double goal : {0.8, 0.95, 0.99}) {
    const SamplerSettings settings{.adapt_delta = goal, .stop_when_settled = false};
    MarkovChain chain(model, settings, sample(model, settings).state);
    const double rejection = 1 - chain.state().walker.acceptance_goal;
    double acceptance = 0;
    for (int i = 0; i < 1000; ++i) acceptance += chain.advance().acceptance / 1000;
    EXPECT_NEAR(1 - acceptance, rejection, 0.4 * rejection) << goal;
  }
}

TEST(Warmup, NeverTakesLongerStepsForAHigherGoal) {
  const FormulaModel banana(
      2, [](Reals x) { return -0.5 * (square(x[0]) + square(4.0 * (x[1] - square(x[0])))); });
  const auto goal_for = [&](std::optional<double> given) {
    return sample(banana, {.draws = 1, .adapt_delta = given}).state.walker.acceptance_goal;
  };
  EXPECT_GE(goal_for({}), 0.9);
  EXPECT_GT(goal_for(0.85), 0.9);
  EXPECT_EQ(goal_for(0.99), 0.99);
  EXPECT_EQ(goal_for(0.6), 0.6);
}

TEST(Warmup, RefusesAFlatPosterior) {
  const FormulaModel flat(1, [](Reals) { return Real(0); });
  EXPECT_TRUE(fails_with("improper", [&] { sample(flat, {}); }));
}

TEST(Metric, StretcherAgreesWithTheCovariance) {
  Rng rng(3);
  for (const std::size_t dimension : {1, 3, 9, 61}) {
    std::vector<double> shared(dimension);
    for (double& value : shared) value = rng.uniform();
    std::vector<double> covariance(dimension * dimension);
    for (std::size_t i = 0; i < covariance.size(); ++i) {
      covariance[i] =
          shared[i / dimension] * shared[i % dimension] + (i % (dimension + 1) == 0 ? rng.uniform() : 0);
    }
    Metric metric = metric_of_covariance(covariance, dimension);
    EXPECT_NEAR(metric.covariance(0, dimension - 1), covariance[dimension - 1], 1e-12);
    for (const std::size_t rank : {dimension, (dimension + 9) / 10}) {
      metric.stretches.resize(rank);
      PaddedVector column(dimension);
      PaddedVector once(dimension);
      column.data()[0] = metric.scales[0];
      Stretcher stretcher(metric);
      stretcher.apply(column.packs(), once.packs());
      stretcher.apply(once.packs(), column.packs());
      for (std::size_t i = 0; i < dimension; ++i)
        EXPECT_NEAR(metric.scales[i] * column.data()[i], metric.covariance(i, 0), 1e-12);
    }
  }
}

TEST(Start, SearchesWiderScalesUnlessARadiusIsGiven) {
  const FormulaModel model(1, [](Reals x) { return log(x[0] - 10.0) - x[0]; });
  const std::unique_ptr<LogDensity> density = model.log_density(true);
  Rng rng(1);
  const double first = find_start(model, *density, {}, rng)[0];
  EXPECT_GT(first, 10);
  EXPECT_NE(find_start(model, *density, {}, rng)[0], first);
  EXPECT_TRUE(fails_with("the formula's reason", [&] { find_start(model, *density, {.radius = 2}, rng); }));
}

TEST(Start, SearchesNarrowScalesWhereAnythingElseOverflows) {
  const FormulaModel model(20, [](Reals x) {
    Real total = 0;
    for (const Real each : x) total -= exp(1e9 * each) + exp(-1e9 * each);
    return total;
  });
  Rng rng(1);
  EXPECT_NEAR(find_start(model, *model.log_density(true), {}, rng)[0], 0, 1e-6);
}

TEST(Start, FindsAFarAndNarrowPosterior) {
  const FormulaModel model(2,
                           [](Reals x) { return 1000.0 * normal_term(3e7, exp(x[0]), 1e-3) - square(x[1]); });
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    EXPECT_NEAR(sample(model, {.draws = 100}, seed).mean([](Doubles x) { return std::exp(x[0]); }), 3e7,
                1e-3);
  }
}

TEST(Chains, ContinueFromACopyOfTheirState) {
  const FormulaModel funnel(3, [](Reals x) {
    return normal_term(x[0], 0, 3) + normal_term(x[1], 0, exp(x[0])) + normal_term(x[2], 0, exp(x[0]));
  });
  for (const MetricKind metric : {MetricKind::Automatic, MetricKind::Dense}) {
    const SamplerSettings settings{.warmup = 200, .metric = metric};
    ChainState state = ChainState::starting_at(std::vector{0.1, 0.2, 0.3}, settings, Rng(5));
    MarkovChain unbroken(funnel, settings, state);
    for (int i = 0; i < 250; ++i) {
      MarkovChain resumed(funnel, settings, state);
      ASSERT_EQ(resumed.advance().energy, unbroken.advance().energy) << "iteration " << i;
      state = resumed.state();
    }
  }
}

}  // namespace
}  // namespace stanc
