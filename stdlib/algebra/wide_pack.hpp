// The widest vector of the build. Dense products are bound by multiplications alone, so they gain from it.
#pragma once

#include <cstring>

#include "graph/simd.hpp"

namespace stanc::simd {

#ifdef __AVX512F__
using WidePack = double __attribute__((vector_size(64)));
#else
using WidePack = Pack;
#endif

template <class Vector>
inline constexpr int kLanesOf = sizeof(Vector) / sizeof(double);
inline constexpr bool kHasWidePacks = sizeof(WidePack) > sizeof(Pack);

template <class Vector>
Vector load_as(const void* from) {
  Vector pack;
  std::memcpy(&pack, from, sizeof pack);
  return pack;
}

template <class Vector>
void store_as(void* to, Vector pack) {
  std::memcpy(to, &pack, sizeof pack);
}

}  // namespace stanc::simd
