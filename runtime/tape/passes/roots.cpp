#include "tape/passes/roots.hpp"

#include <algorithm>

namespace stanc {
namespace {

/// A check against 0 or 1 is a comparison too. 0.5 + x / 3 can meet its bound exactly, where 0.5 + x * (1 /
/// 3) misses it.
bool checks_rounded_quotient(const Graph& graph, NodeId id) {
  const Op op = graph[id].op;
  if ((op != Op::Add && op != Op::Sub) || demands(Domain::Finite, graph[id].checks)) return false;
  return std::ranges::any_of(graph.operands(id), [&](Real x) {
    return graph.holds(x, Op::Div) && graph.operands(x.node())[1].is_constant();
  });
}

}  // namespace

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
    if (checks_rounded_quotient(graph, id)) exact[id] = true;
    if (!exact[id] && (!has_no_derivative(op) || op == Op::Larger)) continue;
    for (const Real x : graph.operands(id)) {
      if (!x.is_constant()) exact[x.node()] = true;
    }
  }
  return exact;
}

}  // namespace stanc
