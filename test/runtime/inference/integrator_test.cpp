// The shortcuts of the automatic warmup, each forced to extremes that warmup would not choose. Tolerances are
// about four standard errors.
#include <numbers>

#include <boost/math/distributions/normal.hpp>
#include <gtest/gtest.h>

#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

double normal_quantile(double p) { return boost::math::quantile(boost::math::normal(), p); }

/// With a unit metric and no warmup.
Sample sample_at(const Model& model, double step_size, Pace pace, int draws) {
  const SamplerSettings settings{.warmup = 0, .draws = draws, .adapt = false};
  ChainState state = ChainState::starting_at(std::vector(model.dimension(), 0.3), settings, Rng(11));
  state.walker.step_size = step_size;
  state.walker.pace = pace;
  MarkovChain chain(model, settings, std::move(state));
  return draws_of(chain, draws);
}

TEST(Integrator, FollowsANormalOfItsFrequencyWithoutError) {
  const FormulaModel model(300, [](Reals x) { return -2.0 * dot(x, x); });
  Target target(model);
  Nuts nuts(target, Metric::identity(300), 10, Integrator::Steps::Whole);
  Point point(300);
  target.evaluate(point);
  Rng rng(1);
  EXPECT_NEAR(nuts.transition_by_steps(point, {.size = 0.6, .frequency = 2}, 7, rng).acceptance, 1, 1e-9);
  EXPECT_NEAR(nuts.transition(point, {.size = 0.6, .frequency = 2}, 10, rng).acceptance, 1, 1e-9);
  EXPECT_LT(nuts.transition_by_steps(point, {.size = 0.6}, 1, rng).acceptance, 0.5);
}

TEST(Integrator, KeepsASkewedDistributionAtAnyPace) {
  const FormulaModel model(2, [](Reals x) { return x[0] - exp(x[0]) - 0.5 * square(x[1] / 2.0); });
  for (const auto& [step, pace] : {std::pair{0.5, Pace{.frequency = 3}},
                                   {1.6, {.frequency = 0.5}},
                                   {0.4, {.frequency = 1, .duration = 2.5}},
                                   {2.5, {.frequency = 1, .duration = 2.5, .transitions = 3}}}) {
    const Sample fit = sample_at(model, step, pace, 60'000);
    EXPECT_NEAR(fit.mean([](Doubles x) { return x[0]; }), -std::numbers::egamma, 0.04) << step;
    EXPECT_NEAR(fit.share_below(0, std::log(-std::log(0.05))), 0.95, 0.005) << step;
    EXPECT_NEAR(fit.mean([](Doubles x) { return x[1] * x[1]; }), 4, 0.2) << step;
  }
}

TEST(Integrator, IsNotCaughtByAnOrbitOfItsOwnDuration) {
  const FormulaModel model(1, [](Reals x) { return -0.5 * square(x[0]); });
  const Sample fit = sample_at(model, 0.5, {.frequency = 1, .duration = 2 * std::numbers::pi}, 20'000);
  EXPECT_NEAR(fit.mean([](Doubles x) { return x[0] * x[0]; }), 1, 0.08);
}

TEST(Integrator, DividesStepsToEnterTheNeckOfAFunnel) {
  // No prior is noted, so it stays centred. In the lowest 1%, the neck is 20 times narrower than a step.
  const FormulaModel funnel(3, [](Reals x) {
    return -0.5 * (square(x[0] / 3.0) + (square(x[1]) + square(x[2])) * exp(-x[0])) - x[0];
  });
  for (const Pace pace : {Pace{}, Pace{.frequency = 0.5, .duration = 4, .transitions = 2}}) {
    const Sample fit = sample_at(funnel, 0.6, pace, 150'000);
    EXPECT_NEAR(fit.share_below(0, 3 * normal_quantile(0.01)), 0.01, 0.005);
    EXPECT_NEAR(fit.share_below(0, 3 * normal_quantile(0.2)), 0.2, 0.025);
    EXPECT_LT(fit.divergences, 1500);
  }
}

TEST(Integrator, KeepsTheMassOnEachSideOfAJump) {
  // No division helps at the jump, which is a little more than the error that asks for one.
  constexpr double kJump = 3.2;
  const FormulaModel model(1, [](Reals x) { return -0.5 * square(x[0]) - select(x[0] > 0.0, kJump, 0.0); });
  const double above = 1 / (1 + std::exp(kJump));
  for (const Pace pace : {Pace{}, Pace{.frequency = 1, .duration = 1.6}})
    EXPECT_NEAR(sample_at(model, 0.9, pace, 200'000).share_below(0, 0), 1 - above, 0.003);
}

TEST(Integrator, ReportsAWallThatNoDivisionPasses) {
  const FormulaModel model(1, [](Reals x) { return -0.5 * square(x[0]) + 1e-9 * log(x[0] + 0.5); });
  for (const Pace pace : {Pace{}, Pace{.frequency = 1, .duration = 1.6, .transitions = 2}}) {
    const Sample fit = sample_at(model, 0.5, pace, 50'000);
    EXPECT_GT(fit.divergences, 5000);
    // (1/2 - Phi(-1/2)) / Phi(1/2).
    EXPECT_NEAR(fit.share_below(0, 0), 0.27690, 0.015);
  }
}

TEST(Pace, CountsEveryGradientOfADraw) {
  const FormulaModel model(2, [](Reals x) { return -0.5 * dot(x, x); });
  const Sample fit = sample_at(model, 0.5, {.frequency = 1, .duration = 1.5, .transitions = 4}, 100);
  EXPECT_NEAR(fit.leapfrogs_per_draw, 12, 1e-9);
}

TEST(Pace, TakesMoreTransitionsWhereTheyAreCheapOrNeeded) {
  EXPECT_EQ(choose_transitions(0, {.transition = 1e5, .rest = 1e3}), 1);
  EXPECT_GT(choose_transitions(0, {.transition = 1e2, .rest = 1e5}), 1);
  EXPECT_EQ(choose_transitions(0.8, {.transition = 1e5, .rest = 1e3}), 6);
  EXPECT_EQ(choose_transitions(0.99, {.transition = 1e8, .rest = 1e3}), 1);
}

TEST(Pace, ReachesTheTailsOfManyNormalsAsOftenAsIndependentDrawsWould) {
  const Sample fit = sample(FormulaModel(500, [](Reals x) { return -0.5 * dot(x, x); }), {});
  double lagged = 0;
  for (std::size_t draw = 1; draw < fit.draws.size(); ++draw) {
    for (std::size_t i = 0; i < 500; ++i)
      lagged += (std::pow(fit.draws[draw][i], 2) - 1) * (std::pow(fit.draws[draw - 1][i], 2) - 1) / 2;
  }
  EXPECT_LT(lagged / 500 / 999, 0.1);
}

}  // namespace
}  // namespace stanc
