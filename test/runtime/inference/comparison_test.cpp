#include "inference/approximate/comparison.hpp"

#include <gtest/gtest.h>

#include "analysis/approximation_check.hpp"
#include "inference/approximate/gaussian.hpp"
#include "runtime/inference/formula_model.hpp"

namespace stanc {
namespace {

/// The verdict on independent normals, had their Pareto k seen nothing wrong.
Finding verdict(const Model& model, const std::vector<double>& means, const std::vector<double>& sds,
                int seed) {
  const Gaussian gaussian{to_vector(means), to_vector(sds)};
  Rng rng(seed);
  return check_approximation(
      compare_with_nuts({.pareto_k = 0}, model, std::bind_front(&Gaussian::draw, &gaussian), rng, {}));
}

class Comparison : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Seeds, Comparison, testing::Range(1, 4));

TEST_P(Comparison, PassesOnlyTheRightMeansAndSds) {
  const FormulaModel model(2, [](Reals x) { return -0.5 * (square(x[0] / 1e8 - 5) + square(x[1] / 1e-5)); });
  EXPECT_FALSE(verdict(model, {5.1e8, 0}, {1e8, 0.95e-5}, GetParam()).is_problem);
  EXPECT_TRUE(verdict(model, {6e8, 0}, {1e8, 1e-5}, GetParam()).is_problem);
  EXPECT_TRUE(verdict(model, {5e8, 0}, {1e8, 0.5e-5}, GetParam()).is_problem);
  EXPECT_TRUE(verdict(model, {5e8, 0}, {2e8, 1e-5}, GetParam()).is_problem);
  EXPECT_TRUE(verdict(model, {4, 0}, {1, 1e-5}, GetParam()).is_problem);
}

TEST_P(Comparison, SeesRidgesFunnelsAndTails) {
  const auto ridge = [](Reals x) { return -0.5 * (square(x[0] - x[1]) + square((x[0] + x[1]) / 100)); };
  const auto funnel = [](Reals x) { return -square(x[0]) / 18 + normal_term(x[1], 0, exp(x[0])); };
  const auto tails = [](Reals x) { return -log1p(square(x[0])) - 0.5 * square(x[1]); };
  for (Real (*density)(Reals) : {+ridge, +funnel, +tails})
    EXPECT_TRUE(verdict(FormulaModel(2, density), {0, 0}, {1, 1}, GetParam()).is_problem);
}

TEST_P(Comparison, SeesAnotherModeUnlessItIsNegligible) {
  const auto modes = [](double log_odds) {
    return FormulaModel(1, [=](Reals x) {
      return -0.5 * square((square(x[0]) - 1) / 0.02) + log_odds * (0.75 * x[0] - 0.25 * x[0] * square(x[0]));
    });
  };
  EXPECT_TRUE(verdict(modes(0), {-1}, {0.01}, GetParam()).is_problem);
  EXPECT_TRUE(verdict(modes(40), {-1}, {0.01}, GetParam()).is_problem);
  EXPECT_FALSE(verdict(modes(-40), {-1}, {0.01}, GetParam()).is_problem);
}

TEST(ComparisonOfAnImproperPosterior, ConfirmsNothing) {
  EXPECT_TRUE(
      verdict(FormulaModel(2, [](Reals x) { return -0.5 * square(x[0]); }), {0, 0}, {1, 1}, 1).is_problem);
}

}  // namespace
}  // namespace stanc
