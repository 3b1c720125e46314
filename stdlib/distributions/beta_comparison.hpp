// The tails of the beta-binomial and beta negative binomial distributions.
#pragma once

#include "graph/real.hpp"

namespace stanc {

/// The log odds that X > Y, for independent X ~ beta(a, b) and Y ~ beta(c, d). It has first derivatives.
Real beta_exceeds_log_odds(Real a, Real b, Real c, Real d);

}  // namespace stanc
