// Restates the priors that a log density noted as priors of single coordinates, each given the others that it
// reads.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/recording.hpp"

namespace stanc {

struct CoordinatePrior {
  NodeId coordinate;
  Real location;
  /// Never a constant.
  Real scale;
  /// Equal for priors with the same scale, or the same matrix.
  std::uint64_t family;
};

/// The coordinate that a node is: as it stands, or as the log of a positive parameter.
std::optional<NodeId> coordinate_of(const Graph& graph, Real x);

/// At most one for each coordinate. They may depend on each other in cycles. It adds nodes to the graph.
std::vector<CoordinatePrior> find_coordinate_priors(Recording& log_density);

}  // namespace stanc
