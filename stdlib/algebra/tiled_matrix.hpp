// Cholesky factorisation, its adjoint and triangular solves on square tiles held in registers. At the sizes
// of most models a general library spends more time packing panels than multiplying them. Large matrices are
// halved again and again, which leaves nearly all of their work to packed products.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "algebra/packed_product.hpp"
#include "algebra/wide_pack.hpp"

namespace stanc {

/// Row-major, and padded with the identity matrix to whole tiles. A triangular factor L is held as L'.
class TiledMatrix {
 public:
  /// One row of a tile.
  using Lanes = simd::WidePack;
  static constexpr int kTile = simd::kLanesOf<Lanes>;

  /// Allocates only to grow.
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
  Lanes* lanes(int i) { return data_.data() + static_cast<std::size_t>(i) * step_; }
  double* row(int i) { return reinterpret_cast<double*>(lanes(i)); }
  const double* row(int i) const {
    return reinterpret_cast<const double*>(data_.data() + static_cast<std::size_t>(i) * step_);
  }
  int padded_rows() const { return (rows_ + kTile - 1) / kTile * kTile; }
  /// Undoes what an earlier NaN did to the padding.
  void reset_padded_rows(double diagonal);
  // From column `first` on. Column j of the row is elements[j].
  void load_row(int i, int first, const double* elements);
  void store_row(int i, int first, double* elements) const;

  /// Rows or columns, from one multiple of kTile up to another.
  struct Range {
    int begin, end;
    int size() const { return end - begin; }
    std::pair<Range, Range> halves() const;
  };
  std::ptrdiff_t row_step() const { return std::ptrdiff_t{step_} * kTile; }
  Range all_cols() const { return {0, width_ * kTile}; }
  Range unpadded(Range rows) const { return {rows.begin, std::min(rows.end, rows_)}; }
  StridedMatrix part(Range rows, Range cols) const;
  StridedMatrix transposed_part(Range rows, Range cols) const;
  void subtract_product(Range rows, Range cols, StridedMatrix left, StridedMatrix right, int inner,
                        Wanted wanted);

  /// Calls solve(first, last) for strips of tile columns that make up `cols`.
  static void for_each_strip(Range square, Range cols, const auto& solve);

  // Each treats a square on the factor's diagonal as the whole factor.
  void factorise(Range square);
  void solve_forward(const TiledMatrix& factor, Range square, Range cols);
  void solve_backward(const TiledMatrix& factor, Range square, Range cols);
  void pull_back(const TiledMatrix& factor, Range square);
  void factorise_by_panels(Range square);
  void pull_back_by_panels(const TiledMatrix& factor, Range square);
  void pull_back_corner(const TiledMatrix& factor, int top);

  // Each works on the kTile rows from `top`, in the tile columns from `first` up to `last`.
  void subtract_rows_above(const TiledMatrix& factor, Range square, int top, int first, int last);
  void subtract_rows_below(const TiledMatrix& factor, Range square, int top, int first, int last);
  void solve_panel_forward(const TiledMatrix& factor, int top, int first, int last);
  void solve_panel_backward(const TiledMatrix& factor, int top, int first, int last);

  int rows_ = 0;
  int cols_ = 0;
  /// Tiles in a row.
  int width_ = 0;
  /// From one row to the next. It is odd, which spreads a column over the sets of a cache.
  int step_ = 0;
  std::vector<Lanes> data_;
};

}  // namespace stanc
