#include "solvers/motion.hpp"

#include <algorithm>

namespace stanc::solvers {

bool calls(const Graph& graph, NodeId id, std::initializer_list<std::string_view> names) {
  return graph[id].op == Op::Call && std::ranges::find(names, graph.primitive(id).name) != names.end();
}

bool rounds(const Graph& graph, NodeId id) {
  return graph[id].op == Op::Floor || graph[id].op == Op::Trunc || calls(graph, id, {"round"});
}

const StackedBlock* as_region(const Graph& graph, NodeId id) {
  return graph[id].op == Op::Block ? dynamic_cast<const StackedBlock*>(graph.block_call(id).block.get())
                                   : nullptr;
}

Motion Motions::operator()(Real x) {
  if (x.is_constant()) return {};
  while (motions_.size() <= x.node()) motions_.push_back(find(static_cast<NodeId>(motions_.size())));
  return motions_[x.node()];
}

/// On its own account, given that an operand moves.
bool Motions::is_erratic(NodeId id) const {
  const Op op = graph_[id].op;
  const Reals operands = graph_.operands(id);
  const bool has_curve =
      std::ranges::any_of(operands, [&](Real x) { return known(x).degree == Motion::kCurved; });
  // A line is NaN everywhere or nowhere.
  if (op == Op::Equal || op == Op::NotEqual) return has_curve || operands[0].bits() != operands[1].bits();
  if (op == Op::Select) return known(operands[0]).degree > 0;
  return has_curve && (is_comparison(op) || rounds(graph_, id));
}

Motion Motions::of_operands(NodeId id) const {
  Motion all;
  for (const Real operand : graph_.operands(id)) {
    if (operand.is_constant()) continue;
    const Motion each = known(operand);
    all = {std::max(all.degree, each.degree), all.reads_state || each.reads_state,
           all.repeats || each.repeats, all.is_pieced || each.is_pieced, all.is_erratic || each.is_erratic};
  }
  return all;
}

Motion Motions::find(NodeId id) const {
  const Op op = graph_[id].op;
  if (op == Op::Input)
    return id == 0 ? Motion{1} : id <= state_count_ ? Motion{Motion::kCurved, true} : Motion{};
  const Reals operands = graph_.operands(id);
  Motion result = of_operands(id);
  if (op == Op::Output && result.degree == 0 && result.is_pieced) {
    const NodeId block = operands[0].node();
    const StackedBlock* const region = as_region(graph_, block);
    if (region != nullptr && region->yield(id - block - 1) == StackedBlock::Yield::Real &&
        of_operands(block).degree > 0)
      result.degree = 1;
    return result;
  }
  if (result.degree == 0) return result;

  const bool wraps = calls(graph_, id, {"fmod"});
  const bool jumps = is_comparison(op) || rounds(graph_, id) ||
                     (surveyed_ != nullptr && as_region(graph_, id) != nullptr && !result.reads_state);
  const bool switches = jumps || wraps || op == Op::Abs;
  const bool is_surveyed = surveyed_ == nullptr || (id < surveyed_->size() && (*surveyed_)[id]);
  result.repeats |= rounds(graph_, id) || wraps || calls(graph_, id, {"sin", "cos"});
  result.is_pieced |= switches;
  result.is_erratic |= is_erratic(id) || (switches && !is_surveyed);
  const auto degree = [&](std::size_t k) { return known(operands[k]).degree; };
  const bool keeps_degree = op == Op::Add || op == Op::Sub || op == Op::Neg || op == Op::Linear ||
                            op == Op::Abs || ((op == Op::Div || wraps) && degree(1) == 0);
  if (jumps) {
    result.degree = 0;
  } else if (op == Op::Select) {
    result.degree = std::max(degree(1), degree(2));
  } else if (op == Op::Mul) {
    result.degree = std::min(degree(0) + degree(1), Motion::kCurved);
  } else if (!keeps_degree) {
    result.degree = Motion::kCurved;
  }
  return result;
}

}  // namespace stanc::solvers
