// Bringing vectors and matrices back from the edge of their constraint, where rounding can put them.
#include <algorithm>
#include <cmath>

#include "algebra/operations.hpp"
#include "graph/errors.hpp"
#include "transforms/maps.hpp"

namespace stanc {
namespace {

/// An element whose logarithm is a coordinate must not be zero.
Real above_zero(Real x) {
  return x.constant() >= 0 && x.constant() < kLeastEdgeGap ? Real(kLeastEdgeGap) : x;
}

RealMatrix without_ties(RealMatrix x, double rounding) {
  for (int i = 1; i < x.rows(); ++i) {
    const double previous = x[i - 1].constant();
    const double value = x[i].constant();
    // Earlier ties may each have pushed `previous` up by a gap.
    const double slack = 2 * rounding * std::abs(value) + i * edge_gap(value);
    if (value <= previous && value + slack >= previous) x.set(i, 0, previous + edge_gap(previous));
  }
  return x;
}

bool is_positive_definite(const RealMatrix& x) try {
  cholesky_factor(x, "");
  return true;
} catch (const Rejection&) {
  return false;
}

/// Shrinks all correlations by as little as will do, which keeps the diagonal and ignores the scales.
/// Rounding lowers an eigenvalue of the correlations by less than twice its relative error for each row.
RealMatrix positive_definite(const RealMatrix& x, double rounding) {
  if (is_positive_definite(x)) return x;
  const double most = 4 * x.rows() * (rounding + kEdgeGap);
  double shrinkage = std::max(kEdgeGap, rounding / 256);
  while (shrinkage <= most) {
    RealMatrix shrunk = tabulate(x.rows(), x.cols(),
                                 [&](int i, int j) { return i == j ? x(i, j) : x(i, j) / (1 + shrinkage); });
    if (is_positive_definite(shrunk)) return shrunk;
    shrinkage *= 2;
  }
  return x;
}

}  // namespace

RealMatrix move_structure_inside(ConstraintKind constraint, const RealMatrix& x, double rounding) {
  const auto with_positive = [&](const auto& is_chosen) {
    return tabulate(x.rows(), x.cols(),
                    [&](int i, int j) { return is_chosen(i, j) ? above_zero(x(i, j)) : x(i, j); });
  };
  switch (constraint) {
    case ConstraintKind::Ordered:
      return without_ties(x, rounding);
    case ConstraintKind::PositiveOrdered:
      return without_ties(with_positive([](int i, int) { return i == 0; }), rounding);
    case ConstraintKind::Simplex:
    case ConstraintKind::ColumnStochastic:
    case ConstraintKind::RowStochastic:
      return with_positive([](int, int) { return true; });
    case ConstraintKind::CholeskyFactorCorr:
    case ConstraintKind::CholeskyFactorCov:
      return with_positive([](int i, int j) { return i == j; });
    case ConstraintKind::CorrMatrix:
    case ConstraintKind::CovMatrix:
      return positive_definite(x, rounding);
    default:
      return x;
  }
}

}  // namespace stanc
