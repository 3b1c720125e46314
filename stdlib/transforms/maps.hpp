// The transforms of one scalar, vector or matrix. Vectors are columns.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "algebra/real_matrix.hpp"
#include "transforms/transforms.hpp"

namespace stanc {

/// The summands of a log Jacobian.
using JacobianTerms = std::vector<Real>;

/// For the constraints that act on each element alone: None, Bounds and Affine.
Value constrain_elements(const Constraint& constraint, const Value& free, JacobianTerms& terms);
Value unconstrain_elements(const Constraint& constraint, const Value& value);
void check_elements(const Constraint& constraint, const Value& value, std::string_view name);
Value move_elements_inside(const Constraint& constraint, const Value& value, double rounding,
                           std::span<const Constraint> possible);

/// How far inside an edge a value is put: relative to the edge, and at least. The square of that is above
/// zero.
constexpr double kEdgeGap = 1e-12;
constexpr double kLeastEdgeGap = 1e-150;
inline double edge_gap(double edge) { return std::max(kEdgeGap * std::abs(edge), kLeastEdgeGap); }

struct Extent {
  int rows;
  int cols;
};

/// A constraint on a whole vector or matrix.
struct StructureMap {
  /// The size of the free value for a constrained one. Throws EvaluationError if there can be none.
  Extent (*free_extent)(Extent extent);
  RealMatrix (*constrain)(const RealMatrix& free, Extent extent, JacobianTerms& terms);
  RealMatrix (*unconstrain)(const RealMatrix& x);
  void (*check)(const RealMatrix& x, std::string_view name);
};

/// Null for a constraint that acts on each element alone.
const StructureMap* structure_map(ConstraintKind constraint, Kind kind);
RealMatrix move_structure_inside(ConstraintKind constraint, const RealMatrix& x, double rounding);

/// Of a vector or matrix, or of each one in an array.
Extent extent_of(Kind kind, const Shape& shape);
/// "x[2, 3]", for a flat position in something of that shape.
std::string element_name(std::string_view name, const Shape& shape, std::size_t index);
/// The vector or matrix at a flat position in an array of them.
RealMatrix matrix_at(const Value& array, std::size_t index);

/// The Cholesky factor of the correlation matrix whose canonical partial correlations are the hyperbolic
/// tangents of the elements below the diagonal of `angles`.
RealMatrix correlation_factor(const RealMatrix& angles);
/// The factor times its transpose, with exact ones on the diagonal.
RealMatrix correlation_matrix(const RealMatrix& factor);

}  // namespace stanc
