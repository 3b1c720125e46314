// The parts of the multistep methods.
#include <cmath>

#include <gtest/gtest.h>

#include "solvers/integrator.hpp"
#include "solvers/newton_matrix.hpp"
#include "solvers/nordsieck.hpp"

namespace stanc::solvers {
namespace {

TEST(MultistepFormulas, HaveTheClassicalCoefficients) {
  // The weight of the newest slope, and the error for each unit of the next derivative.
  const auto expect = [](const MultistepFamily& family, int order, double weight, double error) {
    EXPECT_NEAR(1 / family[order].corrector[1], weight, 1e-14);
    EXPECT_NEAR(family[order].error_constant / std::tgamma(order + 2), error, 1e-14);
  };
  expect(adams_moulton(), 1, 1, 1.0 / 2);
  expect(adams_moulton(), 2, 1.0 / 2, 1.0 / 12);
  expect(adams_moulton(), 3, 5.0 / 12, 1.0 / 24);
  expect(adams_moulton(), 5, 251.0 / 720, 3.0 / 160);
  expect(backward_differences(), 2, 2.0 / 3, 1.0 / 3);
  expect(backward_differences(), 5, 60.0 / 137, 1.0 / 6);
}

TEST(Nordsieck, KeepsEarlierValuesOrSlopesThroughStepsAndChangesOfOrder) {
  for (const bool keeps_values : {true, false}) {
    const MultistepFamily& family = keeps_values ? backward_differences() : adams_moulton();
    Rng rng(1, 0);
    const auto random = [&] { return Rows{Lanes{} + rng.uniform()}; };
    Nordsieck history;
    history.start(random(), random(), 1);
    // What a method of this order keeps, from `x` backwards.
    const auto kept = [&](int x, int order) {
      std::vector<double> all, lanes(kLanes);
      for (int back = 0; back <= order; ++back) {
        keeps_values || back == 0 ? history.value_at(x - back, lanes)
                                  : history.slope_at(x - back + 1, 1, lanes);
        all.push_back(lanes[0]);
      }
      return all;
    };
    const auto expect_kept = [&](const std::vector<double>& before, int x) {
      const std::vector<double> after = kept(x, static_cast<int>(before.size()) - 1);
      for (std::size_t k = 0; k < before.size(); ++k)
        EXPECT_NEAR(after[k], before[k], 1e-7 * (1 + std::abs(before[k]))) << history.order() << " " << k;
    };
    for (int order = 2; order < std::ssize(family); ++order) {
      std::vector<double> before = kept(0, order - 1);
      history.raise_order(random(), 1 / std::tgamma(order + 1), family[order].leading);
      expect_kept(before, 0);
      history.advance(random(), family[order].corrector);
      expect_kept(before, -1);
    }
    for (int order = history.order(); order > 1; --order) {
      const std::vector<double> before = kept(0, order - 1);
      history.lower_order(family[order].leading);
      expect_kept(before, 0);
    }
  }
}

TEST(NewtonMatrix, SolvesWithPivotsAndZeros) {
  Rng rng(2, 0);
  NewtonMatrix matrix;
  for (std::size_t n = 1; n <= 20; ++n) {
    // The large elements lie off the diagonal.
    std::vector<double> elements(n * n);
    for (double& x : elements) x = rng.uniform() < 0.3 ? rng.uniform() : 0;
    for (std::size_t i = 0; i < n; ++i) elements[(i + 2) % n * n + i] = 20;
    std::ranges::copy(elements, matrix.elements(n));
    ASSERT_TRUE(matrix.factorise());
    const std::size_t width = width_for(1 + 3 * (n % 13));
    Rows right(n * width), solution(n * width);
    for (double& x : doubles_of(right)) x = rng.uniform();
    matrix.solve(right, solution, width);
    for (std::size_t k = 0; k < n * width; ++k) {
      double product = 0;
      for (std::size_t j = 0; j < n; ++j)
        product += elements[j * n + k / width] * doubles_of(solution)[j * width + k % width];
      EXPECT_NEAR(product, doubles_of(right)[k], 1e-13);
    }
  }
  for (const double corner : {1.0, 1.0 * NAN, 1.0 * INFINITY}) {
    std::ranges::copy(std::array{1.0, 1.0, 1.0, corner}, matrix.elements(2));
    EXPECT_FALSE(matrix.factorise());
  }
}

TEST(RoughInverseRoot, IsNearThePower) {
  for (double x = 1e-300; x < 1e300; x *= 1.37) {
    for (const int degree : {2, 5, 13})
      EXPECT_NEAR(rough_inverse_root(x, degree) * std::pow(x, 1.0 / degree), 1, 0.08);
  }
  EXPECT_GT(rough_inverse_root(0, 5), 1e20);
  EXPECT_LT(rough_inverse_root(INFINITY, 5), 1e-20);
}

}  // namespace
}  // namespace stanc::solvers
