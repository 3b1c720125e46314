#include "solvers/path_conditions.hpp"

#include <algorithm>
#include <cmath>

#include <gtest/gtest.h>

#include "graph/checks.hpp"

namespace stanc::solvers {
namespace {

/// Compares a row with the inputs, in one of several ways.
Real test_of(int form, double row, Reals x) {
  switch (form) {
    case 0:
      return x[0] - x[1] > row;
    case 1:
      return x[0] >= row + x[1];
    case 2:
      return row - x[0] + x[1] < 0.0;
    case 3:
      return x[1] - (x[0] - row) <= 0.5;
    case 4:
      return logical_and(x[0] > row, x[1] - row < row);
    case 5:
      return x[0] * row > x[1];
    default:
      return floor(x[0] - row);
  }
}

TEST(PathConditions, HoldOnlyWhereEveryDecisionIsTheSame) {
  Rng rng(3, 0);
  // Halves make ties.
  const auto number = [&] { return rng.uniform() < 0.02 ? NAN : std::floor(16 * rng.uniform()) / 2 - 4; };
  int held = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<std::pair<int, double>> rows;
    for (int k = 0; k < 6; ++k) rows.emplace_back((round + (round % 3 == 0 ? k % 2 : 0)) % 7, number());
    const auto decisions = [&](Reals x) {
      std::vector<Real> found;
      for (const auto& [form, row] : rows) found.emplace_back(decide(test_of(form, row, x)));
      return found;
    };
    const std::vector<double> first{number(), number()};
    const Recording path = trace(first, decisions);
    const PathConditions conditions(path, first);
    for (int trial = 0; trial < 50; ++trial) {
      const std::vector<double> other{number(), number()};
      if (!conditions.hold_for(other)) continue;
      ++held;
      EXPECT_TRUE(std::ranges::equal(decisions(std::vector<Real>{other[0], other[1]}), path.outputs, {},
                                     &Real::bits, &Real::bits))
          << round;
    }
  }
  EXPECT_GT(held, 1000);
}

TEST(PathConditions, KeepTwoRowsOfASearchAndEveryCheck) {
  for (int form = 0; form < 4; ++form) {
    const std::vector<double> inputs{50.25, 2};
    const Recording path = trace(inputs, [&](Reals x) {
      check(x[1], Domain::Positive, "the lag");
      int row = 1;
      while (decide(test_of(form, row, x)) != 0) ++row;
      return std::vector<Real>();
    });
    PathConditions conditions(path, inputs);
    EXPECT_EQ(conditions.take_implied().size(), path.decisions.size() - 2);
    EXPECT_TRUE(conditions.hold_for(std::vector{51.3, 3.0}));
    EXPECT_FALSE(conditions.hold_for(std::vector{51.3, 2.0}));
    EXPECT_FALSE(conditions.hold_for(std::vector{47.25, -1.0}));
  }
}

}  // namespace
}  // namespace stanc::solvers
