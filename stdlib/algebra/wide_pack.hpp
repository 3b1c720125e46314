// The widest vector of the build. Dense products are bound by multiplications alone, so they gain from it.
#pragma once

#include <algorithm>
#include <cstring>

#include "graph/simd.hpp"

namespace stanc::simd {

#ifdef __AVX512F__
using WidePack = double __attribute__((vector_size(64)));
#else
using WidePack = Pack;
#endif
using Pair = double __attribute__((vector_size(16)));

template <class Vector>
inline constexpr int kLanesOf = sizeof(Vector) / sizeof(double);
template <>
inline constexpr int kLanesOf<double> = 1;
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

inline constexpr int kWideLanes = kLanesOf<WidePack>;

/// Lanes `begin` up to `end`, where 0 <= begin <= end <= kWideLanes. No other lane's memory is touched, and
/// those lanes are loaded as zeros.
class LaneRange {
 public:
#ifdef __AVX512F__
  LaneRange(int begin, int end) : mask_((1U << end) - (1U << begin)) {}
  WidePack load(const double* from) const { return __builtin_ia32_loadupd512_mask(from, WidePack{}, mask_); }
  void store(double* to, WidePack pack) const { __builtin_ia32_storeupd512_mask(to, pack, mask_); }

 private:
  unsigned char mask_;
#else
  LaneRange(int begin, int end) : begin_(begin), end_(end) {}
  WidePack load(const double* from) const {
    if (end_ - begin_ == kWideLanes) return load_as<WidePack>(from);
    const auto lane = [&](int k) { return begin_ <= k && k < end_ ? from[k] : 0; };
    return WidePack{lane(0), lane(1), lane(2), lane(3)};
  }
  void store(double* to, WidePack pack) const {
    if (end_ - begin_ == kWideLanes) return store_as(to, pack);
#pragma GCC unroll 4
    for (int k = 0; k < kWideLanes; ++k) {
      if (begin_ <= k && k < end_) to[k] = pack[k];
    }
  }

 private:
  int begin_, end_;
#endif
};

struct AllLanes {
  static WidePack load(const double* from) { return load_as<WidePack>(from); }
  static void store(double* to, WidePack pack) { store_as(to, pack); }
};

/// Calls visit(j, lanes) for the packs that cover `begin` up to `end`. Each j is a multiple of kWideLanes.
[[gnu::always_inline]] inline void for_each_pack(int begin, int end, const auto& visit) {
  int j = begin & -kWideLanes;
  if (j < begin) {
    visit(j, LaneRange(begin - j, std::min(end - j, kWideLanes)));
    j += kWideLanes;
  }
  for (; j + kWideLanes <= end; j += kWideLanes) visit(j, AllLanes());
  if (j < end) visit(j, LaneRange(0, end - j));
}

#ifdef __AVX512F__
inline WidePack lane_numbers() { return WidePack{0, 1, 2, 3, 4, 5, 6, 7}; }

inline double total(WidePack pack) {
  return total(__builtin_shufflevector(pack, pack, 0, 1, 2, 3) +
               __builtin_shufflevector(pack, pack, 4, 5, 6, 7));
}
#else
inline WidePack lane_numbers() { return WidePack{0, 1, 2, 3}; }
#endif

}  // namespace stanc::simd
