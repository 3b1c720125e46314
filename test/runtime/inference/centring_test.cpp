#include <array>
#include <cstdlib>

#include <boost/random/normal_distribution.hpp>
#include <gtest/gtest.h>

#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

/// The coordinates are the mean, the log scale and the groups' effects. Each effect is observed once.
FormulaModel pooled_model(const std::vector<double>& observed, double noise) {
  return {
      observed.size() + 2, [&](Reals x) {
        std::vector<Real> terms = {normal_term(x[0], 0, 2), normal_term(x[1], -0.5, 1.2)};
        for (std::size_t j = 0; j < observed.size(); ++j) {
          terms.push_back(normal_term(x[j + 2], x[0], exp(x[1])) + normal_term(observed[j], x[j + 2], noise));
        }
        return sum(terms);
      }};
}

std::vector<std::size_t> member_coordinates(const FormulaModel& model) {
  std::vector<std::size_t> coordinates;
  for (const Hierarchy::Member& member : model.hierarchy()->members())
    coordinates.push_back(member.coordinate);
  return coordinates;
}

/// Stated from the bottom up: x[0] depends on x[1], and that on x[2] and x[3].
Real two_levels(Reals x) {
  const Real lowest = normal_term(x[0], 2.0 * x[1] + x[3], exp(x[2] + x[1]));
  return lowest + normal_term(log(exp(x[1])), x[3], exp(x[2])) + normal_term(x[2], 0, 1) +
         normal_term(x[3], 0, 1);
}

TEST(Hierarchy, OrdersMembersAndLeavesOutCycles) {
  EXPECT_EQ(member_coordinates(FormulaModel(4, two_levels)), (std::vector<std::size_t>{1, 0}));
  const FormulaModel tangled(5, [](Reals x) {
    const Real scale = exp(x[4]);
    return normal_term(x[0], x[1], scale) + normal_term(x[1], x[0], scale) + normal_term(x[2], 0, exp(x[2])) +
           normal_term(x[3], 0, scale);
  });
  EXPECT_EQ(member_coordinates(tangled), std::vector<std::size_t>{3});
  EXPECT_EQ(FormulaModel(2, [](Reals x) { return normal_term(x[0], x[1], 1); }).hierarchy(), nullptr);
}

TEST(Centring, IsAnExactChangeOfCoordinates) {
  const FormulaModel model(4, two_levels);
  Target target(model);
  target.set_centring({.members = {0, 1}, .precisions = {0.7, 0}, .pulls = {-0.4, 0.3}});
  const std::array position = {0.3, -0.8, 0.5, 1.1};
  const auto at = [&](std::size_t coordinate, double shift) {
    Point point(4);
    std::ranges::copy(position, point.position.data());
    point.position.data()[coordinate] += shift;
    target.evaluate(point);
    return point;
  };
  const Point point = at(0, 0);
  Window image{4};
  target.add_image(point, image);
  EXPECT_NEAR(target.image(point).log_density, image.log_densities[0], 1e-12);
  Point recovered(4);
  target.set_from_image(image, 0, recovered);

  // The Jacobian is triangular.
  constexpr double kShift = 1e-6;
  double log_jacobian = 0;
  for (std::size_t i = 0; i < 4; ++i) {
    EXPECT_NEAR(recovered.position.data()[i], position[i], 1e-12);
    EXPECT_NEAR(point.gradient.data()[i],
                (at(i, kShift).log_density - at(i, -kShift).log_density) / (2 * kShift), 1e-7);
    log_jacobian += std::log((target.image(at(i, kShift)).position[i] - image.positions[i]) / kShift);
  }
  EXPECT_NEAR(point.log_density, image.log_densities[0] + log_jacobian, 1e-7);
}

TEST(Centring, SamplesTheNeckOfAFunnel) {
  const FormulaModel funnel(10, [](Reals x) {
    std::vector<Real> terms = {normal_term(x[0], 0, 3)};
    for (const Real effect : x.subspan(1)) terms.push_back(normal_term(effect, 0, exp(x[0] / 2.0)));
    return sum(terms);
  });
  const Sample fit = sample(funnel, {.draws = 20'000});
  EXPECT_EQ(fit.divergences, 0);
  EXPECT_NEAR(fit.share_below(0, -3 * 2.3263), 0.01, 0.004);
  EXPECT_NEAR(fit.share_below(0, 3 * 2.3263), 0.99, 0.004);
  EXPECT_NEAR(fit.mean([](Doubles x) { return x[5] * x[5] / std::exp(x[0]); }), 1, 0.06);
  std::vector<double> gradient(10);
  EXPECT_NEAR(fit.log_densities.back(),
              funnel.log_density(true)->gradient(fit.draws.back(), gradient, nullptr), 1e-9);
  EXPECT_TRUE(sample(funnel, {.draws = 1, .non_centre = false}).state.walker.centring.empty());
}

TEST(Centring, LeavesGroupsWithMuchDataAlone) {
  const std::vector<double> observed = {-2.1, 0.3, 1.7, 0.9, -0.6, 2.8, -1.2, 0.1};
  EXPECT_TRUE(sample(pooled_model(observed, 0.02), {.draws = 1}).state.walker.centring.empty());
  EXPECT_EQ(sample(pooled_model(observed, 5), {.draws = 1}).state.walker.centring.members.size(), 8U);
}

/// Simulation-based calibration (Talts et al. 2018): the truth's rank among the draws is uniform.
/// MINI_STANC_CALIBRATION_RUNS asks for a longer and sharper test.
TEST(Centring, IsCalibrated) {
  const char* requested = std::getenv("MINI_STANC_CALIBRATION_RUNS");
  const int runs = requested != nullptr ? std::stoi(requested) : 400;
  constexpr int kRanks = 10;
  constexpr int kThinning = 10;
  std::array<std::array<int, kRanks>, 3> counts = {};
  Rng rng(2);
  boost::random::normal_distribution<double> normal;
  for (int run = 0; run < runs; ++run) {
    const double noise = std::array{0.1, 1.0, 4.0}[run % 3];
    std::vector<double> truth = {2 * normal(rng), -0.5 + 1.2 * normal(rng)};
    std::vector<double> observed;
    for (int j = 0; j < 6; ++j) {
      truth.push_back(truth[0] + std::exp(truth[1]) * normal(rng));
      observed.push_back(truth.back() + noise * normal(rng));
    }
    const Sample fit = sample(pooled_model(observed, noise), {.draws = (kRanks - 1) * kThinning}, run);
    for (std::size_t i = 0; i < counts.size(); ++i) {
      int rank = 0;
      for (std::size_t draw = 0; draw < fit.draws.size(); draw += kThinning)
        rank += fit.draws[draw][i] < truth[i];
      ++counts[i][rank];
    }
  }
  for (const auto& histogram : counts) {
    const double expected = 1.0 * runs / kRanks;
    double chi_square = 0;
    for (const int count : histogram) chi_square += (count - expected) * (count - expected) / expected;
    // The 99.9% quantile with 9 degrees of freedom.
    EXPECT_LT(chi_square, 27.88);
  }
}

}  // namespace
}  // namespace stanc
