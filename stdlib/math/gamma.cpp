#include <algorithm>
#include <array>
#include <cmath>

#include "graph/primitive.hpp"
#include "math/dual.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

/// From here on, Stirling's series has full precision.
constexpr double kLarge = 15;

/// lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2), and its derivative.
Dual stirling_correction(double x) {
  constexpr std::array kCoefficients = {-691.0 / 360360, 1.0 / 1188, -1.0 / 1680,
                                        1.0 / 1260,      -1.0 / 360, 1.0 / 12};
  const Dual inverse = 1 / Dual(x, 1);
  const Dual inverse_square = inverse * inverse;
  Dual series = 0;
  for (const double coefficient : kCoefficients) series = series * inverse_square + coefficient;
  return series * inverse;
}

double evaluate_log_rising_factorial(const double* arguments) {
  const double x = arguments[0];
  const double n = arguments[1];
  if (n == 0 && !std::isnan(x)) return 0;
  if (x == kInfinity) return n * x;
  if (x < kLarge || x + n < kLarge || std::isinf(n))
    return (lgamma(Real(x + n)) - lgamma(Real(x))).constant();
  return (x - 0.5) * std::log1p(n / x) + n * (std::log(x + n) - 1) +
         (stirling_correction(x + n) - stirling_correction(x)).value;
}

double evaluate_digamma_difference(const double* arguments) {
  const double x = arguments[0];
  const double n = arguments[1];
  if (n == 0) return 0;
  if (x < kLarge || x + n < kLarge) return (digamma(x + n) - digamma(x)).constant();
  return std::log1p(n / x) + 0.5 * n / x / (x + n) +
         (stirling_correction(x + n) - stirling_correction(x)).slope;
}

constexpr Primitive kDigammaDifference{
    "digamma_difference", evaluate_digamma_difference, [](std::size_t which, Reals x, Real) {
      return which == 0 ? trigamma(x[0] + x[1]) - trigamma(x[0]) : trigamma(x[0] + x[1]);
    }};

/// digamma(x + n) - digamma(x), without cancellation for large x.
Real digamma_difference(Real x, Real n) { return call(kDigammaDifference, {x, n}); }

double evaluate_lbeta(const double* arguments) {
  const auto [small, large] = std::minmax(arguments[0], arguments[1]);
  if (!(small >= 0 && large >= 0)) return kNaN;
  if (small == 0) return kInfinity;
  if (std::isinf(large)) return -kInfinity;
  return (lgamma(Real(small)) - log_rising_factorial(large, small)).constant();
}

double evaluate_rising_factorial(const double* arguments) {
  const double x = arguments[0];
  const double n = arguments[1];
  if (!(n >= 0)) return kNaN;
  if (x <= 0 && x + n > 0 && x == std::floor(x)) return 0;
  // With no zero among them, a few hundred factors overflow, which ends the loop.
  double size = 1;
  for (int k = 0; k < n && std::isfinite(size); ++k) size *= std::abs(x + k);
  const double negative_factors = std::clamp(std::ceil(-x), 0.0, n);
  return std::fmod(negative_factors, 2) == 1 ? -size : size;
}

/// By the product rule, which unlike a difference of digammas holds where a factor is 0.
double evaluate_rising_factorial_slope(const double* arguments) {
  Dual product = 1;
  for (int k = 0; k < arguments[1] && std::isfinite(product.slope); ++k)
    product = product * Dual(arguments[0] + k, 1);
  return product.slope;
}

Real rising_factorial_curvature(std::size_t which, Reals arguments, Real slope) {
  const Real x = arguments[0];
  const Real n = arguments[1];
  if (which == 1) return 0;
  return slope * digamma_difference(x, n) + rising_factorial(x, n) * (trigamma(x + n) - trigamma(x));
}

constexpr Primitive kRisingFactorialSlope{"rising_factorial_slope", evaluate_rising_factorial_slope,
                                          rising_factorial_curvature};
constexpr Primitive kTgamma{"tgamma", [](const double* x) { return std::tgamma(x[0]); },
                            [](std::size_t, Reals x, Real y) { return y * digamma(x[0]); }};
constexpr Primitive kLbeta{"lbeta", evaluate_lbeta, [](std::size_t which, Reals x, Real) {
                             return -digamma_difference(x[which], x[1 - which]);
                           }};
constexpr Primitive kRisingFactorial{
    "rising_factorial", evaluate_rising_factorial,
    [](std::size_t which, Reals x, Real) { return which == 0 ? call(kRisingFactorialSlope, x) : 0; }};
constexpr Primitive kLogRisingFactorial{
    "log_rising_factorial", evaluate_log_rising_factorial, [](std::size_t which, Reals x, Real) {
      return which == 0 ? digamma_difference(x[0], x[1]) : digamma(x[0] + x[1]);
    }};

}  // namespace

Real tgamma(Real x) { return call(kTgamma, {x}); }
Real trigamma(Real x) { return polygamma(1, x); }
Real lbeta(Real a, Real b) { return call(kLbeta, {a, b}); }
Real rising_factorial(Real x, Real n) { return call(kRisingFactorial, {x, n}); }
Real log_rising_factorial(Real x, Real n) { return call(kLogRisingFactorial, {x, n}); }
Real log_falling_factorial(Real x, Real n) { return log_rising_factorial(x - n + 1, n); }

Real lchoose(Real n, Real k) {
  // Of the two equal forms, the one with fewer factors cancels less.
  const Real factors = select(logical_and(2 * k > n, n > -1), n - k, k);
  return log_falling_factorial(n, factors) - lgamma(factors + 1);
}

Real lmgamma(int dimension, Real x) {
  Real total = 0.25 * dimension * (dimension - 1.0) * kLogPi;
  for (int j = 0; j < dimension; ++j) total += lgamma(x - 0.5 * j);
  return total;
}

}  // namespace stanc
