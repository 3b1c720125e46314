#include "inference/hierarchy.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>

#include "graph/recorder.hpp"

namespace stanc {
namespace {

/// The location and scale of each candidate coordinate.
using Candidates = std::unordered_map<NodeId, std::array<Real, 2>>;

/// The coordinate that a variate is: as it stands, or as the log of a positive parameter.
std::optional<NodeId> coordinate_of(const Graph& graph, Real variate) {
  if (graph.holds(variate, Op::Log)) {
    const Real positive = graph.operands(variate.node())[0];
    if (graph.holds(positive, Op::Exp)) variate = graph.operands(positive.node())[0];
  }
  return graph.holds(variate, Op::Input) ? std::optional(variate.node()) : std::nullopt;
}

/// A depth-first walk in which a candidate depends on its location and scale.
class DependencyWalk {
 public:
  DependencyWalk(const Graph& graph, const Candidates& candidates)
      : graph_(graph), candidates_(candidates), marks_(graph.size(), Mark::Unseen) {}

  /// Whether `root` can be computed: it leads to no cycle and no block.
  bool visit(NodeId root) {
    enter(root);
    while (!stack_.empty()) {
      auto& [id, next] = stack_.back();
      const Reals needs = dependencies(id);
      if (next < needs.size()) {
        if (const Real need = needs[next++]; !need.is_constant()) enter(need.node());
        continue;
      }
      const bool sound = graph_[id].op != Op::Output && std::ranges::all_of(needs, [&](Real need) {
                           return need.is_constant() || marks_[need.node()] == Mark::Sound;
                         });
      marks_[id] = sound ? Mark::Sound : Mark::Unsound;
      order_.push_back(id);
      stack_.pop_back();
    }
    return marks_[root] == Mark::Sound;
  }

  /// The nodes visited, each after what it depends on.
  const std::vector<NodeId>& order() const { return order_; }

 private:
  enum class Mark : std::uint8_t { Unseen, Open, Sound, Unsound };

  void enter(NodeId id) {
    if (marks_[id] != Mark::Unseen) return;
    marks_[id] = Mark::Open;
    stack_.emplace_back(id, 0);
  }

  Reals dependencies(NodeId id) const {
    if (graph_[id].op == Op::Output) return {};
    const auto candidate = candidates_.find(id);
    return candidate != candidates_.end() ? Reals(candidate->second) : graph_.operands(id);
  }

  const Graph& graph_;
  const Candidates& candidates_;
  std::vector<Mark> marks_;
  std::vector<std::pair<NodeId, std::size_t>> stack_;
  std::vector<NodeId> order_;
};

/// Node `id` of `graph` in the current recording, with its operands looked up by `translate`.
template <class Translate>
Real replay(const Graph& graph, NodeId id, Translate translate) {
  const Reals originals = graph.operands(id);
  std::vector<Real> operands(originals.size());
  std::ranges::transform(originals, operands.begin(), translate);
  const Site outer_site = std::exchange(current_site, graph[id].site);
  const Real result = reapply(graph, id, operands);
  current_site = outer_site;
  return result;
}

}  // namespace

Hierarchy::Hierarchy(const Recording& log_density) {
  const Graph& graph = *log_density.graph;
  Candidates candidates;
  std::vector<NodeId> roots;
  for (const LocationScalePrior& prior : log_density.priors) {
    const std::optional<NodeId> coordinate = coordinate_of(graph, prior.variate);
    if (!coordinate || prior.scale.is_constant()) continue;
    if (candidates.try_emplace(*coordinate, std::array{prior.location, prior.scale}).second)
      roots.push_back(*coordinate);
  }
  if (roots.empty()) return;

  Candidates sound;
  DependencyWalk trial(graph, candidates);
  std::erase_if(roots, [&](NodeId root) { return !trial.visit(root); });
  for (const NodeId root : roots) sound.insert(*candidates.find(root));
  DependencyWalk walk(graph, sound);
  for (const NodeId root : roots) walk.visit(root);

  graph_ = std::make_shared<Graph>(graph.input_count());
  const Recorder recorder(*graph_);
  std::unordered_map<NodeId, Real> copies;
  std::unordered_map<std::uint64_t, std::size_t> groups;
  const auto copy_of = [&](Real x) {
    return x.is_constant() || graph.holds(x, Op::Input) ? x : copies.at(x.node());
  };
  for (const NodeId id : walk.order()) {
    if (graph[id].op != Op::Input) {
      copies.emplace(id, replay(graph, id, copy_of));
    } else if (const auto member = sound.find(id); member != sound.end()) {
      const auto [location, scale] = member->second;
      members_.push_back({id, groups.try_emplace(scale.bits(), groups.size()).first->second});
      priors_.push_back({copy_of(location), copy_of(scale), graph_->size()});
    }
  }
  group_count_ = groups.size();
}

std::vector<Real> Hierarchy::descend(Reals coordinates, const Visitor& visit) const {
  std::vector<Real> values(coordinates.begin(), coordinates.end());
  const auto value_of = [&](Real x) { return x.is_constant() ? x : values[x.node()]; };
  for (std::size_t index = 0; index < members_.size(); ++index) {
    const Prior& prior = priors_[index];
    while (values.size() < prior.node_end) values.push_back(replay(*graph_, values.size(), value_of));
    values[members_[index].coordinate] = visit(index, value_of(prior.location), value_of(prior.scale));
  }
  values.resize(coordinates.size());
  return values;
}

}  // namespace stanc
