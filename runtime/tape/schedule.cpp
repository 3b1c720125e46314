#include "tape/schedule.hpp"

#include <algorithm>
#include <utility>

#include "tape/batching.hpp"

namespace stanc {
namespace {

Batch* producer(Schedule& schedule, Real x) {
  const bool has_batch = !x.is_constant() && schedule.batch_of[x.node()] != Schedule::kNoBatch;
  return has_batch ? &schedule.batches[schedule.batch_of[x.node()]] : nullptr;
}

/// A batch that was not lined up with its user, a scalar above all, may still happen to be in the same order.
void find_chance_sources(const Graph& graph, Schedule& schedule) {
  for (const Batch& user : schedule.batches) {
    if (user.kind != Batch::Kind::Elementwise) continue;
    const Reals first = graph.operands(schedule.order[user.first]);
    for (std::size_t k = 0; k < first.size(); ++k) {
      const Batch* source = producer(schedule, first[k]);
      if (schedule.source(user, k) != Schedule::kNoBatch || source == nullptr || source->kind != user.kind)
        continue;
      const auto operand = [&](NodeId id) { return graph.operands(id)[k].node(); };
      if (std::ranges::equal(schedule.nodes(user), schedule.nodes(*source), {}, operand))
        schedule.sources[user.first_source + k] = schedule.batch_of[first[k].node()];
    }
  }
}

/// What a batch reads lane for lane may share its stage. Anything else is stored by an earlier one.
void put_operands_before(const Graph& graph, Schedule& schedule, const Batch& user) {
  std::span<const NodeId> nodes = schedule.nodes(user);
  const Reals first = graph.operands(nodes.front());
  if (shares_operands(graph, nodes)) nodes = nodes.first(1);
  for (std::size_t k = 0; k < first.size(); ++k) {
    if (first[k].is_constant()) continue;
    if (const BatchId source = schedule.source(user, k); source != Schedule::kNoBatch) {
      schedule.batches[source].stage = std::max(schedule.batches[source].stage, user.stage);
      continue;
    }
    for (const NodeId id : nodes) {
      if (Batch* source = producer(schedule, graph.operands(id)[k])) {
        source->stage = std::max(source->stage, user.stage + 1);
        source->is_stored = true;
      }
    }
  }
}

/// Each batch runs as late as it can, and blocks with effects keep their order.
void assign_stages(const Graph& graph, Schedule& schedule, std::span<const BatchId> users_first) {
  std::uint32_t stage_of_next_effect = 0;
  for (const BatchId id : users_first) {
    Batch& batch = schedule.batches[id];
    if (batch.kind == Batch::Kind::Block &&
        graph.block_call(schedule.order[batch.first]).block->has_effects())
      stage_of_next_effect = batch.stage = std::max(batch.stage, stage_of_next_effect);
    put_operands_before(graph, schedule, batch);
  }
}

void store_what_other_stages_read(const Graph& graph, Schedule& schedule) {
  for (const Batch& user : schedule.batches) {
    for (std::size_t k = 0; k < schedule.arity(graph, user); ++k) {
      const BatchId source = schedule.source(user, k);
      if (source != Schedule::kNoBatch && schedule.batches[source].stage != user.stage)
        schedule.batches[source].is_stored = true;
    }
  }
}

void store_outputs(const Roots& roots, Schedule& schedule) {
  for (const Real output : roots.outputs) {
    if (Batch* batch = producer(schedule, output)) batch->is_stored = true;
  }
}

}  // namespace

Schedule schedule(const Graph& graph, const Roots& roots, bool vectorise) {
  Batching batching = form_batches(graph, roots, vectorise);
  Schedule& schedule = batching.schedule;
  find_chance_sources(graph, schedule);
  assign_stages(graph, schedule, batching.users_first);
  store_what_other_stages_read(graph, schedule);
  store_outputs(roots, schedule);
  return std::move(schedule);
}

bool shares_operands(const Graph& graph, std::span<const NodeId> nodes) {
  const Real* operands = graph.operands(nodes.front()).data();
  return std::ranges::all_of(nodes, [&](NodeId id) { return graph.operands(id).data() == operands; });
}

}  // namespace stanc
