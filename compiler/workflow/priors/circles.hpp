// Whether priors depend on each other in a circle.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.hpp"

namespace stanc::priors {

/// For each element of a parameter, what its prior reads. Other nodes read their operands.
using Parents = std::unordered_map<NodeId, std::vector<Real>>;

/// An element that depends on itself, if any does.
std::optional<NodeId> find_circle(const Graph& graph, const Parents& parents);

}  // namespace stanc::priors
