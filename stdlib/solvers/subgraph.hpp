// Takes a part of one recording into another.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace stanc::solvers {

/// Marks the nodes, and all that they depend on, short of those that are `given`.
std::vector<bool> ancestors(const Graph& graph, Reals nodes, const std::vector<bool>& given = {});

/// The counterparts of a graph's nodes in the current recording.
class Subgraph {
 public:
  enum class Checks : bool { Drop, Keep };

  /// `inputs` begins with the counterparts of the graph's inputs.
  Subgraph(const Graph& graph, Reals inputs);

  /// Records the marked nodes. Their other operands must have counterparts already.
  void copy(const std::vector<bool>& marks, Checks checks);
  void set(Real node, Real counterpart) { copies_[node.node()] = counterpart; }
  /// 0 for a node that has none.
  Real operator()(Real x) const { return x.is_constant() ? x : copies_[x.node()]; }
  std::vector<Real> operator()(Reals all) const;

 private:
  const Graph& graph_;
  std::vector<Real> copies_;
};

}  // namespace stanc::solvers
