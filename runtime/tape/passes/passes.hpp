// The passes over a log density's graph, in the order in which they run. They rewrite it in place, and
// take apart only the nodes that `roundings` leaves free.
#pragma once

#include "tape/passes/roots.hpp"
#include "tape/passes/sensitivity.hpp"

namespace stanc {

/// Cancels inverse functions, as in log(exp(x)), turns x * x into a square, and lets powers go
/// through exp and log. Where exp(x) would underflow or overflow, log(exp(x)) thus gets its true value.
void simplify(Graph& graph, const Roundings& roundings);

/// Removes the checks that cannot fail, and those whose failure makes the target NaN or infinite.
void drop_checks(Graph& graph, const Roots& roots);

/// Turns recurrences of log_sum_exp over sums into blocks that work on probabilities. If it finds any, all
/// nodes get new numbers.
void rescale_chains(Graph& graph, Roots& roots, Roundings& roundings);

/// Rewrites the target as a weighted sum of as few nodes as it can: linear arithmetic becomes weights, shared
/// factors are taken out and, with `collapse_squares`, sums of squares shrink by QR.
void split_target(Graph& graph, Roots& roots, const Roundings& roundings, bool collapse_squares);

/// Turns trees of additions into Linear nodes.
void flatten_linear(Graph& graph, const Roots& roots, const Roundings& roundings);

}  // namespace stanc
