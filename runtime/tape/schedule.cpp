#include "tape/schedule.hpp"

#include <algorithm>
#include <map>

#include "tape/node_groups.hpp"

namespace stanc {
namespace {

/// Fewer lanes than this run faster as scalar code.
constexpr std::size_t kFewestLanes = 7;

/// Works from the results back to the inputs. A batch whose operands are distinct nodes of one group claims
/// them as a batch of their own, lane for lane, so that the two can share a kernel. Each batch then runs as
/// late as it can.
class Scheduler {
 public:
  Scheduler(const Graph& graph, const Roots& roots, bool vectorise)
      : graph_(graph), vectorise_(vectorise), groups_(group_nodes(graph, count_uses(graph, roots))) {
    schedule_.batch_of.assign(graph.size(), Schedule::kNoBatch);
    schedule_.lane_of.resize(graph.size());
    schedule_.order.reserve(groups_.nodes.size());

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
    for (const Batch& batch : schedule_.batches) store_distant_operands(batch);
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

  Batch::Kind kind_of(NodeId id) const {
    if (graph_[id].op == Op::Block) return Batch::Kind::Block;
    return graph_.operands(id).size() > kLongestInlineSum ? Batch::Kind::Dense : Batch::Kind::Elementwise;
  }

  BatchId add_batch(std::span<const NodeId> nodes) {
    const auto id = static_cast<BatchId>(schedule_.batches.size());
    const Batch::Kind kind = kind_of(nodes.front());
    schedule_.batches.push_back({kind, kind != Batch::Kind::Elementwise,
                                 static_cast<std::uint32_t>(schedule_.order.size()),
                                 static_cast<std::uint32_t>(nodes.size())});
    for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
      schedule_.order.push_back(nodes[lane]);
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

  /// Large sets whose operands come from the same groups are batched apart, so that they can claim them.
  void batch_unclaimed(std::uint32_t group) {
    nodes_.clear();
    for (std::uint32_t i = groups_.starts[group]; i < groups_.starts[group + 1]; ++i) {
      if (schedule_.batch_of[groups_.nodes[i]] == Schedule::kNoBatch) nodes_.push_back(groups_.nodes[i]);
    }
    const std::size_t least = std::max<std::size_t>(16, nodes_.size() / 32);
    if (nodes_.size() <= least || kind_of(nodes_.front()) != Batch::Kind::Elementwise)
      return add_batches(nodes_);

    std::map<std::uint64_t, std::vector<NodeId>> by_source;
    for (const NodeId id : nodes_) {
      std::uint64_t source = 0;
      for (const Real x : graph_.operands(id)) {
        if (!x.is_constant()) source = mix_hash(source, groups_.group_of[x.node()]);
      }
      by_source[source].push_back(id);
    }
    nodes_.clear();
    for (const auto& [source, part] : by_source) {
      if (part.size() >= least) {
        add_batches(part);
      } else {
        nodes_.insert(nodes_.end(), part.begin(), part.end());
      }
    }
    std::ranges::sort(nodes_);
    add_batches(nodes_);
  }

  void claim_operands(BatchId id) {
    const Batch batch = schedule_.batches[id];
    if (batch.kind != Batch::Kind::Elementwise || batch.lanes == 1) return;
    const std::size_t arity = graph_.operands(schedule_.order[batch.first]).size();
    for (std::size_t k = 0; k < arity; ++k) {
      const Real first = graph_.operands(schedule_.order[batch.first])[k];
      if (first.is_constant()) continue;
      const std::uint32_t group = groups_.group_of[first.node()];
      if (group == NodeGroups::kNoGroup || kind_of(first.node()) != Batch::Kind::Elementwise) continue;
      nodes_.clear();
      for (const NodeId user : schedule_.nodes(batch)) {
        const NodeId node = graph_.operands(user)[k].node();
        if (groups_.group_of[node] != group || schedule_.batch_of[node] != Schedule::kNoBatch) break;
        schedule_.batch_of[node] = id;  // Only to notice a repeat.
        nodes_.push_back(node);
      }
      for (const NodeId node : nodes_) schedule_.batch_of[node] = Schedule::kNoBatch;
      if (nodes_.size() == batch.lanes) claimed_.emplace(group, add_batch(nodes_));
    }
  }

  bool is_aligned(const Batch& user, std::size_t which, const Batch& source) const {
    if (user.kind != Batch::Kind::Elementwise || source.kind != user.kind || source.lanes != user.lanes)
      return false;
    for (std::uint32_t lane = 0; lane < user.lanes; ++lane) {
      if (graph_.operands(schedule_.order[user.first + lane])[which].node() !=
          schedule_.order[source.first + lane]) {
        return false;
      }
    }
    return true;
  }

  void place_operands(const Batch& batch) {
    std::span<const NodeId> nodes = schedule_.nodes(batch);
    const Reals first = graph_.operands(nodes.front());
    if (shares_operands(graph_, nodes)) nodes = nodes.first(1);
    for (std::size_t k = 0; k < first.size(); ++k) {
      if (first[k].is_constant()) continue;
      if (Batch* source = producer(first[k]); source != nullptr && is_aligned(batch, k, *source)) {
        source->stage = std::max(source->stage, batch.stage);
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

  void store_distant_operands(const Batch& batch) {
    for (const Real x : graph_.operands(schedule_.order[batch.first])) {
      if (Batch* source = producer(x); source != nullptr && source->stage != batch.stage)
        source->is_stored = true;
    }
  }

  const Graph& graph_;
  bool vectorise_;
  NodeGroups groups_;
  Schedule schedule_;
  std::multimap<std::uint32_t, BatchId> claimed_;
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
