// Recognises the tests that end an iteration, such as Newton's method or the sum of a series. They are no
// switches: one pass more or less changes the result by about the tolerance, and what they compare is mostly
// rounding error, which changes sign without end.
#pragma once

#include <vector>

#include "solvers/motion.hpp"

namespace stanc::solvers {

/// The comparisons with a tolerance, from node `first` on, that belong to an iteration: three in a row from
/// one place in the source, each of which builds on a curve that was new in the one before and that the
/// results use. The test of each row of a table builds on nothing, and a countdown or a series of halvings
/// makes no new curve.
std::vector<NodeId> convergence_tests(const Graph& graph, Motions& motions, NodeId first, Reals results);

/// Whether the tests, which are sorted, reach the results only by choosing among iterates. A count of the
/// passes does jump.
bool only_choose_iterates(const Graph& graph, Motions& motions, const std::vector<NodeId>& tests,
                          Reals results);

}  // namespace stanc::solvers
