#include "solvers/steady_part.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "solvers/motion.hpp"
#include "solvers/subgraph.hpp"

namespace stanc::solvers {
namespace {

/// Fewer nodes than this take less time than a second tape.
constexpr std::size_t kLeastNodes = 32;

/// The results, the checks and the blocks.
std::vector<Real> roots_of(const Recording& function) {
  const Graph& graph = *function.graph;
  std::vector<Real> roots = function.outputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].checks != Domain::Any || (graph[id].op == Op::Block && !graph.block_call(id).abandoned))
      roots.push_back(Real::of_node(id));
  }
  return roots;
}

struct Partition {
  std::vector<bool> is_steady, is_rest;
  /// Of those that depend on a switch.
  std::size_t steady_count = 0;
  bool may_move = false;
};

Partition partition(const Recording& function, std::size_t state_count) {
  const Graph& graph = *function.graph;
  Motions motion(graph, state_count);
  const std::vector<Real> roots = roots_of(function);
  const std::vector<bool> is_live = ancestors(graph, roots);
  Partition parts{std::vector<bool>(graph.size()), {}};
  std::vector<bool> follows_effect(graph.size());
  for (auto id = static_cast<NodeId>(graph.input_count()); id < graph.size(); ++id) {
    const Block* const block = graph[id].op == Op::Block ? graph.block_call(id).block.get() : nullptr;
    follows_effect[id] =
        (block != nullptr && block->has_effects()) || std::ranges::any_of(graph.operands(id), [&](Real x) {
          return !x.is_constant() && follows_effect[x.node()];
        });
    const Motion moves = motion(Real::of_node(id));
    if (!is_live[id] || follows_effect[id] || !moves.is_steady()) continue;
    parts.is_steady[id] = true;
    if (!moves.is_pieced) continue;
    parts.steady_count += block != nullptr ? kLeastNodes : 1;
    parts.may_move |= is_region(graph, id) && block->differentiable();
  }
  parts.is_rest = ancestors(graph, roots, parts.is_steady);
  return parts;
}

/// The steady nodes that the rest reads or returns.
std::vector<Real> handed_over(const Recording& function, const Partition& parts) {
  std::vector<bool> is_wanted = parts.is_steady;
  std::vector<Real> handed;
  const auto want = [&](Reals all) {
    for (const Real x : all) {
      if (x.is_constant() || !is_wanted[x.node()]) continue;
      is_wanted[x.node()] = false;
      handed.push_back(x);
    }
  };
  for (NodeId id = 0; id < parts.is_rest.size(); ++id) {
    if (parts.is_rest[id]) want(function.graph->operands(id));
  }
  want(function.outputs);
  return handed;
}

}  // namespace

std::optional<SteadyPart> take_steady_part(Recording& function, std::size_t state_count) {
  const Graph& graph = *function.graph;
  const Partition parts = partition(function, state_count);
  if (parts.steady_count < kLeastNodes) return std::nullopt;
  const std::vector<Real> handed = handed_over(function, parts);

  Recording steady = record(graph.input_count(), [&](Reals inputs) {
    // The lines that its switches compare are in both parts.
    std::vector<Real> nodes;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (parts.is_steady[id]) nodes.push_back(Real::of_node(id));
    }
    Subgraph part(graph, inputs);
    part.copy(ancestors(graph, nodes), Subgraph::Checks::Keep);
    return part(handed);
  });
  function = record(graph.input_count() + handed.size(), [&](Reals inputs) {
    Subgraph rest(graph, inputs);
    for (std::size_t k = 0; k < handed.size(); ++k) rest.set(handed[k], inputs[graph.input_count() + k]);
    rest.copy(parts.is_rest, Subgraph::Checks::Keep);
    return rest(function.outputs);
  });
  return SteadyPart{std::move(steady), parts.may_move};
}

}  // namespace stanc::solvers
