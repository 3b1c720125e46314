#include "solvers/subgraph.hpp"

#include <algorithm>

#include "graph/recorder.hpp"

namespace stanc::solvers {

std::vector<bool> ancestors(const Graph& graph, Reals nodes, const std::vector<bool>& given) {
  std::vector<bool> marks(graph.size());
  const auto mark = [&](Reals all) {
    for (const Real x : all) {
      if (!x.is_constant() && (given.empty() || !given[x.node()])) marks[x.node()] = true;
    }
  };
  mark(nodes);
  for (auto id = static_cast<NodeId>(marks.size()); id-- > 0;) {
    if (marks[id]) mark(graph.operands(id));
  }
  return marks;
}

Subgraph::Subgraph(const Graph& graph, Reals inputs) : graph_(graph), copies_(graph.size()) {
  std::copy_n(inputs.begin(), graph.input_count(), copies_.begin());
}

void Subgraph::copy(const std::vector<bool>& marks, Checks checks) {
  std::vector<Real> operands;
  for (auto id = static_cast<NodeId>(graph_.input_count()); id < marks.size(); ++id) {
    if (!marks[id] || graph_[id].op == Op::Output) continue;
    operands.clear();
    for (const Real x : graph_.operands(id)) operands.push_back((*this)(x));
    current_site = graph_[id].site;
    if (graph_[id].op != Op::Block) {
      copies_[id] = reapply(graph_, id, operands);
      continue;
    }
    const BlockCall& call = graph_.block_call(id);
    const NodeId block = current_recorder->graph.add_block(call.block, operands, call.output_count);
    for (NodeId k = 1; k <= call.output_count; ++k) copies_[id + k] = Real::of_node(block + k);
  }
  for (NodeId id = 0; checks == Checks::Keep && id < marks.size(); ++id) {
    if (marks[id] && graph_[id].checks != Domain::Any) check(copies_[id], graph_[id].checks, "a value");
  }
}

std::vector<Real> Subgraph::operator()(Reals all) const {
  std::vector<Real> counterparts(all.size());
  std::ranges::transform(all, counterparts.begin(), [this](Real x) { return (*this)(x); });
  return counterparts;
}

}  // namespace stanc::solvers
