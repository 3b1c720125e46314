#include "math/saddle_point.hpp"

#include <array>
#include <cfloat>
#include <cmath>

#include "graph/pack_math.hpp"
#include "graph/primitive.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using packs::Pack;

constexpr Primitive kLogFall{
    "log_fall", [](const double* x) { return x[0] == kInfinity ? -x[0] : x[0] - std::expm1(x[0]); },
    [](std::size_t, Reals x, Real) { return -expm1(x[0]); }};

Pack compute_peak(Pack a) {
  const Pack log_a = packs::log(a);
  return packs::either(
      a >= packs::kLeastStirlingArgument,
      [&] { return 0.5 * log_a - kLogSqrtTwoPi - packs::stirling_correction(a); },
      [&] { return a * (log_a - 1) - packs::lgamma(a); });
}

/// Counts and degrees of freedom make whole numbers and their halves the commonest shapes.
Pack peak(Pack a) {
  constexpr std::size_t kTabulated = 512;
  static const auto of_halves = [] {
    std::array<double, kTabulated> table;
    for (std::size_t k = 0; k < kTabulated; ++k) table[k] = 0.5 * static_cast<double>(k);
    for (std::size_t k = 0; k < kTabulated; k += packs::kWidth)
      packs::store(&table[k], compute_peak(packs::load(&table[k])));
    return table;
  }();
  if (!packs::all((a >= 0) & (2 * a < double{kTabulated}))) return compute_peak(a);
  using Indices = packs::VectorOf<std::int32_t, packs::kWidth>;
  const Indices halves = __builtin_convertvector(2 * a, Indices);
  if (packs::any(__builtin_convertvector(halves, Pack) != 2 * a)) return compute_peak(a);
#pragma GCC unroll 8
  for (std::size_t k = 0; k < packs::kWidth; ++k) a[k] = of_halves[halves[k]];
  return a;
}
double peak(double a) { return peak(packs::broadcast(a))[0]; }

Pack peak_slope(Pack a) {
  return packs::either(
      a >= packs::kLeastStirlingArgument, [&] { return 0.5 / a - packs::stirling_correction_slope(a); },
      [&] { return packs::log(a) - packs::digamma(a); });
}
double peak_slope(double a) { return peak_slope(packs::broadcast(a))[0]; }

constexpr Primitive kPeak{"log_gamma_peak", packs::one_lane<peak>,
                          [](std::size_t, Reals x, Real) { return log_gamma_peak_slope(x[0]); },
                          packs::unary_lanes<static_cast<Pack (*)(Pack)>(peak)>};
constexpr Primitive kPeakSlope{"log_gamma_peak_slope", packs::one_lane<peak_slope>,
                               [](std::size_t, Reals x, Real) { return 1 / x[0] - trigamma(x[0]); },
                               packs::unary_lanes<static_cast<Pack (*)(Pack)>(peak_slope)>};

/// log(1 + u) - u for |u| up to this is a series in v = u / (2 + u), since log(1 + u) = 2 atanh(v).
constexpr double kWidestSeries = 0.1;

template <class T>
T log1p_less_linear_near_zero(T u) {
  constexpr std::array kOddTerms = {2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13};
  const T v = u / (2 + u);
  return v * (v * v * packs::polynomial(v * v, kOddTerms) - u);
}

template <class T>
DualOf<T> gamma_kernel(DualOf<T> a, T x, T excess) {
  const T peak_part = peak(a.value);
  if (!packs::any(excess != 0 || a.slope != 0)) return peak_part;
  const T u = excess / a.value;
  const T ratio = x / a.value;
  const auto far_log_ratio = [&] {
    return packs::either(
        ratio >= DBL_MIN && ratio <= DBL_MAX, [&] { return packs::log(ratio); },
        [&] { return packs::log(x) - packs::log(a.value); });
  };
  const T log_ratio = packs::either(
      packs::abs(u) < 0.5, [&] { return packs::log1p(u); }, far_log_ratio);
  const T fall = packs::either(
      packs::abs(u) <= kWidestSeries, [&] { return a.value * log1p_less_linear_near_zero(u); },
      [&] { return a.value * log_ratio - excess; });
  return {fall + peak_part, packs::any(a.slope != 0) ? a.slope * (log_ratio + peak_slope(a.value)) : T{}};
}

/// The overlap's derivative in a: four digammas, each as a log less the slope of the peak. The logs come to
/// that of 1 + excess.
double overlap_slope(double a, double b, double c, double d) {
  const double total = (a + c) + (b + d);
  const double excess = b / a * (c / total) - d / total;
  return (excess > -0.5 ? std::log1p(excess) : std::log((a + c) / total * (1 + b / a))) +
         (peak_slope(a) - peak_slope(a + b)) - (peak_slope(a + c) - peak_slope(total));
}

}  // namespace

Real log_gamma_peak(Real a) { return call(kPeak, {a}); }
Real log_gamma_peak_slope(Real a) { return call(kPeakSlope, {a}); }

Dual log_gamma_kernel(Dual a, double x, double excess) {
  return x == kInfinity ? -x : gamma_kernel(a, x, excess);
}
PackDual log_gamma_kernel(PackDual a, Pack x, Pack excess) { return gamma_kernel(a, x, excess); }

// The shapes are a table of two rows and two columns. Each cell is a kernel at the value that its row's and
// its column's totals would lead one to expect.
Dual log_beta_overlap(Dual a, Dual b, Dual c, Dual d) {
  const std::array cells{a, b, c, d};
  const double total = (a.value + c.value) + (b.value + d.value);
  Dual result = peak(total);
  for (std::size_t k = 0; k < cells.size(); ++k) {
    const double cell = cells[k].value;
    const double beside = cells[k ^ 1].value;
    const double above = cells[k ^ 2].value;
    const double opposite = cells[k ^ 3].value;
    const double excess = beside * (above / total) - cell * (opposite / total);
    result.value += log_gamma_kernel(cell, (cell + beside) * ((cell + above) / total), excess).value -
                    (k == 0 || k == 3 ? peak(cell + beside) + peak(cell + above) : 0);
    if (cells[k].slope != 0) result.slope += cells[k].slope * overlap_slope(cell, beside, above, opposite);
  }
  return result;
}

double log1p_less_linear(double u) {
  return std::abs(u) > kWidestSeries ? std::log1p(u) - u : log1p_less_linear_near_zero(u);
}

Real log_fall(Real log_t) { return call(kLogFall, {log_t}); }

}  // namespace stanc
