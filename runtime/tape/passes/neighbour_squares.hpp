#pragma once

#include <vector>

#include "tape/passes/collapse_squares.hpp"

namespace stanc {

/// Makes one block of Σ weight × (a - b)² over many irregular pairs of few nodes, as in a spatial prior. A
/// kernel would spend most of its time on gathering and scattering in turn, which the block does at once. It
/// takes rows that `collapsed` has left, and records a term for that.
void join_neighbour_squares(const Graph& graph, const Roundings& roundings, const std::vector<Term>& rows,
                            CollapsedSquares& collapsed);

}  // namespace stanc
