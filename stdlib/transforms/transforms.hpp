// The constraints of declarations, and Stan's maps between constrained values and unconstrained coordinates.
// Coordinates are in Stan's order: arrays by rows, matrices by columns, a real part before its imaginary
// part. Tuples are the caller's to take apart; in an array of tuples Stan orders coordinates element by
// element.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/value.hpp"

namespace stanc {

class Registry;

enum class ConstraintKind : std::uint8_t {
  None,
  /// Uses `lower`, `upper` or both.
  Bounds,
  /// Uses `offset`, `multiplier` or both.
  Affine,
  Ordered,
  PositiveOrdered,
  Simplex,
  UnitVector,
  /// Of a vector or a matrix.
  SumToZero,
  CholeskyFactorCorr,
  CholeskyFactorCov,
  CorrMatrix,
  CovMatrix,
  ColumnStochastic,
  RowStochastic,
};

struct Constraint {
  ConstraintKind kind = ConstraintKind::None;
  /// Each is a scalar, or has the shape of the value or of its trailing dimensions.
  std::optional<Value> lower = {};
  std::optional<Value> upper = {};
  std::optional<Value> offset = {};
  std::optional<Value> multiplier = {};
};

/// Throws EvaluationError for a shape that the constraint cannot have, such as a simplex of no elements.
std::size_t unconstrained_size(ConstraintKind constraint, Kind kind, const Shape& shape);

/// Takes unconstrained_size() Reals from the front of `coordinates`. Adds the log of the Jacobian's
/// determinant to `log_jacobian` unless that is null.
Value constrain(const Constraint& constraint, Kind kind, const Shape& shape, Reals& coordinates,
                Real* log_jacobian);

/// The inverse, which appends to `coordinates`. It checks the value first, as check_constraint() does.
/// Constants read back from a file have `rounding`, their largest relative error, so that a simplex, say,
/// need only nearly sum to one.
void unconstrain(const Constraint& constraint, const Value& value, std::string_view name,
                 std::vector<Real>& coordinates, double rounding = 0);

/// Moves constants that such rounding may have put on or past the edge of the constraint to just inside it,
/// where they have finite coordinates, and leaves all others. Where the bounds themselves are uncertain,
/// `possible` has others that the value may have met.
Value move_inside(const Constraint& constraint, const Value& value, double rounding,
                  std::span<const Constraint> possible = {});

/// Throws Rejection("sigma[2] is -1, but must be at least 0") for constants; on nodes it records the checks.
void check_constraint(const Constraint& constraint, const Value& value, std::string_view name);

/// The _constrain, _unconstrain and _jacobian functions.
void add_transforms(Registry& registry);

}  // namespace stanc
