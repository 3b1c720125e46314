// A multistep method's memory of the solution, as the polynomial p(x) ≈ z(t + x h), where h is the step. A
// step extrapolates it to x = 1, and adds a multiple of a fixed polynomial that satisfies the equation there.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "solvers/rows.hpp"

namespace stanc::solvers {

inline constexpr int kMostOrder = 12;
/// From the constant term up.
using Polynomial = std::array<double, kMostOrder + 1>;

/// A method at one order q.
struct MultistepFormula {
  /// It is 1 at 0, and changes none of the earlier values or slopes that the method keeps.
  Polynomial corrector;
  /// It is x^q + ..., and changes none of those that order q - 1 keeps.
  Polynomial leading;
  /// A step's error for each unit of the coefficient of x^(q+1) in the true solution.
  double error_constant;

  /// That coefficient, for each unit of a step's correction.
  double next_coefficient(int order) const { return corrector[order] / (order + 1); }
};

/// By order; the first is unused.
using MultistepFamily = std::vector<MultistepFormula>;
/// They keep q + 1 values.
const MultistepFamily& backward_differences();
/// They keep a value and q slopes.
const MultistepFamily& adams_moulton();

class Nordsieck {
 public:
  int order() const { return order_; }
  const Rows& coefficient(int power) const { return coefficients_[power]; }

  /// The line through `state` whose slope is step × rates.
  void start(const Rows& state, const Rows& rates, double step);
  /// p(1), and factor × p'(1).
  void predict(Rows& value, Rows& slope, double factor) const;
  /// p(x) becomes p(x + 1) + correction × corrector(x).
  void advance(const Rows& correction, const Polynomial& corrector);
  /// For a step that is `ratio` times as long.
  void rescale(double ratio);
  /// Adds factor × rows × the next order's `leading`.
  void raise_order(const Rows& rows, double factor, const Polynomial& leading);
  void lower_order(const Polynomial& leading);

  void value_at(double x, MutableDoubles to) const;
  /// factor × p'(x)
  void slope_at(double x, double factor, MutableDoubles to) const;

 private:
  /// To the coefficients below `end`.
  void add(const Rows& rows, double factor, const Polynomial& polynomial, int end);

  std::array<Rows, kMostOrder + 1> coefficients_;
  int order_ = 1;
};

}  // namespace stanc::solvers
