#include "eval/direct/fragment.hpp"

#include <algorithm>

#include "graph/subgraph.hpp"

namespace stanc::eval::direct {

const Transfer& Fragment::load_of(NodeId input) const {
  return *std::ranges::lower_bound(loads, input, {}, [](const Transfer& load) { return load.value.node(); });
}

std::vector<NodeId> Fragment::blocks() const {
  std::vector<NodeId> nodes;
  for (const BlockCall& call : graph.block_calls()) {
    if (!call.abandoned) nodes.push_back(call.node);
  }
  return nodes;
}

std::vector<bool> Fragment::sources(std::vector<Real> values) const {
  while (true) {
    std::vector<bool> marks = ancestors(graph, values);
    const std::size_t known = values.size();
    for (const Transfer& load : loads) {
      const Real anchor = load.location.anchor;
      if (marks[load.value.node()] && !anchor.is_constant() && !marks[anchor.node()])
        values.push_back(anchor);
    }
    if (values.size() == known) return marks;
  }
}

std::vector<bool> Fragment::live_nodes() const {
  std::vector<Real> results = unchecked_ints;
  results.insert(results.end(), {term, decision});
  for (const Transfer& store : stores) results.push_back(store.value);
  return ancestors(graph, roots_of(graph, results));
}

std::vector<bool> Fragment::active_nodes() const {
  std::vector<bool> marks(graph.size());
  const auto is_active = [&](Real x) { return !x.is_constant() && marks[x.node()]; };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Op op = graph[id].op;
    if (op == Op::Input) {
      marks[id] = load_of(id).is_active;
    } else if (!has_no_derivative(op) && (op != Op::Block || graph.block_call(id).block->differentiable())) {
      // The first operand of these is a condition.
      marks[id] = std::ranges::any_of(graph.operands(id).subspan(op == Op::Select || op == Op::Block ? 1 : 0),
                                      is_active);
    }
  }
  return marks;
}

std::vector<bool> Fragment::row_dependent_nodes() const {
  std::vector<bool> marks(graph.size());
  const auto depends = [&](Real x) { return !x.is_constant() && marks[x.node()]; };
  for (NodeId id = 0; id < graph.size(); ++id) {
    marks[id] = graph[id].op != Op::Input
                    ? std::ranges::any_of(graph.operands(id), depends)
                    : Real::of_node(id).bits() == row.bits() || depends(load_of(id).location.anchor);
  }
  return marks;
}

std::vector<bool> Fragment::address_nodes() const {
  std::vector<Real> roots;
  for (const Bound& bound : bounds) roots.insert(roots.end(), {bound.index, bound.size});
  for (const Transfer& load : loads) roots.push_back(load.location.anchor);
  for (const Transfer& store : stores) roots.push_back(store.location.anchor);
  return sources(std::move(roots));
}

}  // namespace stanc::eval::direct
