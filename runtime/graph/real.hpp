// The scalar that every Stan computation is written on. Arithmetic on constants folds at once; anything
// else records a node in the calling thread's current graph, or pushes a variable on its AdjointStack.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

namespace stanc {

using NodeId = std::uint32_t;

/// A constant or a reference to a graph node, in 8 bytes: a reference hides in the payload of a NaN, so a
/// buffer of constant Reals is also a buffer of doubles. Stan's ints are Reals with whole values.
class Real {
 public:
  constexpr Real() = default;
  constexpr Real(double constant) : value_(constant) {}

  static constexpr Real of_node(NodeId id) { return std::bit_cast<double>(kNodeTag << 32 | id); }

  constexpr bool is_constant() const { return bits() >> 32 != kNodeTag; }
  /// Whether this is the constant `value`.
  constexpr bool is(double value) const { return value_ == value; }
  /// The constant's value; NaN for a node.
  constexpr double constant() const { return value_; }
  constexpr NodeId node() const { return static_cast<NodeId>(bits()); }
  /// Equal for the same node, and for the same constant.
  constexpr std::uint64_t bits() const { return std::bit_cast<std::uint64_t>(value_); }

 private:
  static constexpr std::uint64_t kNodeTag = 0x7FFD'57A2;
  double value_ = 0;
};

using Reals = std::span<const Real>;

bool all_constant(Reals values);
/// Views constants as doubles.
inline std::span<const double> as_doubles(Reals constants) {
  return {reinterpret_cast<const double*>(constants.data()), constants.size()};
}

Real operator+(Real a, Real b);
Real operator-(Real a, Real b);
Real operator*(Real a, Real b);
Real operator/(Real a, Real b);
Real operator-(Real x);
inline Real& operator+=(Real& a, Real b) { return a = a + b; }
inline Real& operator-=(Real& a, Real b) { return a = a - b; }
inline Real& operator*=(Real& a, Real b) { return a = a * b; }
inline Real& operator/=(Real& a, Real b) { return a = a / b; }

// Comparisons and logic give 0 or 1 and have no derivative. Any value but 0 counts as true.
Real operator<(Real a, Real b);
Real operator<=(Real a, Real b);
inline Real operator>(Real a, Real b) { return b < a; }
inline Real operator>=(Real a, Real b) { return b <= a; }
Real equal(Real a, Real b);
Real not_equal(Real a, Real b);
Real logical_and(Real a, Real b);
Real logical_or(Real a, Real b);
Real logical_not(Real x);

/// The arm not chosen adds nothing to the value or the gradient, even where it is NaN.
Real select(Real condition, Real if_true, Real if_false);
/// choices[index], counting from 0; the caller checks the range.
Real pick(Real index, Reals choices);

/// One node, whatever the length.
Real sum(Reals terms);
/// One node if either side is all constants.
Real dot(Reals a, Reals b);

// Primitives that the optimiser understands or that have vector kernels. They check nothing: outside its
// domain a function gives NaN.
Real square(Real x);
Real sqrt(Real x);
Real abs(Real x);
Real floor(Real x);
Real trunc(Real x);
/// As in C: a NaN argument is ignored.
Real fmin(Real a, Real b);
Real fmax(Real a, Real b);
Real pow(Real base, Real exponent);
Real exp(Real x);
Real expm1(Real x);
Real log(Real x);
Real log1p(Real x);
/// log(1 + exp(x))
Real log1p_exp(Real x);
Real inv_logit(Real x);
/// log(exp(a) + exp(b))
Real log_sum_exp(Real a, Real b);
Real log_sum_exp(Reals terms);
Real sin(Real x);
Real cos(Real x);
Real tanh(Real x);
Real erf(Real x);
Real erfc(Real x);
Real lgamma(Real x);
Real digamma(Real x);
/// The derivative of digamma of a constant, whole order.
Real polygamma(Real order, Real x);

}  // namespace stanc
