// Forward differentiation through series and continued fractions, whose length depends on their arguments.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "graph/packs.hpp"
#include "math/special.hpp"

namespace stanc {

/// A value and its derivative in one direction, as doubles or as packs.
template <class T>
struct DualOf {
  constexpr DualOf(T value = T{}, T slope = T{}) : value(value), slope(slope) {}
  DualOf(double constant) requires packs::Vector<T> : value(packs::broadcast<T>(constant)), slope() {}

  friend DualOf operator-(DualOf x) { return {-x.value, -x.slope}; }
  friend DualOf operator+(DualOf a, DualOf b) { return {a.value + b.value, a.slope + b.slope}; }
  friend DualOf operator-(DualOf a, DualOf b) { return {a.value - b.value, a.slope - b.slope}; }
  friend DualOf operator*(DualOf a, DualOf b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend DualOf operator/(DualOf a, DualOf b) {
    const T quotient = a.value / b.value;
    return {quotient, (a.slope - quotient * b.slope) / b.value};
  }
  friend DualOf exp(DualOf x) { return std::exp(x.value) * DualOf(1, x.slope); }
  friend DualOf log(DualOf x) { return {std::log(x.value), x.slope / x.value}; }
  friend DualOf log1p(DualOf x) { return {std::log1p(x.value), x.slope / (1 + x.value)}; }
  friend DualOf log1m_exp(DualOf x) {
    return {stanc::log1m_exp(x.value).constant(), x.slope == 0 ? 0 : -x.slope / std::expm1(-x.value)};
  }
  friend DualOf lgamma(DualOf x) {
    return {stanc::lgamma(x.value).constant(), x.slope == 0 ? 0 : x.slope * digamma(x.value).constant()};
  }

  T value;
  T slope;
};
using Dual = DualOf<double>;
using PackDual = DualOf<packs::Pack>;

// For formulas on a Number, which is either a dual or, where no derivative is wanted, a plain pack.

template <class T>
T value_of(DualOf<T> x) {
  return x.value;
}
inline packs::Pack value_of(packs::Pack x) { return x; }
template <class Number>
using ValueOf = decltype(value_of(Number()));
template <class Number>
using ConditionOf = packs::MaskOf<ValueOf<Number>>;

template <class T>
DualOf<T> choose(packs::MaskOf<T> condition, DualOf<T> if_true, DualOf<T> if_false) {
  return {condition ? if_true.value : if_false.value, condition ? if_true.slope : if_false.slope};
}
inline packs::Pack choose(packs::Mask condition, packs::Pack if_true, packs::Pack if_false) {
  return condition ? if_true : if_false;
}

inline constexpr double kLastDigit = 2 * std::numeric_limits<double>::epsilon();

/// Whether adding `change` to `total` alters only the last digit. True for NaN, so that iterations stop.
template <class T>
packs::MaskOf<T> is_negligible(DualOf<T> change, std::type_identity_t<DualOf<T>> total) {
  const T size = packs::abs(total.value);
  return !(packs::abs(change.value) > kLastDigit * size ||
           packs::abs(change.slope) > kLastDigit * (size + packs::abs(total.slope)));
}
inline packs::Mask is_negligible(packs::Pack change, packs::Pack total) {
  return !(packs::abs(change) > kLastDigit * packs::abs(total));
}

}  // namespace stanc
