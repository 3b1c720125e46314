#include "distributions/random.hpp"

#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>
#include <numbers>
#include <vector>

#include <gtest/gtest.h>

namespace stanc::random {
namespace {

/// Pearson's test, with a margin of five standard deviations. Rare cells are pooled with those after them.
void expect_frequencies(const std::vector<double>& masses, int draws, const auto& draw_cell) {
  std::vector<int> counts(masses.size());
  for (int n = 0; n < draws; ++n) ++counts.at(static_cast<std::size_t>(draw_cell()));
  double statistic = 0, cells = 0, observed = 0, expected = 0, left = draws;
  for (std::size_t k = 0; k < masses.size(); ++k) {
    observed += counts[k];
    expected += draws * masses[k];
    left -= draws * masses[k];
    if (k + 1 < masses.size() && (expected < 20 || left < 20)) continue;
    const double term = (observed - expected) * (observed - expected) / expected;
    EXPECT_LT(term, 25) << "in cell " << k;
    statistic += term;
    ++cells;
    observed = expected = 0;
  }
  EXPECT_LT(statistic, cells + 5 * std::sqrt(2 * cells));
}

/// Of cells that are `width` wide from `lowest` on. The last takes the whole tail.
void expect_survival(const auto& survival, double lowest, double width, int cells, int draws,
                     const auto& draw) {
  std::vector<double> masses(cells);
  for (int k = 0; k < cells; ++k)
    masses[k] = survival(lowest + k * width) - (k + 1 < cells ? survival(lowest + (k + 1) * width) : 0);
  expect_frequencies(masses, draws,
                     [&] { return std::min(std::floor((draw() - lowest) / width), cells - 1.0); });
}

double normal_survival(double x) { return std::erfc(x / std::numbers::sqrt2) / 2; }
double exponential_survival(double x) { return std::exp(-x); }
double normal_height(double x) { return std::exp(-x * x / 2); }

TEST(Ziggurat, LayersHaveEqualAreasAndCornersOnTheDensity) {
  const auto expect_layers = [](const ziggurat::Layers& layers, const auto& density, double tail) {
    const double area = layers.widths[1] * layers.heights[1] + tail;
    for (std::size_t i = 0; i < ziggurat::kLayers; ++i) {
      EXPECT_NEAR(layers.widths[i] * (layers.heights[i + 1] - layers.heights[i]) / area, 1, 1e-10) << i;
      EXPECT_NEAR(density(layers.widths[i + 1]) / layers.heights[i + 1], 1, 1e-14) << i;
    }
  };
  expect_layers(ziggurat::kNormal, normal_height,
                std::sqrt(2 * std::numbers::pi) * normal_survival(ziggurat::kNormal.widths[1]));
  expect_layers(ziggurat::kExponential, exponential_survival,
                exponential_survival(ziggurat::kExponential.widths[1]));
}

TEST(Ziggurat, DrawsFollowTheirDistributions) {
  Rng rng(1);
  expect_survival(normal_survival, -8, 0.125, 128, 1'000'000, [&] { return normal(rng); });
  expect_survival(exponential_survival, 0, 0.125, 128, 1'000'000, [&] { return exponential(rng); });
}

TEST(Ziggurat, TailsFollowTheirDistributions) {
  Rng rng(2);
  double start = ziggurat::kNormal.widths[1];
  for (const double sign : {-1, 1}) {
    expect_survival([&](double x) { return normal_survival(x) / normal_survival(start); }, start, 0.05, 60,
                    50'000, [&] { return sign * ziggurat::finish_normal(rng, 0, sign * start); });
  }
  start = ziggurat::kExponential.widths[1];
  expect_survival([&](double x) { return exponential_survival(x - start); }, start, 0.2, 60, 50'000,
                  [&] { return ziggurat::finish_exponential(rng, 0, start); });
}

TEST(Ziggurat, KeepsThePartOfAWedgeThatIsUnderTheDensity) {
  Rng rng(3);
  const auto expect_wedges = [&](const ziggurat::Layers& layers, const auto& density, const auto& finish) {
    for (const std::size_t layer : {std::size_t{1}, std::size_t{200}, ziggurat::kLayers - 1}) {
      const double x = std::lerp(layers.widths[layer + 1], layers.widths[layer], 0.3);
      const double kept =
          (density(x) - layers.heights[layer]) / (layers.heights[layer + 1] - layers.heights[layer]);
      expect_frequencies({1 - kept, kept}, 20'000, [&] { return finish(rng, layer, x) == x; });
    }
  };
  expect_wedges(ziggurat::kNormal, normal_height, ziggurat::finish_normal);
  expect_wedges(ziggurat::kExponential, exponential_survival, ziggurat::finish_exponential);
}

TEST(Uniform, StaysWithinAnyBounds) {
  Rng rng(4);
  for (const auto& [lower, upper] : {std::pair{-DBL_MAX, DBL_MAX},
                                     {DBL_MAX / 2, DBL_MAX},
                                     {1, 1 + DBL_EPSILON},
                                     {-1e300, 1e-300},
                                     {0, DBL_TRUE_MIN}}) {
    for (int n = 0; n < 1000; ++n) {
      const double x = uniform(rng, lower, upper);
      ASSERT_TRUE(x >= lower && x <= upper) << x;
    }
  }
  expect_survival([](double x) { return (1 - x) / 2; }, -1, 0.25, 8, 10'000,
                  [&] { return uniform(rng, -DBL_MAX, DBL_MAX) / DBL_MAX; });
}

TEST(UniformInt, FavoursNoValue) {
  Rng rng(5);
  expect_frequencies(std::vector(7, 1.0 / 7), 20'000, [&] { return uniform_int(rng, -3, 3) + 3; });
  // Without rejection, every third of these 3 * 2^30 values would come twice as often.
  expect_frequencies(std::vector(3, 1.0 / 3), 20'000,
                     [&] { return std::fmod(uniform_int(rng, INT_MIN, 0x1p30 - 1) - INT_MIN, 3); });
  expect_frequencies(std::vector(4, 0.25), 20'000,
                     [&] { return (uniform_int(rng, INT_MIN, INT_MAX) - INT_MIN) / 0x1p30; });
  EXPECT_EQ(uniform_int(rng, INT_MAX, INT_MAX), INT_MAX);
}

TEST(Poisson, FollowsItsMassesOnBothSidesOfTheChangeOfMethod) {
  Rng rng(6);
  for (const double rate : {0.01, 0.24, 0.7, 3.0, 8.0, 19.9, 20.0, 70.0}) {
    SCOPED_TRACE(rate);
    std::vector<double> masses(200);
    for (int k = 0; k < 200; ++k) masses[k] = std::exp(k * std::log(rate) - rate - std::lgamma(k + 1));
    expect_frequencies(masses, 200'000, [&] { return poisson(rng, rate); });
  }
}

TEST(Binomial, FollowsItsMassesOnBothSidesOfTheChangesOfMethod) {
  Rng rng(7);
  for (const auto& [trials, p] : {std::pair{1, 0.3},
                                  {20, 0.99},
                                  {7, 0.5},
                                  {8, 0.9},
                                  {39, 0.5},
                                  {40, 0.5},
                                  {63, 0.2},
                                  {64, 0.8},
                                  {150, 0.7},
                                  {INT_MAX, 5e-9}}) {
    SCOPED_TRACE(trials);
    std::vector<double> masses{std::exp(trials * std::log1p(-p))};
    for (int k = 0; k < std::min(trials, 200); ++k)
      masses.push_back(masses[k] * (trials - k) / (k + 1) * p / (1 - p));
    expect_frequencies(masses, 200'000, [&, n = trials, chance = p] { return binomial(rng, n, chance); });
  }
}

TEST(Counts, AreCertainAtTheEndsOfTheirParameters) {
  Rng rng(8);
  EXPECT_EQ(poisson(rng, 0), 0);
  EXPECT_EQ(binomial(rng, 0, 0.4), 0);
  EXPECT_EQ(binomial(rng, 100, 0), 0);
  EXPECT_EQ(binomial(rng, 100, 1), 100);
  EXPECT_EQ(bernoulli_logit(rng, INFINITY), 1);
  EXPECT_EQ(bernoulli_logit(rng, -INFINITY), 0);
}

}  // namespace
}  // namespace stanc::random
