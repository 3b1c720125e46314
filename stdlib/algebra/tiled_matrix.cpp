#include "algebra/tiled_matrix.hpp"

#include <algorithm>
#include <cmath>

namespace stanc {
namespace {

using Lanes = TiledMatrix::Lanes;
constexpr int kTile = TiledMatrix::kTile;

/// `count` source rows, each with a weight for each of four target rows.
struct Combination {
  const Lanes* source;
  int count;
  const double* weights;
  std::ptrdiff_t source_step;
  std::ptrdiff_t target_step;
};

template <int Width>
void subtract_tiles(Lanes* target, int width, int column, const Combination& terms) {
  Lanes sums[kTile][Width];
#pragma GCC unroll 12
  for (int k = 0; k < kTile * Width; ++k)
    sums[k / Width][k % Width] = target[k / Width * width + column + k % Width];
  const Lanes* source = terms.source + column;
  const double* weights = terms.weights;
  for (int term = 0; term < terms.count; ++term, source += width, weights += terms.source_step) {
#pragma GCC unroll 12
    for (int k = 0; k < kTile * Width; ++k) {
      sums[k / Width][k % Width] -= weights[k / Width * terms.target_step] * source[k % Width];
    }
  }
#pragma GCC unroll 12
  for (int k = 0; k < kTile * Width; ++k)
    target[k / Width * width + column + k % Width] = sums[k / Width][k % Width];
}

void subtract(Lanes* target, int width, int first, int last, Combination terms) {
  // Beyond the caches, only a few long rows at a time can be prefetched.
  const int most_rows = width > 64 ? 16 : terms.count;
  for (int left = terms.count; left > 0; left -= terms.count) {
    terms.count = std::min(left, most_rows);
    int column = first;
    // Three tiles at a time fill the sixteen registers of AVX2.
    for (; last - column >= 3 && last - column != 4; column += 3)
      subtract_tiles<3>(target, width, column, terms);
    for (; last - column >= 2; column += 2) subtract_tiles<2>(target, width, column, terms);
    if (column < last) subtract_tiles<1>(target, width, column, terms);
    terms.source += static_cast<std::ptrdiff_t>(terms.count) * width;
    terms.weights += terms.count * terms.source_step;
  }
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

void TiledMatrix::subtract_rows_above(const TiledMatrix& factor, int top, int first, int last) {
  subtract(lanes(top), width_, first, last, {lanes(0), top, factor.row(0) + top, factor.width_ * kTile, 1});
}

void TiledMatrix::subtract_rows_below(const TiledMatrix& factor, int top, int first, int last) {
  const int next = top + kTile;
  if (next >= rows_) return;
  subtract(lanes(top), width_, first, last,
           {lanes(next), rows_ - next, factor.row(top) + next, 1, factor.width_ * kTile});
}

void TiledMatrix::solve_panel_forward(const TiledMatrix& factor, int top, int first, int last) {
  substitute(lanes(top), width_, first, last, factor.row(top) + top, factor.width_ * kTile, 1);
}

void TiledMatrix::solve_panel_backward(const TiledMatrix& factor, int top, int first, int last) {
  const int bottom = top + kTile - 1;
  substitute(lanes(bottom), -width_, first, last, factor.row(bottom) + bottom, -1, -factor.width_ * kTile);
}

void TiledMatrix::factorise() {
  for (int top = 0; top < rows_; top += kTile) {
    const int tile = top / kTile;
    subtract_rows_above(*this, top, tile, width_);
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
    if (tile + 1 < width_) solve_panel_forward(*this, top, tile + 1, width_);
  }
}

void TiledMatrix::solve_forward(const TiledMatrix& factor) {
  for (int top = 0; top < rows_; top += kTile) {
    subtract_rows_above(factor, top, 0, width_);
    solve_panel_forward(factor, top, 0, width_);
  }
}

void TiledMatrix::solve_backward(const TiledMatrix& factor) {
  for (int top = padded_rows() - kTile; top >= 0; top -= kTile) {
    subtract_rows_below(factor, top, 0, width_);
    solve_panel_backward(factor, top, 0, width_);
  }
}

// If A = L L' and G / 2 is the symmetric adjoint of A, the upper triangle of L' G is the adjoint of L'. That
// is a back substitution for G in which symmetry supplies the other triangle, and costs 2 n^3 / 3 operations.
void TiledMatrix::pull_back_factorisation(const TiledMatrix& factor) {
  for (int top = padded_rows() - kTile; top >= 0; top -= kTile) {
    const int tile = top / kTile;
    const int next = top + kTile;
    subtract_rows_below(factor, top, tile + 1, width_);
    solve_panel_backward(factor, top, tile + 1, width_);
    for (int k = next; k < rows_; ++k) {
      lanes(k)[tile] = Lanes{row(top)[k], row(top + 1)[k], row(top + 2)[k], row(top + 3)[k]};
    }
    subtract_rows_below(factor, top, tile, tile + 1);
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
  for (int i = 0; i < rows_; ++i) row(i)[i] *= 0.5;
}

}  // namespace stanc
