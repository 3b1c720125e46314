#include "inference/hierarchy.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>
#include <utility>

#include <boost/container/small_vector.hpp>

#include "graph/recorder.hpp"
#include "inference/coordinate_priors.hpp"

namespace stanc {
namespace {

/// The location and scale of each candidate coordinate.
using Candidates = std::unordered_map<NodeId, std::array<Real, 2>>;

/// A depth-first walk in which a candidate depends on its location and scale.
class DependencyWalk {
 public:
  DependencyWalk(const Graph& graph, const Candidates& candidates)
      : graph_(graph), candidates_(candidates), marks_(graph.size(), Mark::Unseen) {}

  /// Whether `root` can be computed: it leads to no cycle and to no block but plain algebra.
  bool visit(NodeId root) {
    enter(root);
    while (!stack_.empty()) {
      auto& [id, next] = stack_.back();
      const Reals needs = dependencies(id);
      if (next < needs.size()) {
        if (const Real need = needs[next++]; !need.is_constant()) enter(need.node());
        continue;
      }
      const bool sound = can_be_copied(id) && std::ranges::all_of(needs, [&](Real need) {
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

  bool can_be_copied(NodeId id) const {
    if (graph_[id].op != Op::Block) return true;
    const Block& block = *graph_.block_call(id).block;
    return block.mergeable() && !block.has_effects() && graph_.operands(id).front().is(1);
  }

  Reals dependencies(NodeId id) const {
    if (!can_be_copied(id)) return {};
    const auto candidate = candidates_.find(id);
    return candidate != candidates_.end() ? Reals(candidate->second) : graph_.operands(id);
  }

  const Graph& graph_;
  const Candidates& candidates_;
  std::vector<Mark> marks_;
  std::vector<std::pair<NodeId, std::size_t>> stack_;
  std::vector<NodeId> order_;
};

/// Appends the counterpart of node `id` in the current recording, or those of a block and its outputs.
template <class Translate>
void replay(const Graph& graph, NodeId id, Translate translate, std::vector<Real>& results) {
  const Reals originals = graph.operands(id);
  boost::container::small_vector<Real, 4> operands(originals.size());
  std::ranges::transform(originals, operands.begin(), translate);
  const Reals given(operands.data(), operands.size());
  const Site outer_site = std::exchange(current_site, graph[id].site);
  if (graph[id].op == Op::Block) {
    const BlockCall& block = graph.block_call(id);
    results.emplace_back();
    std::ranges::copy(call(block.block->clone(), given.subspan(1), block.output_count),
                      std::back_inserter(results));
  } else {
    results.push_back(reapply(graph, id, given));
  }
  current_site = outer_site;
}

}  // namespace

Hierarchy::Hierarchy(Recording& log_density) {
  const std::vector<CoordinatePrior> priors = find_coordinate_priors(log_density);
  const Graph& graph = *log_density.graph;
  Candidates candidates;
  std::unordered_map<NodeId, std::uint64_t> families;
  std::vector<NodeId> roots;
  for (const CoordinatePrior& prior : priors) {
    candidates.emplace(prior.coordinate, std::array{prior.location, prior.scale});
    families.emplace(prior.coordinate, prior.family);
    roots.push_back(prior.coordinate);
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
  const auto is_member = [&](Real x) { return !x.is_constant() && sound.contains(x.node()); };
  for (const NodeId id : walk.order()) {
    if (graph[id].op == Op::Output) continue;
    if (graph[id].op != Op::Input) {
      std::vector<Real> results;
      replay(graph, id, copy_of, results);
      for (NodeId k = 0; k < results.size(); ++k) copies.emplace(id + k, results[k]);
      is_nested_ |= std::ranges::any_of(graph.operands(id), is_member);
    } else if (const auto member = sound.find(id); member != sound.end()) {
      const auto [location, scale] = member->second;
      is_nested_ |= is_member(location);
      members_.push_back({id, groups.try_emplace(families.at(id), groups.size()).first->second});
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
    while (values.size() < prior.node_end) replay(*graph_, values.size(), value_of, values);
    values[members_[index].coordinate] = visit(index, value_of(prior.location), value_of(prior.scale));
  }
  values.resize(coordinates.size());
  return values;
}

}  // namespace stanc
