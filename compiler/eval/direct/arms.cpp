#include "eval/direct/arms.hpp"

#include <algorithm>
#include <iterator>

#include "graph/chain_rule.hpp"
#include "graph/recorder.hpp"

namespace stanc::eval::direct {

std::vector<std::vector<Arm>> find_arms(const Graph& graph, Reals roots) {
  std::vector<std::vector<Arm>> arms(graph.size());
  std::vector<bool> is_used(graph.size());
  const auto use = [&](Real x, const std::vector<Arm>& where) {
    if (x.is_constant()) return;
    std::vector<Arm>& known = arms[x.node()];
    if (!is_used[x.node()]) known = where;
    std::erase_if(known, [&](Arm arm) { return !std::ranges::binary_search(where, arm); });
    is_used[x.node()] = true;
  };
  for (const Real root : roots) use(root, {});
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    const Op op = graph[id].op;
    if (graph[id].checks != Domain::Any || op == Op::Input || op == Op::Block) use(Real::of_node(id), {});
    if (!is_used[id]) continue;
    const Reals operands = graph.operands(id);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      std::vector<Arm> where = arms[id];
      if (op == Op::Select && k > 0) {
        const Arm arm{operands[0].node(), k == 1};
        if (!std::ranges::binary_search(where, arm)) where.insert(std::ranges::lower_bound(where, arm), arm);
      }
      use(operands[k], where);
    }
  }
  return arms;
}

std::vector<std::vector<Slope>> find_slopes(Fragment& fragment, Reals outputs) {
  Graph& graph = fragment.graph;
  const Recorder recorder(graph);
  const std::vector<bool> active = fragment.active_nodes();
  std::vector<std::vector<Slope>> slopes;
  for (const Real output : outputs) {
    const std::vector<std::vector<Arm>> arms = find_arms(graph, {&output, 1});
    std::vector<Slope>& own = slopes.emplace_back();
    std::vector<Real> adjoints(output.node() + 1);
    adjoints.back() = 1.0;
    for (NodeId id = output.node() + 1; id-- > 0;) {
      if (!active[id] || adjoints[id].is(0)) continue;
      const Op op = graph[id].op;
      if (op == Op::Input) own.push_back({id, adjoints[id]});
      const std::vector<Real> operands(graph.operands(id).begin(), graph.operands(id).end());
      for (std::size_t k = 0; k < operands.size(); ++k) {
        if (operands[k].is_constant() || !active[operands[k].node()]) continue;
        Real term = op == Op::Linear ? scale(adjoints[id], graph.coefficient(id, k))
                                     : operand_adjoint(graph.primitive(id), k, operands, Real::of_node(id),
                                                       adjoints[id], false);
        std::vector<Arm> left;
        std::ranges::set_difference(arms[id], arms[operands[k].node()], std::back_inserter(left));
        for (const auto [condition, is_true] : left)
          term = select(Real::of_node(condition), is_true ? term : 0.0, is_true ? 0.0 : term);
        accumulate(adjoints[operands[k].node()], term);
      }
    }
  }
  return slopes;
}

}  // namespace stanc::eval::direct
