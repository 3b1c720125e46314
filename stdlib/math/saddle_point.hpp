// Densities in a form that holds at any shape. Plain formulas add terms of the size of shape * log(shape) to
// get one of the size of log(shape). This form takes the height of the peak and the fall from it apart, and
// neither cancels (Loader 2000, Fast and accurate computation of binomial probabilities).
#pragma once

#include "graph/real.hpp"
#include "math/dual.hpp"

namespace stanc {

/// log(x^a exp(-x) / Gamma(a)), given x - a as well. The slope is that in a alone.
Dual log_gamma_kernel(Dual a, double x, double excess);
PackDual log_gamma_kernel(PackDual a, packs::Pack x, packs::Pack excess);

/// log(B(a + c, b + d) / (B(a, b) B(c, d)))
Dual log_beta_overlap(Dual a, Dual b, Dual c, Dual d);

/// log(1 + u) - u
double log1p_less_linear(double u);

/// log(t) - (t - 1), from log(t). No pass takes it apart.
Real log_fall(Real log_t);

}  // namespace stanc
