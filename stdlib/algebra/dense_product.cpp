// Matrix products on tiles held in registers. Operands are read where they lie: at the sizes of most models,
// and for any thin matrix, packing them costs as much as the product.
#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include <Eigen/Core>

#include "algebra/dense_kernels.hpp"
#include "graph/simd.hpp"

namespace stanc {
namespace {

using simd::Pack;
using Index = std::ptrdiff_t;

constexpr int kLanes = simd::kWidth;
/// Four rows of three packs, with their operands, fill the sixteen registers of AVX2.
constexpr int kTileRows = 4;
constexpr int kTilePacks = 3;
constexpr int kPanelCols = kTilePacks * kLanes;
/// A panel of the right operand with this many rows stays in the first cache.
constexpr int kPanelDepth = 192;
/// A slab of the left operand with this many rows stays in the second.
constexpr int kSlabRows = 128;
/// Packing pays once every dimension is beyond this.
constexpr int kLargestUnpacked = 200;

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
template <int kRows, int kPacks>
void add_tile(const Panel& panel, int top) {
  const auto column = [&](int pack) { return pack + 1 < kPacks ? pack * kLanes : panel.cols - kLanes; };
  Pack sums[kRows][kPacks] = {};
  const double* left = panel.left + top * panel.left_row_step;
  const double* right = panel.right;
  for (int k = 0; k < panel.inner; ++k, left += panel.left_inner_step, right += panel.right_step) {
#pragma GCC unroll 12
    for (int t = 0; t < kRows * kPacks; ++t) {
      sums[t / kPacks][t % kPacks] +=
          left[t / kPacks * panel.left_row_step] * simd::load(right + column(t % kPacks));
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) {
    double* row = panel.result + (top + i) * panel.result_step;
#pragma GCC unroll 3
    for (int j = 0; j < kPacks; ++j) sums[i][j] = simd::load(row + column(j)) + panel.factor * sums[i][j];
#pragma GCC unroll 3
    for (int j = 0; j < kPacks; ++j) simd::store(row + column(j), sums[i][j]);
  }
}

template <int kPacks>
void add_panel(const Panel panel) {
  int top = 0;
  for (; top + kTileRows <= panel.rows; top += kTileRows) add_tile<kTileRows, kPacks>(panel, top);
  if (panel.rows - top >= 2) add_tile<2, kPacks>(panel, top);
  if (panel.rows % 2 == 1) add_tile<1, kPacks>(panel, panel.rows - 1);
}

/// Sweeps the panel across `cols` columns.
void add_panels(Panel panel, int cols, bool right_is_transposed) {
  std::array<double, std::size_t{kPanelDepth} * kPanelCols> turned;
  const double* right = panel.right;
  const Index step = panel.right_step;
  for (int first = 0; first < cols; first += panel.cols, panel.result += panel.cols) {
    // The last panel needs two packs, so that they can overlap.
    const int rest = cols - first;
    panel.cols = rest <= kPanelCols ? rest : rest <= kPanelCols + kLanes ? 2 * kLanes : kPanelCols;
    panel.right = right + first;
    if (right_is_transposed) {
      transpose(right + first * step, step, panel.cols, panel.inner, turned.data(), kPanelCols);
      panel.right = turned.data();
      panel.right_step = kPanelCols;
    }
    if (panel.cols > 2 * kLanes) {
      add_panel<3>(panel);
    } else {
      add_panel<2>(panel);
    }
  }
}

void add_tiny_product(double* result, double factor, const double* left, const double* right, int rows,
                      int inner, int cols, Transpose which) {
  const auto [row_step, left_step] = which == Transpose::Left ? std::pair(1, rows) : std::pair(inner, 1);
  const auto [right_step, col_step] = which == Transpose::Right ? std::pair(1, inner) : std::pair(cols, 1);
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) {
      double total = 0;
      for (int k = 0; k < inner; ++k)
        total += left[i * row_step + k * left_step] * right[k * right_step + j * col_step];
      *result++ += factor * total;
    }
  }
}

void add_packed_product(double* result, double factor, const double* left, const double* right, int rows,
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

}  // namespace

void transpose(const double* from, Index from_step, int rows, int cols, double* to, Index to_step) {
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    const double* source = from + i * from_step;
    for (int j = 0; j < cols; ++j, ++source) {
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
  if (cols < kLanes || rows == 1 || std::min({rows, inner, cols}) > kLargestUnpacked) {
    // Eigen's way with a tiny product rounds according to the result's address, which differs between runs.
    const bool is_tiny = Index{rows} + inner + cols < EIGEN_GEMM_TO_COEFFBASED_THRESHOLD;
    return (is_tiny ? add_tiny_product : add_packed_product)(result, factor, left, right, rows, inner, cols,
                                                             which);
  }
  const Index row_step = which == Transpose::Left ? 1 : inner;
  const Index inner_step = which == Transpose::Left ? rows : 1;
  const bool right_is_transposed = which == Transpose::Right;
  // With one panel the left operand is read once, and long runs along its rows prefetch best.
  const bool streams = cols <= kPanelCols && which == Transpose::Neither;
  const int depth = streams ? 16 * kPanelDepth : kPanelDepth;
  for (Index k = 0; k < inner; k += depth) {
    for (Index top = 0; top < rows; top += kSlabRows) {
      add_panels({.result = result + top * cols,
                  .result_step = cols,
                  .factor = factor,
                  .left = left + top * row_step + k * inner_step,
                  .left_row_step = row_step,
                  .left_inner_step = inner_step,
                  .right = right + (right_is_transposed ? k : k * cols),
                  .right_step = right_is_transposed ? inner : cols,
                  .rows = static_cast<int>(std::min<Index>(kSlabRows, rows - top)),
                  .inner = static_cast<int>(std::min<Index>(depth, inner - k)),
                  .cols = 0},
                 cols, right_is_transposed);
    }
  }
}

}  // namespace stanc
