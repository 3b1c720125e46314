// The mass that a truncation with two bounds leaves of a built-in distribution.
#pragma once

#include <string_view>

#include "registry/registry.hpp"

namespace stanc {

/// log P(lower < Y <= upper), as a function of the two bounds and the parameters, all of them reals. Programs
/// cannot call it by name. Null unless the name is that of a built-in distribution with log tails.
const Overload* log_mass_between(std::string_view distribution);

}  // namespace stanc
