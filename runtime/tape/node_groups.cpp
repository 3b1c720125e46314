#include "tape/node_groups.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace stanc {
namespace {

constexpr std::uint32_t kNone = NodeGroups::kNoGroup;

class Classifier {
 public:
  explicit Classifier(const Graph& graph) : graph_(graph) {}

  std::uint32_t class_of(NodeId id) {
    const Node& node = graph_[id];
    Shape shape{node.site, node.op};
    const Reals operands = graph_.operands(id);
    if (node.op == Op::Linear && operands.size() > kLongestInlineSum) {
      shape.detail = graph_.operand_list(id);
      shape.arity = operands.size();
    } else if (node.op != Op::Block) {
      if (node.op == Op::Call) shape.detail = reinterpret_cast<std::uintptr_t>(&graph_.primitive(id));
      shape.arity = operands.size();
      for (const Real x : operands) shape.constant_operands = 2 * shape.constant_operands + x.is_constant();
    }
    const std::uint64_t hash = mix_hash(
        mix_hash(mix_hash(shape.site, shape.arity << 8 | static_cast<unsigned>(shape.op)), shape.detail),
        shape.constant_operands);
    const auto fresh = static_cast<std::uint32_t>(shapes_.size());
    const std::uint32_t found =
        index_.find_or_insert(hash, fresh, [&](std::uint32_t other) { return shapes_[other] == shape; });
    if (found == fresh) shapes_.push_back(shape);
    return found;
  }

  std::size_t count() const { return shapes_.size(); }

 private:
  struct Shape {
    Site site;
    Op op;
    std::size_t arity = 0;
    std::uint64_t constant_operands = 0;
    std::uintptr_t detail = 0;
    bool operator==(const Shape&) const = default;
  };

  const Graph& graph_;
  std::vector<Shape> shapes_;
  HashIndex index_;
};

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

/// Calls visit(node, dependency) for each operand of each live node, and from each effect to the one before.
template <class Visit>
void for_each_dependency(const Graph& graph, const std::vector<std::uint32_t>& classes, Visit visit) {
  NodeId last_effect = kNone;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (classes[id] == kNone || graph[id].op == Op::Output) continue;
    for (const Real x : graph.operands(id)) {
      if (x.is_constant() || classes[x.node()] == kNone) continue;
      visit(id, graph[x.node()].op == Op::Output ? graph.operands(x.node())[0].node() : x.node());
    }
    if (graph[id].op == Op::Block && graph.block_call(id).block->has_effects()) {
      if (last_effect != kNone) visit(id, last_effect);
      last_effect = id;
    }
  }
}

/// A stable counting sort.
template <class Key>
void sort_by_small_key(std::vector<NodeId>& nodes, Key key) {
  std::vector<std::uint32_t> starts;
  for (const NodeId id : nodes) {
    if (key(id) + 2 > starts.size()) starts.resize(key(id) + 2);
    ++starts[key(id) + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<NodeId> sorted(nodes.size());
  for (const NodeId id : nodes) sorted[starts[key(id)]++] = id;
  nodes = std::move(sorted);
}

}  // namespace

NodeGroups group_nodes(const Graph& graph, const std::vector<std::uint32_t>& uses) {
  NodeGroups groups;
  Classifier classifier(graph);
  std::vector<std::uint32_t> classes(graph.size(), kNone);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (uses[id] == 0 || graph[id].op == Op::Input) continue;
    if (graph[id].op == Op::Output) {
      classes[id] = classes[graph.operands(id)[0].node()];
    } else {
      classes[id] = classifier.class_of(id);
      groups.nodes.push_back(id);
    }
  }

  std::vector<std::vector<std::uint32_t>> dependencies(classifier.count());
  for_each_dependency(graph, classes, [&](NodeId id, NodeId dependency) {
    // Only repeats among the last few are looked for; others do no harm.
    std::vector<std::uint32_t>& known = dependencies[classes[id]];
    const auto recent = known.end() - std::min<std::ptrdiff_t>(std::ssize(known), 16);
    if (std::find(recent, known.end(), classes[dependency]) == known.end())
      known.push_back(classes[dependency]);
  });
  const std::vector<std::uint32_t> components = number_components(dependencies);

  std::vector<std::uint32_t> depths(graph.size());
  for_each_dependency(graph, classes, [&](NodeId id, NodeId dependency) {
    if (components[classes[id]] == components[classes[dependency]]) {
      depths[id] = std::max(depths[id], depths[dependency] + 1);
    }
  });

  sort_by_small_key(groups.nodes, [&](NodeId id) { return classes[id]; });
  sort_by_small_key(groups.nodes, [&](NodeId id) { return depths[id]; });
  sort_by_small_key(groups.nodes, [&](NodeId id) { return components[classes[id]]; });
  groups.group_of.assign(graph.size(), kNone);
  for (std::uint32_t i = 0; i < groups.nodes.size(); ++i) {
    const NodeId id = groups.nodes[i];
    if (i == 0 || classes[id] != classes[groups.nodes[i - 1]] || depths[id] != depths[groups.nodes[i - 1]]) {
      groups.starts.push_back(i);
    }
    groups.group_of[id] = static_cast<std::uint32_t>(groups.starts.size() - 1);
  }
  groups.starts.push_back(static_cast<std::uint32_t>(groups.nodes.size()));
  return groups;
}

}  // namespace stanc
