// Forward differentiation through series and continued fractions, whose length depends on their arguments.
#pragma once

#include <cmath>
#include <limits>

#include "math/special.hpp"

namespace stanc {

/// A value and its derivative in one direction.
struct Dual {
  constexpr Dual(double value = 0, double slope = 0) : value(value), slope(slope) {}

  friend Dual operator-(Dual x) { return {-x.value, -x.slope}; }
  friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.slope - b.slope}; }
  friend Dual operator*(Dual a, Dual b) { return {a.value * b.value, a.slope * b.value + a.value * b.slope}; }
  friend Dual operator/(Dual a, Dual b) {
    const double quotient = a.value / b.value;
    return {quotient, (a.slope - quotient * b.slope) / b.value};
  }
  friend Dual exp(Dual x) { return std::exp(x.value) * Dual(1, x.slope); }
  friend Dual log(Dual x) { return {std::log(x.value), x.slope / x.value}; }
  friend Dual log1p(Dual x) { return {std::log1p(x.value), x.slope / (1 + x.value)}; }
  friend Dual log1m_exp(Dual x) {
    return {stanc::log1m_exp(x.value).constant(), x.slope == 0 ? 0 : -x.slope / std::expm1(-x.value)};
  }
  friend Dual lgamma(Dual x) {
    return {stanc::lgamma(x.value).constant(), x.slope == 0 ? 0 : x.slope * digamma(x.value).constant()};
  }

  double value;
  double slope;
};

/// Whether adding `change` to `total` alters only the last digit. True for NaN, so that iterations stop.
inline bool is_negligible(Dual change, Dual total) {
  constexpr double kTolerance = 2 * std::numeric_limits<double>::epsilon();
  const double size = std::abs(total.value);
  return !(std::abs(change.value) > kTolerance * size ||
           std::abs(change.slope) > kTolerance * (size + std::abs(total.slope)));
}

}  // namespace stanc
