#include "inference/approximate/approximate.hpp"

#include <numbers>

#include <gtest/gtest.h>

#include "graph/errors.hpp"
#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

using Numbers = std::vector<double>;

const Numbers kMeans = {1000, -2e-3, 0.5};
const Numbers kSds = {50, 1e-5, 1};
constexpr double kCorrelation = 0.8;

/// A normal with very different scales, whose first two coordinates are correlated.
Real skewed_scales(Reals x) {
  const auto z = [&](int i) { return (x[i] - kMeans[i]) / kSds[i]; };
  return -0.5 * (square(z(0)) + square(z(1) - kCorrelation * z(0)) / (1 - kCorrelation * kCorrelation) +
                 square(z(2)));
}

struct Collected {
  DrawSink sink() {
    return [this](Doubles, Doubles point) { sample.draws.emplace_back(point.begin(), point.end()); };
  }
  double moment(int i, int j) const {
    return sample.mean(
        [&](Doubles x) { return (x[i] - kMeans[i]) / kSds[i] * (j < 0 ? 1 : (x[j] - kMeans[j]) / kSds[j]); });
  }
  void expect_moments(double variance, double covariance) const {
    for (int i = 0; i < 3; ++i) {
      EXPECT_NEAR(moment(i, -1), 0, 0.04);
      EXPECT_NEAR(moment(i, i), i < 2 ? variance : 1, 0.06);
    }
    EXPECT_NEAR(moment(0, 1), covariance, 0.06);
  }

  Sample sample;
};

TEST(Optimiser, FindsModesWhateverTheScales) {
  const Mode scaled = find_mode(FormulaModel(3, skewed_scales), true, Numbers{0, 0, 0});
  EXPECT_EQ(scaled.status, OptimiserStatus::Converged);
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(scaled.point[i], kMeans[i], 1e-5 * kSds[i]);

  const FormulaModel rosenbrock(20, [](Reals x) {
    Real total = 0;
    for (std::size_t i = 0; i < x.size(); i += 2)
      total -= 100 * square(x[i + 1] - square(x[i])) + square(1 - x[i]);
    return total;
  });
  const Mode valley = find_mode(rosenbrock, true, Numbers(20, -1.2));
  EXPECT_EQ(valley.status, OptimiserStatus::Converged);
  for (const double x : valley.point) EXPECT_NEAR(x, 1, 1e-5);
  EXPECT_EQ(find_mode(rosenbrock, true, Numbers(20, -1.2), {.iterations = 3}).status,
            OptimiserStatus::OutOfIterations);
}

TEST(Optimiser, StepsBackFromPointsWithoutDensity) {
  const Mode mode =
      find_mode(FormulaModel(1, [](Reals x) { return log(x[0]) - 1000 * x[0]; }), true, Numbers{2});
  EXPECT_EQ(mode.status, OptimiserStatus::Converged);
  EXPECT_NEAR(mode.point[0], 0.001, 1e-8);
}

TEST(Optimiser, ClaimsNoModeWhereThereIsNone) {
  const auto rising = [](Reals x) { return x[0] - square(x[1]); };
  const auto cliff = [](Reals x) { return x[0] - square(x[1]) + 1e-300 * sqrt(1 - x[0]); };
  const auto funnel = [](Reals x) { return -x[0] - square(x[1] / exp(x[0])); };
  for (Real (*density)(Reals) : {+rising, +cliff, +funnel}) {
    const Mode mode = find_mode(FormulaModel(2, density), true, Numbers{0, 1});
    EXPECT_NE(mode.status, OptimiserStatus::Converged) << "at " << mode.point[0] << ", " << mode.point[1];
  }
}

TEST(Optimiser, ClaimsNoModeDeepInAHierarchicalFunnel) {
  const FormulaModel model(12, [](Reals x) {
    Real total = 0;
    for (int j = 2; j < 12; ++j) total += normal_term(x[j], x[0], exp(x[1])) - square(x[j] - (100 + 0.1 * j));
    return total;
  });
  Rng rng(1);
  for (int trial = 0; trial < 8; ++trial) {
    const Mode mode =
        find_mode(model, true, find_start(model, *model.log_density(true), {}, rng), {.iterations = 2000});
    EXPECT_NE(mode.status, OptimiserStatus::Converged) << "at log scale " << mode.point[1];
  }
}

TEST(Laplace, IsExactForANormalAndRefusesARidge) {
  Rng rng(1);
  Collected collected;
  EXPECT_LT(laplace(FormulaModel(3, skewed_scales), true, kMeans, 10000, rng, collected.sink()).pareto_k, 0);
  collected.expect_moments(1, kCorrelation);
  const FormulaModel ridge(2, [](Reals x) { return -square(x[0] + x[1]); });
  EXPECT_THROW(laplace(ridge, true, Numbers{1, -1}, 10, rng, collected.sink()), EvaluationError);
}

TEST(Laplace, MeasuresCurvatureInEachParametersUnits) {
  // A Student t with 3 degrees of freedom and scale s has the curvature of a normal with variance 3 s^2 / 4.
  constexpr double kScale = 1e-7;
  Rng rng(2);
  Collected collected;
  const FormulaModel student(1, [&](Reals x) { return -2 * log1p(square(x[0] / kScale) / 3); });
  laplace(student, true, Numbers{0}, 10000, rng, collected.sink());
  EXPECT_NEAR(collected.sample.mean([](Doubles x) { return std::pow(x[0] / kScale, 2); }), 0.75, 0.04);
}

TEST(Pathfinder, RecoversANormalWithAnyNumberOfThreads) {
  const FormulaModel model(3, skewed_scales);
  const std::vector<Numbers> starts = {{1, 1, 1}, {-2, 0, 1}, {0, -1, -1}};
  std::array<Collected, 2> collected;
  for (const int threads : {1, 2}) {
    Rng rng(3);
    const PathfinderSettings settings{.draws_per_path = 10000, .draws = 10000, .threads = threads};
    EXPECT_LT(pathfinder(model, starts, settings, rng, collected[threads - 1].sink()).pareto_k, 0.7);
  }
  collected[0].expect_moments(1, kCorrelation);
  EXPECT_EQ(collected[0].sample.draws, collected[1].sample.draws);

  Rng rng(4);
  const Numbers start = find_start(model, *model.log_density(true), {.pathfinder = true}, rng);
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(start[i], kMeans[i], 5 * kSds[i]);
}

TEST(Variational, FindsTheClosestNormal) {
  const FormulaModel model(3, skewed_scales);
  const double log_evidence = std::log(std::pow(2 * std::numbers::pi, 1.5) * kSds[0] * kSds[1] * 0.6);
  for (const bool full_rank : {false, true}) {
    Rng rng(5);
    Collected collected;
    const VariationalFit fit =
        variational(model, Numbers{0, 0, 0}, {.full_rank = full_rank, .draws = 10000}, rng, collected.sink());
    EXPECT_EQ(fit.status, OptimiserStatus::Converged);
    // Mean field has the conditional variances, and falls short of the evidence by its KL divergence.
    collected.expect_moments(full_rank ? 1 : 1 - kCorrelation * kCorrelation, full_rank ? kCorrelation : 0);
    EXPECT_NEAR(fit.elbo, log_evidence + (full_rank ? 0 : std::log(0.6)), 1e-3);
    EXPECT_NEAR(collected.sample.draws[0][0], kMeans[0], 0.01 * kSds[0]);
  }
}

TEST(Variational, MatchesTheClosedFormForALogGamma) {
  // For a x - exp(x), the best normal has variance 1 / a and mean log(a) - 1 / (2 a).
  Rng rng(6);
  Collected collected;
  variational(FormulaModel(1, [](Reals x) { return 4 * x[0] - exp(x[0]); }), Numbers{0}, {}, rng,
              collected.sink());
  EXPECT_NEAR(collected.sample.draws[0][0], std::log(4) - 0.125, 0.005);
}

}  // namespace
}  // namespace stanc
