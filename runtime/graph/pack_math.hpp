// exp, log and their relatives on vectors of any width, to be inlined into loops and other formulas. They are
// right at zero, infinity, NaN and subnormal numbers. exp, log and log1p are within 1.25 units of the last
// place, and expm1 and tanh within 3.
#pragma once

#include <array>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "graph/lane_math.hpp"
#include "graph/packs.hpp"

namespace stanc::packs {

// For formulas that serve both doubles and vectors.
using std::log;
using std::log1p;

namespace detail {

// log(2) in two parts. The first has 32 bits, so its product with an exponent is exact.
constexpr double kLogTwoHigh = 0x1.62e42feep-1;
constexpr double kLogTwoLow = 0x1.a39ef35793c76p-33;
/// Adding it rounds to a whole number, which is then in the lowest bits.
constexpr double kRounder = 0x1.8p52;

/// (exp(r) - 1 - r) / r²
template <std::size_t kTerms>
constexpr auto kExpSeries = [] {
  std::array<double, kTerms> series = {};
  double factorial = 1;
  for (std::size_t k = 0; k < kTerms; ++k) series[k] = 1 / (factorial *= static_cast<double>(k + 2));
  return series;
}();

/// (2 atanh(s) - 2 s) / s³ in powers of s². For |s| ≤ 1/5 the first omitted term is 1e-18 of atanh(s).
constexpr auto kAtanhSeries = [] {
  std::array<double, 11> series = {};
  for (std::size_t k = 0; k < series.size(); ++k) series[k] = 2 / static_cast<double>(2 * k + 3);
  return series;
}();

/// exp(x) = 2^n (1 + excess)
template <class V>
struct Reduced {
  V n;
  /// n plus the rounder.
  V n_in_bits;
  V excess;
};

/// n is a whole number of 1 / kSteps. The first omitted term of the series is below 5e-18.
template <int kSteps, class V>
[[gnu::always_inline]] inline Reduced<V> reduce(V x) {
  // A branch keeps this off the path that the result waits for.
  if (any(abs(x) > 750)) [[unlikely]]
    x = max(broadcast<V>(-750), min(broadcast<V>(750), x));
  const V n_in_bits = x * std::numbers::log2e + kRounder / kSteps;
  const V n = n_in_bits - kRounder / kSteps;
  const V r = (x - n * kLogTwoHigh) - n * kLogTwoLow;
  constexpr std::size_t kTerms = kSteps == 1 ? 12 : 6;
  return {n, n_in_bits, r * r * polynomial(r, kExpSeries<kTerms>) + r};
}

/// y 2^n, for a whole n of up to 2,000 in size.
template <class V>
[[gnu::always_inline]] inline V scaled(V y, V n) {
#ifdef STANC_AVX512
  if constexpr (kLanes<V> == 8) return _mm512_scalef_pd(y, n);
#endif
  const auto power = [](V in_bits) {
    return reinterpret_cast<V>(reinterpret_cast<BitsOf<V>>(in_bits) << 52);
  };
  constexpr double kBiased = kRounder + 1023;
  const V half = 0.5 * n + kBiased;
  return y * power(half) * power((n + kBiased) - (half - kBiased));
}

/// 2^(k / 16), as a double and as what that lacks. Each table fills two registers.
struct Powers {
  std::array<double, 16> high, low;
};
alignas(64) constexpr Powers kPowers = [] {
  Powers powers = {};
  for (std::size_t k = 0; k < 16; ++k) {
    long double power = 1;
    for (int order = 24; order > 0; --order)
      power = 1 + power * (k * std::numbers::ln2_v<long double> / 16) / order;
    powers.high[k] = static_cast<double>(power);
    powers.low[k] = static_cast<double>(power - powers.high[k]);
  }
  return powers;
}();

/// By the lowest four bits of each lane.
template <class V>
V look_up(const std::array<double, 16>& table, V bits) {
#ifdef STANC_AVX512
  if constexpr (kLanes<V> == 8)
    return _mm512_permutex2var_pd(load<V>(&table[0]), _mm512_castpd_si512(bits), load<V>(&table[8]));
#endif
  const BitsOf<V> places = reinterpret_cast<BitsOf<V>>(bits) & 15;
#pragma GCC unroll 4
  for (std::size_t k = 0; k < kLanes<V>; ++k) bits[k] = table[places[k]];
  return bits;
}

/// x = 2^exponent (1 + fraction), with a fraction in [-1/4, 1/2). Where log(x) is not finite, that is the
/// exponent.
template <class V>
struct Parts {
  V exponent;
  V fraction;
};

template <class V>
[[gnu::always_inline]] inline Parts<V> parts_of(V x) {
#ifdef STANC_AVX512
  if constexpr (kLanes<V> == 8) {
    const V mantissa = _mm512_getmant_pd(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero);
    const V exponent = _mm512_getexp_pd(x);
    return {x < 0 ? NAN : mantissa < 1 ? exponent + 1 : exponent, mantissa - 1};
  }
#endif
  const auto of_normal = [](V y) {
    constexpr auto kLeast = std::bit_cast<std::uint64_t>(0.75);
    const BitsOf<V> bits = reinterpret_cast<BitsOf<V>>(y) + (std::bit_cast<std::uint64_t>(1.0) - kLeast);
    return Parts<V>{
        reinterpret_cast<V>(bits >> 52 | std::bit_cast<std::uint64_t>(kRounder)) - (kRounder + 1023),
        reinterpret_cast<V>((bits << 12 >> 12) + kLeast) - 1};
  };
  if (all((x >= DBL_MIN) & (x <= DBL_MAX))) [[likely]]
    return of_normal(x);
  const auto [exponent, fraction] = of_normal(x < DBL_MIN ? x * 0x1p54 : x);
  const V special = x == 0 ? -INFINITY : x < 0 ? NAN : x;
  return {(x > 0) & (x <= DBL_MAX) ? (x < DBL_MIN ? exponent - 54 : exponent) : special, fraction};
}

/// log(x) + small. With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2 s is f - s f: so the leading term is
/// exact.
template <class V>
[[gnu::always_inline]] inline V log_of(const Parts<V>& parts, V small) {
  const auto& [exponent, f] = parts;
  const V s = f / (2 + f);
  const V square = s * s;
  const V rest = s * (square * polynomial(square, kAtanhSeries) - f) + (exponent * kLogTwoLow + small);
  return exponent * kLogTwoHigh + (f + rest);
}

/// lgamma and digamma use Stirling's series at x + 8, and a product of eight factors.
template <class V>
bool suits_shifted_series(V x) {
  return all((x > 1e-100) & (x < 1e30));
}

}  // namespace detail

template <Vector V>
[[gnu::always_inline]] inline V exp(V x) {
#ifdef STANC_AVX512
  if constexpr (kLanes<V> == 8) {
    const auto [n, sixteenths, excess] = detail::reduce<16>(x);
    const V power = detail::look_up(detail::kPowers.high, sixteenths);
    // Scaling takes the floor of n.
    return _mm512_scalef_pd(power + (power * excess + detail::look_up(detail::kPowers.low, sixteenths)), n);
  }
#endif
  const auto [n, n_in_bits, excess] = detail::reduce<1>(x);
  if (!all(abs(x) < 700)) [[unlikely]]
    return detail::scaled(1 + excess, n);
  const V power = reinterpret_cast<V>((reinterpret_cast<BitsOf<V>>(n_in_bits) + 1023) << 52);
  return power * excess + power;
}

/// What std::exp gives, or else -1 (Ziv's rounding test). Before its last rounding this is within 0.033 of a
/// unit of the truth, and glibc's within 0.011. So they round alike unless a tie is nearer than the sum.
template <Vector V>
V exp_unless_doubtful(V x) {
  constexpr double kWidening = 0.5 / (0.5 - 0.05);
  const V sixteenths = x * std::numbers::log2e + detail::kRounder / 16;
  const V n = sixteenths - detail::kRounder / 16;
  const V rough = x - n * detail::kLogTwoHigh;
  const V r = rough - n * detail::kLogTwoLow;
  const V beyond_r = r * r * polynomial(r, detail::kExpSeries<7>) + ((rough - r) - n * detail::kLogTwoLow);
  const V power = detail::look_up(detail::kPowers.high, sixteenths);
  const V rest = power * r + (power * beyond_r + detail::look_up(detail::kPowers.low, sixteenths) * (1 + r));
  const V y = power + rest;
  const V lost = (power - y) + rest;
  const V result = reinterpret_cast<V>(reinterpret_cast<BitsOf<V>>(y) +
                                       (reinterpret_cast<BitsOf<V>>(sixteenths) >> 4 << 52));
  return (y + kWidening * lost == y) & (abs(x) < 700) ? result : -1;
}

template <class V>
struct Exponential {
  V value;
  V less_one;
};

/// exp(x) and expm1(x), for x up to 700. Near its limit of -1 the second is rounded only once.
template <Vector V>
[[gnu::always_inline]] inline Exponential<V> exponential(V x) {
  const detail::Reduced<V> reduced = detail::reduce<1>(x);
  const V power = detail::scaled(broadcast<V>(1), reduced.n);
  const V rest = power * reduced.excess;
  return {rest + power, x == 0 ? x : reduced.n < -2 ? (rest + power) - 1 : rest + (power - 1)};
}

template <Vector V>
V expm1(V x) {
  return either(
      x > 700, [&] { return exp(x); }, [&] { return exponential(x).less_one; });
}

/// Away from 0 it is computed from its distance to the limit, which is all that 1 - tanh(x) has left.
template <Vector V>
V tanh(V x) {
  const auto [decay, less_one] = exponential(-2 * abs(x));
  const auto is_small = decay > 0.25;
  const V quotient = (is_small ? -less_one : 2 * decay) / (is_small ? 2 + less_one : 1 + decay);
  const V size = is_small ? quotient : 1 - quotient;
  return x == 0 ? x : x < 0 ? -size : size;
}

template <Vector V>
[[gnu::always_inline]] inline V log(V x) {
  return detail::log_of(detail::parts_of(x), broadcast<V>(-0.0));
}

/// Near zero x is itself the fraction. Elsewhere what 1 + x lost is added to first order.
template <Vector V>
[[gnu::always_inline]] inline V log1p(V x) {
  const V sum = 1 + x;
  const auto [exponent, fraction] = detail::parts_of(sum);
  const V lost = exponent == 0 ? 0 : x - (sum - 1);
  return detail::log_of<V>({exponent, exponent == 0 ? x : fraction}, abs(lost) > 0 ? lost / sum : 0);
}

/// From here on, the first term that Stirling's series omits is below 1e-15.
constexpr double kLeastStirlingArgument = 8;

/// lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2)
template <Vector V>
V stirling_correction(V x) {
  constexpr std::array kSeries = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                  1.0 / 1188, -691.0 / 360360, 1.0 / 156};
  const V inverse = 1 / x;
  return inverse * polynomial(inverse * inverse, kSeries);
}

template <Vector V>
V stirling_correction_slope(V x) {
  constexpr std::array kSeries = {-1.0 / 12,  1.0 / 120,     -1.0 / 252, 1.0 / 240,
                                  -1.0 / 132, 691.0 / 32760, -1.0 / 12};
  const V inverse_square = (1 / x) * (1 / x);
  return inverse_square * polynomial(inverse_square, kSeries);
}

// x (x + 1) ... (x + 7) is u (u + 6) (u + 10) (u + 12) with u = x (x + 7).
template <Vector V>
V lgamma(V x) {
  if (!detail::suits_shifted_series(x)) return map(x, lanes::scalar_lgamma);
  constexpr double kHalfLogTwoPi = 0.91893853320467274178;
  const V z = x + kLeastStirlingArgument;
  const V u = x * (x + 7);
  return (z - 0.5) * log(z) - z + kHalfLogTwoPi + stirling_correction(z) -
         log(u * (u + 6) * ((u + 10) * (u + 12)));
}

// Σ 1 / (x + k) over k < 8 is the logarithmic derivative of that product.
template <Vector V>
V digamma(V x) {
  if (!detail::suits_shifted_series(x)) return map(x, lanes::scalar_digamma);
  const V z = x + kLeastStirlingArgument;
  const V u = x * (x + 7);
  const V low = u * (u + 6);
  const V high = (u + 10) * (u + 12);
  const V recurrence = (2 * x + 7) * ((2 * u + 6) * high + (2 * u + 22) * low) / (low * high);
  return log(z) - 0.5 * (1 / z) + stirling_correction_slope(z) - recurrence;
}

}  // namespace stanc::packs
