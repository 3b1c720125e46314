#include "algebra/dense_kernels.hpp"

#include <algorithm>

#include "algebra/wide_pack.hpp"

namespace stanc {
namespace {

using simd::LaneRange;
using simd::WidePack;

constexpr int kLanes = simd::kWideLanes;

/// Element (i, j) of a packed triangle is column_of(lower, size, j)[i].
const double* column_of(const double* lower, int size, int j) {
  return lower + j * (2 * std::ptrdiff_t{size} - j - 1) / 2;
}

/// The columns left of the diagonal tile at `top`, in that tile's rows, times x. `top` is a multiple of
/// kLanes.
inline WidePack left_of_tile_times(const double* lower, int size, int top, const double* x) {
  WidePack sums[4] = {};
  const double* rows = lower + top;
  const LaneRange lanes(0, std::min(kLanes, size - top));
  for (int j = 0; j < top; j += 4) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      sums[k] += x[j + k] * lanes.load(rows);
      rows += size - 1 - j - k;
    }
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

inline double dot_product(const double* a, const double* b, int count) {
  WidePack even = {}, odd = {};
  for (; count >= 2 * kLanes; count -= 2 * kLanes, a += 2 * kLanes, b += 2 * kLanes) {
    even += packs::load<WidePack>(a) * packs::load<WidePack>(b);
    odd += packs::load<WidePack>(a + kLanes) * packs::load<WidePack>(b + kLanes);
  }
  simd::for_each_pack(0, count, [&](int j, auto lanes) { even += lanes.load(a + j) * lanes.load(b + j); });
  return simd::total(even + odd);
}

}  // namespace

void pack_upper(const double* square, int size, double* lower) {
  for (int i = 0; i < size; ++i)
    lower = std::copy_n(square + i * (size + std::ptrdiff_t{1}), size - i, lower);
}

void add_lower_product(double* result, const double* lower, const double* x, int size) {
  for (int top = 0; top < size; top += kLanes) {
    const int rows = std::min(kLanes, size - top);
    WidePack sum = left_of_tile_times(lower, size, top, x);
    for (int k = 0; k < rows; ++k) {
      // An infinite x must not meet the zeros above the diagonal.
      const WidePack term = x[top + k] * LaneRange(k, rows).load(column_of(lower, size, top + k) + top);
      sum += simd::lane_numbers() >= k ? term : WidePack{};
    }
    const LaneRange lanes(0, rows);
    lanes.store(result + top, lanes.load(result + top) + sum);
  }
}

void add_lower_transposed_product(double* result, const double* lower, const double* x, int size) {
  for (int j = 0; j < size; lower += size - j, ++j) result[j] += dot_product(lower, x + j, size - j);
}

void set_lower_outer_product(double* lower, double factor, const double* x, const double* y, int size) {
  for (int j = 0; j < size; lower += size - j, ++j) {
    const double scale = factor * y[j];
    simd::for_each_pack(0, size - j,
                        [&](int i, auto lanes) { lanes.store(lower + i, scale * lanes.load(x + j + i)); });
  }
}

void substitute_forward(const double* lower, double* x, int size) {
  for (int top = 0; top < size; top += kLanes) {
    const int rows = std::min(kLanes, size - top);
    WidePack rest = LaneRange(0, rows).load(x + top) - left_of_tile_times(lower, size, top, x);
#pragma GCC unroll 8
    for (int k = 0; k < kLanes; ++k) {
      if (k == rows) break;
      const double* const column = column_of(lower, size, top + k) + top;
      const double solved = x[top + k] = rest[k] / column[k];
      rest -= solved * LaneRange(k + 1, rows).load(column);
    }
  }
}

void substitute_backward(const double* lower, double* x, int size) {
  for (int top = (size - 1) / kLanes * kLanes; top >= 0; top -= kLanes) {
    const int bottom = std::min(top + kLanes, size);
    for (int j = top; j < bottom && bottom < size; ++j)
      x[j] -= dot_product(column_of(lower, size, j) + bottom, x + bottom, size - bottom);
    for (int j = bottom - 1; j >= top; --j) {
      const double* const column = column_of(lower, size, j);
      double rest = x[j];
      for (int i = bottom - 1; i > j; --i) rest -= column[i] * x[i];
      x[j] = rest / column[j];
    }
  }
}

}  // namespace stanc
