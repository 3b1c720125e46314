// The values of the nodes that depend on data alone.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/graph.hpp"

namespace stanc::factors {

/// The graph may go on growing. Nothing is computed until it is asked for.
class KnownValues {
 public:
  /// `data` are the values of the graph's last inputs.
  KnownValues(const Graph& graph, Doubles data);

  /// A constant, or else `x` itself.
  Real operator()(Real x);

 private:
  void compute(NodeId id);

  const Graph& graph_;
  /// A node where the value is not known.
  std::vector<Real> values_;
  std::vector<Real> operands_;
};

}  // namespace stanc::factors
