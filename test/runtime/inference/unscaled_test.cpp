// The optimiser and the approximations must not care about the units of the data.
#include <array>
#include <bit>

#include <gtest/gtest.h>

#include "graph/errors.hpp"
#include "inference/approximate/approximate.hpp"
#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

using Numbers = std::vector<double>;

enum class Family : std::uint8_t { Normal, PositiveNormal, Logistic, Poisson };

/// A regression whose answer is known exactly. Its design is 1 and orthogonal columns of 1 and -1, and its
/// residuals are orthogonal to all of those. The model sees the columns mixed, shifted and in random units.
class Regression {
 public:
  Regression(Family family, int predictors, std::uint64_t seed) : family_(family), rng_(seed) {
    const bool positive = family == Family::PositiveNormal;
    const double own_share = positive || rng_.uniform() < 0.5 ? 1 : 0.03;
    unit_ = has_sigma() ? power_of_ten(-6, 9) : 1;
    // Column k of the predictors is loadings_[k] times the design.
    loadings_.assign(predictors + 1, Numbers(predictors + 1));
    loadings_[0][0] = 1;
    truth_.push_back(has_sigma() ? unit_ * power_of_ten(0.5, 4) : 0.3);
    for (int k = 1; k <= predictors; ++k) {
      const double scale = power_of_ten(-6, 9);
      loadings_[k][0] = positive || rng_.uniform() < 0.5 ? 0 : scale * power_of_ten(0, 4);
      loadings_[k][1] = scale * (1 - own_share);
      loadings_[k][k] += scale * own_share;
      truth_.push_back(unit_ * (has_sigma() ? 1 + rng_.uniform() : (rng_.uniform() - 0.5) / predictors));
    }
  }

  FormulaModel model() const {
    return FormulaModel(dimension(), [&](Reals x) {
      Real total = 0;
      for (unsigned row = 0; row < kRows; ++row) {
        Real predictor = 0;
        for (std::size_t k = 0; k < truth_.size(); ++k)
          predictor += (family_ == Family::PositiveNormal ? exp(x[k]) : x[k]) * in_row(loadings_[k], row);
        const double best = in_row(truth_, row);
        const double residual = sign(row, kRows - 1);
        if (has_sigma()) {
          total -= 0.5 * square((best + unit_ * residual - predictor) / exp(x.back())) + x.back();
        } else if (family_ == Family::Poisson) {
          total += (std::exp(best) + 0.1 * residual) * predictor - exp(predictor);
        } else {
          total += 20 * ((1 / (1 + std::exp(-best)) + 0.1 * residual) * predictor - log1p_exp(predictor));
        }
      }
      return total;
    });
  }

  /// Small enough that the Poisson mean does not overflow.
  Numbers start() {
    Numbers point(dimension());
    for (double& x : point) x = (4 * rng_.uniform() - 2) * (family_ == Family::Poisson ? 1e-13 : 1);
    return point;
  }

  /// The errors of the design's coefficients. For a normal they are in standard errors, and independent.
  Numbers errors(Doubles point) const {
    Numbers errors;
    for (std::size_t j = 0; j < truth_.size(); ++j) {
      double coefficient = 0;
      for (std::size_t k = 0; k < truth_.size(); ++k)
        coefficient += (family_ == Family::PositiveNormal ? std::exp(point[k]) : point[k]) * loadings_[k][j];
      errors.push_back((coefficient - truth_[j]) * std::sqrt(kRows) / unit_);
    }
    return errors;
  }

 private:
  static constexpr unsigned kRows = 64;

  /// An element of Sylvester's Hadamard matrix.
  static double sign(unsigned row, unsigned column) { return std::popcount(row & column) % 2 ? -1 : 1; }
  static double in_row(const Numbers& coefficients, unsigned row) {
    double sum = 0;
    for (unsigned j = 0; j < coefficients.size(); ++j) sum += coefficients[j] * sign(row, j);
    return sum;
  }
  bool has_sigma() const { return family_ == Family::Normal || family_ == Family::PositiveNormal; }
  std::size_t dimension() const { return truth_.size() + has_sigma(); }
  double power_of_ten(double low, double high) { return std::pow(10, low + (high - low) * rng_.uniform()); }

  Family family_;
  Rng rng_;
  double unit_;
  Numbers truth_;
  std::vector<Numbers> loadings_;
};

TEST(Unscaled, TheOptimiserSolvesRegressions) {
  for (const Family family : {Family::Normal, Family::PositiveNormal, Family::Logistic, Family::Poisson}) {
    for (int seed = 0; seed < 60; ++seed) {
      SCOPED_TRACE(testing::Message() << "family " << static_cast<int>(family) << ", seed " << seed);
      Regression regression(family, std::array{1, 2, 3, 6, 15}[seed % 5], seed);
      const Mode mode = find_mode(regression.model(), false, regression.start());
      EXPECT_EQ(mode.status, OptimiserStatus::Converged);
      for (const double error : regression.errors(mode.point)) EXPECT_NEAR(error, 0, 0.015);
    }
  }
}

TEST(Unscaled, ApproximationsHaveTheMeansAndSpreadsOfLeastSquares) {
  for (int seed = 0; seed < 9; ++seed) {
    Regression regression(Family::Normal, 1 + seed / 3, seed);
    const FormulaModel model = regression.model();
    Sample errors;
    const DrawSink sink = [&](Doubles, Doubles point) { errors.draws.push_back(regression.errors(point)); };
    std::vector<std::vector<double>> starts(8);
    for (std::vector<double>& start : starts) start = regression.start();
    Rng rng(seed);
    if (seed % 3 == 0) laplace(model, true, find_mode(model, true, starts[0]).point, 1000, rng, sink);
    if (seed % 3 == 1) pathfinder(model, starts, {}, rng, sink);
    if (seed % 3 == 2) variational(model, starts[0], {.full_rank = true}, rng, sink);
    for (std::size_t j = 0; j < errors.draws[0].size(); ++j) {
      EXPECT_NEAR(errors.mean([&](Doubles e) { return e[j]; }), 0, 0.25) << seed;
      EXPECT_NEAR(errors.mean([&](Doubles e) { return e[j] * e[j]; }), 1.05, 0.3) << seed;
    }
    for (const double error : regression.errors(pathfinder_start(model, starts[1], rng)))
      EXPECT_NEAR(error, 0, 6) << seed;
  }
}

TEST(Unscaled, AFewWideCoordinatesAreFoundAmongThousands) {
  constexpr std::size_t kDimension = 3000;
  const auto sd = [](std::size_t i) { return i % 997 == 5 ? 1e9 : i % 991 == 7 ? 1e-6 : 1; };
  const FormulaModel model(kDimension, [&](Reals x) {
    Real total = 0;
    for (std::size_t i = 0; i < kDimension; ++i)
      total -= square(x[i] / sd(i) - 3) + (i > 0 ? square(x[i] / sd(i) - x[i - 1] / sd(i - 1)) : 0);
    return total;
  });
  const Mode mode = find_mode(model, true, Numbers(kDimension));
  EXPECT_EQ(mode.status, OptimiserStatus::Converged);
  for (std::size_t i = 0; i < kDimension; ++i) ASSERT_NEAR(mode.point[i] / sd(i), 3, 1e-3) << i;
}

TEST(Unscaled, AWallBehindDoesNotHideALongRise) {
  const FormulaModel model(
      2, [](Reals x) { return 1e-300 * sqrt(x[0]) - square(x[0] / 1e9 - 2) - square(x[1]); });
  const Mode mode = find_mode(model, true, Numbers{0.01, 1});
  EXPECT_EQ(mode.status, OptimiserStatus::Converged);
  EXPECT_NEAR(mode.point[0], 2e9, 1e6);
}

TEST(Unscaled, TheOptimiserLeavesPlateausAndSaddles) {
  const FormulaModel positive(2, [](Reals x) { return -square(exp(x[0]) - 5) - square(x[1]); });
  for (const double start : {-40.0, -300.0, -1e4}) {
    const Mode mode = find_mode(positive, false, Numbers{start, 1});
    EXPECT_EQ(mode.status, OptimiserStatus::Converged);
    EXPECT_NEAR(mode.point[0], std::log(5), 1e-4) << start;
  }
  const FormulaModel wells(2, [](Reals x) { return -square(square(x[0]) - 4) - square(x[1]); });
  EXPECT_NEAR(std::abs(find_mode(wells, true, Numbers{0, 0}).point[0]), 2, 1e-4);
}

TEST(Unscaled, TheTopOfARidgeOrAtABoundIsAMode) {
  const auto ridge = [](Reals x) { return -square(x[0] + 1e6 * x[1] - 3); };
  const auto turning_ridge = [](Reals x) { return -square(x[0] * x[1] - 3); };
  const auto at_bound = [](Reals x) { return -exp(x[0]) - square(x[1]); };
  const auto unused = [](Reals x) { return -square(x[1] - 3); };
  for (Real (*density)(Reals) : {+ridge, +turning_ridge, +at_bound, +unused}) {
    const FormulaModel model(2, density);
    const Mode mode = find_mode(model, false, Numbers{1.3, 0.4});
    EXPECT_EQ(mode.status, OptimiserStatus::Converged);
    EXPECT_NEAR(mode.log_density, 0, 1e-6);
    Rng rng(1);
    if (density != +at_bound) {
      EXPECT_THROW(laplace(model, false, mode.point, 10, rng, [](Doubles, Doubles) {}), EvaluationError);
    }
  }
}

}  // namespace
}  // namespace stanc
