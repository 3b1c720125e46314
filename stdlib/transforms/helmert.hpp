// The Helmert basis H: n orthonormal vectors that span the vectors of n + 1 elements that sum to zero.
#pragma once

#include "algebra/real_matrix.hpp"

namespace stanc {

/// Multiplies each row by H, which adds an element.
RealMatrix expand_rows_to_zero_sum(const RealMatrix& free);
/// Multiplies each row by H', which is the inverse for rows that sum to zero.
RealMatrix reduce_rows_from_zero_sum(const RealMatrix& x);

}  // namespace stanc
