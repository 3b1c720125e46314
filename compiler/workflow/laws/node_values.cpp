#include "workflow/laws/node_values.hpp"

#include <algorithm>
#include <cmath>

#include "graph/plain_evaluator.hpp"

namespace stanc::laws {

void NodeValues::compute(NodeId node) {
  const Op op = graph_[node].op;
  if (op == Op::Input || op == Op::Output) return;
  operands_.clear();
  for (const Real x : graph_.operands(node)) operands_.push_back((*this)(x));
  if (op != Op::Block) {
    values_[node] = evaluate_node(graph_, node, operands_);
    return;
  }
  const BlockCall& call = graph_.block_call(node);
  const MutableDoubles outputs = MutableDoubles(values_).subspan(node + 1, call.output_count);
  std::ranges::fill(outputs, NAN);
  if (call.abandoned || operands_.front() == 0) return;
  std::unique_ptr<Block>& block = blocks_[node];
  if (!block) block = call.block->clone();
  Effects none;
  block->forward(Doubles(operands_).subspan(1), outputs, none);
}

}  // namespace stanc::laws
