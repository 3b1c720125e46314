#include "graph/lane_math.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "graph/simd.hpp"
#include "graph/wide_lane_math.hpp"
#include "native/processor.hpp"

#ifdef STANC_AVX2
// glibc's libmvec, by the names that the x86-64 vector function ABI gives it.
#define STANC_VECTOR_FUNCTION(name) extern "C" stanc::simd::Pack _ZGVdN4v_##name(stanc::simd::Pack);
#define STANC_ON_PACK(name) _ZGVdN4v_##name
extern "C" stanc::simd::Pack _ZGVdN4vv_pow(stanc::simd::Pack, stanc::simd::Pack);
#else
#define STANC_VECTOR_FUNCTION(name)
#define STANC_ON_PACK(name) \
  [](stanc::simd::Pack x) { return stanc::simd::map(x, [](double v) { return std::name(v); }); }
#endif

STANC_VECTOR_FUNCTION(exp)
STANC_VECTOR_FUNCTION(expm1)
STANC_VECTOR_FUNCTION(log)
STANC_VECTOR_FUNCTION(log1p)
STANC_VECTOR_FUNCTION(sin)
STANC_VECTOR_FUNCTION(cos)
STANC_VECTOR_FUNCTION(tanh)
STANC_VECTOR_FUNCTION(erf)
STANC_VECTOR_FUNCTION(erfc)
STANC_VECTOR_FUNCTION(tan)
STANC_VECTOR_FUNCTION(asin)
STANC_VECTOR_FUNCTION(acos)
STANC_VECTOR_FUNCTION(atan)
STANC_VECTOR_FUNCTION(sinh)
STANC_VECTOR_FUNCTION(cosh)
STANC_VECTOR_FUNCTION(asinh)
STANC_VECTOR_FUNCTION(acosh)
STANC_VECTOR_FUNCTION(atanh)

namespace stanc::lanes {
namespace {

using namespace simd;

#ifdef __x86_64__
const bool kHasWideRegisters = native::processor_lanes() == 8;
#define STANC_RETURN_IF_WIDE(count, call) \
  if (kHasWideRegisters && (count) >= wide::kFewestLanes) return wide::call
#else
#define STANC_RETURN_IF_WIDE(count, call)
#endif

template <class Function>
[[gnu::flatten]] void map_lanes(const double* x, double* results, std::size_t count, Function function) {
  std::size_t i = 0;
  for (; i + kWidth <= count; i += kWidth) store(results + i, function(load(x + i)));
  if (i < count) store_first(results + i, function(load_first(x + i, count - i, 1)), count - i);
}

constexpr auto log_of_pack = STANC_ON_PACK(log);

// The library falls back on scalar code where exp underflows, as it often does for a mixture's far
// components.
Pack exp_of_pack(Pack x) {
  const Mask is_representable = ~(x < -746);
  if (all(is_representable)) return STANC_ON_PACK(exp)(x);
  return is_representable ? STANC_ON_PACK(exp)(is_representable ? x : Pack{}) : Pack{};
}

// Near their limits of -1 and 1 the library's functions can be a place off, and that place is all that
// 1 - tanh(x) has left. Within about a millionth of a limit they are computed from their distance to it.
Pack expm1_of_pack(Pack x) {
  const Mask is_ordinary = ~(x < -14);
  const Pack y = STANC_ON_PACK(expm1)(x);
  if (all(is_ordinary)) return y;
  return is_ordinary ? y : exp_of_pack(min(x, Pack{})) - 1;
}

/// `y`, an odd function of x, which past `onset` is 1 - distance(x).
Pack saturated(Pack x, Pack y, double onset, const auto& distance) {
  const Pack size = x < 0 ? -x : x;
  const Mask is_ordinary = ~(size > onset);
  if (all(is_ordinary)) return y;
  const Pack near_one = 1 - distance(size);
  return is_ordinary ? y : x < 0 ? -near_one : near_one;
}

Pack tanh_of_pack(Pack x) {
  return saturated(x, STANC_ON_PACK(tanh)(x), 7, [](Pack size) {
    const Pack decay = exp_of_pack(-2 * size);
    return 2 * decay / (1 + decay);
  });
}

Pack erf_of_pack(Pack x) {
  return saturated(x, STANC_ON_PACK(erf)(x), 3.5,
                   [](Pack size) { return STANC_ON_PACK(erfc)(min(size, broadcast(7))); });
}

// lgamma and digamma use their asymptotic series at x + 8, whose first omitted terms are below 1e-15.
constexpr double kShift = 8;
constexpr std::array<double, 7> kStirling = {1. / 12,   -1. / 360,      1. / 1260, -1. / 1680,
                                             1. / 1188, -691. / 360360, 1. / 156};
constexpr std::array<double, 7> kDigammaSeries = {1. / 12,  -1. / 120,     1. / 252, -1. / 240,
                                                  1. / 132, -691. / 32760, 1. / 12};

bool in_series_range(Pack x) { return all((x > 1e-100) & (x < 1e30)); }

// x (x + 1) ... (x + 7) is u (u + 6) (u + 10) (u + 12) with u = x (x + 7).
Pack lgamma_of_pack(Pack x) {
  if (!in_series_range(x)) return map(x, scalar_lgamma);
  const Pack z = x + kShift;
  const Pack u = x * (x + 7);
  const Pack inverse = 1 / z;
  const double half_log_two_pi = 0.91893853320467274178;
  return (z - 0.5) * log_of_pack(z) - z + half_log_two_pi +
         inverse * polynomial(inverse * inverse, kStirling) -
         log_of_pack(u * (u + 6) * ((u + 10) * (u + 12)));
}

// Σ 1 / (x + k) over k < 8 is the logarithmic derivative of that product.
Pack digamma_of_pack(Pack x) {
  if (!in_series_range(x)) return map(x, scalar_digamma);
  const Pack z = x + kShift;
  const Pack u = x * (x + 7);
  const Pack low = u * (u + 6);
  const Pack high = (u + 10) * (u + 12);
  const Pack recurrence = (2 * x + 7) * ((2 * u + 6) * high + (2 * u + 22) * low) / (low * high);
  const Pack inverse = 1 / z;
  const Pack inverse_square = inverse * inverse;
  return log_of_pack(z) - 0.5 * inverse - inverse_square * polynomial(inverse_square, kDigammaSeries) -
         recurrence;
}

/// Σ log(x + offset). Mantissas are multiplied and exponents added, so nothing underflows.
double log_of_product(const double* x, std::size_t count, double offset) {
  constexpr std::size_t kRun = 960;  // A product of this many mantissas in [1, 2) is finite.
  constexpr std::int64_t kMantissa = (std::int64_t{1} << 52) - 1;
  constexpr std::int64_t kOne = std::int64_t{1023} << 52;
  double total = 0;
  for (; count > 0; x += std::min(count, kRun), count -= std::min(count, kRun)) {
    const std::size_t length = std::min(count, kRun);
    Pack product = broadcast(1);
    Bits exponents = {};
    Mask normal = ~Mask{};
    std::size_t taken = 0;
    const auto take = [&](Pack value) {
      normal &= (value >= DBL_MIN) & (value <= DBL_MAX);
      exponents += reinterpret_cast<Bits>(value) >> 52;
      product *= reinterpret_cast<Pack>((reinterpret_cast<Mask>(value) & kMantissa) | kOne);
      taken += kWidth;
    };
    while (taken + kWidth <= length) take(load(x + taken) + offset);
    if (taken < length) take(load_first(x + taken, length - taken, 1 - offset) + offset);
    if (all(normal)) {
      const auto biased = static_cast<double>(exponents[0] + exponents[1] + exponents[2] + exponents[3]);
      total += std::log(product[0] * product[1] * (product[2] * product[3])) +
               (biased - 1023 * static_cast<double>(taken)) * std::numbers::ln2;
    } else {
      for (std::size_t i = 0; i < length; ++i) total += std::log(x[i] + offset);
    }
  }
  return total;
}

wide::Excess excess_over_one(const double* x, std::size_t count) {
  STANC_RETURN_IF_WIDE(count, excess_over_one(x, count));
  const auto combine = [](auto a, auto b) { return a * (1 + b) + b; };
  Pack excess = {};
  Pack other_excess = {};
  Pack lowest = {};
  std::size_t i = 0;
  for (; i + 2 * kWidth <= count; i += 2 * kWidth) {
    excess = combine(excess, load(x + i));
    other_excess = combine(other_excess, load(x + i + kWidth));
    lowest = min(lowest, min(load(x + i), load(x + i + kWidth)));
  }
  for (; i < count; i += kWidth) {
    const Pack value = load_first(x + i, std::min(kWidth, count - i), 0);
    excess = combine(excess, value);
    lowest = min(lowest, value);
  }
  excess = combine(excess, other_excess);
  const double total = combine(combine(excess[0], excess[1]), combine(excess[2], excess[3]));
  return {total, std::min({lowest[0], lowest[1], lowest[2], lowest[3]})};
}

}  // namespace

#define STANC_UNARY_LANES(name, on_pack)                                          \
  void name(const double* const* arguments, double* results, std::size_t count) { \
    map_lanes(arguments[0], results, count, [](Pack x) { return (on_pack)(x); }); \
  }

#define STANC_WIDE_UNARY_LANES(name, on_pack)                                     \
  void name(const double* const* arguments, double* results, std::size_t count) { \
    STANC_RETURN_IF_WIDE(count, name(arguments[0], results, count));              \
    map_lanes(arguments[0], results, count, [](Pack x) { return (on_pack)(x); }); \
  }

STANC_WIDE_UNARY_LANES(exp, exp_of_pack)
STANC_WIDE_UNARY_LANES(log, STANC_ON_PACK(log))
STANC_WIDE_UNARY_LANES(log1p, STANC_ON_PACK(log1p))
STANC_UNARY_LANES(expm1, expm1_of_pack)
STANC_UNARY_LANES(sin, STANC_ON_PACK(sin))
STANC_UNARY_LANES(cos, STANC_ON_PACK(cos))
STANC_UNARY_LANES(tanh, tanh_of_pack)
STANC_UNARY_LANES(erf, erf_of_pack)
STANC_UNARY_LANES(erfc, STANC_ON_PACK(erfc))
STANC_UNARY_LANES(tan, STANC_ON_PACK(tan))
STANC_UNARY_LANES(asin, STANC_ON_PACK(asin))
STANC_UNARY_LANES(acos, STANC_ON_PACK(acos))
STANC_UNARY_LANES(atan, STANC_ON_PACK(atan))
STANC_UNARY_LANES(sinh, STANC_ON_PACK(sinh))
STANC_UNARY_LANES(cosh, STANC_ON_PACK(cosh))
STANC_UNARY_LANES(asinh, STANC_ON_PACK(asinh))
STANC_UNARY_LANES(acosh, STANC_ON_PACK(acosh))
STANC_UNARY_LANES(atanh, STANC_ON_PACK(atanh))
STANC_UNARY_LANES(lgamma, lgamma_of_pack)
STANC_UNARY_LANES(digamma, digamma_of_pack)

void pow(const double* const* arguments, double* results, std::size_t count) {
  std::size_t i = 0;
#ifdef STANC_AVX2
  for (; i + kWidth <= count; i += kWidth) {
    store(results + i, _ZGVdN4vv_pow(load(arguments[0] + i), load(arguments[1] + i)));
  }
#endif
  for (; i < count; ++i) results[i] = std::pow(arguments[0][i], arguments[1][i]);
}

double sum_of_logs(const double* x, std::size_t count) { return log_of_product(x, count, 0); }

// The product is carried as its excess over 1, which keeps the digits of tiny terms. That fails if it
// overflows or comes near zero, and then some terms are large enough for the plain product to serve.
double sum_of_log1ps(const double* x, std::size_t count) {
  const auto [excess, lowest] = excess_over_one(x, count);
  if (lowest * static_cast<double>(count) > -1 && excess <= DBL_MAX) return std::log1p(excess);
  return log_of_product(x, count, 1);
}

}  // namespace stanc::lanes
