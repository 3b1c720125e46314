// What functions and declarations may demand of a vector or matrix. `name` says which one in messages.
// A wrong size throws EvaluationError; a wrong value is a Rejection, or a recorded check.
#pragma once

#include <cstddef>
#include <string_view>

#include "algebra/real_matrix.hpp"

namespace stanc {

/// How far Stan lets a sum, a norm or a mirrored element be from its ideal.
inline constexpr double kConstraintTolerance = 1e-8;

/// "<what> is 2, but must equal <other>, 3"
void require_size(std::size_t size, std::string_view what, std::size_t expected, std::string_view other);
void require_square(const RealMatrix& a, std::string_view name);
void require_same_shape(const RealMatrix& a, const RealMatrix& b);

/// That `actual`, described as "<quantity> <name>", is within the tolerance of `ideal`.
void require_near(Real actual, double ideal, std::string_view quantity, std::string_view name);
void require_symmetric(const RealMatrix& a, std::string_view name);
void require_lower_triangular(const RealMatrix& a, std::string_view name);
/// Lower triangular with a positive diagonal, and no wider than tall.
void require_cholesky_factor(const RealMatrix& a, std::string_view name);
void require_unit_diagonal(const RealMatrix& a, std::string_view name);
void require_simplex(Reals x, std::string_view name);

}  // namespace stanc
