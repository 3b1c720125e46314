// Four doubles at a time, through the compiler's vector extension.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__AVX2__) && defined(__FMA__)
#define STANC_AVX2
#endif

namespace stanc::simd {

inline constexpr std::size_t kWidth = 4;
using Pack = double __attribute__((vector_size(32)));
using Mask = std::int64_t __attribute__((vector_size(32)));
using Bits = std::uint64_t __attribute__((vector_size(32)));

inline Pack broadcast(double x) { return Pack{x, x, x, x}; }

inline Pack load(const double* from) {
  Pack pack;
  std::memcpy(&pack, from, sizeof pack);
  return pack;
}

inline void store(double* to, Pack pack) { std::memcpy(to, &pack, sizeof pack); }

/// Loads one to four lanes; the others hold `fill`.
inline Pack load_first(const double* from, std::size_t count, double fill) {
  return Pack{from[0], count > 1 ? from[1] : fill, count > 2 ? from[2] : fill, count > 3 ? from[3] : fill};
}

/// Stores one to three lanes.
inline void store_first(double* to, Pack pack, std::size_t count) {
  to[0] = pack[0];
  if (count > 1) to[1] = pack[1];
  if (count > 2) to[2] = pack[2];
}

inline bool all(Mask mask) {
#ifdef STANC_AVX2
  return __builtin_ia32_movmskpd256(reinterpret_cast<Pack>(mask)) == 0xF;
#else
  return (mask[0] & mask[1] & mask[2] & mask[3]) != 0;
#endif
}

inline Pack min(Pack a, Pack b) { return a < b ? a : b; }
inline double total(Pack pack) { return (pack[0] + pack[2]) + (pack[1] + pack[3]); }

/// Even and odd powers run side by side, which halves the latency.
template <std::size_t kCount>
[[gnu::always_inline]] inline Pack polynomial(Pack x, const std::array<double, kCount>& coefficients) {
  const Pack square = x * x;
  std::array<Pack, 2> parts;
  parts[(kCount - 1) % 2] = broadcast(coefficients[kCount - 1]);
  parts[kCount % 2] = broadcast(coefficients[kCount - 2]);
#pragma GCC unroll 40
  for (std::size_t k = 3; k <= kCount; ++k)
    parts[(kCount - k) % 2] = parts[(kCount - k) % 2] * square + coefficients[kCount - k];
  return parts[0] + x * parts[1];
}

template <class Function>
Pack map(Pack x, Function function) {
  return Pack{function(x[0]), function(x[1]), function(x[2]), function(x[3])};
}

}  // namespace stanc::simd
