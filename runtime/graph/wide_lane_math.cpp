// AVX-512 takes a double apart and scales it in single instructions that are right at zero, infinity, NaN and
// subnormal numbers. So these functions have no branches, and are inlined into their loops.
#include "graph/wide_lane_math.hpp"

#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <immintrin.h>

#define STANC_WIDE [[gnu::target("avx512f,avx512dq,fma")]]

namespace stanc::lanes::wide {
namespace {

using Pack = __m512d;
constexpr std::size_t kWidth = 8;

// log(2) in two parts. The first has 32 bits, so its product with an exponent is exact.
constexpr double kLogTwoHigh = 0x1.62e42feep-1;
constexpr double kLogTwoLow = 0x1.a39ef35793c76p-33;

/// (exp(r) - 1 - r) / r². For |r| ≤ log(2) / 32 the first omitted term of exp(r) is 1e-18.
constexpr std::array kExpSeries = {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040};

/// 2^(k / 16), as a double and as what that lacks. Each table fills two registers.
struct Powers {
  alignas(64) std::array<double, 16> high;
  alignas(64) std::array<double, 16> low;
};
constexpr Powers kPowers = [] {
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

/// (2 atanh(s) - 2 s) / s³ in powers of s². For |s| ≤ 1/5 the first omitted term is 1e-18 of atanh(s).
constexpr auto kAtanhSeries = [] {
  std::array<double, 11> series = {};
  for (std::size_t k = 0; k < series.size(); ++k) series[k] = 2 / static_cast<double>(2 * k + 3);
  return series;
}();

STANC_WIDE inline Pack all(double x) { return _mm512_set1_pd(x); }
STANC_WIDE inline Pack fma(Pack a, Pack b, Pack c) { return _mm512_fmadd_pd(a, b, c); }

__mmask8 first_lanes(std::size_t count) { return static_cast<__mmask8>((1U << std::min(count, kWidth)) - 1); }

/// Even and odd powers run side by side, which halves the latency.
template <std::size_t kCount>
STANC_WIDE inline Pack polynomial(Pack x, const std::array<double, kCount>& coefficients) {
  const Pack square = x * x;
  Pack parts[2];
  parts[(kCount - 1) % 2] = all(coefficients[kCount - 1]);
  parts[kCount % 2] = all(coefficients[kCount - 2]);
#pragma GCC unroll 16
  for (std::size_t k = 3; k <= kCount; ++k)
    parts[(kCount - k) % 2] = fma(parts[(kCount - k) % 2], square, all(coefficients[kCount - k]));
  return fma(x, parts[1], parts[0]);
}

/// By the lowest four bits of each lane.
STANC_WIDE inline Pack look_up(const std::array<double, 16>& table, Pack bits) {
  return _mm512_permutex2var_pd(_mm512_load_pd(&table[0]), _mm512_castpd_si512(bits),
                                _mm512_load_pd(&table[kWidth]));
}

/// 2^n exp(r), where x = n log(2) + r and n is a whole number of sixteenths.
STANC_WIDE inline Pack exp_of_pack(Pack x) {
  // With the operands in this order NaN stays.
  x = _mm512_max_pd(all(-750), _mm512_min_pd(all(750), x));
  const Pack rounder = all(0x1.8p48);
  const Pack sixteenths = fma(x, all(std::numbers::log2e), rounder);
  const Pack n = sixteenths - rounder;
  const Pack r = fma(n, all(-kLogTwoLow), fma(n, all(-kLogTwoHigh), x));
  const Pack excess = fma(r * r, polynomial(r, kExpSeries), r);
  const Pack power = look_up(kPowers.high, sixteenths);
  // Scaling takes the floor of n.
  return _mm512_scalef_pd(power + fma(power, excess, look_up(kPowers.low, sixteenths)), n);
}

/// |x| = 2^exponent (1 + fraction), with a fraction in [-1/4, 1/2).
struct Parts {
  Pack exponent;
  Pack fraction;
};

STANC_WIDE inline Parts parts_of(Pack x) {
  const Pack mantissa = _mm512_getmant_pd(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero);
  const Pack exponent = _mm512_getexp_pd(x);
  const __mmask8 is_halved = _mm512_cmp_pd_mask(mantissa, all(1), _CMP_LT_OQ);
  return {_mm512_mask_add_pd(exponent, is_halved, exponent, all(1)), mantissa - 1};
}

/// log(x) + small. With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2 s is f - s f: so the leading term is
/// exact.
STANC_WIDE inline Pack log_of_parts(Pack x, const Parts& parts, Pack small) {
  const auto& [exponent, f] = parts;
  const Pack s = f / (2 + f);
  const Pack square = s * s;
  const Pack rest =
      fma(s, fma(square, polynomial(square, kAtanhSeries), -f), fma(exponent, all(kLogTwoLow), small));
  const Pack y = fma(exponent, all(kLogTwoHigh), f + rest);
  return _mm512_mask_mov_pd(y, _mm512_cmp_pd_mask(x, all(0), _CMP_LT_OQ), all(NAN));
}

STANC_WIDE inline Pack log_of_pack(Pack x) { return log_of_parts(x, parts_of(x), all(0)); }

/// Near zero x is itself the fraction. Elsewhere what 1 + x lost is added to first order.
STANC_WIDE inline Pack log1p_of_pack(Pack x) {
  const Pack sum = 1 + x;
  Parts parts = parts_of(sum);
  const __mmask8 is_near_zero = _mm512_cmp_pd_mask(parts.exponent, all(0), _CMP_EQ_OQ);
  parts.fraction = _mm512_mask_mov_pd(parts.fraction, is_near_zero, x);
  const Pack lost = x - (sum - 1);
  const __mmask8 has_lost = _mm512_mask_cmp_pd_mask(_knot_mask8(is_near_zero), lost, all(0), _CMP_NEQ_OQ);
  return log_of_parts(sum, parts, _mm512_maskz_mul_pd(has_lost, lost, _mm512_rcp14_pd(sum)));
}

template <Pack (*kFunction)(Pack)>
STANC_WIDE [[gnu::flatten]] void map_lanes(const double* x, double* results, std::size_t count) {
  std::size_t i = 0;
  for (; i + kWidth <= count; i += kWidth) _mm512_storeu_pd(results + i, kFunction(_mm512_loadu_pd(x + i)));
  if (i == count) return;
  const __mmask8 rest = first_lanes(count - i);
  _mm512_mask_storeu_pd(results + i, rest, kFunction(_mm512_mask_loadu_pd(all(1), rest, x + i)));
}

/// (1 + a) (1 + b) - 1
STANC_WIDE inline Pack combine(Pack a, Pack b) { return fma(a, 1 + b, b); }

STANC_WIDE Excess excess_of_lanes(const double* x, std::size_t count) {
  Pack excess = all(0);
  Pack other_excess = all(0);
  Pack lowest = all(0);
  std::size_t i = 0;
  for (; i + 2 * kWidth <= count; i += 2 * kWidth) {
    const Pack first = _mm512_loadu_pd(x + i);
    const Pack second = _mm512_loadu_pd(x + i + kWidth);
    excess = combine(excess, first);
    other_excess = combine(other_excess, second);
    lowest = _mm512_min_pd(lowest, _mm512_min_pd(first, second));
  }
  for (; i < count; i += kWidth) {
    const Pack rest = _mm512_maskz_loadu_pd(first_lanes(count - i), x + i);
    excess = combine(excess, rest);
    lowest = _mm512_min_pd(lowest, rest);
  }
  excess = combine(excess, other_excess);
  // Into lane 0: the other half, then the next pair, then the next lane.
  excess = combine(excess, _mm512_shuffle_f64x2(excess, excess, _MM_SHUFFLE(1, 0, 3, 2)));
  excess = combine(excess, _mm512_permutex_pd(excess, _MM_SHUFFLE(1, 0, 3, 2)));
  excess = combine(excess, _mm512_permute_pd(excess, 1));
  return {excess[0], _mm512_reduce_min_pd(lowest)};
}

}  // namespace

Excess excess_over_one(const double* x, std::size_t count) { return excess_of_lanes(x, count); }

void exp(const double* x, double* results, std::size_t count) { map_lanes<exp_of_pack>(x, results, count); }
void log(const double* x, double* results, std::size_t count) { map_lanes<log_of_pack>(x, results, count); }
void log1p(const double* x, double* results, std::size_t count) {
  map_lanes<log1p_of_pack>(x, results, count);
}

}  // namespace stanc::lanes::wide

#endif
