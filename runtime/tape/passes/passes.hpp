// The passes over a log density's graph, in the order in which they run. They rewrite it in place.
#pragma once

#include <vector>

#include "tape/passes/roots.hpp"

namespace stanc {

/// Cancels inverse functions, as in log(exp(x)), turns x * x into a square, and lets powers go
/// through exp and log.
void simplify(Graph& graph, const std::vector<bool>& exact);

/// Removes the checks that cannot fail, and those whose failure makes the target NaN or infinite.
void drop_checks(Graph& graph, const Roots& roots);

/// Rewrites the target as a weighted sum of as few nodes as it can: linear arithmetic becomes weights, shared
/// factors are taken out and, with `collapse_squares`, sums of squares shrink by QR.
void split_target(Graph& graph, Roots& roots, bool collapse_squares);

/// Turns trees of additions into Linear nodes.
void flatten_linear(Graph& graph, const Roots& roots, const std::vector<bool>& exact);

}  // namespace stanc
