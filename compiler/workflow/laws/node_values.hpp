// One thread's values of a graph's nodes, computed in an order that the caller chooses.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "graph/graph.hpp"

namespace stanc::laws {

class NodeValues {
 public:
  explicit NodeValues(const Graph& graph) : graph_(graph), values_(graph.size()) {}

  double operator()(Real x) const { return x.is_constant() ? x.constant() : values_[x.node()]; }
  void set(NodeId node, double value) { values_[node] = value; }
  /// From the present values of its operands. A block sets its outputs. No check is made.
  void compute(NodeId node);

 private:
  const Graph& graph_;
  std::vector<double> values_;
  std::vector<double> operands_;
  std::unordered_map<NodeId, std::unique_ptr<Block>> blocks_;
};

}  // namespace stanc::laws
