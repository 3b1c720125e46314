// Stan's values: scalars, containers and tuples of Real.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "graph/real.hpp"

namespace stanc {

/// What a value is, once any array dimensions are taken off.
enum class Kind : std::uint8_t {
  Int,
  Real,
  Complex,
  Vector,
  RowVector,
  Matrix,
  ComplexVector,
  ComplexRowVector,
  ComplexMatrix,
  Tuple,
};

constexpr bool is_complex(Kind kind) {
  return kind == Kind::Complex || (kind >= Kind::ComplexVector && kind <= Kind::ComplexMatrix);
}
/// The kind's own dimensions: 2 for matrices, 1 for vectors, else 0.
constexpr int rank_of(Kind kind) {
  if (kind == Kind::Matrix || kind == Kind::ComplexMatrix) return 2;
  return kind <= Kind::Complex || kind == Kind::Tuple ? 0 : 1;
}

/// Array dimensions first, then a vector's length or a matrix's rows and columns.
class Shape {
 public:
  static constexpr int kMaxRank = 11;
  /// The most scalars that one value may hold.
  static constexpr std::size_t kMaxCount = 250'000'000;

  Shape() = default;
  Shape(std::initializer_list<int> dims) : Shape(std::span<const int>(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int> dims);

  int rank() const { return rank_; }
  int operator[](int axis) const { return dims_[axis]; }
  int& operator[](int axis) { return dims_[axis]; }
  const int* begin() const { return dims_.data(); }
  const int* end() const { return dims_.data() + rank_; }
  /// Throws EvaluationError for a negative size, or past kMaxRank.
  void push_back(int dim);

  /// The product of the dimensions. Throws EvaluationError past kMaxCount.
  std::size_t count() const;
  Shape first(int axes) const { return Shape(std::span<const int>(begin(), axes)); }
  Shape without_first(int axes) const { return Shape(std::span<const int>(begin() + axes, end())); }
  friend Shape operator+(Shape outer, const Shape& inner);
  friend bool operator==(const Shape& a, const Shape& b);

 private:
  std::array<int, kMaxRank> dims_{};
  int rank_ = 0;
};

/// Elements are stored flat with the last index fastest, so matrices are row-major; a complex element is
/// two Reals. Copies, elements and slices share the buffer until one is written to. An array of tuples is
/// stored as a tuple of arrays: each field's shape begins with the array's dimensions. Indices count from 0
/// and are the caller's to check.
class Value {
 public:
  Value() = default;
  Value(Real scalar) : scalar_(scalar) {}
  /// Filled with `fill`.
  Value(Kind kind, const Shape& shape, Real fill = 0.0);
  /// Takes over `reals`, whose length must fit the shape.
  Value(Kind kind, const Shape& shape, std::vector<Real> reals);

  static Value integer(Real scalar);
  static Value complex(Real real, Real imaginary);
  static Value vector(std::vector<Real> reals);
  static Value tuple(std::vector<Value> fields, const Shape& array_shape = {});
  /// An array of one or more values of one kind. Throws EvaluationError if their shapes differ.
  static Value array(std::span<const Value> elements);

  Kind kind() const { return kind_; }
  const Shape& shape() const { return shape_; }
  int array_rank() const { return shape_.rank() - rank_of(kind_); }
  /// A lone int or real.
  bool is_scalar() const { return shape_.rank() == 0 && kind_ <= Kind::Real; }
  /// The first dimension.
  int size() const { return shape_[0]; }
  /// Of a matrix, vector or row vector, or of the elements of an array of them.
  int rows() const;
  int cols() const;

  /// A lone int or real's value.
  Real scalar() const { return scalar_; }
  /// Every Real, a scalar's too; none for a tuple. Valid while this object lives unchanged.
  Reals reals() const { return {buffer_ ? buffer_.get() : &scalar_, count_}; }
  /// Copies the elements first if they are shared.
  std::span<Real> mutable_reals();
  /// An element of a real matrix.
  Real operator()(int row, int col) const { return buffer_[static_cast<std::size_t>(row) * shape_[1] + col]; }

  const std::vector<Value>& fields() const { return fields_; }
  std::vector<Value>& fields() { return fields_; }

  /// A view without the first dimension: an array's element, a matrix's row or a vector's scalar.
  Value operator[](int index) const;
  /// A view of `length` positions along the first dimension.
  Value slice(int start, int length) const;
  /// The same Reals under another kind and shape, which must hold as many.
  Value reshaped(Kind kind, const Shape& shape) const;
  /// Gives a view its own buffer, so that later writes to the container it came from need not copy that.
  void unshare();

  bool is_constant() const;
  /// Appends every Real, field by field for a tuple.
  void flatten_into(std::vector<Real>& out) const;
  /// The inverse: a value like this one, holding Reals taken from the front of `source`.
  Value refilled(Reals& source) const;

 private:
  Shape shape_;
  Kind kind_ = Kind::Real;
  std::uint32_t count_ = 1;
  Real scalar_;
  std::shared_ptr<Real[]> buffer_;
  std::vector<Value> fields_;
};

}  // namespace stanc
