#include "tape/placement.hpp"

#include <algorithm>
#include <utility>

namespace stanc {
namespace {

std::vector<bool> find_active(const Graph& graph, const Schedule& schedule,
                              std::size_t differentiated_inputs) {
  std::vector<bool> active(graph.size());
  std::fill_n(active.begin(), differentiated_inputs, true);
  for (NodeId id = 0; differentiated_inputs > 0 && id < graph.size(); ++id) {
    const Op op = graph[id].op;
    if (schedule.batch_of[id] == Schedule::kNoBatch || has_no_derivative(op)) continue;
    if (op == Op::Block && !graph.block_call(id).block->differentiable()) continue;
    const Reals operands = graph.operands(id).subspan(op == Op::Select || op == Op::Block ? 1 : 0);
    active[id] = std::ranges::any_of(operands, [&](Real x) { return !x.is_constant() && active[x.node()]; });
  }
  return active;
}

std::vector<bool> find_always_used(const Graph& graph, const Roots& roots) {
  std::vector<bool> used(graph.size());
  const auto use = [&](Reals values) {
    for (const Real x : values) {
      if (!x.is_constant()) used[x.node()] = true;
    }
  };
  use(roots.outputs);
  LastLongList last_list;
  for (const Term& term : roots.target.terms) used[term.node] = true;
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    const Op op = graph[id].op;
    if (!used[id] || op == Op::Select || has_no_derivative(op)) continue;
    // A block may ignore some inputs, as direct code or a pick does, and give them adjoints of zero.
    if (op != Op::Block && !last_list.repeats(graph.operands(id))) use(graph.operands(id));
  }
  return used;
}

}  // namespace

Placement::Placement(const Graph& graph, const Roots& roots, const Schedule& schedule,
                     const Roundings& roundings, TapeProgram& program)
    : graph(graph),
      schedule(schedule),
      program(program),
      is_active(find_active(graph, schedule, program.differentiated_inputs)),
      is_always_used(find_always_used(graph, roots)),
      receives_adjoint(schedule.batches.size()),
      roundings_(roundings),
      batch_cells_(schedule.batches.size()),
      first_weights_(schedule.batches.size()) {
  for (const Term& term : roots.target.terms) {
    const BatchId batch = schedule.batch_of[term.node];
    if (!first_weights_[batch]) {
      first_weights_[batch] = weights_.size();
      weights_.resize(weights_.size() + schedule.batches[batch].lanes);
    }
    std::optional<double>& weight = weights_[*first_weights_[batch] + schedule.lane_of[term.node]];
    weight = weight.value_or(0) + term.weight;
  }

  // In the order of recording, so that scalars which a later step reads as a vector tend to lie in a row.
  std::vector<BatchId> stored;
  for (BatchId id = 0; id < schedule.batches.size(); ++id) {
    if (schedule.batches[id].is_stored) stored.push_back(id);
  }
  const auto first_node = [&](BatchId id) { return schedule.order[schedule.batches[id].first]; };
  std::ranges::sort(stored, {},
                    [&](BatchId id) { return std::pair(graph[first_node(id)].site, first_node(id)); });
  program.allocate(graph.input_count());
  for (const BatchId id : stored) {
    const Batch& batch = schedule.batches[id];
    const bool is_block = batch.kind == Batch::Kind::Block;
    batch_cells_[id] =
        program.allocate(is_block ? graph.block_call(first_node(id)).output_count : batch.lanes);
  }
  program.value_count =
      static_cast<Cell>(round_up(program.memory_size, program.memory_size < kCacheLine ? 4 : kCacheLine));
  program.memory_size = program.value_count;
  if (program.mode != TapeMode::Values) program.allocate(program.value_count);
  program.failures = program.allocate(1);
  program.target = program.allocate(1);
}

Rounding Placement::rounding_of(std::span<const NodeId> nodes) const {
  Rounding strictest = Rounding::Free;
  for (const NodeId id : nodes) strictest = std::max(strictest, roundings_[id]);
  return strictest;
}

std::span<const std::optional<double>> Placement::weights(BatchId id) const {
  return std::span(weights_).subspan(first_weights_[id].value_or(0),
                                     first_weights_[id] ? schedule.batches[id].lanes : 0);
}

}  // namespace stanc
