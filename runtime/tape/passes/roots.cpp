#include "tape/passes/roots.hpp"

namespace stanc {

std::vector<std::uint32_t> count_uses(const Graph& graph, const Roots& roots) {
  std::vector<std::uint32_t> uses(graph.size());
  const auto use_all = [&](Reals values) {
    for (const Real x : values) {
      if (!x.is_constant()) ++uses[x.node()];
    }
  };
  use_all(roots.outputs);
  for (const Term& term : roots.target.terms) ++uses[term.node];
  for (const BlockCall& call : graph.block_calls()) uses[call.node] += call.abandoned ? 0 : 1;
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    if (graph[id].checks != Domain::Any) ++uses[id];
    if (uses[id] > 0) use_all(graph.operands(id));
  }
  return uses;
}

std::vector<bool> find_exact_nodes(const Graph& graph) {
  std::vector<bool> exact(graph.size());
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    const Op op = graph[id].op;
    if (!exact[id] && (!has_no_derivative(op) || op == Op::Larger)) continue;
    for (const Real x : graph.operands(id)) {
      if (!x.is_constant()) exact[x.node()] = true;
    }
  }
  return exact;
}

}  // namespace stanc
