// Matrix division, inverses and determinants.
#include "algebra/algebra.hpp"
#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// Returns divisor^-1 b.
using Solver = RealMatrix (*)(const RealMatrix& divisor, const RealMatrix& b);

RealMatrix solve_positive_definite(const RealMatrix& a, const RealMatrix& b) {
  const RealMatrix factor = cholesky_factor(a, "the divisor");
  return solve_lower_transposed(factor, solve_lower(factor, b));
}

RealMatrix solve_transposed(const RealMatrix& a, const RealMatrix& b) {
  return solve_general(transposed(a), b);
}

Implementation left_division(Solver solve) {
  return [=](const Call& call) {
    return solve(RealMatrix(call[0]), RealMatrix(call[1])).as(call.result_type.kind);
  };
}

/// b / a is (a'^-1 b')'.
Implementation right_division(Solver solve_by_transpose) {
  return [=](const Call& call) {
    return transposed(solve_by_transpose(RealMatrix(call[1]), transposed(RealMatrix(call[0]))))
        .as(call.result_type.kind);
  };
}

/// x a = b as a real system of twice the size: (Re x, Im x) [Re a, Im a; -Im a, Re a] = (Re b, Im b).
Value divide_complex(const Call& call) {
  const ComplexMatrix b = ComplexMatrix::of(call[0]);
  const ComplexMatrix a = transposed(ComplexMatrix::of(call[1]));
  const int size = a.real.rows();
  require_square(a.real, "the divisor");
  require_size(b.real.cols(), "the size of the dividend", size, "the size of the divisor");
  const RealMatrix system = side_by_side(transposed(side_by_side(a.real, -1.0 * a.imaginary)),
                                         transposed(side_by_side(a.imaginary, a.real)));
  const RealMatrix x = transposed(solve_transposed(system, transposed(side_by_side(b.real, b.imaginary))));
  return ComplexMatrix{submatrix(x, 0, 0, x.rows(), size), submatrix(x, 0, size, x.rows(), size)}.as(
      call.result_type.kind);
}

Value inverse_from_factor(const RealMatrix& factor) {
  return mirrored(solve_lower_transposed(factor, solve_lower(factor, identity(factor.rows())))).as();
}

}  // namespace

void add_matrix_division(Registry& registry) {
  constexpr std::string_view kLeft = "matrix, T => T for T in vector|matrix";
  registry.add("mdivide_left", kLeft, left_division(solve_general));
  registry.add("mdivide_left_spd", kLeft, left_division(solve_positive_definite));
  registry.add("mdivide_left_tri_low", kLeft, left_division(solve_lower));

  constexpr std::string_view kRight = "T, matrix => T for T in row_vector|matrix";
  registry.add("mdivide_right", kRight, right_division(solve_transposed));
  registry.add("mdivide_right", "T, complex_matrix => T for T in complex_row_vector|complex_matrix",
               divide_complex);
  registry.add("mdivide_right_spd", kRight, right_division(solve_positive_definite));
  registry.add("mdivide_right_tri_low", kRight, right_division(solve_lower_transposed));

  registry.add("inverse", "matrix => matrix", [](const Call& call) {
    const RealMatrix a(call[0]);
    require_square(a, "the matrix");
    return solve_general(a, identity(a.rows())).as();
  });
  registry.add("inverse_spd", "matrix => matrix", [](const Call& call) {
    return inverse_from_factor(cholesky_factor(RealMatrix(call[0]), "the matrix"));
  });
  registry.add("chol2inv", "matrix => matrix", [](const Call& call) {
    const RealMatrix factor(call[0]);
    require_square(factor, "the factor");
    require_lower_triangular(factor, "the factor");
    return inverse_from_factor(factor);
  });

  registry.add("determinant", "matrix => real",
               [](const Call& call) -> Value { return determinant(RealMatrix(call[0])); });
  registry.add("log_determinant", "matrix => real",
               [](const Call& call) -> Value { return log_abs_determinant(RealMatrix(call[0])); });
  registry.add("log_determinant_spd", "matrix => real", [](const Call& call) -> Value {
    return log_determinant_from_factor(cholesky_factor(RealMatrix(call[0]), "the matrix"));
  });
}

}  // namespace stanc
