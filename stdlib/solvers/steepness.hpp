// How long a step can be before the curves of a function, which depend on time alone, could hide a pulse.
//
// Over a step of 1 / steepness, no exponent or argument of a sine or sigmoid changes by more than 1, and no
// divisor or base of a logarithm, root or power by more than half of itself. Each curve is then close to a
// polynomial of low degree, whose size the step's samples show.
#pragma once

#include <memory>

#include "graph/recording.hpp"
#include "solvers/motion.hpp"

namespace stanc::solvers {

/// The inputs are the graph's, at the start of the step, and then the longest that the step could be. The
/// output is the steepness, or is not finite if there is no bound. Null without curves.
std::shared_ptr<const Recording> record_steepness(const Graph& graph, Motions& motions, Reals curves);
bool reads_parameters(const Recording& steepness);

}  // namespace stanc::solvers
