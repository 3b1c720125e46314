#include "tape/node_groups.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "tape/numbering.hpp"
#include "tape/passes/roots.hpp"

namespace stanc {
namespace {

constexpr std::uint32_t kNone = NodeGroups::kNoGroup;

/// What the nodes of a class have in common: site, operation, arity, and which operands are constants or
/// else the list of a long sum.
Numbering<3>::Key shape_of(const Graph& graph, NodeId id, std::uint64_t constant_operands) {
  const Node& node = graph[id];
  const std::uint64_t arity = graph.operands(id).size();
  const std::uint64_t kind = std::uint64_t{node.site} << 8 | static_cast<unsigned>(node.op);
  if (node.op == Op::Block) return {kind, 0, 0};
  if (node.op == Op::Linear && arity > kLongestInlineSum) return {kind, arity, graph.operand_list(id)};
  return {kind, arity << 32 | constant_operands,
          node.op == Op::Call ? reinterpret_cast<std::uintptr_t>(&graph.primitive(id)) : 0};
}
static_assert(kLongestInlineSum <= 32 && kMaxPrimitiveArity <= 32);

/// A bit for each operand.
std::uint64_t mark_constants(Reals operands) {
  std::uint64_t marks = 0;
  for (const Real x : operands) marks = 2 * marks + x.is_constant();
  return marks;
}

/// The node that computes `x`: for a block's output, the block.
NodeId producer_of(const Graph& graph, Real x) {
  return graph[x.node()].op == Op::Output ? graph.operands(x.node())[0].node() : x.node();
}

bool is_effect(const Graph& graph, NodeId id) {
  return graph[id].op == Op::Block && graph.block_call(id).block->has_effects();
}

struct Classes {
  /// For each live node that is no input. An Output has its block's.
  std::vector<std::uint32_t> of_node;
  /// For each class, those of its operands; each effect also depends on the one before.
  std::vector<std::vector<std::uint32_t>> dependencies = {};

  void depend(std::uint32_t user, std::uint32_t dependency) {
    if (dependency == kNone) return;
    // Only repeats among the last few are looked for; others do no harm.
    std::vector<std::uint32_t>& known = dependencies[user];
    const std::size_t recent = known.size() - std::min<std::size_t>(known.size(), 16);
    for (std::size_t k = known.size(); k-- > recent;) {
      if (known[k] == dependency) return;
    }
    known.push_back(dependency);
  }
};

/// Appends the nodes that need a group to `nodes`.
Classes classify(const Graph& graph, const std::vector<std::uint32_t>& uses, std::vector<NodeId>& nodes) {
  Classes classes{std::vector<std::uint32_t>(graph.size(), kNone)};
  Numbering<3> numbering;
  LastLongList last_list;
  std::uint64_t constants_of_list = 0;
  std::uint32_t class_of_list = kNone;
  std::uint32_t class_of_effect = kNone;
  nodes.reserve(graph.size() - std::ranges::count(uses, 0U));
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (uses[id] == 0 || graph[id].op == Op::Input) continue;
    const Reals operands = graph.operands(id);
    if (graph[id].op == Op::Output) {
      classes.of_node[id] = classes.of_node[operands[0].node()];
      continue;
    }
    const bool repeats = last_list.repeats(operands);
    const std::uint64_t constants = repeats ? constants_of_list : mark_constants(operands);
    const std::uint32_t number = classes.of_node[id] = numbering(shape_of(graph, id, constants));
    nodes.push_back(id);
    if (number == classes.dependencies.size()) classes.dependencies.emplace_back();
    if (is_effect(graph, id)) classes.depend(number, std::exchange(class_of_effect, number));
    if (LastLongList::is_long(operands)) {
      constants_of_list = constants;
      if (std::exchange(class_of_list, number) == number && repeats) continue;
    }
    for (const Real x : operands) {
      if (!x.is_constant()) classes.depend(number, classes.of_node[x.node()]);
    }
  }
  return classes;
}

/// Numbers the strongly connected components, each after those it depends on (Gabow's path-based method).
std::vector<std::uint32_t> number_components(const std::vector<std::vector<std::uint32_t>>& dependencies) {
  std::vector<std::uint32_t> component(dependencies.size(), kNone);
  std::vector<std::uint32_t> position(dependencies.size(), kNone);
  std::vector<std::uint32_t> open;
  std::vector<std::uint32_t> boundaries;
  std::vector<std::pair<std::uint32_t, std::size_t>> path;
  std::uint32_t count = 0;
  const auto enter = [&](std::uint32_t vertex) {
    boundaries.push_back(position[vertex] = static_cast<std::uint32_t>(open.size()));
    open.push_back(vertex);
    path.emplace_back(vertex, 0);
  };
  for (std::uint32_t root = 0; root < dependencies.size(); ++root) {
    if (position[root] == kNone) enter(root);
    while (!path.empty()) {
      const auto [vertex, edge] = path.back();
      if (edge < dependencies[vertex].size()) {
        ++path.back().second;
        const std::uint32_t next = dependencies[vertex][edge];
        if (position[next] == kNone) enter(next);
        while (component[next] == kNone && boundaries.back() > position[next]) boundaries.pop_back();
        continue;
      }
      path.pop_back();
      if (boundaries.back() != position[vertex]) continue;
      boundaries.pop_back();
      for (; open.size() > position[vertex]; open.pop_back()) component[open.back()] = count;
      ++count;
    }
  }
  return component;
}

/// A stable counting sort by number(node), which is less than `count`.
void sort_by_number(std::vector<NodeId>& nodes, std::size_t count, const auto& number) {
  std::vector<std::uint32_t> next(count);
  for (const NodeId id : nodes) ++next[number(id)];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
  std::vector<NodeId> sorted(nodes.size());
  for (const NodeId id : nodes) sorted[next[number(id)]++] = id;
  nodes = std::move(sorted);
}

/// For each of `nodes`, the longest path to it within its component.
std::vector<std::uint32_t> find_depths(const Graph& graph, const std::vector<NodeId>& nodes,
                                       const auto& component_of) {
  std::vector<std::uint32_t> depths(nodes.empty() ? 0 : nodes.back() + 1);
  NodeId last_effect = kNone;
  for (const NodeId id : nodes) {
    const auto follow = [&](NodeId dependency) {
      if (graph[dependency].op != Op::Input && component_of(dependency) == component_of(id))
        depths[id] = std::max(depths[id], depths[dependency] + 1);
    };
    for (const Real x : graph.operands(id)) {
      if (!x.is_constant()) follow(producer_of(graph, x));
    }
    if (!is_effect(graph, id)) continue;
    if (last_effect != kNone) follow(last_effect);
    last_effect = id;
  }
  return depths;
}

/// Whether the lanes of a group share operands from their own cycle, as the products of two matrices do.
bool mixes_lanes(const Graph& graph, std::span<const NodeId> group, const auto& component_of) {
  if (graph[group.front()].op != Op::Mul) return false;
  std::vector<NodeId> operands;
  for (const std::size_t which : {0, 1}) {
    operands.clear();
    for (const NodeId id : group) {
      const Real x = graph.operands(id)[which];
      if (!x.is_constant() && graph[x.node()].op != Op::Input && component_of(x.node()) == component_of(id))
        operands.push_back(x.node());
    }
    std::ranges::sort(operands);
    if (std::ranges::adjacent_find(operands) != operands.end() && operands.front() != operands.back())
      return true;
  }
  return false;
}

/// Where a recurrence mixes its lanes, each short vector takes a step of its own to gather. Scalar code runs
/// straight through, so if all its groups are short, each node of arithmetic becomes a group.
void dissolve_mixed_groups(const Graph& graph, NodeGroups& groups, std::size_t component_count,
                           const auto& component_of) {
  constexpr std::size_t kFewestMixedLanes = 65;
  const std::vector<std::uint32_t> starts = std::exchange(groups.starts, {});
  const auto nodes_of = [&](std::size_t group) {
    return std::span(groups.nodes).subspan(starts[group], starts[group + 1] - starts[group]);
  };
  std::vector<bool> is_mixed(component_count), is_wide(component_count);
  for (std::size_t group = 0; group + 1 < starts.size(); ++group) {
    const std::span<const NodeId> nodes = nodes_of(group);
    const std::uint32_t component = component_of(nodes.front());
    if (nodes.size() >= kFewestMixedLanes) is_wide[component] = true;
    if (!is_wide[component] && !is_mixed[component])
      is_mixed[component] = mixes_lanes(graph, nodes, component_of);
  }
  for (std::size_t group = 0; group + 1 < starts.size(); ++group) {
    const std::span<const NodeId> nodes = nodes_of(group);
    const NodeId first = nodes.front();
    const bool is_arithmetic =
        is_instruction(graph[first].op) ||
        (graph[first].op == Op::Linear && graph.operands(first).size() <= kLongestInlineSum);
    const bool dissolves = is_mixed[component_of(first)] && !is_wide[component_of(first)] && is_arithmetic;
    for (std::uint32_t k = 0; k < nodes.size(); ++k) {
      if (k == 0 || dissolves) groups.starts.push_back(starts[group] + k);
      groups.group_of[nodes[k]] = static_cast<std::uint32_t>(groups.starts.size() - 1);
    }
  }
  groups.starts.push_back(starts.back());
}

}  // namespace

NodeGroups group_nodes(const Graph& graph, const std::vector<std::uint32_t>& uses) {
  NodeGroups groups;
  Classes classes = classify(graph, uses, groups.nodes);
  const std::size_t class_count = classes.dependencies.size();
  const std::vector<std::uint32_t> components = number_components(classes.dependencies);
  const auto class_of = [&](NodeId id) { return classes.of_node[id]; };
  const auto component_of = [&](NodeId id) { return components[class_of(id)]; };
  std::vector<bool> is_cycle(class_count);
  for (std::uint32_t user = 0; user < class_count; ++user) {
    for (const std::uint32_t dependency : classes.dependencies[user]) {
      if (components[dependency] == components[user]) is_cycle[components[user]] = true;
    }
  }

  // The nodes on cycles go last, by depth and then by class, before all are sorted by component.
  std::vector<NodeId> cyclic;
  if (std::ranges::count(is_cycle, true) > 0) {
    const auto is_cyclic = [&](NodeId id) -> bool { return is_cycle[component_of(id)]; };
    std::ranges::copy_if(groups.nodes, std::back_inserter(cyclic), is_cyclic);
    std::erase_if(groups.nodes, is_cyclic);
  }
  const std::vector<std::uint32_t> depths = find_depths(graph, cyclic, component_of);
  sort_by_number(cyclic, class_count, class_of);
  sort_by_number(cyclic, cyclic.size(), [&](NodeId id) { return depths[id]; });
  groups.nodes.insert(groups.nodes.end(), cyclic.begin(), cyclic.end());
  sort_by_number(groups.nodes, class_count, component_of);

  groups.group_of.assign(graph.size(), kNone);
  std::pair previous(kNone, kNone);
  for (std::uint32_t i = 0; i < groups.nodes.size(); ++i) {
    const NodeId id = groups.nodes[i];
    const std::pair place(class_of(id), id < depths.size() ? depths[id] : 0);
    if (std::exchange(previous, place) != place) groups.starts.push_back(i);
    groups.group_of[id] = static_cast<std::uint32_t>(groups.starts.size() - 1);
  }
  groups.starts.push_back(static_cast<std::uint32_t>(groups.nodes.size()));
  if (!cyclic.empty()) dissolve_mixed_groups(graph, groups, class_count, component_of);
  return groups;
}

}  // namespace stanc
