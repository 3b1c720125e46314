// Matrix products on tiles held in registers. Operands are read where they lie: at the sizes of most models,
// and for any thin matrix, packing them costs as much as the product.
#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "algebra/dense_kernels.hpp"
#include "algebra/packed_product.hpp"
#include "algebra/wide_pack.hpp"

namespace stanc {
namespace {

using simd::kLanesOf;
using simd::Pack;
using simd::Pair;
using simd::WidePack;
using Index = std::ptrdiff_t;

constexpr int kLanes = simd::kWidth;
/// A tile of sums and its operands fill the registers: 32 with AVX-512, and otherwise 16.
constexpr int kTileRows = 6;
template <class Vector>
constexpr int kTilePacks = kLanesOf<Vector> > kLanes ? 4 : std::min(2, kLanesOf<Vector>);
template <class Vector>
constexpr int kPanelCols = kTilePacks<Vector>* kLanesOf<Vector>;
/// A panel of the right operand with this many rows stays in the first cache.
template <class Vector>
constexpr int kPanelDepth = 2560 / std::max(kPanelCols<Vector>, 2 * kLanes);
/// A slab of the left operand with this many rows stays in the second.
constexpr int kSlabRows = 20 * kTileRows;
/// Packing pays once every dimension is beyond this.
constexpr int kLargestUnpacked = 160;
/// From this length on, the rows of a thin product's operands are worth a sum across lanes.
constexpr int kShortestDotProduct = 3 * kLanesOf<WidePack>;

/// A few adjacent columns of a product.
struct Panel {
  double* result;
  Index result_step;
  double factor;
  StridedMatrix left;
  const double* right;
  Index right_step;
  int inner;
  int cols;
};

/// Where the columns do not fill whole packs, the last pack overlaps the one before it.
template <class Vector, int kRows, int kPacks>
void add_tile(const Panel& panel, int top) {
  const Index last = kPacks > 1 ? panel.cols - kLanesOf<Vector> : 0;
  const auto column = [&](int pack) { return pack + 1 < kPacks ? pack * kLanesOf<Vector> : last; };
  Vector sums[kRows][kPacks] = {};
  const double* left = panel.left.data + top * panel.left.row_step;
  const double* right = panel.right;
  for (int k = 0; k < panel.inner; ++k, left += panel.left.col_step, right += panel.right_step) {
#pragma GCC unroll 24
    for (int t = 0; t < kRows * kPacks; ++t) {
      sums[t / kPacks][t % kPacks] +=
          left[t / kPacks * panel.left.row_step] * packs::load<Vector>(right + column(t % kPacks));
    }
  }
  const double factor = panel.factor;
  const Index step = panel.result_step;
  double* row = panel.result + top * step;
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i, row += step) {
#pragma GCC unroll 4
    for (int j = 0; j < kPacks; ++j) sums[i][j] = packs::load<Vector>(row + column(j)) + factor * sums[i][j];
#pragma GCC unroll 4
    for (int j = 0; j < kPacks; ++j) packs::store(row + column(j), sums[i][j]);
  }
}

template <class Vector>
[[gnu::always_inline]] inline void add_panel(const Panel& panel, int top, int bottom) {
  static constexpr auto kTiles = []<int... k>(std::integer_sequence<int, k...>) {
    return std::array{add_tile<Vector, k % kTileRows + 1, k / kTileRows + 1>...};
  }
  (std::make_integer_sequence<int, kTileRows * kTilePacks<Vector>>());
  const int shapes = (panel.cols - 1) / kLanesOf<Vector> * kTileRows;
  while (top < bottom) {
    // A tile of one or two rows would wait for its own additions.
    const int rest = bottom - top;
    const int rows = rest <= kTileRows ? rest : std::min(kTileRows, (rest + 1) / 2);
    kTiles[shapes + rows - 1](panel, top);
    top += rows;
  }
}

/// `whole` holds the entire product, which may take several panels.
template <class Vector>
[[gnu::noinline]] void add_panels(const Panel& whole, int rows, bool right_is_transposed) {
  constexpr int kCols = kPanelCols<Vector>;
  alignas(Vector) std::array<double, std::size_t{kPanelDepth<Vector>} * kCols> turned;
  // With one panel the left operand is read once, and long runs along its rows prefetch best.
  const bool streams = whole.cols <= kCols && whole.left.col_step == 1 && !right_is_transposed;
  const int depth = (streams ? 16 : 1) * kPanelDepth<Vector>;
  Panel panel = whole;
  for (Index k = 0; k < whole.inner; k += depth) {
    panel.inner = static_cast<int>(std::min<Index>(depth, whole.inner - k));
    panel.left.data = whole.left.data + k * whole.left.col_step;
    for (int top = 0; top < rows; top += kSlabRows) {
      for (int first = 0; first < whole.cols; first += panel.cols) {
        // The last panel needs one whole pack.
        const int rest = whole.cols - first;
        panel.cols = rest <= kCols ? rest : std::min(kCols, (rest / kLanesOf<Vector> - 1) * kLanesOf<Vector>);
        panel.result = whole.result + first;
        if (right_is_transposed) {
          transpose(whole.right + first * whole.right_step + k, whole.right_step, panel.cols, panel.inner,
                    turned.data(), kCols);
          panel.right = turned.data();
          panel.right_step = kCols;
        } else {
          panel.right = whole.right + k * whole.right_step + first;
        }
        add_panel<Vector>(panel, top, std::min(rows, top + kSlabRows));
      }
    }
  }
}

template <class Vector>
void add_unpacked_product(const Panel& whole, int rows, bool right_is_transposed) {
  if (whole.cols <= kPanelCols<Vector> && whole.inner <= kPanelDepth<Vector> && !right_is_transposed)
    return add_panel<Vector>(whole, 0, rows);
  add_panels<Vector>(whole, rows, right_is_transposed);
}

/// Each of kRows rows of `left` with each of kCols rows of `right`.
template <int kRows, int kCols>
void add_dot_tile(double* result, Index result_step, double factor, const double* left, const double* right,
                  Index inner) {
  WidePack sums[kRows * kCols] = {};
  const auto add_pack = [&](Index k, auto lanes) __attribute__((always_inline)) {
#pragma GCC unroll 12
    for (int t = 0; t < kRows * kCols; ++t)
      sums[t] += lanes.load(left + t / kCols * inner + k) * lanes.load(right + t % kCols * inner + k);
  };
  simd::for_each_pack(0, static_cast<int>(inner), add_pack);
#pragma GCC unroll 12
  for (int t = 0; t < kRows * kCols; ++t)
    result[t / kCols * result_step + t % kCols] += factor * simd::total(sums[t]);
}

/// result += factor * left * right'
[[gnu::noinline]] void add_dot_products(double* result, double factor, const double* left,
                                        const double* right, int rows, int inner, int cols) {
  static constexpr auto kTiles = []<int... k>(std::integer_sequence<int, k...>) {
    return std::array{add_dot_tile<k / 3 + 1, k % 3 + 1>...};
  }
  (std::make_integer_sequence<int, 4 * 3>());
  for (Index i = 0; i < rows; i += 4) {
    for (Index j = 0; j < cols; j += 3) {
      kTiles[3 * std::min<Index>(3, rows - i - 1) + std::min<Index>(2, cols - j - 1)](
          result + i * cols + j, cols, factor, left + i * inner, right + j * inner, inner);
    }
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

#ifdef __AVX512F__
/// Of eight rows and columns, likewise.
void transpose_wide_square(const double* from, Index from_step, double* to, Index to_step) {
#pragma GCC unroll 2
  for (int j = 0; j < 8; j += 4) {
    WidePack rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      rows[i] = __builtin_shufflevector(simd::load(from + i * from_step + j),
                                        simd::load(from + (i + 4) * from_step + j), 0, 1, 2, 3, 4, 5, 6, 7);
    }
    const auto even = [](WidePack a, WidePack b) {
      return __builtin_shufflevector(a, b, 0, 8, 2, 10, 4, 12, 6, 14);
    };
    const auto odd = [](WidePack a, WidePack b) {
      return __builtin_shufflevector(a, b, 1, 9, 3, 11, 5, 13, 7, 15);
    };
    const auto store_two = [&](int row, WidePack a, WidePack b) {
      packs::store(to + row * to_step, __builtin_shufflevector(a, b, 0, 1, 8, 9, 4, 5, 12, 13));
      packs::store(to + (row + 2) * to_step, __builtin_shufflevector(a, b, 2, 3, 10, 11, 6, 7, 14, 15));
    };
    store_two(j, even(rows[0], rows[1]), even(rows[2], rows[3]));
    store_two(j + 1, odd(rows[0], rows[1]), odd(rows[2], rows[3]));
  }
}
#endif

}  // namespace

void transpose(const double* from, Index from_step, int rows, int cols, double* to, Index to_step) {
  int i = 0;
#ifdef __AVX512F__
  for (; i + 8 <= rows && cols >= 8; i += 8) {
    // The last square may overlap the one before it.
    for (int next = 0; next < cols; next += 8) {
      const int j = std::min(next, cols - 8);
      transpose_wide_square(from + i * from_step + j, from_step, to + j * to_step + i, to_step);
    }
  }
#endif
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
  if (i + 2 <= rows) {
    const double* const source = from + i * from_step;
    for (int j = 0; j < cols; ++j) packs::store(to + j * to_step + i, Pair{source[j], source[from_step + j]});
    i += 2;
  }
  if (i < rows) {
    for (int j = 0; j < cols; ++j) to[j * to_step + i] = from[i * from_step + j];
  }
}

void add_product(double* result, double factor, const double* left, const double* right, int rows, int inner,
                 int cols, Transpose which) {
  using enum Transpose;
  // A vector is its own transpose, and (A B)' = B' A'.
  if ((cols == 1 && which == Left) || (rows == 1 && which == Right)) {
    std::swap(left, right);
    std::swap(rows, cols);
    which = Neither;
  }
  const bool rows_meet = which == Right || cols == 1;
  if (rows_meet && inner >= kShortestDotProduct && std::min(rows, cols) < kLanesOf<WidePack>)
    return add_dot_products(result, factor, left, right, rows, inner, cols);
  const bool right_is_transposed = which == Right && cols > 1 && inner > 1;
  const StridedMatrix a = which == Left ? StridedMatrix{left, 1, rows} : StridedMatrix{left, inner, 1};
  if (std::min({rows, inner, cols}) > kLargestUnpacked) {
    const StridedMatrix b = which == Right ? StridedMatrix{right, 1, inner} : StridedMatrix{right, cols, 1};
    return add_packed_product(result, cols, factor, a, b, rows, inner, cols);
  }
  const Panel whole{result, cols, factor, a, right, right_is_transposed ? inner : cols, inner, cols};
  if (cols >= kLanesOf<WidePack>) return add_unpacked_product<WidePack>(whole, rows, right_is_transposed);
  if (cols >= kLanes) return add_unpacked_product<Pack>(whole, rows, right_is_transposed);
  if (cols > 1) return add_unpacked_product<Pair>(whole, rows, right_is_transposed);
  if (cols == 1) add_unpacked_product<double>(whole, rows, false);
}

}  // namespace stanc
