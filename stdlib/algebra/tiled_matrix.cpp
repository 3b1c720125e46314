#include "algebra/tiled_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "algebra/dense_kernels.hpp"
#include "algebra/pieces.hpp"
#include "algebra/small_cholesky.hpp"

namespace stanc {
namespace {

using Lanes = TiledMatrix::Lanes;
constexpr int kTile = TiledMatrix::kTile;
/// Up to this size a square stays in the caches, and packing does not pay.
constexpr int kLargestWholeSquare = 320;
/// Substitution passes over all earlier rows for each panel, so it takes only this many tiles of each.
constexpr int kStripTiles = 6;

/// `count` source rows, each with a weight for each target row.
struct Combination {
  const Lanes* source;
  int count;
  const double* weights;
  std::ptrdiff_t source_step;
  std::ptrdiff_t target_step;
};

/// Covers kWidth tiles, from the tile `column` on.
template <int kWidth>
void subtract_tiles(Lanes* target, std::ptrdiff_t step, int column, const Combination& terms) {
  target += column;
  Lanes sums[kTile * kWidth];
#pragma GCC unroll 24
  for (int k = 0; k < kTile * kWidth; ++k) sums[k] = target[k / kWidth * step + k % kWidth];
  const Lanes* source = terms.source + column;
  const double* weights = terms.weights;
  for (int term = 0; term < terms.count; ++term, source += step, weights += terms.source_step) {
#pragma GCC unroll 24
    for (int k = 0; k < kTile * kWidth; ++k)
      sums[k] -= weights[k / kWidth * terms.target_step] * source[k % kWidth];
  }
#pragma GCC unroll 24
  for (int k = 0; k < kTile * kWidth; ++k) target[k / kWidth * step + k % kWidth] = sums[k];
}

void subtract(Lanes* target, std::ptrdiff_t step, int first, int last, const Combination& terms) {
  if (terms.count <= 0) return;
  // Three tiles at a time fill the registers.
  for (; last - first >= 3 && last - first != 4; first += 3) subtract_tiles<3>(target, step, first, terms);
  for (; last - first >= 2; first += 2) subtract_tiles<2>(target, step, first, terms);
  if (first < last) subtract_tiles<1>(target, step, first, terms);
}

/// Substitution within kTile rows that lie `step` apart. Row i takes weights[k * source_step + i *
/// target_step] of each earlier row k.
[[gnu::always_inline]] inline void substitute(Lanes* rows, std::ptrdiff_t step, int first, int last,
                                              const double* weights, std::ptrdiff_t source_step,
                                              std::ptrdiff_t target_step) {
  if (first >= last) return;
  const auto weight = [&](int k, int i) { return weights[k * source_step + i * target_step]; };
  double scales[kTile];
#pragma GCC unroll 8
  for (int i = 0; i < kTile; ++i) scales[i] = 1 / weight(i, i);
  for (Lanes* tile = rows + first; tile != rows + last; ++tile) {
    Lanes x[kTile];
#pragma GCC unroll 8
    for (int i = 0; i < kTile; ++i) {
      x[i] = tile[i * step];
#pragma GCC unroll 8
      for (int k = 0; k < i; ++k) x[i] -= weight(k, i) * x[k];
      tile[i * step] = x[i] *= scales[i];
    }
  }
}

}  // namespace

void TiledMatrix::resize(int rows, int cols) {
  rows_ = rows;
  cols_ = cols;
  width_ = (cols + kTile - 1) / kTile;
  step_ = width_ | 1;
  data_.resize(std::max(data_.size(), static_cast<std::size_t>(padded_rows()) * step_));
}

void TiledMatrix::reset_padded_rows(double diagonal) {
  for (int i = rows_; i < padded_rows(); ++i) {
    const int first = diagonal == 0 ? 0 : i / kTile;
    for (int tile = first; tile < width_; ++tile)
      lanes(i)[tile] = simd::lane_numbers() == i - tile * kTile ? diagonal - Lanes{} : Lanes{};
  }
}

[[gnu::always_inline]] inline void TiledMatrix::load_row(int i, int first, const double* elements) {
  Lanes* const to = lanes(i);
  simd::for_each_pack(first, cols_,
                      [&](unsigned j, auto lanes) { to[j / kTile] = lanes.load(elements + j); });
}

[[gnu::always_inline]] inline void TiledMatrix::store_row(int i, int first, double* elements) const {
  const double* const from = row(i);
  simd::for_each_pack(
      first, cols_, [&](unsigned j, auto lanes) { lanes.store(elements + j, packs::load<Lanes>(from + j)); });
}

void TiledMatrix::load(const double* elements) {
  for (int i = 0; i < rows_; ++i, elements += cols_) load_row(i, 0, elements);
  reset_padded_rows(0);
}

void TiledMatrix::store(double* elements) const {
  for (int i = 0; i < rows_; ++i, elements += cols_) store_row(i, 0, elements);
}

void TiledMatrix::load_triangle(const double* packed) {
  for (int i = 0; i < rows_; ++i, packed += cols_ - i) load_row(i, i, packed);
  reset_padded_rows(1);
}

void TiledMatrix::store_triangle(double* packed) const {
  for (int i = 0; i < rows_; ++i, packed += cols_ - i) store_row(i, i, packed);
}

std::pair<TiledMatrix::Range, TiledMatrix::Range> TiledMatrix::Range::halves() const {
  // A packed product works on eight rows at a time.
  const int middle = begin + (size() + 8) / 16 * 8;
  return {{begin, middle}, {middle, end}};
}

StridedMatrix TiledMatrix::part(Range rows, Range cols) const {
  return {row(rows.begin) + cols.begin, row_step(), 1};
}

StridedMatrix TiledMatrix::transposed_part(Range rows, Range cols) const {
  return {row(rows.begin) + cols.begin, 1, row_step()};
}

void TiledMatrix::subtract_product(Range rows, Range cols, StridedMatrix left, StridedMatrix right, int inner,
                                   Wanted wanted) {
  add_packed_product(row(rows.begin) + cols.begin, row_step(), -1, left, right, rows.size(), inner,
                     cols.size(), wanted);
}

void TiledMatrix::subtract_rows_above(const TiledMatrix& factor, Range square, int top, int first, int last) {
  subtract(lanes(top), step_, first, last,
           {lanes(square.begin), top - square.begin, factor.row(square.begin) + top, factor.row_step(), 1});
}

void TiledMatrix::subtract_rows_below(const TiledMatrix& factor, Range square, int top, int first, int last) {
  const int next = top + kTile;
  const int count = unpadded(square).end - next;
  if (count <= 0) return;
  subtract(lanes(top), step_, first, last,
           {lanes(next), count, factor.row(top) + next, 1, factor.row_step()});
}

void TiledMatrix::solve_panel_forward(const TiledMatrix& factor, int top, int first, int last) {
  substitute(lanes(top), step_, first, last, factor.row(top) + top, factor.row_step(), 1);
}

void TiledMatrix::solve_panel_backward(const TiledMatrix& factor, int top, int first, int last) {
  const int bottom = top + kTile - 1;
  substitute(lanes(bottom), -step_, first, last, factor.row(bottom) + bottom, -1, -factor.row_step());
}

void TiledMatrix::for_each_strip(Range square, Range cols, const auto& solve) {
  share_multiplications(cols.begin / kTile, cols.end / kTile, kStripTiles,
                        0.5 * square.size() * square.size() * kTile, solve);
}

void TiledMatrix::factorise() { factorise(all_cols()); }

void TiledMatrix::factorise(Range square) {
  if (square.size() <= kLargestWholeSquare) return factorise_by_panels(square);
  const auto [head, tail] = square.halves();
  factorise(head);
  solve_forward(*this, head, tail);
  subtract_product(tail, tail, transposed_part(head, tail), part(head, tail), head.size(), Wanted::Upper);
  factorise(tail);
}

void TiledMatrix::factorise_by_panels(Range square) {
  const int last = square.end / kTile;
  for (int top = square.begin; top < square.end; top += kTile) {
    const int tile = top / kTile;
    subtract_rows_above(*this, square, top, tile, last);
    Lanes corner[kTile];
#pragma GCC unroll 8
    for (int i = 0; i < kTile; ++i) corner[i] = lanes(top + i)[tile];
#pragma GCC unroll 8
    for (int i = 0; i < kTile; ++i) {
      if (top + i == rows_) break;
      // Dividing by the pivot itself keeps the square root off the path to the next pivot.
      const Lanes ratios = corner[i] / corner[i][i];
#pragma GCC unroll 8
      for (int k = i + 1; k < kTile; ++k) corner[k] -= corner[i][k] * ratios;
      lanes(top + i)[tile] = ratios * std::sqrt(corner[i][i]);
    }
    solve_panel_forward(*this, top, tile + 1, last);
  }
}

void TiledMatrix::solve_forward(const TiledMatrix& factor) {
  solve_forward(factor, factor.all_cols(), all_cols());
}

void TiledMatrix::solve_forward(const TiledMatrix& factor, Range square, Range cols) {
  if (square.size() > kLargestWholeSquare && cols.size() > kStripTiles * kTile) {
    const auto [head, tail] = square.halves();
    solve_forward(factor, head, cols);
    subtract_product(tail, cols, factor.transposed_part(head, tail), part(head, cols), head.size(),
                     Wanted::Whole);
    return solve_forward(factor, tail, cols);
  }
  for_each_strip(square, cols, [&](int first, int last) {
    for (int top = square.begin; top < square.end; top += kTile) {
      subtract_rows_above(factor, square, top, first, last);
      solve_panel_forward(factor, top, first, last);
    }
  });
}

void TiledMatrix::solve_backward(const TiledMatrix& factor) {
  solve_backward(factor, factor.all_cols(), all_cols());
}

void TiledMatrix::solve_backward(const TiledMatrix& factor, Range square, Range cols) {
  if (square.size() > kLargestWholeSquare && cols.size() > kStripTiles * kTile) {
    const auto [head, tail] = square.halves();
    solve_backward(factor, tail, cols);
    subtract_product(head, cols, factor.part(head, tail), part(tail, cols), unpadded(tail).size(),
                     Wanted::Whole);
    return solve_backward(factor, head, cols);
  }
  for_each_strip(square, cols, [&](int first, int last) {
    for (int top = square.end - kTile; top >= square.begin; top -= kTile) {
      subtract_rows_below(factor, square, top, first, last);
      solve_panel_backward(factor, top, first, last);
    }
  });
}

// This is substitute_symmetric() by halves, then by panels, and last within a tile.
void TiledMatrix::pull_back_factorisation(const TiledMatrix& factor) {
  pull_back(factor, all_cols());
  for (int i = 0; i < rows_; ++i) row(i)[i] *= 0.5;
}

void TiledMatrix::pull_back(const TiledMatrix& factor, Range square) {
  if (square.size() <= kLargestWholeSquare) return pull_back_by_panels(factor, square);
  const auto [head, tail] = square.halves();
  const int inner = unpadded(tail).size();
  pull_back(factor, tail);
  subtract_product(head, tail, factor.part(head, tail), part(tail, tail), inner, Wanted::Whole);
  solve_backward(factor, head, tail);
  transpose(row(head.begin) + tail.begin, row_step(), head.size(), inner, row(tail.begin) + head.begin,
            row_step());
  subtract_product(head, head, factor.part(head, tail), part(tail, head), inner, Wanted::Upper);
  pull_back(factor, head);
}

void TiledMatrix::pull_back_by_panels(const TiledMatrix& factor, Range square) {
  const int last = square.end / kTile;
  const int bottom = unpadded(square).end;
  for (int top = square.end - kTile; top >= square.begin; top -= kTile) {
    const int tile = top / kTile;
    const int next = top + kTile;
    subtract_rows_below(factor, square, top, tile + 1, last);
    solve_panel_backward(factor, top, tile + 1, last);
    if (next < bottom)
      transpose(row(top) + next, row_step(), kTile, square.end - next, row(next) + top, row_step());
    subtract_rows_below(factor, square, top, tile, tile + 1);
    pull_back_corner(factor, top);
  }
}

void TiledMatrix::pull_back_corner(const TiledMatrix& factor, int top) {
  double* const corner = row(top) + top;
  const std::ptrdiff_t step = row_step();
  const double* const weights = factor.row(top) + top;
  substitute_symmetric<kTile>(
      [=](int i, int j) { return weights[j * step + i]; }, [=](int i, int j) { return corner[j * step + i]; },
      [=](int i, int j, double x) { corner[i * step + j] = corner[j * step + i] = x; });
}

}  // namespace stanc
