// Matrix products on tiles held in registers. Operands are read where they lie: at the sizes of most models,
// and for any thin matrix, packing them costs as much as the product.
#include <algorithm>
#include <array>
#include <cstddef>

#include <Eigen/Core>

#include "algebra/dense_kernels.hpp"
#include "algebra/packed_product.hpp"
#include "algebra/wide_pack.hpp"

namespace stanc {
namespace {

using simd::kLanesOf;
using simd::Pack;
using simd::WidePack;
using Index = std::ptrdiff_t;

constexpr int kLanes = simd::kWidth;
/// Four rows of three packs, with their operands, fill the sixteen registers of AVX2.
constexpr int kTileRows = 4;
constexpr int kTilePacks = 3;
template <class Vector>
constexpr int kPanelCols = kTilePacks* kLanesOf<Vector>;
/// A panel of the right operand with this many rows stays in the first cache.
template <class Vector>
constexpr int kPanelDepth = 768 / kLanesOf<Vector>;
/// A slab of the left operand with this many rows stays in the second.
constexpr int kSlabRows = 128;
/// Packing pays once every dimension is beyond this.
constexpr int kLargestUnpacked = simd::kHasWidePacks ? 48 : 200;

/// A few adjacent columns of a product.
struct Panel {
  double* result;
  Index result_step;
  double factor;
  const double* left;
  Index left_row_step;
  Index left_inner_step;
  const double* right;
  Index right_step;
  int rows;
  int inner;
  int cols;
};

/// Where the columns do not fill whole packs, the last pack overlaps the one before it.
template <class Vector, int kRows, int kPacks>
void add_tile(const Panel& panel, int top) {
  const auto column = [&](int pack) {
    return pack + 1 < kPacks ? pack * kLanesOf<Vector> : panel.cols - kLanesOf<Vector>;
  };
  Vector sums[kRows][kPacks] = {};
  const double* left = panel.left + top * panel.left_row_step;
  const double* right = panel.right;
  for (int k = 0; k < panel.inner; ++k, left += panel.left_inner_step, right += panel.right_step) {
#pragma GCC unroll 12
    for (int t = 0; t < kRows * kPacks; ++t) {
      sums[t / kPacks][t % kPacks] +=
          left[t / kPacks * panel.left_row_step] * simd::load_as<Vector>(right + column(t % kPacks));
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) {
    double* row = panel.result + (top + i) * panel.result_step;
#pragma GCC unroll 3
    for (int j = 0; j < kPacks; ++j)
      sums[i][j] = simd::load_as<Vector>(row + column(j)) + panel.factor * sums[i][j];
#pragma GCC unroll 3
    for (int j = 0; j < kPacks; ++j) simd::store_as(row + column(j), sums[i][j]);
  }
}

template <class Vector, int kPacks>
void add_panel(const Panel panel) {
  int top = 0;
  for (; top + kTileRows <= panel.rows; top += kTileRows) add_tile<Vector, kTileRows, kPacks>(panel, top);
  if (panel.rows - top >= 2) add_tile<Vector, 2, kPacks>(panel, top);
  if (panel.rows % 2 == 1) add_tile<Vector, 1, kPacks>(panel, panel.rows - 1);
}

/// Sweeps the panel across `cols` columns.
template <class Vector>
void add_panels(Panel panel, int cols, bool right_is_transposed) {
  constexpr int kPack = kLanesOf<Vector>;
  constexpr int kCols = kPanelCols<Vector>;
  alignas(Vector) std::array<double, std::size_t{kPanelDepth<Vector>} * kCols> turned;
  const double* right = panel.right;
  const Index step = panel.right_step;
  for (int first = 0; first < cols; first += panel.cols, panel.result += panel.cols) {
    // The last panel needs two packs, so that they can overlap.
    const int rest = cols - first;
    panel.cols = rest <= kCols ? rest : rest <= kCols + kPack ? 2 * kPack : kCols;
    panel.right = right + first;
    if (right_is_transposed) {
      transpose(right + first * step, step, panel.cols, panel.inner, turned.data(), kCols);
      panel.right = turned.data();
      panel.right_step = kCols;
    }
    if (panel.cols > 2 * kPack) {
      add_panel<Vector, 3>(panel);
    } else {
      add_panel<Vector, 2>(panel);
    }
  }
}

template <class Vector>
void add_unpacked_product(double* result, double factor, StridedMatrix left, StridedMatrix right, int rows,
                          int inner, int cols) {
  const bool right_is_transposed = right.col_step != 1;
  // With one panel the left operand is read once, and long runs along its rows prefetch best.
  const bool streams = cols <= kPanelCols<Vector> && left.col_step == 1 && !right_is_transposed;
  const int depth = (streams ? 16 : 1) * kPanelDepth<Vector>;
  for (Index k = 0; k < inner; k += depth) {
    for (Index top = 0; top < rows; top += kSlabRows) {
      add_panels<Vector>({.result = result + top * cols,
                          .result_step = cols,
                          .factor = factor,
                          .left = left.data + top * left.row_step + k * left.col_step,
                          .left_row_step = left.row_step,
                          .left_inner_step = left.col_step,
                          .right = right.data + k * right.row_step,
                          .right_step = right_is_transposed ? right.col_step : right.row_step,
                          .rows = static_cast<int>(std::min<Index>(kSlabRows, rows - top)),
                          .inner = static_cast<int>(std::min<Index>(depth, inner - k)),
                          .cols = 0},
                         cols, right_is_transposed);
    }
  }
}

void add_tiny_product(double* result, double factor, StridedMatrix left, StridedMatrix right, int rows,
                      int inner, int cols) {
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) {
      double total = 0;
      for (int k = 0; k < inner; ++k)
        total += left.data[i * left.row_step + k * left.col_step] *
                 right.data[k * right.row_step + j * right.col_step];
      *result++ += factor * total;
    }
  }
}

void add_thin_product(double* result, double factor, const double* left, const double* right, int rows,
                      int inner, int cols, Transpose which) {
  using In = Eigen::Map<const Eigen::MatrixXd>;
  // Read by columns, each array is its own transpose, and (A B)' = B' A'.
  Eigen::Map<Eigen::MatrixXd> out(result, cols, rows);
  switch (which) {
    case Transpose::Neither:
      out.noalias() += factor * In(right, cols, inner) * In(left, inner, rows);
      break;
    case Transpose::Left:
      out.noalias() += factor * In(right, cols, inner) * In(left, rows, inner).transpose();
      break;
    case Transpose::Right:
      out.noalias() += factor * In(right, inner, cols).transpose() * In(left, inner, rows);
      break;
  }
}

/// Of four rows and columns. Loading half rows leaves one shuffle for each result.
void transpose_square(const double* from, Index from_step, double* to, Index to_step) {
  const auto halves = [&](const double* upper) {
    const double* const lower = upper + 2 * from_step;
    return Pack{upper[0], upper[1], lower[0], lower[1]};
  };
#pragma GCC unroll 2
  for (int j = 0; j < kLanes; j += 2) {
    const Pack even = halves(from + j);
    const Pack odd = halves(from + from_step + j);
    simd::store(to + j * to_step, __builtin_shufflevector(even, odd, 0, 4, 2, 6));
    simd::store(to + (j + 1) * to_step, __builtin_shufflevector(even, odd, 1, 5, 3, 7));
  }
}

}  // namespace

void transpose(const double* from, Index from_step, int rows, int cols, double* to, Index to_step) {
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    const double* source = from + i * from_step;
    int j = 0;
    for (; j + kLanes <= cols; j += kLanes, source += kLanes)
      transpose_square(source, from_step, to + j * to_step + i, to_step);
    for (; j < cols; ++j, ++source) {
      simd::store(to + j * to_step + i,
                  Pack{source[0], source[from_step], source[2 * from_step], source[3 * from_step]});
    }
  }
  for (; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) to[j * to_step + i] = from[i * from_step + j];
  }
}

void add_product(double* result, double factor, const double* left, const double* right, int rows, int inner,
                 int cols, Transpose which) {
  const StridedMatrix a =
      which == Transpose::Left ? StridedMatrix{left, 1, rows} : StridedMatrix{left, inner, 1};
  const StridedMatrix b =
      which == Transpose::Right ? StridedMatrix{right, 1, inner} : StridedMatrix{right, cols, 1};
  if (cols < kLanes || rows == 1) {
    // Eigen's way with a tiny product rounds according to the result's address, which differs between runs.
    if (Index{rows} + inner + cols < EIGEN_GEMM_TO_COEFFBASED_THRESHOLD)
      return add_tiny_product(result, factor, a, b, rows, inner, cols);
    return add_thin_product(result, factor, left, right, rows, inner, cols, which);
  }
  if (std::min({rows, inner, cols}) > kLargestUnpacked)
    return add_packed_product(result, cols, factor, a, b, rows, inner, cols);
  if (simd::kHasWidePacks && cols > kPanelCols<Pack>)
    return add_unpacked_product<WidePack>(result, factor, a, b, rows, inner, cols);
  add_unpacked_product<Pack>(result, factor, a, b, rows, inner, cols);
}

}  // namespace stanc
