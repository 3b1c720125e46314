// Log probabilities that have no closed form, or whose closed form cancels in the tails. Each has first
// derivatives in every argument.
#pragma once

#include "graph/real.hpp"

namespace stanc {

/// log(Phi(upper) - Phi(lower))
Real log_normal_interval(Real lower, Real upper);

/// The log of Phi(z) less the distribution function of a standard normal plus an exponential.
Real log_exp_mod_normal_excess(Real z, Real rate);
/// The log of that distribution function.
Real log_exp_mod_normal_cdf(Real z, Real rate);

/// The log of the standard skew-normal distribution function.
Real log_skew_normal_cdf(Real z, Real shape);

/// The log of the integral of exp(concentration (cos t - 1)) from `from` to `to`, at most one turn further
/// on.
Real log_von_mises_arc(Real from, Real to, Real concentration);

}  // namespace stanc
