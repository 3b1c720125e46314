#include <array>
#include <cmath>
#include <initializer_list>

#include <boost/math/special_functions/bessel.hpp>

#include "graph/boost_policy.hpp"
#include "graph/pack_math.hpp"
#include "graph/primitive.hpp"
#include "math/dual.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using packs::Pack;

/// The recurrences take a step for each order.
constexpr double kMaxOrder = 1e6;

bool is_evaluable(const double* arguments) {
  return std::abs(arguments[0]) <= kMaxOrder && !std::isnan(arguments[1]);
}

// The C library's versions overflow to an infinity, where Boost's throw.
double evaluate_j(const double* x) { return is_evaluable(x) ? jn(static_cast<int>(x[0]), x[1]) : kNaN; }
double evaluate_y(const double* x) { return is_evaluable(x) ? yn(static_cast<int>(x[0]), x[1]) : kNaN; }

double evaluate_i(const double* x) {
  if (!is_evaluable(x)) return kNaN;
  const double size = std::exp(log_modified_bessel_first_kind(std::abs(x[0]), std::abs(x[1])).constant());
  return x[1] < 0 && std::fmod(x[0], 2) != 0 ? -size : size;
}

double evaluate_k(const double* x) {
  if (!is_evaluable(x) || x[1] < 0) return kNaN;
  if (std::isinf(x[1])) return 0;
  const double result = boost::math::cyl_bessel_k(static_cast<int>(x[0]), x[1], QuietPolicy());
  // Within the domain, only an overflow gives NaN.
  return std::isnan(result) ? kInfinity : result;
}

/// Each derivative is half a signed sum of the neighbouring orders (DLMF 10.6.1 and 10.29.1).
template <Real (*kFunction)(Real, Real), int kLowerSign, int kUpperSign>
Real from_neighbours(std::size_t which, Reals x, Real /*result*/) {
  if (which == 0) return 0;
  return 0.5 * (kLowerSign * kFunction(x[0] - 1, x[1]) + kUpperSign * kFunction(x[0] + 1, x[1]));
}

Dual polynomial(Dual x, std::initializer_list<double> highest_first) {
  Dual total = 0;
  for (const double coefficient : highest_first) total = total * x + coefficient;
  return total;
}

/// Debye's expansion (DLMF 10.41.3), arranged in powers of 1 / radius so that it holds at order 0 too.
Dual log_i_far_from_origin(Dual order, double x, Dual radius) {
  const Dual t = order / radius * (order / radius);
  const Dual u1 = polynomial(t, {-5, 3}) / 24;
  const Dual u2 = polynomial(t, {385, -462, 81}) / 1152;
  const Dual u3 = polynomial(t, {-425425, 765765, -369603, 30375}) / 414720;
  const Dual u4 = polynomial(t, {185910725, -446185740, 349922430, -94121676, 4465125}) / 39813120;
  const Dual series = 1 + (u1 + (u2 + (u3 + u4 / radius) / radius) / radius) / radius;
  return radius + order * log(x / (order + radius)) - 0.5 * log(radius) - kLogSqrtTwoPi + log(series);
}

/// log I(order, x) and its derivative in the order.
Dual log_i(const double* arguments) {
  const Dual order(arguments[0], 1);
  const double x = arguments[1];
  if (!(order.value > -1 && x >= 0)) return {kNaN, kNaN};
  if (x == 0) return order.value == 0 ? 0 : -order.value * kInfinity;
  if (std::isinf(x)) return x;
  const double radius = std::hypot(order.value, x);
  if (radius > 500) return log_i_far_from_origin(order, x, {radius, order.value / radius});
  // The power series (DLMF 10.25.2), whose terms are all positive. `rest` leaves out the leading 1.
  Dual term = 1;
  Dual rest = 0;
  for (int k = 1; k == 1 || !is_negligible(term, rest); ++k) {
    term = term * (0.25 * x * x) / (k * (order + k));
    rest = rest + term;
  }
  return order * (std::log(x) - std::numbers::ln2) - lgamma(order + 1) + log1p(rest);
}

/// Where the series of orders 0 and 1 meet. Their lengths give full precision there.
constexpr double kLargestPowerSeries = 20;

/// The coefficients of (x^2 / 4)^k in DLMF 10.25.2, from k = 1.
constexpr std::array<double, 36> power_series(int order) {
  std::array<double, 36> terms{};
  double term = 1;
  for (int k = 1; k <= std::ssize(terms); ++k) terms[k - 1] = term /= k * (k + order);
  return terms;
}

/// The coefficients of x^-k in DLMF 10.40.1.
constexpr std::array<double, 26> asymptotic_series(int order) {
  std::array<double, 26> terms{1};
  for (int k = 1; k < std::ssize(terms); ++k) {
    terms[k] = terms[k - 1] * ((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8 * k);
  }
  return terms;
}

template <int kOrder>
Pack log_i_near_origin(Pack x) {
  static constexpr auto kPowers = power_series(kOrder);
  const Pack quarter_square = 0.25 * x * x;
  const Pack rest = quarter_square * packs::polynomial(quarter_square, kPowers);
  return kOrder == 0 ? packs::log1p(rest) : packs::log(0.5 * x * (1 + rest));
}

/// log(I(kOrder, x) exp(-x))
template <int kOrder>
Pack log_scaled_i_far_out(Pack x) {
  static constexpr auto kInversePowers = asymptotic_series(kOrder);
  const Pack series = packs::polynomial(1 / x, kInversePowers);
  return -kLogSqrtTwoPi - 0.5 * packs::log(x / (series * series));
}

template <int kOrder>
Pack log_i_of_low_order(Pack x) {
  return packs::either(
      x <= kLargestPowerSeries, [&] { return log_i_near_origin<kOrder>(x); },
      [&] { return x + log_scaled_i_far_out<kOrder>(x); });
}

Pack log_scaled_i0_of_pack(Pack x) {
  return packs::either(
      x <= kLargestPowerSeries, [&] { return log_i_near_origin<0>(x) - x; },
      [&] { return log_scaled_i_far_out<0>(x); });
}

/// I(1, x) / I(0, x) - 1. Far out, the two series are subtracted term by term.
Pack log_scaled_i0_slope_of_pack(Pack x) {
  static constexpr std::array kPowers = {power_series(0), power_series(1)};
  static constexpr auto kInversePowers = asymptotic_series(0);
  static constexpr auto kDifferences = [] {
    auto terms = asymptotic_series(1);
    for (std::size_t k = 0; k < terms.size(); ++k) terms[k] -= kInversePowers[k];
    return terms;
  }();
  const auto power_sum = [&](int order) {
    return 1 + 0.25 * x * x * packs::polynomial(0.25 * x * x, kPowers[order]);
  };
  return packs::either(
      x <= kLargestPowerSeries, [&] { return 0.5 * x * power_sum(1) / power_sum(0) - 1; },
      [&] { return packs::polynomial(1 / x, kDifferences) / packs::polynomial(1 / x, kInversePowers); });
}

/// From the recurrences in DLMF 10.29.2.
Real log_scaled_i0_curvature(std::size_t /*which*/, Reals x, Real slope) {
  return select(x[0], -slope * (2 + slope) - (1 + slope) / x[0], 0.5);
}

constexpr Primitive kLogScaledI0Slope{"log_scaled_bessel_i0_slope",
                                      packs::one_lane<log_scaled_i0_slope_of_pack>, log_scaled_i0_curvature,
                                      packs::unary_lanes<log_scaled_i0_slope_of_pack>};
constexpr Primitive kLogScaledI0{"log_scaled_bessel_i0", packs::one_lane<log_scaled_i0_of_pack>,
                                 [](std::size_t, Reals x, Real) { return call(kLogScaledI0Slope, x); },
                                 packs::unary_lanes<log_scaled_i0_of_pack>};

/// Orders 0 and 1 are those of a user's own von Mises or Rice density and its gradient.
Pack log_i_of_pack(Pack order, Pack x) {
  const packs::Mask is_usual = (x >= 0) & (x < 1e300);
  if (packs::all(is_usual & (order == 0))) return log_i_of_low_order<0>(x);
  if (packs::all(is_usual & (order == 1))) return log_i_of_low_order<1>(x);
  return packs::lane_by_lane([](const double* lane) { return log_i(lane).value; }, order, x);
}

double evaluate_log_i(const double* x) {
  return x[0] == 0 || x[0] == 1 ? packs::one_lane<log_i_of_pack>(x) : log_i(x).value;
}

Real log_i_partial(std::size_t which, Reals arguments, Real result) {
  static constexpr Primitive kInOrder{"log_bessel_i_order_partial",
                                      [](const double* x) { return log_i(x).slope; }};
  if (which == 0) return call(kInOrder, arguments);
  const Real order = arguments[0];
  const Real x = arguments[1];
  const Real ratio = exp(log_modified_bessel_first_kind(order + 1, x) - result);
  // Far from the origin those logs cancel, and two terms of Debye's expansion are enough.
  const Real radius = order.is(0) ? x : hypot(order, x);
  return select(radius > 1e5, radius / x - 0.5 * (x / radius) / radius,
                order.is(0) ? ratio : ratio + order / x);
}

constexpr Primitive kJ{"bessel_j", evaluate_j, from_neighbours<bessel_first_kind, 1, -1>};
constexpr Primitive kY{"bessel_y", evaluate_y, from_neighbours<bessel_second_kind, 1, -1>};
constexpr Primitive kI{"bessel_i", evaluate_i, from_neighbours<modified_bessel_first_kind, 1, 1>};
constexpr Primitive kK{"bessel_k", evaluate_k, from_neighbours<modified_bessel_second_kind, -1, -1>};
constexpr Primitive kLogI{"log_bessel_i", evaluate_log_i, log_i_partial, packs::binary_lanes<log_i_of_pack>};

}  // namespace

Real bessel_first_kind(Real order, Real x) { return call(kJ, {order, x}); }
Real bessel_second_kind(Real order, Real x) { return call(kY, {order, x}); }
Real modified_bessel_first_kind(Real order, Real x) { return call(kI, {order, x}); }
Real modified_bessel_second_kind(Real order, Real x) { return call(kK, {order, x}); }
Real log_modified_bessel_first_kind(Real order, Real x) { return call(kLogI, {order, x}); }
Real log_scaled_bessel_i0(Real x) { return call(kLogScaledI0, {x}); }

}  // namespace stanc
