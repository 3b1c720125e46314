// What the multivariate distributions share: vectorised and matrix arguments, and standard draws.
#pragma once

#include <cstdint>
#include <string_view>

#include "algebra/real_matrix.hpp"

namespace stanc {

/// An array of vectors or row vectors, or a single one that stands for any number of copies.
class Vectors {
 public:
  explicit Vectors(const Value& value) : value_(value) {}

  bool is_array() const { return value_.array_rank() > 0; }
  int count() const { return is_array() ? value_.size() : 1; }
  int length() const { return value_.shape()[value_.array_rank()]; }
  Reals reals() const { return value_.reals(); }
  Reals operator[](int index) const {
    return is_array() ? reals().subspan(static_cast<std::size_t>(index) * length(), length()) : reals();
  }

 private:
  const Value& value_;
};

/// How many pairs there are. Throws EvaluationError unless the sizes agree.
int count_pairs(const Vectors& variates, const Vectors& parameters);

/// How a positive definite matrix is given.
enum class MatrixForm : std::uint8_t { Whole, CholeskyFactor };

/// The checked Cholesky factor of a matrix argument.
RealMatrix factor_of(const Value& matrix, MatrixForm form, std::string_view name);

Real draw_standard_normal();
/// The logarithm of a gamma variate of unit scale, which does not underflow for small shapes.
Real draw_log_gamma(Real shape);

}  // namespace stanc
