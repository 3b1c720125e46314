#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "graph/pack_math.hpp"
#include "graph/primitive.hpp"
#include "math/dual.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using packs::Pack;
using packs::stirling_correction;
using packs::stirling_correction_slope;

// Constants arrive in equal lanes, and the scalar functions keep exact values such as lgamma(1).
Pack lgamma_of(Pack x) {
  return packs::all(x == x[0]) ? packs::broadcast(lanes::scalar_lgamma(x[0])) : packs::lgamma(x);
}
Pack digamma_of(Pack x) {
  return packs::all(x == x[0]) ? packs::broadcast(lanes::scalar_digamma(x[0])) : packs::digamma(x);
}

/// Where a function's values at x + n and x would cancel, and Stirling's series holds at both.
packs::Mask suits_series(Pack x, Pack n) {
  return (x >= packs::kLeastStirlingArgument) & (x + n >= packs::kLeastStirlingArgument) &
         (x + n > 0.25 * x) & (n < kInfinity);
}

/// Where a step of n is so short that a difference of lgamma or digamma would keep few of its digits.
packs::Mask is_short_step(Pack x, Pack n) {
  constexpr double kShort = 1e-3;
  const Pack limit = kShort * packs::min(x, packs::broadcast(1));
  return (n != 0) & (n < limit) & (-n < limit);
}

/// The integral of digamma's derivative of order kOrder from x to x + n, by the corrected midpoint rule.
template <int kOrder>
double over_short_step(const double* arguments) {
  const double n = arguments[1];
  const double middle = arguments[0] + n / 2;
  const Real height = kOrder == 0 ? digamma(middle) : polygamma(kOrder, middle);
  return n * (height + n * n / 24 * polygamma(kOrder + 2, middle)).constant();
}

template <int kOrder>
Pack with_short_steps(Pack x, Pack n, Pack difference) {
  const packs::Mask is_short = is_short_step(x, n) & (x > 1e-50);
  if (packs::all(~is_short)) return difference;
  return is_short ? packs::lane_by_lane(over_short_step<kOrder>, x, n) : difference;
}

Pack log_rising_factorial_of_pack(Pack x, Pack n) {
  const Pack result = packs::either(
      suits_series(x, n),
      [&] {
        return (x - 0.5) * packs::log1p(n / x) + n * (packs::log(x + n) - 1) +
               (stirling_correction(x + n) - stirling_correction(x));
      },
      [&] { return lgamma_of(x + n) - lgamma_of(x); });
  return (n == 0) & (x >= -kInfinity) ? Pack{} : x == kInfinity ? n * x : with_short_steps<0>(x, n, result);
}

/// Whole numbers take a difference from a table of lgamma, whose extra digits absorb the cancellation.
double evaluate_log_rising_factorial(const double* arguments) {
  constexpr std::size_t kTabulated = 512;
  constexpr bool kHasExtraDigits = std::numeric_limits<long double>::digits >= 64;
  const auto is_tabulated = [](double x) { return x >= 1 && x < kTabulated && x == std::floor(x); };
  const double x = arguments[0];
  const double n = arguments[1];
  if (!(kHasExtraDigits && is_tabulated(x) && n == std::floor(n) && is_tabulated(x + n)))
    return packs::one_lane<log_rising_factorial_of_pack>(arguments);
  static const auto table = [] {
    std::array<long double, kTabulated> values{};
    for (std::size_t k = 2; k < kTabulated; ++k)
      values[k] = values[k - 1] + std::log(static_cast<long double>(k - 1));
    return values;
  }();
  return static_cast<double>(table[static_cast<std::size_t>(x + n)] - table[static_cast<std::size_t>(x)]);
}

Pack digamma_difference_of_pack(Pack x, Pack n) {
  const Pack result = packs::either(
      suits_series(x, n) | (x == kInfinity),
      [&] {
        const Pack ratio = n / x;
        return packs::log1p(ratio) + 0.5 * ratio / (x + n) +
               (stirling_correction_slope(x + n) - stirling_correction_slope(x));
      },
      [&] { return digamma_of(x + n) - digamma_of(x); });
  return n == 0 ? Pack{} : with_short_steps<1>(x, n, result);
}

Pack lbeta_of_pack(Pack a, Pack b) {
  const Pack small = a < b ? a : b;
  const Pack large = a < b ? b : a;
  const Pack infinite = packs::broadcast(kInfinity);
  const Pack result = lgamma_of(small) - log_rising_factorial_of_pack(large, small);
  return (a >= 0) & (b >= 0) ? (small == 0          ? infinite
                                : large == infinite ? -infinite
                                                    : result)
                             : packs::broadcast(kNaN);
}

constexpr Primitive kDigammaDifference{"digamma_difference", packs::one_lane<digamma_difference_of_pack>,
                                       [](std::size_t which, Reals x, Real) {
                                         return which == 0 ? trigamma(x[0] + x[1]) - trigamma(x[0])
                                                           : trigamma(x[0] + x[1]);
                                       },
                                       packs::binary_lanes<digamma_difference_of_pack>};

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
constexpr Primitive kLbeta{
    "lbeta", packs::one_lane<lbeta_of_pack>,
    [](std::size_t which, Reals x, Real) { return -digamma_difference(x[which], x[1 - which]); },
    packs::binary_lanes<lbeta_of_pack>};
constexpr Primitive kRisingFactorial{
    "rising_factorial", evaluate_rising_factorial,
    [](std::size_t which, Reals x, Real) { return which == 0 ? call(kRisingFactorialSlope, x) : 0; }};
constexpr Primitive kLogRisingFactorial{"log_rising_factorial", evaluate_log_rising_factorial,
                                        [](std::size_t which, Reals x, Real) {
                                          return which == 0 ? digamma_difference(x[0], x[1])
                                                            : digamma(x[0] + x[1]);
                                        },
                                        packs::binary_lanes<log_rising_factorial_of_pack>};

}  // namespace

Real tgamma(Real x) { return call(kTgamma, {x}); }
Real trigamma(Real x) { return polygamma(1, x); }
Real lbeta(Real a, Real b) { return call(kLbeta, {a, b}); }
Real rising_factorial(Real x, Real n) { return call(kRisingFactorial, {x, n}); }
Real log_rising_factorial(Real x, Real n) { return call(kLogRisingFactorial, {x, n}); }
Real log_falling_factorial(Real x, Real n) { return log_rising_factorial(x - n + 1, n); }
Real digamma_difference(Real x, Real n) { return call(kDigammaDifference, {x, n}); }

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
