#include "algebra/real_matrix.hpp"

#include <algorithm>
#include <utility>

#include "algebra/lower_triangle.hpp"
#include "graph/simd.hpp"

namespace stanc {
namespace {

Shape matrix_shape(const Value& value) {
  const Shape& shape = value.shape();
  if (shape.rank() == 2) return shape;
  if (shape.rank() == 0) return {1, 1};
  const bool is_row = value.kind() == Kind::RowVector || value.kind() == Kind::ComplexRowVector;
  return is_row ? Shape{1, shape[0]} : Shape{shape[0], 1};
}

Shape shape_as(Kind kind, int rows, int cols) {
  if (rank_of(kind) == 2) return {rows, cols};
  return rank_of(kind) == 1 ? Shape{rows * cols} : Shape{};
}

/// Element (i, j) of a packed triangle lies i places after this.
std::size_t packed_column(int size, int j) { return triangle_size(size) - triangle_size(size - j) - j; }

}  // namespace

RealMatrix::RealMatrix(int rows, int cols, Reals elements)
    : value_(Kind::Matrix, {rows, cols}, std::vector<Real>(elements.begin(), elements.end())) {}

RealMatrix::RealMatrix(const Value& value) : value_(value.reshaped(Kind::Matrix, matrix_shape(value))) {}

Value RealMatrix::as(Kind kind) const { return value_.reshaped(kind, shape_as(kind, rows(), cols())); }

Real sum_of_squares(Reals values) {
  if (all_constant(values)) return dot(values, values);
  return sum_over(values.size(), [&](int k) { return square(values[k]); });
}

RealMatrix identity(int size) {
  RealMatrix result(size, size);
  for (int i = 0; i < size; ++i) result.set(i, i, 1.0);
  return result;
}

RealMatrix transposed(const RealMatrix& a) {
  if (a.rows() == 1) return RealMatrix(a.as(Kind::Vector));
  if (a.cols() == 1) return RealMatrix(a.as(Kind::RowVector));
  return tabulate(a.cols(), a.rows(), [&](int i, int j) { return a(j, i); });
}

RealMatrix submatrix(const RealMatrix& a, int top, int left, int rows, int cols) {
  return tabulate(rows, cols, [&](int i, int j) { return a(top + i, left + j); });
}

RealMatrix side_by_side(const RealMatrix& left, const RealMatrix& right) {
  return tabulate(left.rows(), left.cols() + right.cols(),
                  [&](int i, int j) { return j < left.cols() ? left(i, j) : right(i, j - left.cols()); });
}

RealMatrix upper_triangle(const RealMatrix& a) {
  return tabulate(a.rows(), a.cols(), [&](int i, int j) { return j < i ? Real(0.0) : a(i, j); });
}

RealMatrix mirrored(const RealMatrix& a) { return tabulate_symmetric(a.rows(), a); }

RealMatrix operator+(const RealMatrix& a, const RealMatrix& b) {
  return tabulate(a.rows(), a.cols(), [&](int i, int j) { return a(i, j) + b(i, j); });
}

RealMatrix operator-(const RealMatrix& a, const RealMatrix& b) {
  return tabulate(a.rows(), a.cols(), [&](int i, int j) { return a(i, j) - b(i, j); });
}

RealMatrix operator*(Real factor, const RealMatrix& a) {
  return tabulate(a.rows(), a.cols(), [&](int i, int j) { return sparse_product(factor, a(i, j)); });
}

bool lies_by_columns(const RealMatrix& a) {
  const auto steps_back = [](Reals x) {
    std::size_t count = 0;
    NodeId last = 0;
    for (const Real element : x) {
      if (!element.is_constant()) count += std::exchange(last, element.node()) > element.node();
    }
    return count;
  };
  return !a.is_constant() && steps_back(transposed(a).reals()) < steps_back(a.reals());
}

bool is_lower_triangular(const RealMatrix& a) {
  const int cols = a.cols();
  for (int i = 0; i < std::min(a.rows(), cols); ++i) {
    const double* const row = as_doubles(a.row(i)).data();
    int j = i + 1;
    for (; j + int{simd::kWidth} <= cols; j += simd::kWidth) {
      if (!simd::all(simd::load(row + j) == 0)) return false;
    }
    if (!std::all_of(row + j, row + cols, [](double x) { return x == 0; })) return false;
  }
  return true;
}

std::vector<Real> pack_lower(const RealMatrix& a, Reals after) {
  const int size = a.rows();
  const std::size_t step = a.cols();
  const Reals elements = a.reals();
  std::vector<Real> packed(triangle_size(size) + after.size());
  for_each_lower_run(size, [&](int j, int begin, int end) {
    Real* const column = &packed[packed_column(size, j)];
    for (int i = begin; i < end; ++i) column[i] = elements[i * step + j];
  });
  std::ranges::copy_backward(after, packed.end());
  return packed;
}

RealMatrix unpack_lower(int size, Reals packed) {
  RealMatrix result(size, size);
  const std::span<Real> elements = result.mutable_reals();
  for_each_lower_run(size, [&](int j, int begin, int end) {
    const Real* const column = &packed[packed_column(size, j)];
    for (int i = begin; i < end; ++i) elements[static_cast<std::size_t>(i) * size + j] = column[i];
  });
  return result;
}

RealMatrix unpack_symmetric(int size, Reals packed) {
  RealMatrix result = unpack_lower(size, packed);
  Real* const elements = result.mutable_reals().data();
  for (int j = 0; j < size; ++j)
    std::copy_n(&packed[packed_column(size, j) + j], size - j, elements + j * (size + std::size_t{1}));
  return result;
}

std::vector<Real> concatenated(Reals first, Reals second) {
  std::vector<Real> result;
  result.reserve(first.size() + second.size());
  for (const Reals part : {first, second}) result.insert(result.end(), part.begin(), part.end());
  return result;
}

ComplexMatrix ComplexMatrix::of(const Value& value) {
  const Shape shape = matrix_shape(value);
  return of(shape[0], shape[1], value.reals());
}

ComplexMatrix ComplexMatrix::of(int rows, int cols, Reals parts) {
  const auto part = [&](int which) {
    return tabulate(rows, cols, [&](int i, int j) { return parts[2 * (i * cols + j) + which]; });
  };
  return {part(0), part(1)};
}

std::vector<Real> ComplexMatrix::interleaved() const {
  std::vector<Real> parts(2 * real.reals().size());
  for (std::size_t k = 0; k < parts.size(); ++k) parts[k] = (k % 2 == 0 ? real : imaginary)[k / 2];
  return parts;
}

Value ComplexMatrix::as(Kind kind) const {
  return {kind, shape_as(kind, real.rows(), real.cols()), interleaved()};
}

ComplexMatrix transposed(const ComplexMatrix& a) { return {transposed(a.real), transposed(a.imaginary)}; }

}  // namespace stanc
