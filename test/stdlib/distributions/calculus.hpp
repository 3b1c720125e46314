// Numerical integrals and derivatives, against which to hold the distributions.
#pragma once

#include <cmath>
#include <functional>
#include <vector>

#include <gtest/gtest.h>

#include "graph/recording.hpp"
#include "stdlib/built_in.hpp"
#include "tape/tape.hpp"

namespace stanc {

/// Simpson's rule.
inline double integral(const std::function<double(double)>& f, double from, double to, int intervals = 200) {
  const double step = (to - from) / intervals;
  double total = f(from) + f(to);
  for (int i = 1; i < intervals; ++i) total += (i % 2 == 1 ? 4 : 2) * f(from + i * step);
  return total * step / 3;
}

/// Holds a recorded formula's value and gradient against its values on constants.
inline void expect_right_gradient(const std::function<Real(Reals)>& formula,
                                  const std::vector<double>& point) {
  Workspace workspace(
      Tape(record(point.size(), [&](Reals x) { return std::vector{formula(x)}; }), TapeMode::LogDensity));
  std::vector<double> gradient(point.size());
  const double value = workspace.gradient(point, gradient);
  const auto moved = [&](std::size_t k, double step) {
    std::vector<Real> x(point.begin(), point.end());
    x[k] += step;
    return formula(x).constant();
  };
  EXPECT_NEAR(value, moved(0, 0), 1e-10 * (1 + std::abs(value)));
  for (std::size_t k = 0; k < point.size(); ++k) {
    constexpr double kStep = 1e-6;
    const double slope = (moved(k, kStep) - moved(k, -kStep)) / (2 * kStep);
    EXPECT_NEAR(gradient[k], slope, 1e-5 * (1 + std::abs(slope))) << "argument " << k;
  }
}

}  // namespace stanc
