#include <numbers>

#include "calculus.hpp"
#include "graph/errors.hpp"

namespace stanc {
namespace {

constexpr const char* kDensity = "wiener_lpdf";
constexpr const char* kLower = "wiener_lcdf_unnorm";
constexpr const char* kUpper = "wiener_lccdf_unnorm";

Real wiener(const char* name, Reals arguments) {
  return built_in(name, {arguments.begin(), arguments.end()}).scalar();
}

double probability(const char* name, const std::vector<Real>& arguments) {
  return exp(wiener(name, arguments)).constant();
}

TEST(Wiener, TailsIntegrateTheDensityAtShortAndLongTimes) {
  for (const double drift : {-2.0, 0.0, 0.7, 15.0}) {
    for (const double y : {0.25, 0.7, 0.76, 1.5}) {
      const auto at = [&](const char* name, double time) {
        return probability(name, {time, 1.5, 0.2, 0.4, drift});
      };
      const double mass = integral([&](double time) { return at(kDensity, time); }, y, y + 0.01);
      if (drift < 10) {
        EXPECT_NEAR((at(kLower, y + 0.01) - at(kLower, y)) / mass, 1, 1e-8) << drift << " " << y;
      }
      EXPECT_NEAR((at(kUpper, y) - at(kUpper, y + 0.01)) / mass, 1, 1e-8) << drift << " " << y;
      const double ever =
          drift == 0 ? 0.4 : std::expm1(-2 * drift * 1.5 * 0.4) / std::expm1(-2 * drift * 1.5);
      EXPECT_NEAR(at(kLower, y) + at(kUpper, y), ever, 1e-13) << drift << " " << y;
    }
  }
}

TEST(Wiener, VariabilityAveragesThePlainFunctions) {
  for (const char* name : {kDensity, kLower, kUpper}) {
    const auto plain = [&](double delay, double start, double drift) {
      return probability(name, {0.9, 1.5, delay, start, drift});
    };
    const auto over_drift = [&](double z) {
      return plain(0.2, 0.4, 1 + 0.8 * z) * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
    };
    const auto over_start = [&](double start) { return plain(0.2, start, 1) / 0.3; };
    const auto over_delay = [&](double delay) { return plain(delay, 0.4, 1) / 0.4; };
    EXPECT_NEAR(probability(name, {0.9, 1.5, 0.2, 0.4, 1, 0.8, 0, 0}), integral(over_drift, -8, 8), 1e-8)
        << name;
    EXPECT_NEAR(probability(name, {0.9, 1.5, 0.2, 0.4, 1, 0, 0.3, 0}), integral(over_start, 0.25, 0.55), 1e-8)
        << name;
    EXPECT_NEAR(probability(name, {0.9, 1.5, 0.2, 0.4, 1, 0, 0, 0.4}), integral(over_delay, 0.2, 0.6), 1e-8)
        << name;
  }
  const std::vector<Real> some_delays_outlast_y{0.5, 1.5, 0.2, 0.4, 0, 0, 0, 0.6};
  EXPECT_NEAR(probability(kLower, some_delays_outlast_y) + probability(kUpper, some_delays_outlast_y), 0.4,
              1e-8);
}

TEST(Wiener, HasRightGradients) {
  for (const char* name : {kDensity, kLower, kUpper}) {
    SCOPED_TRACE(name);
    const auto formula = [&](Reals x) { return wiener(name, x); };
    expect_right_gradient(formula, {0.5, 1.5, 0.2, 0.4, 0});
    expect_right_gradient(formula, {2, 1.5, 0.2, 0.4, -1});
    expect_right_gradient(formula, {0.9, 1.5, 0.2, 0.4, 1, 0.5, 0.2, 0.1});
    expect_right_gradient(formula, {0.5, 1.5, 0.2, 0.4, 1, 0.5, 0.2, 0.6});
  }
}

TEST(Wiener, RejectsInvalidArguments) {
  const std::vector<Real> valid{0.9, 1.5, 0.2, 0.4, 1, 0, 0, 0, 1e-4};
  const std::pair<int, double> faults[] = {{0, 0.2}, {1, 0},  {2, -1},  {3, 0},  {3, 1},
                                           {4, NAN}, {5, -1}, {6, 0.8}, {7, -1}, {8, 0}};
  for (const auto& [position, invalid] : faults) {
    std::vector<Real> arguments = valid;
    arguments[position] = invalid;
    for (const char* name : {kDensity, kLower, kUpper})
      EXPECT_THROW(wiener(name, arguments), Rejection) << position;
  }
}

}  // namespace
}  // namespace stanc
