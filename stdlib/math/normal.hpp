// For formulas in which the normal's tail would cancel against its density.
#pragma once

#include "graph/real.hpp"

namespace stanc {

/// log_Phi(x) + x^2 / 2 below 0, and log_Phi(x) above.
Real log_scaled_Phi(Real x);

}  // namespace stanc
