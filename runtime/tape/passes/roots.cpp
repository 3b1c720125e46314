#include "tape/passes/roots.hpp"

#include <algorithm>

namespace stanc {

std::vector<std::uint32_t> count_uses(const Graph& graph, const Roots& roots) {
  std::vector<std::uint32_t> uses(graph.size());
  const auto use_all = [&](Reals values, std::uint32_t times) {
    for (const Real x : values) {
      if (!x.is_constant()) uses[x.node()] += times;
    }
  };
  use_all(roots.outputs, 1);
  for (const Term& term : roots.target.terms) ++uses[term.node];
  for (const BlockCall& call : graph.block_calls()) uses[call.node] += call.abandoned ? 0 : 1;

  // The users of one long list are counted together, before the sweep reaches the latest of its operands.
  LastLongList last_list;
  Reals shared;
  std::uint32_t sharers = 0;
  NodeId latest = 0;
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    if (id == latest) use_all(shared, std::exchange(sharers, 0));
    if (graph[id].checks != Domain::Any) ++uses[id];
    if (uses[id] == 0) continue;
    const Reals operands = graph.operands(id);
    if (!last_list.repeats(operands)) {
      use_all(operands, 1);
    } else if (sharers > 0 && operands.data() == shared.data() && operands.size() == shared.size()) {
      ++sharers;
    } else {
      use_all(std::exchange(shared, operands), std::exchange(sharers, 1));
      latest = 0;
      for (const Real x : shared) latest = std::max(latest, x.is_constant() ? 0 : x.node());
    }
  }
  return uses;
}

}  // namespace stanc
