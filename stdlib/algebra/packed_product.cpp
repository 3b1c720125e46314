#include "algebra/packed_product.hpp"

#include <algorithm>
#include <vector>

#include "algebra/dense_kernels.hpp"
#include "algebra/pieces.hpp"
#include "algebra/wide_pack.hpp"

namespace stanc {
namespace {

using simd::WidePack;
using Index = std::ptrdiff_t;

constexpr int kLanes = simd::kLanesOf<WidePack>;
/// A tile of sums and its operands fill the registers: 32 with AVX-512, and otherwise 16.
constexpr int kTileRows = simd::kHasWidePacks ? 8 : 4;
constexpr int kTilePacks = 3;
constexpr int kTileCols = kTilePacks * kLanes;
/// A strip of the left operand with this many columns stays in the first cache.
constexpr int kDepth = 256;
/// A slab of the right operand with this many columns stays in the second.
constexpr int kSlabCols = 8 * kTileCols;
/// Bounds the memory that the left operand's copy takes.
constexpr int kSlabRows = 1024;

/// Copies `count` lines of `depth` elements into strips of kLines lines, each stored across its lines. Zeros
/// complete the last strip.
template <int kLines>
void pack_strips(const double* from, Index line_step, Index element_step, int count, Index depth,
                 double* to) {
  const int whole = count / kLines * kLines;
  if (whole < count) std::fill_n(to + whole * depth, kLines * depth, 0.0);
  if (line_step != 1) {
    for (int line = 0; line < count; line += kLines) {
      transpose(from + line * line_step, line_step, std::min(kLines, count - line), static_cast<int>(depth),
                to + line * depth, kLines);
    }
    return;
  }
  for (Index k = 0; k < depth; ++k, from += element_step, to += kLines) {
    for (int line = 0; line < whole; line += kLines) {
#pragma GCC unroll 3
      for (int j = line; j < line + kLines; j += kLanes)
        packs::store(to + line * depth + (j - line), packs::load<WidePack>(from + j));
    }
    std::copy(from + whole, from + count, to + whole * depth);
  }
}

/// A part of the result, and the packed operands whose product it takes.
struct Slab {
  double* result;
  Index result_step;
  double factor;
  const double* left;
  const double* right;
  int rows;
  Index depth;
  int cols;
};

template <int kPacks>
void add_tile(const Slab& slab, int top, int first) {
  const int rows = std::min(kTileRows, slab.rows - top);
  const int cols = std::min(kTileCols, slab.cols - first);
  double* const result = slab.result + top * slab.result_step + first;
  for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 3
    for (int j = 0; j < kPacks; ++j) __builtin_prefetch(result + i * slab.result_step + j * kLanes);
  }
  WidePack sums[kTileRows * kPacks] = {};
  const double* left = slab.left + top * slab.depth;
  const double* right = slab.right + first * slab.depth;
#pragma GCC unroll 2
  for (Index k = slab.depth; k > 0; --k, left += kTileRows, right += kTileCols) {
#pragma GCC unroll 24
    for (int t = 0; t < kTileRows * kPacks; ++t)
      sums[t] += left[t / kPacks] * packs::load<WidePack>(right + t % kPacks * kLanes);
  }
  const double factor = slab.factor;
  const Index step = slab.result_step;
  if (rows == kTileRows && cols == kPacks * kLanes) {
#pragma GCC unroll 24
    for (int t = 0; t < kTileRows * kPacks; ++t) {
      double* const target = result + t / kPacks * step + t % kPacks * kLanes;
      packs::store(target, packs::load<WidePack>(target) + factor * sums[t]);
    }
    return;
  }
  double edge[kTileRows][kPacks * kLanes];
#pragma GCC unroll 24
  for (int t = 0; t < kTileRows * kPacks; ++t) packs::store(&edge[t / kPacks][t % kPacks * kLanes], sums[t]);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) result[i * step + j] += factor * edge[i][j];
  }
}

/// Row i is wanted from column i + `first_wanted` on.
void add_slab(const Slab& slab, int first_wanted) {
  for (int top = 0; top < slab.rows; top += kTileRows) {
    const int skipped = std::max(0, top + first_wanted);
    if (skipped >= slab.cols) return;
    for (int first = skipped / kTileCols * kTileCols; first < slab.cols; first += kTileCols) {
      const int rest = slab.cols - first;
      (rest > 2 * kLanes ? add_tile<3> : rest > kLanes ? add_tile<2> : add_tile<1>)(slab, top, first);
    }
  }
}

/// Room for `count` lines in whole strips.
double* room_for(std::vector<WidePack>& memory, int count, int depth) {
  const std::size_t packs = static_cast<std::size_t>(count + kTileCols) / kLanes * depth;
  if (memory.size() < packs) memory.resize(packs);
  return reinterpret_cast<double*>(memory.data());
}

}  // namespace

void add_packed_product(double* result, Index result_step, double factor, StridedMatrix left,
                        StridedMatrix right, int rows, int inner, int cols, Wanted wanted) {
  thread_local std::vector<WidePack> left_memory;
  // Equal steps along the inner dimension leave no short one at the end.
  const int steps = std::max(1, (inner + kDepth - 1) / kDepth);
  const int most_depth = (inner + steps - 1) / steps;
  double* const packed_left = room_for(left_memory, std::min(rows, kSlabRows), most_depth);
  for (int top = 0; top < rows; top += kSlabRows) {
    const int height = std::min(kSlabRows, rows - top);
    for (int k = 0; k < inner; k += most_depth) {
      const int depth = std::min(most_depth, inner - k);
      pack_strips<kTileRows>(left.data + top * left.row_step + k * left.col_step, left.row_step,
                             left.col_step, height, depth, packed_left);
      share_multiplications(
          wanted == Wanted::Upper ? top : 0, cols, kSlabCols, 1.0 * height * depth, [&](int first, int last) {
            thread_local std::vector<WidePack> right_memory;
            const int width = last - first;
            double* const packed_right = room_for(right_memory, width, depth);
            pack_strips<kTileCols>(right.data + k * right.row_step + first * right.col_step, right.col_step,
                                   right.row_step, width, depth, packed_right);
            add_slab({result + top * result_step + first, result_step, factor, packed_left, packed_right,
                      height, depth, width},
                     wanted == Wanted::Upper ? top - first : -height);
          });
    }
  }
}

}  // namespace stanc
