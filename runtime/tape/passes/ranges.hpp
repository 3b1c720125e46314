#pragma once

#include <cmath>
#include <vector>

#include "graph/graph.hpp"

namespace stanc {

/// A closed interval that holds a value unless it is NaN.
struct Range {
  double low = -INFINITY;
  double high = INFINITY;
};

/// The range of each node at points that pass the checks of earlier nodes. Ranges are worked out only as far
/// as the latest node asked about.
class Ranges {
 public:
  explicit Ranges(const Graph& graph) : graph_(graph) {}

  /// Before the node's own checks.
  Range unchecked(NodeId id);
  Range operator()(Real x);

 private:
  Range compute(NodeId id);

  const Graph& graph_;
  std::vector<Range> ranges_;
};

}  // namespace stanc
