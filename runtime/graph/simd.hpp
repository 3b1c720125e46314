// Four doubles at a time, through the compiler's vector extension.
#pragma once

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

template <class Function>
Pack map(Pack x, Function function) {
  return Pack{function(x[0]), function(x[1]), function(x[2]), function(x[3])};
}

}  // namespace stanc::simd
