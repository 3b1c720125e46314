// The widest vector of doubles that a source file is built for, and what the compiler's vector extension
// lacks. One file is built for wider vectors than the rest, so every function here is a template.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace stanc::packs {

#if defined(__AVX512F__) && defined(__AVX512DQ__)
#define STANC_AVX512
constexpr std::size_t kWidth = 8;
#elif defined(__AVX2__) && defined(__FMA__)
constexpr std::size_t kWidth = 4;
#else
constexpr std::size_t kWidth = 2;
#endif

template <class Element, std::size_t kCount>
using VectorOf [[gnu::vector_size(kCount * sizeof(Element))]] = Element;
using Pack = VectorOf<double, kWidth>;

template <class V>
concept Vector = std::is_scalar_v<std::remove_cvref_t<decltype(V{}[0])>> && !std::is_class_v<V>;
constexpr std::size_t kLaneBytes = sizeof(double);
template <class V>
constexpr std::size_t kLanes = sizeof(V) / kLaneBytes;

/// What a comparison gives: for a double, a bool.
template <class V>
using MaskOf = decltype(V{} < V{});
using Mask = MaskOf<Pack>;
template <class V>
using BitsOf = VectorOf<std::uint64_t, kLanes<V>>;

template <class V = Pack>
V broadcast(double x) {
  return x - V{};
}

template <class V = Pack>
V load(const void* from) {
  V pack;
  std::memcpy(&pack, from, sizeof pack);
  return pack;
}

template <class V>
void store(void* to, V pack) {
  std::memcpy(to, &pack, sizeof pack);
}

/// The lanes past those that are `available` hold `fill`.
template <class V = Pack>
V load_some(const double* from, std::size_t available, double fill) {
  if (available >= kLanes<V>) return load<V>(from);
  V pack = broadcast<V>(fill);
#ifdef STANC_AVX512
  if constexpr (kLanes<V> == 8) return _mm512_mask_loadu_pd(pack, (1U << available) - 1, from);
#endif
#pragma GCC unroll 8
  for (std::size_t k = 0; k + 1 < kLanes<V>; ++k) pack[k] = k < available ? from[k] : fill;
  return pack;
}

template <Vector V>
void store_some(double* to, V pack, std::size_t available) {
  if (available >= kLanes<V>) return store(to, pack);
#ifdef STANC_AVX512
  if constexpr (kLanes<V> == 8) return _mm512_mask_storeu_pd(to, (1U << available) - 1, pack);
#endif
#pragma GCC unroll 8
  for (std::size_t k = 0; k + 1 < kLanes<V>; ++k) {
    if (k < available) to[k] = pack[k];
  }
}

template <class M>
bool any(M mask) {
  if constexpr (std::integral<M>) {
    return mask != 0;
#ifdef STANC_AVX512
  } else if constexpr (kLanes<M> == 8) {
    return _mm512_movepi64_mask(reinterpret_cast<__m512i>(mask)) != 0;
#endif
#ifdef __AVX2__
  } else if constexpr (kLanes<M> == 4) {
    return _mm256_movemask_pd(reinterpret_cast<__m256d>(mask)) != 0;
#endif
  } else {
    for (std::size_t k = 1; k < kLanes<M>; ++k) mask[0] |= mask[k];
    return mask[0] != 0;
  }
}

template <class M>
bool all(M mask) {
  return !any(!mask);
}

/// Picks lane by lane, and calls only the arms that some lane needs.
template <class M>
auto either(M condition, const auto& if_true, const auto& if_false) {
  if (all(condition)) return if_true();
  if (!any(condition)) return if_false();
  return condition ? if_true() : if_false();
}

/// These give `b` where either is NaN.
template <Vector V>
V min(V a, V b) {
  return a < b ? a : b;
}
template <Vector V>
V max(V a, V b) {
  return a > b ? a : b;
}

using std::abs;
template <Vector V>
V abs(V x) {
  return reinterpret_cast<V>(reinterpret_cast<BitsOf<V>>(x) & (~std::uint64_t{0} >> 1));
}

/// Combines the upper half with the lower, until one lane is left.
template <Vector V>
double fold(V x, const auto& combine) {
  if constexpr (kLanes<V> == 2) {
    return combine(x[0], x[1]);
  } else if constexpr (kLanes<V> == 4) {
    return fold(combine(__builtin_shufflevector(x, x, 0, 1), __builtin_shufflevector(x, x, 2, 3)), combine);
  } else {
    return fold(combine(__builtin_shufflevector(x, x, 0, 1, 2, 3), __builtin_shufflevector(x, x, 4, 5, 6, 7)),
                combine);
  }
}

template <Vector V>
double total(V x) {
  return fold(x, [](auto a, auto b) { return a + b; });
}

/// Even and odd powers run side by side, which halves the latency.
template <class V, std::size_t kCount>
[[gnu::always_inline]] inline V polynomial(V x, const std::array<double, kCount>& coefficients) {
  const V square = x * x;
  V even = broadcast<V>(coefficients[(kCount - 1) / 2 * 2]);
  V odd = broadcast<V>(coefficients[kCount / 2 * 2 - 1]);
#pragma GCC unroll 40
  for (std::size_t k = 3; k <= kCount; ++k) {
    V& part = (kCount - k) % 2 == 0 ? even : odd;
    part = part * square + coefficients[kCount - k];
  }
  return even + x * odd;
}

template <Vector V>
V map(V x, const auto& function) {
  for (std::size_t k = 0; k < kLanes<V>; ++k) x[k] = function(x[k]);
  return x;
}

/// A Primitive's `evaluate_lanes`. The last pack is filled up with copies of its first lane.
template <auto kFunction, class V = Pack>
[[gnu::flatten]] void unary_lanes(const double* const* arguments, double* results, std::size_t count) {
  const double* const x = arguments[0];
  std::size_t i = 0;
  for (; i + kLanes<V> <= count; i += kLanes<V>) store(results + i, kFunction(load<V>(x + i)));
  if (i < count) store_some(results + i, kFunction(load_some<V>(x + i, count - i, x[i])), count - i);
}

template <auto kFunction>
void binary_lanes(const double* const* arguments, double* results, std::size_t count) {
  const double* const a = arguments[0];
  const double* const b = arguments[1];
  for (std::size_t i = 0; i < count; i += kWidth) {
    store_some(results + i, kFunction(load_some(a + i, count - i, a[i]), load_some(b + i, count - i, b[i])),
               count - i);
  }
}

/// A Primitive's `evaluate`, for a function that has no form of its own on doubles.
template <Pack (*kFunction)(Pack)>
double one_lane(const double* arguments) {
  return kFunction(broadcast(arguments[0]))[0];
}

template <Pack (*kFunction)(Pack, Pack)>
double one_lane(const double* arguments) {
  return kFunction(broadcast(arguments[0]), broadcast(arguments[1]))[0];
}

/// Falls back on a Primitive's `evaluate`.
template <Vector V>
V lane_by_lane(double (*evaluate)(const double*), V a, V b) {
  for (std::size_t k = 0; k < kLanes<V>; ++k) a[k] = evaluate(std::array{a[k], b[k]}.data());
  return a;
}

}  // namespace stanc::packs
