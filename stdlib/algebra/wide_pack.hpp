// The widest vector of the build. Dense products are bound by multiplications alone, so they gain from it.
#pragma once

#include <algorithm>

#include "graph/simd.hpp"

namespace stanc::simd {

template <class Vector>
inline constexpr int kLanesOf = packs::kLanes<Vector>;

using WidePack = packs::VectorOf<double, std::max(kWidth, packs::kWidth)>;
using Pair = packs::VectorOf<double, 2>;
inline constexpr int kWideLanes = kLanesOf<WidePack>;
inline constexpr bool kHasWidePacks = sizeof(WidePack) > sizeof(Pack);

/// Lanes `begin` up to `end`, where 0 <= begin <= end <= kWideLanes. No other lane's memory is touched, and
/// those lanes are loaded as zeros.
class LaneRange {
 public:
#ifdef STANC_AVX512
  LaneRange(int begin, int end) : mask_((1U << end) - (1U << begin)) {}
  WidePack load(const double* from) const { return _mm512_maskz_loadu_pd(mask_, from); }
  void store(double* to, WidePack pack) const { _mm512_mask_storeu_pd(to, mask_, pack); }

 private:
  unsigned char mask_;
#else
  LaneRange(int begin, int end) : begin_(begin), end_(end) {}
  WidePack load(const double* from) const {
    if (end_ - begin_ == kWideLanes) return packs::load<WidePack>(from);
    const auto lane = [&](int k) { return begin_ <= k && k < end_ ? from[k] : 0; };
    return WidePack{lane(0), lane(1), lane(2), lane(3)};
  }
  void store(double* to, WidePack pack) const {
    if (end_ - begin_ == kWideLanes) return packs::store(to, pack);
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
  static WidePack load(const double* from) { return packs::load<WidePack>(from); }
  static void store(double* to, WidePack pack) { packs::store(to, pack); }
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

#ifdef STANC_AVX512
inline WidePack lane_numbers() { return WidePack{0, 1, 2, 3, 4, 5, 6, 7}; }
#else
inline WidePack lane_numbers() { return WidePack{0, 1, 2, 3}; }
#endif

}  // namespace stanc::simd
