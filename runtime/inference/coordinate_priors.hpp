// Restates the priors that a log density noted as priors of single coordinates, each given the others that it
// reads.
#pragma once

#include <cstdint>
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

/// At most one for each coordinate. They may depend on each other in cycles. It adds nodes to the graph.
std::vector<CoordinatePrior> find_coordinate_priors(Recording& log_density);

}  // namespace stanc
