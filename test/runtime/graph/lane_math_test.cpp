#include "graph/lane_math.hpp"

#include <cmath>
#include <numbers>
#include <vector>

#include <gtest/gtest.h>

#include "graph/checks.hpp"
#include "graph/lane_loops.hpp"
#include "graph/rng.hpp"

namespace stanc {
namespace {

/// Those of every width up to the build's.
std::vector<lanes::Loops> loops_of_each_width() {
  return {lanes::kLoops<packs::VectorOf<double, 2>>,
          lanes::kLoops<packs::VectorOf<double, std::min<std::size_t>(4, packs::kWidth)>>,
          lanes::kLoops<packs::Pack>};
}

TEST(LaneMath, MatchesScalarFunctionsAtEveryScale) {
  std::vector<double> x = {-1e4, 0, -0.5, -3, INFINITY, -INFINITY, NAN, 1, 2, -720, -800, 710};
  for (double value = 1e-120; value < 1e40; value *= 1.9) x.push_back(value);
  const auto compare = [&](auto on_lanes, Real (*on_scalar)(Real)) {
    std::vector<double> got(x.size());
    const double* argument = x.data();
    on_lanes(&argument, got.data(), x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double want = on_scalar(x[i]).constant();
      if (std::isfinite(want)) {
        EXPECT_NEAR(got[i], want, 2e-14 * (1 + std::fabs(want))) << x[i];
      } else {
        EXPECT_EQ(to_string(got[i]), to_string(want)) << x[i];
      }
    }
  };
  compare(lanes::exp, exp);
  compare(lanes::log, log);
  compare(lanes::log1p, log1p);
  compare(lanes::lgamma, lgamma);
  compare(lanes::digamma, digamma);
}

void expect_within(double units, lanes::Loops::Unary on_lanes, long double (*exact)(long double)) {
  std::vector<double> x = {0,      -0.0,    1,      -1,     INFINITY, -INFINITY, NAN,  5e-324,
                           1e-310, 1.7e308, 709.78, 709.79, 701,      -708.5,    -740, -745};
  for (int step = 0; step < 5000; ++step) {
    const double value = 1e-20 * std::pow(1.011, step);
    x.insert(x.end(), {value, -value, 1 + value, 1 - value, value - 1});
  }
  for (const std::size_t count : {3, 13, 16, 23}) {
    for (const double* argument = x.data(); argument + count <= x.data() + x.size(); argument += count) {
      std::vector<double> got(count + 1, 7);
      on_lanes(&argument, got.data(), count);
      ASSERT_EQ(got.back(), 7);
      for (std::size_t i = 0; i < count; ++i) {
        const long double want = exact(argument[i]);
        const double size = std::fabs(static_cast<double>(want));
        if (std::isfinite(size)) {
          ASSERT_LE(std::fabs(got[i] - want) / (std::nextafter(size, INFINITY) - size), units) << argument[i];
        } else {
          ASSERT_EQ(to_string(got[i]), to_string(static_cast<double>(want))) << argument[i];
        }
      }
    }
  }
}

TEST(LaneMath, IsRightToTheLastPlacesAtEveryLengthAndWidth) {
  for (const lanes::Loops& loops : loops_of_each_width()) {
    expect_within(1.25, loops.exp, std::exp);
    expect_within(1.25, loops.log, std::log);
    expect_within(1.25, loops.log1p, std::log1p);
    expect_within(3, loops.expm1, std::expm1);
    expect_within(3, loops.tanh, std::tanh);
  }
}

TEST(LaneMath, ExactExpHasTheLibrarysDigits) {
  Rng rng(3);
  std::vector<double> x = {0,      -0.0,    1,     NAN,  -NAN,   INFINITY, -INFINITY,
                           699.99, -699.99, 709.7, -745, 1e-300, -1e-17};
  for (int k = 0; k < 500'000; ++k) x.push_back((2 * rng.uniform() - 1) * std::exp(7 - 14 * rng.uniform()));
  for (const lanes::Loops& loops : loops_of_each_width()) {
    std::vector<double> got(x.size());
    const double* const argument = x.data();
    loops.exact_exp(&argument, got.data(), x.size());
    for (std::size_t k = 0; k < x.size(); ++k) {
      const double want = std::exp(x[k]);
      ASSERT_TRUE(got[k] == want || (std::isnan(got[k]) && std::isnan(want))) << x[k];
    }
  }
}

TEST(LaneMath, RoundsAsTheLibraryDoesNextToALimit) {
  for (const lanes::Loops& loops : loops_of_each_width()) {
    for (int step = 0; step < 400; ++step) {
      const double x = -14 - 0.07 * step;
      const double* const argument = &x;
      double got = 0;
      loops.expm1(&argument, &got, 1);
      EXPECT_EQ(got, std::expm1(x)) << x;
      loops.tanh(&argument, &got, 1);
      EXPECT_EQ(got, std::tanh(x)) << x;
    }
  }
}

TEST(LaneMath, LogsOfProductsNeitherUnderflowNorLoseSmallTerms) {
  for (const lanes::Loops& loops : loops_of_each_width()) {
    const auto sum_of_logs = [&](std::vector<double> x) {
      return loops.log_of_product(x.data(), x.size(), 0);
    };
    const auto sum_of_log1ps = [&](std::vector<double> x) {
      return loops.log_of_product_of_one_plus(x.data(), x.size());
    };
    EXPECT_NEAR(sum_of_logs(std::vector(2001, 1e-300)), -2001 * 300 * std::numbers::ln10, 1e-7);
    EXPECT_NEAR(sum_of_logs(std::vector(5000, 1.499)), 5000 * std::log(1.499), 1e-10);
    EXPECT_NEAR(sum_of_logs({0x1p-1070, 4}), -1068 * std::numbers::ln2, 1e-12);
    EXPECT_EQ(sum_of_logs({1, 0, 3}), -INFINITY);
    EXPECT_EQ(sum_of_logs({1, INFINITY, 3}), INFINITY);
    EXPECT_TRUE(std::isnan(sum_of_logs({-1, -1})));
    EXPECT_TRUE(std::isnan(sum_of_logs({0, INFINITY})));
    EXPECT_NEAR(sum_of_log1ps(std::vector(101, 1e-30)), 101e-30, 1e-42);
    EXPECT_NEAR(sum_of_log1ps(std::vector(101, 1e100)), 101 * 100 * std::numbers::ln10, 1e-9);
    EXPECT_NEAR(sum_of_log1ps(std::vector(101, -0.5)), -101 * std::numbers::ln2, 1e-12);
    EXPECT_TRUE(std::isnan(sum_of_log1ps({-2, -2})));
  }
}

}  // namespace
}  // namespace stanc
