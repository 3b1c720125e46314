// Calls the distributions' built-ins as a program would.
#pragma once

#include <cmath>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "graph/recording.hpp"
#include "registry/registry.hpp"
#include "tape/tape.hpp"

namespace stanc {

inline Value integer(double n) { return Value::integer(n); }
inline Value real(Real x) { return x; }
inline Value integers(std::vector<Real> values) {
  const Shape shape{static_cast<int>(values.size())};
  return {Kind::Int, shape, std::move(values)};
}

/// Calls the overload whose types are exactly those of the arguments.
inline Value builtin(const std::string& name, const std::vector<Value>& arguments) {
  std::vector<Type> types;
  for (const Value& argument : arguments) types.push_back(type_of(argument));
  for (const Overload& overload : standard_library().overloads(name)) {
    if (overload.signature.arguments == types)
      return (*overload.implementation)({arguments, overload.signature.result});
  }
  throw std::invalid_argument("no such overload of " + name);
}

inline double number(const std::string& name, const std::vector<Value>& arguments) {
  return builtin(name, arguments).scalar().constant();
}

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
