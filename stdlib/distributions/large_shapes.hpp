// Plain formulas for densities optimise far better than careful ones, but cancel at large shapes. Where a
// shape is a parameter, a density is therefore the sum of both: the plain formula, weighted by 0 at a large
// shape, and one of the functions here, which are 0 at a moderate one and then cost little.
#pragma once

#include "graph/real.hpp"

namespace stanc {

/// Below this shape or count, a plain formula is right to 1e-9.
inline constexpr double kLargeShape = 1e5;

/// Whether a shape is a constant at which the plain formula will do.
constexpr bool is_moderate(Real shape) { return shape.constant() < kLargeShape; }

/// 0 if x >= bound and otherwise 1, to choose between two forms that agree at the bound. A comparison would
/// make the optimiser keep every digit of x.
Real first_form_below(Real x, Real bound);

/// 1 below kLargeShape, and otherwise 0.
inline Real plain_weight(Real shape) { return first_form_below(shape, kLargeShape); }

/// weight * term, and 0 for a weight that is the constant 0, whatever the term.
inline Real weighted(Real weight, Real term) {
  return weight.is_constant() ? select(weight, term, 0.0) : weight * term;
}

// Each of these is 0 unless its first argument is large.

/// log(x^a exp(-x) / Gamma(a))
Real large_gamma_kernel(Real a, Real x);
/// The same at x = total * share.
Real large_share_kernel(Real total, Real a, Real share);
/// The log density of a beta distribution, where total = a + b.
Real large_beta_density(Real total, Real a, Real b, Real y);
/// log(B(a + c, b + d) / (B(a, b) B(c, d)))
Real large_beta_overlap(Real size, Real a, Real b, Real c, Real d);

/// log(y) - log(scale), with all its digits near 0 where the shape that multiplies it is large.
Real log_ratio_for(Real shape, Real y, Real scale);

}  // namespace stanc
