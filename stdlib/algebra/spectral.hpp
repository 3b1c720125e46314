// Decompositions whose derivatives are taken in complex arithmetic. A real matrix has a zero imaginary part.
// The free phase of each complex vector is fixed by making its largest element real and positive.
#pragma once

#include <cstdint>
#include <vector>

#include "algebra/real_matrix.hpp"

namespace stanc {

enum class Decomposition : std::uint8_t {
  /// Eigenvectors of unit length, and eigenvalues.
  Eigen,
  /// The same for a Hermitian matrix, in ascending order.
  HermitianEigen,
  /// U and T, where A = U T U*.
  Schur,
  /// The thin U, the singular values and the thin V.
  SingularValues,
  /// One factor, the Moore-Penrose inverse of a real matrix.
  PseudoInverse,
};

/// All factors are NaN if the matrix is not finite or the iteration does not converge.
std::vector<ComplexMatrix> decompose(Decomposition which, const ComplexMatrix& a, bool is_real);

}  // namespace stanc
