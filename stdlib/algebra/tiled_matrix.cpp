#include "algebra/tiled_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "algebra/dense_kernels.hpp"
#include "algebra/wide_pack.hpp"

namespace stanc {
namespace {

using Lanes = TiledMatrix::Lanes;
constexpr int kTile = TiledMatrix::kTile;
/// Up to this size a square stays in the caches, and packing does not pay.
constexpr int kLargestWholeSquare = simd::kHasWidePacks ? 128 : 384;
/// Substitution passes over all earlier rows for each panel, so they must fit this many elements.
constexpr int kMostSubstitutedElements = kLargestWholeSquare * kLargestWholeSquare;
constexpr int kFewestHalvedRows = 32;

bool is_worth_halving(int rows, int cols) {
  return rows >= kFewestHalvedRows && cols >= kFewestHalvedRows && rows > kMostSubstitutedElements / cols;
}

/// `count` source rows, each with a weight for each of four target rows.
struct Combination {
  const Lanes* source;
  int count;
  const double* weights;
  std::ptrdiff_t source_step;
  std::ptrdiff_t target_step;
};

/// Covers `Width` vectors of each row, from the tile `column` on.
template <class Vector, int Width>
void subtract_tiles(Lanes* target, int width, int column, const Combination& terms) {
  constexpr int kStep = simd::kLanesOf<Vector> / kTile;
  const auto place = [&](int k) { return target + k / Width * width + column + k % Width * kStep; };
  Vector sums[kTile * Width];
#pragma GCC unroll 12
  for (int k = 0; k < kTile * Width; ++k) sums[k] = simd::load_as<Vector>(place(k));
  const Lanes* source = terms.source + column;
  const double* weights = terms.weights;
  for (int term = 0; term < terms.count; ++term, source += width, weights += terms.source_step) {
#pragma GCC unroll 12
    for (int k = 0; k < kTile * Width; ++k)
      sums[k] -= weights[k / Width * terms.target_step] * simd::load_as<Vector>(source + k % Width * kStep);
  }
#pragma GCC unroll 12
  for (int k = 0; k < kTile * Width; ++k) simd::store_as(place(k), sums[k]);
}

template <bool kIsWide>
void subtract_across(Lanes* target, int width, int first, int last, Combination terms) {
  // Beyond the caches, only a few long rows at a time can be prefetched.
  const int most_rows = last - first > 64 ? 16 : terms.count;
  for (int left = terms.count; left > 0; left -= terms.count) {
    terms.count = std::min(left, most_rows);
    int column = first;
    if constexpr (kIsWide) {
      for (; last - column >= 6 && last - column != 8; column += 6)
        subtract_tiles<simd::WidePack, 3>(target, width, column, terms);
      for (; last - column >= 4; column += 4) subtract_tiles<simd::WidePack, 2>(target, width, column, terms);
    }
    // Three tiles at a time fill the sixteen registers of AVX2.
    for (; last - column >= 3 && last - column != 4; column += 3)
      subtract_tiles<Lanes, 3>(target, width, column, terms);
    for (; last - column >= 2; column += 2) subtract_tiles<Lanes, 2>(target, width, column, terms);
    if (column < last) subtract_tiles<Lanes, 1>(target, width, column, terms);
    terms.source += static_cast<std::ptrdiff_t>(terms.count) * width;
    terms.weights += terms.count * terms.source_step;
  }
}

void subtract(Lanes* target, int width, int first, int last, const Combination& terms) {
  if (terms.count <= 0) return;
  if (simd::kHasWidePacks && last - first >= 4)
    return subtract_across<true>(target, width, first, last, terms);
  subtract_across<false>(target, width, first, last, terms);
}

/// Substitution within four rows that lie `step` apart. Row i takes weights[k * source_step + i *
/// target_step] of each earlier row k.
void substitute(Lanes* rows, std::ptrdiff_t step, int first, int last, const double* weights,
                std::ptrdiff_t source_step, std::ptrdiff_t target_step) {
  const auto weight = [&](int k, int i) { return weights[k * source_step + i * target_step]; };
  const double s0 = 1 / weight(0, 0), s1 = 1 / weight(1, 1), s2 = 1 / weight(2, 2), s3 = 1 / weight(3, 3);
  const double w01 = weight(0, 1), w02 = weight(0, 2), w03 = weight(0, 3);
  const double w12 = weight(1, 2), w13 = weight(1, 3), w23 = weight(2, 3);
  for (Lanes* x = rows + first; x != rows + last; ++x) {
    const Lanes x0 = x[0] * s0;
    const Lanes x1 = (x[step] - w01 * x0) * s1;
    const Lanes x2 = (x[2 * step] - w02 * x0 - w12 * x1) * s2;
    x[3 * step] = (x[3 * step] - w03 * x0 - w13 * x1 - w23 * x2) * s3;
    x[0] = x0;
    x[step] = x1;
    x[2 * step] = x2;
  }
}

}  // namespace

void TiledMatrix::resize(int rows, int cols) {
  rows_ = rows;
  cols_ = cols;
  width_ = (cols + kTile - 1) / kTile;
  data_.resize(static_cast<std::size_t>(padded_rows()) * width_);
}

void TiledMatrix::reset_padding(double diagonal) {
  for (int i = 0; i < rows_; ++i) lanes(i)[width_ - 1] = Lanes{};
  for (int i = rows_; i < padded_rows(); ++i) {
    std::fill_n(lanes(i), width_, Lanes{});
    if (i < width_ * kTile) row(i)[i] = diagonal;
  }
}

void TiledMatrix::load(const double* elements) {
  reset_padding(0);
  for (int i = 0; i < rows_; ++i, elements += cols_) std::copy_n(elements, cols_, row(i));
}

void TiledMatrix::store(double* elements) const {
  for (int i = 0; i < rows_; ++i) elements = std::copy_n(row(i), cols_, elements);
}

void TiledMatrix::load_triangle(const double* packed) {
  reset_padding(1);
  for (int i = 0; i < rows_; packed += cols_ - i, ++i) {
    lanes(i)[i / kTile] = Lanes{};
    std::copy_n(packed, cols_ - i, row(i) + i);
  }
}

void TiledMatrix::store_triangle(double* packed) const {
  for (int i = 0; i < rows_; ++i) packed = std::copy_n(row(i) + i, cols_ - i, packed);
}

std::pair<TiledMatrix::Range, TiledMatrix::Range> TiledMatrix::Range::halves() const {
  // A packed product works on eight rows at a time.
  const int middle = begin + (size() + 8) / 16 * 8;
  return {{begin, middle}, {middle, end}};
}

StridedMatrix TiledMatrix::part(Range rows, Range cols) const {
  return {row(rows.begin) + cols.begin, all_cols().size(), 1};
}

StridedMatrix TiledMatrix::transposed_part(Range rows, Range cols) const {
  return {row(rows.begin) + cols.begin, 1, all_cols().size()};
}

void TiledMatrix::subtract_product(Range rows, Range cols, StridedMatrix left, StridedMatrix right, int inner,
                                   Wanted wanted) {
  add_packed_product(row(rows.begin) + cols.begin, all_cols().size(), -1, left, right, rows.size(), inner,
                     cols.size(), wanted);
}

void TiledMatrix::subtract_rows_above(const TiledMatrix& factor, Range square, int top, int first, int last) {
  subtract(
      lanes(top), width_, first, last,
      {lanes(square.begin), top - square.begin, factor.row(square.begin) + top, factor.width_ * kTile, 1});
}

void TiledMatrix::subtract_rows_below(const TiledMatrix& factor, Range square, int top, int first, int last) {
  const int next = top + kTile;
  const int count = unpadded(square).end - next;
  if (count <= 0) return;
  subtract(lanes(top), width_, first, last,
           {lanes(next), count, factor.row(top) + next, 1, factor.width_ * kTile});
}

void TiledMatrix::solve_panel_forward(const TiledMatrix& factor, int top, int first, int last) {
  substitute(lanes(top), width_, first, last, factor.row(top) + top, factor.width_ * kTile, 1);
}

void TiledMatrix::solve_panel_backward(const TiledMatrix& factor, int top, int first, int last) {
  const int bottom = top + kTile - 1;
  substitute(lanes(bottom), -width_, first, last, factor.row(bottom) + bottom, -1, -factor.width_ * kTile);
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
#pragma GCC unroll 4
    for (int i = 0; i < kTile; ++i) corner[i] = lanes(top + i)[tile];
#pragma GCC unroll 4
    for (int i = 0; i < kTile; ++i) {
      // Dividing by the pivot itself keeps the square root off the path to the next pivot.
      const Lanes ratios = corner[i] / corner[i][i];
#pragma GCC unroll 4
      for (int k = i + 1; k < kTile; ++k) corner[k] -= corner[i][k] * ratios;
      lanes(top + i)[tile] = ratios * std::sqrt(corner[i][i]);
    }
    if (tile + 1 < last) solve_panel_forward(*this, top, tile + 1, last);
  }
}

void TiledMatrix::solve_forward(const TiledMatrix& factor) {
  solve_forward(factor, factor.all_cols(), all_cols());
}

void TiledMatrix::solve_forward(const TiledMatrix& factor, Range square, Range cols) {
  if (is_worth_halving(square.size(), cols.size())) {
    const auto [head, tail] = square.halves();
    solve_forward(factor, head, cols);
    subtract_product(tail, cols, factor.transposed_part(head, tail), part(head, cols), head.size(),
                     Wanted::Whole);
    return solve_forward(factor, tail, cols);
  }
  for (int top = square.begin; top < square.end; top += kTile) {
    subtract_rows_above(factor, square, top, cols.begin / kTile, cols.end / kTile);
    solve_panel_forward(factor, top, cols.begin / kTile, cols.end / kTile);
  }
}

void TiledMatrix::solve_backward(const TiledMatrix& factor) {
  solve_backward(factor, factor.all_cols(), all_cols());
}

void TiledMatrix::solve_backward(const TiledMatrix& factor, Range square, Range cols) {
  if (is_worth_halving(square.size(), cols.size())) {
    const auto [head, tail] = square.halves();
    solve_backward(factor, tail, cols);
    subtract_product(head, cols, factor.part(head, tail), part(tail, cols), unpadded(tail).size(),
                     Wanted::Whole);
    return solve_backward(factor, head, cols);
  }
  for (int top = square.end - kTile; top >= square.begin; top -= kTile) {
    subtract_rows_below(factor, square, top, cols.begin / kTile, cols.end / kTile);
    solve_panel_backward(factor, top, cols.begin / kTile, cols.end / kTile);
  }
}

// If A = L L' and G / 2 is the symmetric adjoint of A, the upper triangle of L' G is the adjoint of L'. That
// is a back substitution for G in which symmetry supplies the other triangle, and costs 2 n^3 / 3 operations.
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
  transpose(row(head.begin) + tail.begin, all_cols().size(), head.size(), inner, row(tail.begin) + head.begin,
            all_cols().size());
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
    for (int k = next; k < bottom; ++k) {
      lanes(k)[tile] = Lanes{row(top)[k], row(top + 1)[k], row(top + 2)[k], row(top + 3)[k]};
    }
    subtract_rows_below(factor, square, top, tile, tile + 1);
    double corner[kTile][kTile];
#pragma GCC unroll 4
    for (int i = kTile - 1; i >= 0; --i) {
      const double* weights = factor.row(top + i) + top;
      const double scale = 1 / weights[i];
#pragma GCC unroll 4
      for (int j = kTile - 1; j >= i; --j) {
        double rest = row(top + i)[top + j];
#pragma GCC unroll 4
        for (int k = kTile - 1; k > i; --k) rest -= weights[k] * corner[k][j];
        corner[i][j] = corner[j][i] = rest * scale;
      }
    }
    for (int i = 0; i < kTile; ++i)
      lanes(top + i)[tile] = Lanes{corner[i][0], corner[i][1], corner[i][2], corner[i][3]};
  }
}

}  // namespace stanc
