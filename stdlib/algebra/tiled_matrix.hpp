// Cholesky factorisation, its adjoint and triangular solves on 4 x 4 tiles held in registers. At the sizes of
// most models a general library spends more time packing panels than multiplying them.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/simd.hpp"

namespace stanc {

/// Row-major, and padded with the identity matrix to whole tiles. A triangular factor L is held as L'.
class TiledMatrix {
 public:
  static constexpr int kTile = simd::kWidth;
  /// One row of a tile.
  using Lanes = simd::Pack;

  /// Allocates only when the size changes.
  void resize(int rows, int cols);

  void load(const double* elements);
  void store(double* elements) const;
  /// Fills the upper triangle by rows, which transposes a lower triangle packed by columns.
  void load_triangle(const double* packed);
  void store_triangle(double* packed) const;

  /// Replaces the upper triangle of A by L', where L L' = A. Unless A is positive definite, some diagonal
  /// element is left NaN.
  void factorise();
  /// this = L^-1 this
  void solve_forward(const TiledMatrix& factor);
  /// this = L'^-1 this
  void solve_backward(const TiledMatrix& factor);
  /// Replaces the adjoint of L' by the adjoint of A's triangle.
  void pull_back_factorisation(const TiledMatrix& factor);

 private:
  Lanes* lanes(int i) { return data_.data() + static_cast<std::size_t>(i) * width_; }
  double* row(int i) { return reinterpret_cast<double*>(lanes(i)); }
  const double* row(int i) const {
    return reinterpret_cast<const double*>(data_.data() + static_cast<std::size_t>(i) * width_);
  }
  int padded_rows() const { return (rows_ + kTile - 1) / kTile * kTile; }
  /// Undoes what an earlier NaN did to the padding.
  void reset_padding(double diagonal);

  // Each works on the four rows from `top`, in the tile columns from `first` up to `last`.
  void subtract_rows_above(const TiledMatrix& factor, int top, int first, int last);
  void subtract_rows_below(const TiledMatrix& factor, int top, int first, int last);
  void solve_panel_forward(const TiledMatrix& factor, int top, int first, int last);
  void solve_panel_backward(const TiledMatrix& factor, int top, int first, int last);

  int rows_ = 0;
  int cols_ = 0;
  /// Tiles in a row.
  int width_ = 0;
  std::vector<Lanes> data_;
};

}  // namespace stanc
