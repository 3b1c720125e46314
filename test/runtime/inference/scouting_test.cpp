// Starts and modes: chains go where the mass is, and say so when it is in several places.
#include "inference/scouting.hpp"

#include <numbers>
#include <numeric>

#include <gtest/gtest.h>

#include "runs/sampling.hpp"
#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

constexpr int kDraws = 200;

struct Plan {
  int chains = 8;
  InitSettings init = {};
  bool non_centre = true;
  /// If set, the first coordinate starts at this and at its negative in turn.
  std::optional<double> side = {};
};

/// The chains keep the draws of the first coordinate.
std::vector<ChainRun> run(const Model& model, const Plan& plan = {}) {
  const RunSettings settings{
      .sampler = {.draws = kDraws, .non_centre = plan.non_centre}, .seed = 3, .kept_columns = {7}};
  std::vector<ChainRun> chains;
  for (int id = 1; id <= plan.chains; ++id) chains.push_back({.id = id, .init = plan.init});
  RunObserver observer;
  start_chains(model, settings, chains, observer);
  for (ChainRun& chain : chains) {
    if (plan.side)
      chain.state->walker.point.position.data()[0] = chain.id % 2 == 0 ? *plan.side : -*plan.side;
  }
  run_chains(model, settings, chains, observer);
  return chains;
}

double mean_of(const ChainRun& chain) { return std::reduce(chain.kept.begin(), chain.kept.end()) / kDraws; }
bool moved(const ChainRun& chain) { return chain.outcome->automatic->left_negligible_mode; }
bool has_rival(const ChainRun& chain) { return chain.outcome->rival.has_value(); }

Real normal(Real x, double mean, double scale) { return -0.5 * square((x - mean) / scale) - std::log(scale); }

/// A broad mode at -3 in the first coordinate, and a narrow, tall one at 3 with these odds.
FormulaModel broad_and_narrow(double log_odds) {
  return {4, [=](Reals x) {
            Real broad = normal(x[0], -3, 0.3);
            Real narrow = log_odds + normal(x[0], 3, 0.3);
            for (const Real other : x.subspan(1)) {
              broad += normal(other, 0, 10);
              narrow += normal(other, 0, 1);
            }
            return log_sum_exp(broad, narrow);
          }};
}

/// Groups with unit noise whose means spread by `spread`, under an inverse gamma prior with a tiny scale. The
/// first coordinate is the log of the groups' scale. The joint mode is in the neck, near -4.
FormulaModel neck(std::size_t groups, double spread) {
  return {groups + 1, [=](Reals x) {
            Real total = -4.0 * x[0] - 0.002 * exp(-2.0 * x[0]);
            for (std::size_t j = 1; j <= groups; ++j) {
              const double phase =
                  2 * std::numbers::pi * static_cast<double>(j) / static_cast<double>(groups);
              total += normal_term(x[j], 0, exp(x[0])) +
                       normal(x[j], std::numbers::sqrt2 * spread * std::sin(phase), 1);
            }
            return total;
          }};
}

TEST(Mass, IsThatOfAKnownDensity) {
  // A correlated Gaussian pair, and the log of a gamma variable: 2 pi * 0.05 * 300, and Gamma(3).
  const FormulaModel model(3, [](Reals x) {
    return -0.5 * (square((x[0] - x[1]) / 0.05) + square(x[1] / 300.0)) + 3.0 * x[2] - exp(x[2]);
  });
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const LogMass mass = std::get<AutomaticWarmup>(sample(model, {.draws = 1}, seed).state.tuner).basin->mass;
    EXPECT_NEAR(mass.estimate, std::log(2 * std::numbers::pi * 15 * 2), 1.5);
    EXPECT_LT(mass.error, 3);
  }
}

TEST(Scouting, LeavesANegligibleModeHoweverTall) {
  // The narrow mode has e^-16 of the mass, and all of it if the sign is turned.
  for (const double side : {-1.0, 1.0}) {
    const std::vector<ChainRun> chains = run(broad_and_narrow(16 * side), {.side = 3});
    for (const ChainRun& chain : chains) EXPECT_NEAR(mean_of(chain), 3 * side, 0.2);
    EXPECT_EQ(std::ranges::count_if(chains, moved), 4);
    EXPECT_TRUE(std::ranges::none_of(chains, has_rival));
  }
}

TEST(Scouting, LeavesChainsInRivalModesAndRecordsTheOdds) {
  int in_narrow = 0;
  for (const ChainRun& chain : run(broad_and_narrow(-2), {.side = 3})) {
    const bool is_in_narrow = mean_of(chain) > 0;
    in_narrow += is_in_narrow;
    EXPECT_FALSE(moved(chain));
    ASSERT_TRUE(has_rival(chain));
    EXPECT_NEAR(chain.outcome->rival->log_odds, is_in_narrow ? 2 : -2, 2);
  }
  EXPECT_EQ(in_narrow, 4);
}

TEST(Scouting, LeavesGivenStartsAlone) {
  const std::vector<ChainRun> chains = run(broad_and_narrow(-16), {.init = {.radius = 2}, .side = 3});
  EXPECT_TRUE(std::ranges::any_of(chains, [](const ChainRun& chain) { return mean_of(chain) > 0; }));
  EXPECT_TRUE(std::ranges::none_of(chains, moved));
}

TEST(Scouting, IsSilentAboutModesThatAChainMovesBetween) {
  const FormulaModel model(1,
                           [](Reals x) { return log_sum_exp(normal(x[0], -2.2, 1), normal(x[0], 2.2, 1)); });
  EXPECT_TRUE(std::ranges::none_of(run(model), has_rival));
}

TEST(Scouting, FindsOneFrequencyAmongMany) {
  // The first coordinate is the log of the frequency, which is 3.
  const FormulaModel model(2, [](Reals x) {
    Real total = -0.5 * dot(x, x);
    for (int i = 0; i < 40; ++i) {
      const double time = std::pow(i, 1.3) / 10;
      total += normal(x[1] * sin(exp(x[0]) * time), std::sin(3 * time), 0.4);
    }
    return total;
  });
  for (const ChainRun& chain : run(model)) EXPECT_NEAR(mean_of(chain), std::log(3), 0.01);
}

TEST(Scouting, GoesByMassInAHierarchyWithAModeInItsNeck) {
  for (const bool non_centre : {false, true}) {
    const std::vector<ChainRun> chains = run(neck(40, 2.2), {.non_centre = non_centre});
    // By quadrature over the scale.
    for (const ChainRun& chain : chains) EXPECT_NEAR(mean_of(chain), 0.595, 0.08);
    EXPECT_TRUE(std::ranges::none_of(chains, has_rival));
  }
}

TEST(Scouting, ClaimsNoModeInAFunnel) {
  const FormulaModel model(201, [](Reals x) {
    Real total = x[0] - 0.5 * exp(2.0 * x[0]);
    for (std::size_t j = 1; j < x.size(); ++j)
      total += normal_term(x[j], 0, exp(x[0])) + normal(x[j], j % 2 == 0 ? 3 : -3, 3);
    return total;
  });
  const std::vector<ChainRun> chains = run(model);
  EXPECT_TRUE(std::ranges::none_of(chains, moved));
  EXPECT_TRUE(std::ranges::none_of(chains, has_rival));

  // Nor does the approach go down into it.
  const SamplerSettings settings;
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Rng rng(seed);
    MarkovChain chain(
        model, settings,
        ChainState::starting_at(find_start(model, *model.log_density(true), {}, rng), settings, rng));
    chain.advance();
    EXPECT_GT(chain.draw().position[0], -3);
  }
}

TEST(Scouting, StartsOverAfterAStop) {
  const FormulaModel model = broad_and_narrow(16);
  const SamplerSettings settings;
  ChainState start = ChainState::starting_at(std::vector{-3.0, 0.0, 0.0, 0.0}, settings, Rng(1));
  start.scouting.is_pending = true;
  MarkovChain chain(model, settings, start);
  while (!chain.wants_scouting()) chain.advance();
  int calls = 0;
  EXPECT_FALSE(scout(model, settings, chain.state(), [&] { return ++calls > 3; }));
  const auto destination = [&] {
    return scout(model, settings, chain.state(), [] { return false; })
        .value()
        .better_place.value()
        .point.log_density;
  };
  EXPECT_EQ(destination(), destination());
}

}  // namespace
}  // namespace stanc
