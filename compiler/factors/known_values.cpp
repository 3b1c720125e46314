#include "factors/known_values.hpp"

#include <algorithm>

namespace stanc::factors {
namespace {

constexpr Real kUnknown = Real::of_node(0);

}  // namespace

KnownValues::KnownValues(const Graph& graph, Doubles data)
    : graph_(graph), values_(graph.input_count() - data.size(), kUnknown) {
  values_.insert(values_.end(), data.begin(), data.end());
}

Real KnownValues::operator()(Real x) {
  if (x.is_constant()) return x;
  if (x.node() >= values_.size()) {
    const ImmediateScope scope({});
    while (x.node() >= values_.size()) compute(static_cast<NodeId>(values_.size()));
  }
  return values_[x.node()].is_constant() ? values_[x.node()] : x;
}

void KnownValues::compute(NodeId id) {
  const bool is_block = graph_[id].op == Op::Block;
  values_.resize(id + 1 + (is_block ? graph_.block_call(id).output_count : 0), kUnknown);
  operands_.clear();
  // A block's guard only says whether its outputs are needed.
  for (const Real x : graph_.operands(id).subspan(is_block ? 1 : 0)) {
    if (!operands_.emplace_back(x.is_constant() ? x : values_[x.node()]).is_constant()) return;
  }
  if (!is_block) {
    values_[id] = reapply(graph_, id, operands_);
  } else if (const BlockCall& block = graph_.block_call(id); !block.block->has_effects()) {
    try {
      std::ranges::copy(call(block.block->clone(), operands_, block.output_count), values_.begin() + id + 1);
    } catch (const EvaluationError&) {
      return;  // It may be in an arm that is not taken.
    }
  }
}

}  // namespace stanc::factors
