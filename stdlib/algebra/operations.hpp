// Linear algebra on RealMatrix. Small cases are formulas, which the tape batches; the rest are blocks.
#pragma once

#include <optional>
#include <string_view>

#include "algebra/real_matrix.hpp"

namespace stanc {

/// Up to this size an operation is written out as scalar nodes.
inline constexpr int kLargestFormula = 4;

/// dot(), without the terms that a triangular or sparse operand makes zero.
Real inner_product(Reals a, Reals b);
RealMatrix operator*(const RealMatrix& a, const RealMatrix& b);
/// a b, if `a` is data that is mostly zeros and `b` varies.
std::optional<RealMatrix> product_with_sparse_data(const RealMatrix& a, const RealMatrix& b);
/// a a', with equal nodes on both sides of the diagonal.
RealMatrix times_own_transpose(const RealMatrix& a);

/// The lower factor. Rejects a matrix that is not symmetric and positive definite.
RealMatrix cholesky_factor(const RealMatrix& a, std::string_view name);
/// The log determinant of `factor` times its transpose.
Real log_determinant_from_factor(const RealMatrix& factor);
/// L^-1 b, where L is the lower triangle of `lower`.
RealMatrix solve_lower(const RealMatrix& lower, const RealMatrix& b);
/// L'^-1 b
RealMatrix solve_lower_transposed(const RealMatrix& lower, const RealMatrix& b);

/// a^-1 b
RealMatrix solve_general(const RealMatrix& a, const RealMatrix& b);
Real determinant(const RealMatrix& a);
Real log_abs_determinant(const RealMatrix& a);
RealMatrix matrix_exponential(const RealMatrix& a);

struct QrFactors {
  RealMatrix q;
  /// Its diagonal is not negative.
  RealMatrix r;
};
QrFactors thin_qr(const RealMatrix& a);
QrFactors full_qr(const RealMatrix& a);

struct SymmetricEigensystem {
  RealMatrix vectors;
  /// Ascending.
  RealMatrix values;
};
SymmetricEigensystem symmetric_eigensystem(const RealMatrix& a);

}  // namespace stanc
