#include "analysis/predictive_check.hpp"

#include <random>

#include <gtest/gtest.h>

#include "analysis/odd_chain.hpp"

namespace stanc {
namespace {

TEST(Outcomes, RightCensoringGivesKaplanAndMeiersCurve) {
  const std::vector<Outcome> outcomes = {{1, 1}, {2, INFINITY}, {3, 3}, {4, 4}, {5, INFINITY}};
  const std::vector<SurvivalPoint> curve = survival_curve(outcomes);
  const std::vector<SurvivalPoint> expected = {{1, 1},           {1, 0.8},     {3, 0.8},    {3, 0.8 * 2 / 3},
                                               {4, 0.8 * 2 / 3}, {4, 0.8 / 3}, {5, 0.8 / 3}};
  ASSERT_EQ(curve.size(), expected.size());
  for (std::size_t k = 0; k < curve.size(); ++k) {
    EXPECT_EQ(curve[k].value, expected[k].value);
    EXPECT_NEAR(curve[k].share_above, expected[k].share_above, 1e-7);
  }
}

TEST(PredictiveCheck, LooPitIsThatOfThePosteriorWithoutTheObservation) {
  // With a flat prior and unit variance, 2 is predicted from the other four as normal(0, sqrt(1.25)).
  constexpr std::size_t kDraws = 100'000;
  std::mt19937 random(1);
  std::normal_distribution normal;
  ReplicateTally tally("y", {{2, 2}}, kDraws);
  std::vector<double> log_likelihood;
  for (std::size_t draw = 0; draw < kDraws; ++draw) {
    const double mu = 0.4 + normal(random) / std::sqrt(5);
    tally.add(draw, 0, mu + normal(random));
    log_likelihood.push_back(-0.5 * (2 - mu) * (2 - mu));
  }
  tally.leave_out(0, log_likelihood);
  // The PIT is 0.963, and would be 0.928 without the weights.
  EXPECT_EQ(tally.finish([](std::size_t) { return "y"; }).pit_ranks, std::vector<std::size_t>{96});
}

TEST(PredictiveCheck, TiesAndFewDrawsRaiseNoFalseAlarm) {
  constexpr std::size_t kDraws = 30, kObservations = 3000;
  std::mt19937 random(2);
  std::poisson_distribution<int> counts(0.7);
  std::vector<Outcome> outcomes;
  for (std::size_t n = 0; n < kObservations; ++n) {
    const double y = counts(random);
    outcomes.push_back({y, y});
  }
  ReplicateTally tally("y", outcomes, kDraws);
  for (std::size_t k = 0; k < kDraws * kObservations; ++k) tally.add(k % kDraws, k / kDraws, counts(random));
  for (std::size_t position = 0; position < tally.kept().size(); ++position)
    tally.leave_out(position, std::vector<double>(kDraws));
  PredictiveCheck check = tally.finish([](std::size_t) { return "y"; });
  EXPECT_EQ(check.pit_ranks.size(), ReplicateTally::kMostKept);
  EXPECT_EQ(check.frequencies.front().label, "0");
  EXPECT_NEAR(check.frequencies.front().quantiles[2], 2000 * std::exp(-0.7), 20);
  EXPECT_FALSE(judge_predictions(check).is_problem) << judge_predictions(check).observation;
}

TEST(OddChain, IsNamedOnlyIfItAloneIsToBlame) {
  std::mt19937 random(3);
  std::normal_distribution normal;
  std::vector<double> draws(2000);
  for (std::size_t k = 0; k < draws.size(); ++k) draws[k] = normal(random) + (k / 500 == 1 ? 3 : 0);
  EXPECT_EQ(find_stray_chain(draws, 4, 1.4).value().position, 1U);
  for (std::size_t k = 0; k < 500; ++k) draws[k] += 3;
  EXPECT_FALSE(find_stray_chain(draws, 4, 1.6));

  std::vector<std::size_t> divergent;
  for (std::size_t draw = 1000; draw < 1050; ++draw) divergent.push_back(draw);
  EXPECT_EQ(find_stuck_chain(divergent, 4, 500).value().position, 2U);
  for (std::size_t draw = 1500; draw < 1530; ++draw) divergent.push_back(draw);
  EXPECT_FALSE(find_stuck_chain(divergent, 4, 500));
}

}  // namespace
}  // namespace stanc
