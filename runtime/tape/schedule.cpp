#include "tape/schedule.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "tape/node_groups.hpp"

namespace stanc {
namespace {

/// Fewer lanes than this run faster as scalar code.
constexpr std::size_t kFewestLanes = 7;

/// Logs of one weight are worth a kernel of their own, which takes the log of their product.
constexpr std::size_t kFewestLogs = 48;

/// A dense step reads its matrix once forward and once in reverse. A kernel reads it only once, and so is
/// faster if the matrix outgrows the last cache while a tile of its rows fits the second.
constexpr std::size_t kMostCachedValues = 4'000'000;
constexpr std::size_t kWidestStreamedRow = 128;

/// Works from the results back to the inputs. A batch whose operands are mostly distinct nodes of one group
/// claims them as a batch of their own, lane for lane, so that the two can share a kernel. Each batch then
/// runs as late as it can.
class Scheduler {
 public:
  Scheduler(const Graph& graph, const Roots& roots, bool vectorise)
      : graph_(graph), vectorise_(vectorise), groups_(group_nodes(graph, count_uses(graph, roots))) {
    schedule_.batch_of.assign(graph.size(), Schedule::kNoBatch);
    schedule_.lane_of.resize(graph.size());
    schedule_.order.reserve(groups_.nodes.size());
    for (const Term& term : roots.target.terms) {
      if (ends_in_log(term.node)) log_weights_.emplace_back(term.node, term.weight);
    }
    if (!std::ranges::is_sorted(log_weights_)) std::ranges::sort(log_weights_);

    std::vector<BatchId> users_first;
    for (auto group = static_cast<std::uint32_t>(groups_.starts.size() - 1); group-- > 0;) {
      const std::size_t done = users_first.size();
      const auto [begin, end] = claimed_.equal_range(group);
      for (auto claim = begin; claim != end; ++claim) users_first.push_back(claim->second);
      const auto first_new = static_cast<BatchId>(schedule_.batches.size());
      batch_unclaimed(group);
      for (BatchId id = first_new; id < schedule_.batches.size(); ++id) users_first.push_back(id);
      for (std::size_t k = done; k < users_first.size(); ++k) claim_operands(users_first[k]);
    }

    std::uint32_t effect_stage = 0;
    for (const BatchId id : users_first) {
      Batch& batch = schedule_.batches[id];
      if (batch.kind == Batch::Kind::Block &&
          graph.block_call(schedule_.order[batch.first]).block->has_effects()) {
        effect_stage = batch.stage = std::max(batch.stage, effect_stage);
      }
      place_operands(batch);
    }
    // A reader at another stage finds the value only in memory.
    for (const Batch& batch : schedule_.batches) {
      for (std::size_t k = 0; k < arity(batch); ++k) {
        const BatchId source = schedule_.source(batch, k);
        if (source != Schedule::kNoBatch && schedule_.batches[source].stage != batch.stage) {
          schedule_.batches[source].is_stored = true;
        }
      }
    }
    for (const Real output : roots.outputs) {
      if (Batch* batch = producer(output)) batch->is_stored = true;
    }
  }

  Schedule take() { return std::move(schedule_); }

 private:
  Batch* producer(Real x) {
    const bool has_batch = !x.is_constant() && schedule_.batch_of[x.node()] != Schedule::kNoBatch;
    return has_batch ? &schedule_.batches[schedule_.batch_of[x.node()]] : nullptr;
  }

  std::size_t arity(const Batch& batch) const { return graph_.operands(schedule_.order[batch.first]).size(); }

  bool ends_in_log(NodeId id) const {
    const auto is_log = [&](Real x) {
      return graph_.holds(x, Op::Log) || graph_.holds(x, Op::Log1p) || graph_.holds(x, Op::Log1pExp) ||
             graph_.holds(x, Op::LogSumExp);
    };
    return is_log(Real::of_node(id)) ||
           (graph_[id].op == Op::Mul && std::ranges::any_of(graph_.operands(id), is_log));
  }

  Batch::Kind kind_of(NodeId id) const {
    if (graph_[id].op == Op::Block) return Batch::Kind::Block;
    const std::size_t width = graph_.operands(id).size();
    if (width <= kLongestInlineSum) return Batch::Kind::Elementwise;
    const std::uint32_t group = groups_.group_of[id];
    const std::size_t rows = groups_.starts[group + 1] - groups_.starts[group];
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

  void add_batches(std::span<const NodeId> nodes) {
    if (nodes.empty()) return;
    const Batch::Kind kind = kind_of(nodes.front());
    if (kind == Batch::Kind::Dense ||
        (kind == Batch::Kind::Elementwise && vectorise_ && nodes.size() >= kFewestLanes)) {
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

  /// Large sets whose operands come from the same groups are batched apart, so that they can claim them.
  void batch_unclaimed(std::uint32_t group) {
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

  BatchId claim(const Batch& batch, std::size_t which) {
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
    const auto [begin, end] = claimed_by_first_node_.equal_range(first.node());
    for (auto other = begin; other != end; ++other) {
      if (std::ranges::equal(schedule_.nodes(schedule_.batches[other->second]), nodes_)) return other->second;
    }

    // Unclaimed nodes have no use for their lane yet, so it marks those already counted.
    std::size_t fresh = 0;
    ++claim_count_;
    for (const NodeId id : nodes_) {
      if (schedule_.batch_of[id] == Schedule::kNoBatch &&
          std::exchange(schedule_.lane_of[id], claim_count_) != claim_count_)
        ++fresh;
    }
    if (4 * fresh < 3 * nodes_.size() && !is_cheap_to_repeat(nodes_)) return Schedule::kNoBatch;
    const BatchId id = add_batch(nodes_);
    claimed_.emplace(group, id);
    claimed_by_first_node_.emplace(first.node(), id);
    return id;
  }

  void claim_operands(BatchId id) {
    const Batch batch = schedule_.batches[id];
    if (batch.kind != Batch::Kind::Elementwise) return;
    schedule_.batches[id].first_source = static_cast<std::uint32_t>(schedule_.sources.size());
    const bool is_shared = shares_operands(graph_, schedule_.nodes(batch));
    for (std::size_t k = 0; k < arity(batch); ++k)
      schedule_.sources.push_back(is_shared ? Schedule::kNoBatch : claim(batch, k));
  }

  /// A batch that was not claimed, a scalar above all, may still happen to line up.
  void find_aligned_source(const Batch& user, std::size_t which) {
    const Real first = graph_.operands(schedule_.order[user.first])[which];
    const Batch* source = producer(first);
    if (user.kind != Batch::Kind::Elementwise || source == nullptr || source->kind != user.kind) return;
    const auto operand = [&](NodeId id) { return graph_.operands(id)[which].node(); };
    if (std::ranges::equal(schedule_.nodes(user), schedule_.nodes(*source), {}, operand)) {
      schedule_.sources[user.first_source + which] = schedule_.batch_of[first.node()];
    }
  }

  void place_operands(const Batch& batch) {
    std::span<const NodeId> nodes = schedule_.nodes(batch);
    const Reals first = graph_.operands(nodes.front());
    if (shares_operands(graph_, nodes)) nodes = nodes.first(1);
    for (std::size_t k = 0; k < first.size(); ++k) {
      if (first[k].is_constant()) continue;
      if (schedule_.source(batch, k) == Schedule::kNoBatch) find_aligned_source(batch, k);
      if (const BatchId source = schedule_.source(batch, k); source != Schedule::kNoBatch) {
        schedule_.batches[source].stage = std::max(schedule_.batches[source].stage, batch.stage);
        continue;
      }
      for (const NodeId id : nodes) {
        if (Batch* source = producer(graph_.operands(id)[k])) {
          source->stage = std::max(source->stage, batch.stage + 1);
          source->is_stored = true;
        }
      }
    }
  }

  const Graph& graph_;
  bool vectorise_;
  NodeGroups groups_;
  Schedule schedule_;
  /// The terms of the target that end in a log, in order.
  std::vector<std::pair<NodeId, double>> log_weights_;
  /// By group.
  std::multimap<std::uint32_t, BatchId> claimed_;
  std::unordered_multimap<NodeId, BatchId> claimed_by_first_node_;
  std::uint32_t claim_count_ = 0;
  std::vector<NodeId> nodes_;
};

}  // namespace

Schedule schedule(const Graph& graph, const Roots& roots, bool vectorise) {
  return Scheduler(graph, roots, vectorise).take();
}

bool shares_operands(const Graph& graph, std::span<const NodeId> nodes) {
  const Real* operands = graph.operands(nodes.front()).data();
  return std::ranges::all_of(nodes, [&](NodeId id) { return graph.operands(id).data() == operands; });
}

}  // namespace stanc
