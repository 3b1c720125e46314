// Evaluates a graph node by node, as it was recorded. It gives values to a path while that is being
// traced, and is the reference against which optimised tapes are tested.
#pragma once

#include <memory>
#include <vector>

#include "graph/graph.hpp"

namespace stanc {

/// The value of a node up to Op::Linear, given those of its operands.
double evaluate_node(const Graph& graph, NodeId id, Doubles operands);

class PlainEvaluator {
 public:
  PlainEvaluator(const Graph& graph, Doubles inputs, Effects effects = {});

  /// Evaluates the nodes recorded so far. Passes on what blocks throw.
  void catch_up();
  double value(Real x);
  /// Whether every check holds.
  bool passes_checks();
  /// Overwrites `input_adjoints`, which may be fewer than the inputs.
  void reverse(Reals outputs, Doubles output_adjoints, MutableDoubles input_adjoints);

 private:
  void load_operands(NodeId id);
  void run_block(NodeId id);
  void reverse_block(NodeId id, Block* block, std::vector<double>& adjoints);

  const Graph& graph_;
  Effects effects_;
  std::vector<double> values_;
  /// One for each block call; null where it did not run.
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<double> operands_;
};

}  // namespace stanc
