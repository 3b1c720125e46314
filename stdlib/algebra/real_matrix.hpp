// Matrices of Real, for writing linear algebra as formulas.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/value.hpp"

namespace stanc {

/// Row-major. It shares its elements with the Value it came from until one of them is written to.
class RealMatrix {
 public:
  /// Filled with zeros.
  RealMatrix(int rows, int cols) : value_(Kind::Matrix, {rows, cols}) {}
  /// A copy of `elements`, given by rows.
  RealMatrix(int rows, int cols, Reals elements);
  /// A vector or an array of reals becomes a column, and an array of vectors has a row for each.
  explicit RealMatrix(const Value& value);

  int rows() const { return value_.shape()[0]; }
  int cols() const { return value_.shape()[1]; }
  Reals reals() const { return value_.reals(); }
  Reals row(int i) const { return reals().subspan(offset(i), cols()); }
  Real operator()(int i, int j) const { return value_(i, j); }
  /// An element by its position in reals().
  Real operator[](std::size_t index) const { return reals()[index]; }
  void set(int i, int j, Real x) { value_.mutable_reals()[offset(i) + j] = x; }
  std::span<Real> mutable_reals() { return value_.mutable_reals(); }
  bool is_constant() const { return all_constant(reals()); }

  /// The same elements as a matrix, vector, row vector or real.
  Value as(Kind kind = Kind::Matrix) const;

 private:
  std::size_t offset(int i) const { return static_cast<std::size_t>(i) * cols(); }

  Value value_;
};

template <class Element>
RealMatrix tabulate(int rows, int cols, const Element& element) {
  RealMatrix result(rows, cols);
  Real* next = result.mutable_reals().data();
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) *next++ = element(i, j);
  }
  return result;
}

/// Asks only for the lower triangle, column by column, which is the order that blocks take it in.
template <class Element>
RealMatrix tabulate_symmetric(int size, const Element& element) {
  RealMatrix result(size, size);
  for (int j = 0; j < size; ++j) {
    for (int i = j; i < size; ++i) {
      const Real x = element(i, j);
      result.set(i, j, x);
      result.set(j, i, x);
    }
  }
  return result;
}

/// The sum of term(0), ..., term(count - 1) as one node.
template <class Term>
Real sum_over(std::size_t count, const Term& term) {
  std::vector<Real> terms(count);
  for (std::size_t k = 0; k < count; ++k) terms[k] = term(static_cast<int>(k));
  return sum(terms);
}

/// a * b, except that a constant zero stays one, so that triangular matrices stay visibly triangular.
inline Real sparse_product(Real a, Real b) {
  const bool vanishes = (a.is(0) && !b.is_constant()) || (b.is(0) && !a.is_constant());
  return vanishes ? Real(0.0) : a * b;
}
Real sum_of_squares(Reals values);

RealMatrix identity(int size);
RealMatrix transposed(const RealMatrix& a);
RealMatrix submatrix(const RealMatrix& a, int top, int left, int rows, int cols);
RealMatrix side_by_side(const RealMatrix& left, const RealMatrix& right);
/// With constant zeros below the diagonal.
RealMatrix upper_triangle(const RealMatrix& a);
/// The symmetric matrix with the lower triangle of `a`.
RealMatrix mirrored(const RealMatrix& a);
RealMatrix operator+(const RealMatrix& a, const RealMatrix& b);
RealMatrix operator-(const RealMatrix& a, const RealMatrix& b);
RealMatrix operator*(Real factor, const RealMatrix& a);

/// Whether its nodes were made column by column, as those of a parameter are. A tape stores them so too.
bool lies_by_columns(const RealMatrix& a);
bool is_lower_triangular(const RealMatrix& a);
constexpr std::size_t triangle_size(int size) { return static_cast<std::size_t>(size) * (size + 1) / 2; }
/// The lower triangle of a square matrix, column by column, and then the elements of `after`.
std::vector<Real> pack_lower(const RealMatrix& a, Reals after = {});
/// The inverse, with zeros above the diagonal.
RealMatrix unpack_lower(int size, Reals packed);
RealMatrix unpack_symmetric(int size, Reals packed);
std::vector<Real> concatenated(Reals first, Reals second);

struct ComplexMatrix {
  /// From a complex scalar or container, shaped as RealMatrix would shape it.
  static ComplexMatrix of(const Value& value);
  /// From alternating real and imaginary parts.
  static ComplexMatrix of(int rows, int cols, Reals parts);
  std::vector<Real> interleaved() const;
  Value as(Kind kind = Kind::ComplexMatrix) const;

  RealMatrix real;
  RealMatrix imaginary;
};

ComplexMatrix transposed(const ComplexMatrix& a);

}  // namespace stanc
