// Takes a part of one recording into another.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace stanc {

/// The results, the checked nodes and the blocks.
std::vector<Real> roots_of(const Graph& graph, Reals results);
/// Marks the nodes, and all that they depend on, short of those that are `given`.
std::vector<bool> ancestors(const Graph& graph, Reals nodes, const std::vector<bool>& given = {});

/// A copy with only what the outputs need, and no checks.
Recording needed_part(const Recording& whole);

/// The counterparts of a graph's nodes in the current recording.
class Subgraph {
 public:
  /// Inputs get their counterparts from set().
  explicit Subgraph(const Graph& graph) : graph_(graph), copies_(graph.size()) {}
  /// `inputs` begins with the counterparts of the graph's inputs, which must be its first nodes.
  Subgraph(const Graph& graph, Reals inputs);

  /// Records one node at the current site, and a block with its outputs. Inputs and outputs are left alone.
  void copy_node(NodeId id);
  /// Records the marked nodes. Their other operands must have counterparts already.
  void copy(const std::vector<bool>& marks);
  /// Those from `first` to just before `end`.
  void copy(const std::vector<bool>& marks, NodeId first, NodeId end);
  void copy_with_checks(const std::vector<bool>& marks);
  void copy_block(NodeId id);
  void set(Real node, Real counterpart) { copies_[node.node()] = counterpart; }
  /// 0 for a node that has none.
  Real operator()(Real x) const { return x.is_constant() ? x : copies_[x.node()]; }
  std::vector<Real> operator()(Reals all) const;

 private:
  const Graph& graph_;
  std::vector<Real> copies_;
  std::vector<Real> operands_;
};

/// Notes the priors whose nodes are all `kept`, in the current recording.
void copy_notes(const PriorNotes& notes, const std::vector<bool>& kept, const Subgraph& copies);

}  // namespace stanc
