// The components of a term that does not compare its observation with anything.
#pragma once

#include <optional>
#include <vector>

#include "workflow/laws/structure.hpp"

namespace stanc::laws {

/// A component before it is known to be whole.
struct Piece {
  Component component = {};
  /// Those that gave its draws.
  std::vector<const factors::DensityRow*> rows = {};
  bool is_censored = false;
  bool has_jacobian = false;
};

/// exp(term) as a sum of pieces. Throws Undrawable.
std::vector<Piece> split_into_pieces(TermAlgebra& terms, const Outcome& outcome, Real term);

/// Confines a component of one scalar draw to an interval of that draw. Throws Undrawable for any other.
void confine(Component& component, const Interval<Real>& interval);

Interval<Real> intersection(const Interval<Real>& a, const Interval<Real>& b);

/// Whether two rows are of the same distribution with the same parameters.
bool share_distribution(const factors::Trace& trace, const factors::DensityRow& a,
                        const factors::DensityRow& b);

/// The rows of tails that a normaliser such as log_diff_exp(lcdf, lcdf) is made of.
std::vector<const factors::DensityRow*> tails_in(const TermAlgebra& terms, Real normaliser);

}  // namespace stanc::laws
