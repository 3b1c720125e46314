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

/// The range of each node at points that pass the checks of earlier nodes.
class Ranges {
 public:
  explicit Ranges(const Graph& graph);

  /// Before the node's own checks.
  Range unchecked(NodeId id) const { return id < ranges_.size() ? ranges_[id] : Range(); }
  Range operator()(Real x) const;

 private:
  Range compute(NodeId id) const;

  const Graph& graph_;
  std::vector<Range> ranges_;
};

}  // namespace stanc
