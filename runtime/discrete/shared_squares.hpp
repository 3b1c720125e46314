// Shrinks a Gaussian likelihood whose rows all read the same ints, before each entry of a table repeats it.
#pragma once

#include <vector>

#include "discrete/rows.hpp"

namespace stanc::discrete {

/// Replaces terms weight × (r / s)² that have one scope and one s by fewer, as collapse_squares() does. So
/// a regression on z[k] × b[k] has a row for each k. `target` is the sum of the terms. It records new nodes.
void shrink_shared_squares(const Graph& graph, Real target, Scopes& scopes, std::vector<Clause>& clauses);

}  // namespace stanc::discrete
