#include "tape/batching.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "tape/node_groups.hpp"

namespace stanc {
namespace {

/// Fewer lanes than this run faster as scalar code.
constexpr std::size_t kFewestLanes = 7;
/// So does mere arithmetic in fewer than this, since a vector load waits for the scalar stores before it.
/// That holds while the scalar code of the whole graph fits the cache of instructions.
constexpr std::size_t kFewestArithmeticLanes = 16;
constexpr std::size_t kMostNodesOfSmallGraph = 3000;
/// A long recurrence has so many steps that each begins with misses of the cache, which cost as much as this
/// many lanes of scalar code. Still longer code would take too long to compile.
constexpr std::size_t kFewestLanesAmongManySteps = 64;
constexpr std::size_t kManySteps = 1000;
constexpr std::size_t kMostScalarNodes = 200'000;

/// Logs of one weight are worth a kernel of their own, which takes the log of their product.
constexpr std::size_t kFewestLogs = 48;

/// A dense step reads its matrix once forward and once in reverse. A kernel reads it only once, and so is
/// faster if the matrix outgrows the last cache while a tile of its rows fits the second.
constexpr std::size_t kMostCachedValues = 4'000'000;
constexpr std::size_t kWidestStreamedRow = 128;

class Batcher {
 public:
  Batcher(const Graph& graph, const Roots& roots, bool vectorise)
      : graph_(graph),
        roots_(roots),
        vectorise_(vectorise),
        groups_(group_nodes(graph, count_uses(graph, roots))) {}

  Batching run() && {
    schedule_.batch_of.assign(graph_.size(), Schedule::kNoBatch);
    schedule_.lane_of.resize(graph_.size());
    schedule_.order.reserve(groups_.nodes.size());
    find_log_weights();
    for (auto group = static_cast<std::uint32_t>(groups_.starts.size() - 1); group-- > 0;) {
      const std::size_t done = users_first_.size();
      finish_batches_of(group);
      for (std::size_t k = done; k < users_first_.size(); ++k) line_up_operands(users_first_[k]);
    }
    return {std::move(schedule_), std::move(users_first_)};
  }

 private:
  void find_log_weights() {
    for (const Term& term : roots_.target.terms) {
      if (ends_in_log(term.node)) log_weights_.emplace_back(term.node, term.weight);
    }
    if (!std::ranges::is_sorted(log_weights_)) std::ranges::sort(log_weights_);
  }

  /// Those that were lined up with their users, and new ones for the group's other nodes.
  void finish_batches_of(std::uint32_t group) {
    const auto [begin, end] = lined_up_.equal_range(group);
    for (auto entry = begin; entry != end; ++entry) users_first_.push_back(entry->second);
    const auto first_new = static_cast<BatchId>(schedule_.batches.size());
    batch_the_rest(group);
    for (BatchId id = first_new; id < schedule_.batches.size(); ++id) users_first_.push_back(id);
  }

  bool ends_in_log(NodeId id) const {
    const auto is_log = [&](Real x) {
      return graph_.holds(x, Op::Log) || graph_.holds(x, Op::Log1p) || graph_.holds(x, Op::Log1pExp) ||
             graph_.holds(x, Op::LogSumExp);
    };
    return is_log(Real::of_node(id)) ||
           (graph_[id].op == Op::Mul && std::ranges::any_of(graph_.operands(id), is_log));
  }

  bool has_many_steps() const {
    return groups_.starts.size() > kManySteps && groups_.nodes.size() <= kMostScalarNodes;
  }

  Batch::Kind kind_of(NodeId id) const {
    if (graph_[id].op == Op::Block) return Batch::Kind::Block;
    const std::size_t width = graph_.operands(id).size();
    if (width <= kLongestInlineSum) return Batch::Kind::Elementwise;
    const std::uint32_t group = groups_.group_of[id];
    const std::size_t rows = groups_.starts[group + 1] - groups_.starts[group];
    if (rows == 1 && width < kFewestLanesAmongManySteps && has_many_steps()) return Batch::Kind::Elementwise;
    return width <= kWidestStreamedRow && rows * width > kMostCachedValues ? Batch::Kind::Elementwise
                                                                           : Batch::Kind::Dense;
  }

  BatchId add_batch(std::span<const NodeId> nodes) {
    const auto id = static_cast<BatchId>(schedule_.batches.size());
    const Batch::Kind kind = kind_of(nodes.front());
    schedule_.batches.push_back({kind, kind != Batch::Kind::Elementwise,
                                 static_cast<std::uint32_t>(schedule_.order.size()),
                                 static_cast<std::uint32_t>(nodes.size())});
    for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
      schedule_.order.push_back(nodes[lane]);
      if (schedule_.batch_of[nodes[lane]] != Schedule::kNoBatch) continue;
      schedule_.batch_of[nodes[lane]] = id;
      schedule_.lane_of[nodes[lane]] = lane;
    }
    for (std::uint32_t k = 0; kind == Batch::Kind::Block && k < graph_.block_call(nodes.front()).output_count;
         ++k) {
      schedule_.batch_of[nodes.front() + 1 + k] = id;
      schedule_.lane_of[nodes.front() + 1 + k] = k;
    }
    return id;
  }

  std::size_t fewest_lanes(NodeId id) const {
    const Op op = graph_[id].op;
    const bool is_cheap = op == Op::Linear || (is_instruction(op) && op != Op::Div && op != Op::Sqrt);
    if (!is_cheap) return kFewestLanes;
    if (has_many_steps()) return kFewestLanesAmongManySteps;
    // A residual's kernel is long enough to pay, unless most of it is totals for the terms of a wide sum.
    const Real operand = graph_.operands(id).front();
    const bool is_residual = op == Op::Square && !(graph_.holds(operand, Op::Linear) &&
                                                   graph_.operands(operand.node()).size() > 4);
    return !is_residual && groups_.nodes.size() <= kMostNodesOfSmallGraph ? kFewestArithmeticLanes
                                                                          : kFewestLanes;
  }

  void add_batches(std::span<const NodeId> nodes) {
    if (nodes.empty()) return;
    const Batch::Kind kind = kind_of(nodes.front());
    if (kind == Batch::Kind::Dense ||
        (kind == Batch::Kind::Elementwise && vectorise_ && nodes.size() >= fewest_lanes(nodes.front()))) {
      add_batch(nodes);
    } else {
      for (std::size_t k = nodes.size(); k-- > 0;) add_batch(nodes.subspan(k, 1));
    }
  }

  /// Batches each set of at least `least` nodes with one key, and leaves the others in `nodes`.
  template <class Key, class Take>
  static void split_off(std::vector<NodeId>& nodes, std::size_t least, Key key, Take take) {
    if (nodes.size() < least) return;
    std::map<std::uint64_t, std::vector<NodeId>> parts;
    auto part = parts.end();
    for (const NodeId id : nodes) {
      const std::uint64_t its_key = key(id);
      if (part == parts.end() || part->first != its_key) part = parts.try_emplace(its_key).first;
      part->second.push_back(id);
    }
    nodes.clear();
    for (auto& entry : parts) {
      if (entry.second.size() >= least) {
        take(entry.second);
      } else {
        nodes.insert(nodes.end(), entry.second.begin(), entry.second.end());
      }
    }
    std::ranges::sort(nodes);
  }

  void batch_by_weight(std::vector<NodeId>& nodes) {
    // The nodes ascend, and mostly so does their place among the terms, by one.
    auto found = log_weights_.begin();
    const auto weight = [&](NodeId id) {
      if (found != log_weights_.end() && found->first < id) ++found;
      if (found != log_weights_.end() && found->first < id)
        found =
            std::ranges::lower_bound(found, log_weights_.end(), id, {}, &std::pair<NodeId, double>::first);
      return found != log_weights_.end() && found->first == id ? Real(found->second).bits() : 0;
    };
    if (!nodes.empty() && ends_in_log(nodes.front())) {
      split_off(nodes, std::max(kFewestLogs, nodes.size() / 32), weight,
                [&](const auto& part) { add_batches(part); });
    }
    add_batches(nodes);
  }

  /// Large sets whose operands come from the same groups are batched apart, so that those can line up with
  /// them.
  void batch_the_rest(std::uint32_t group) {
    nodes_.clear();
    for (std::uint32_t i = groups_.starts[group]; i < groups_.starts[group + 1]; ++i) {
      if (schedule_.batch_of[groups_.nodes[i]] == Schedule::kNoBatch) nodes_.push_back(groups_.nodes[i]);
    }
    if (nodes_.empty() || kind_of(nodes_.front()) != Batch::Kind::Elementwise) return add_batches(nodes_);
    LastLongList last_list;
    std::uint64_t hash = 0;
    const auto source_groups = [&](NodeId id) {
      if (last_list.repeats(graph_.operands(id))) return hash;
      hash = 0;
      for (const Real x : graph_.operands(id)) {
        if (!x.is_constant()) hash = mix_hash(hash, groups_.group_of[x.node()]);
      }
      return hash;
    };
    split_off(nodes_, std::max<std::size_t>(16, nodes_.size() / 32), source_groups,
              [&](auto& part) { batch_by_weight(part); });
    batch_by_weight(nodes_);
  }

  /// Whether the nodes are a few instructions on values that they all share.
  bool is_cheap_to_repeat(std::span<const NodeId> nodes) const {
    const Op op = graph_[nodes.front()].op;
    const Reals first = graph_.operands(nodes.front());
    if ((op != Op::Linear && op > Op::Mul) || first.size() > 5) return false;
    return std::ranges::all_of(nodes, [&](NodeId id) {
      return std::ranges::equal(graph_.operands(id), first,
                                [](Real a, Real b) { return a.is_constant() || a.bits() == b.bits(); });
    });
  }

  /// Makes or finds the batch that computes one operand of `batch` lane for lane, if that pays.
  BatchId line_up(const Batch& batch, std::size_t which) {
    const Real first = graph_.operands(schedule_.order[batch.first])[which];
    if (first.is_constant()) return Schedule::kNoBatch;
    const std::uint32_t group = groups_.group_of[first.node()];
    if (group == NodeGroups::kNoGroup || kind_of(first.node()) != Batch::Kind::Elementwise)
      return Schedule::kNoBatch;
    if (groups_.starts[group + 1] - groups_.starts[group] == 1) return Schedule::kNoBatch;

    nodes_.clear();
    for (const NodeId user : schedule_.nodes(batch)) {
      nodes_.push_back(graph_.operands(user)[which].node());
      if (groups_.group_of[nodes_.back()] != group) return Schedule::kNoBatch;
    }
    if (std::ranges::count(nodes_, first.node()) == batch.lanes) return Schedule::kNoBatch;
    const auto [begin, end] = lined_up_by_first_node_.equal_range(first.node());
    for (auto other = begin; other != end; ++other) {
      if (std::ranges::equal(schedule_.nodes(schedule_.batches[other->second]), nodes_)) return other->second;
    }

    // Nodes without a batch have no use for their lane yet, so it marks those already counted.
    std::size_t fresh = 0;
    ++line_up_count_;
    for (const NodeId id : nodes_) {
      if (schedule_.batch_of[id] == Schedule::kNoBatch &&
          std::exchange(schedule_.lane_of[id], line_up_count_) != line_up_count_)
        ++fresh;
    }
    if (4 * fresh < 3 * nodes_.size() && !is_cheap_to_repeat(nodes_)) return Schedule::kNoBatch;
    const BatchId id = add_batch(nodes_);
    lined_up_.emplace(group, id);
    lined_up_by_first_node_.emplace(first.node(), id);
    return id;
  }

  void line_up_operands(BatchId id) {
    const Batch batch = schedule_.batches[id];
    if (batch.kind != Batch::Kind::Elementwise) return;
    schedule_.batches[id].first_source = static_cast<std::uint32_t>(schedule_.sources.size());
    const bool is_shared = shares_operands(graph_, schedule_.nodes(batch));
    for (std::size_t k = 0; k < schedule_.arity(graph_, batch); ++k)
      schedule_.sources.push_back(is_shared ? Schedule::kNoBatch : line_up(batch, k));
  }

  const Graph& graph_;
  const Roots& roots_;
  bool vectorise_;
  NodeGroups groups_;
  Schedule schedule_;
  std::vector<BatchId> users_first_;
  /// The terms of the target that end in a log, in order.
  std::vector<std::pair<NodeId, double>> log_weights_;
  /// The batches that were lined up with a user, by group.
  std::multimap<std::uint32_t, BatchId> lined_up_;
  std::unordered_multimap<NodeId, BatchId> lined_up_by_first_node_;
  std::uint32_t line_up_count_ = 0;
  std::vector<NodeId> nodes_;
};

}  // namespace

Batching form_batches(const Graph& graph, const Roots& roots, bool vectorise) {
  return Batcher(graph, roots, vectorise).run();
}

}  // namespace stanc
