// Which elements of the data are only limits of what was observed.
#pragma once

#include <map>

#include "analysis/outcomes.hpp"
#include "factors/factors.hpp"

namespace stanc {

/// For each input of the trace whose likelihood is a tail at its value or its log, or the difference from a
/// tail at other data: the range in which the true value lies.
std::map<NodeId, Outcome> censored_elements(const factors::Factors& factors);

}  // namespace stanc
