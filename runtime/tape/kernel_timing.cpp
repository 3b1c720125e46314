#include "tape/kernel_timing.hpp"

#include <algorithm>

namespace stanc {
namespace {

void for_each_operand(const Graph& graph, NodeId id, const auto& visit) {
  for (const Real x : graph.operands(id)) {
    if (!x.is_constant()) visit(x.node());
  }
}

/// Visits (node, sweep, moment) for each read, users before their operands.
void for_each_read(const Kernel& kernel, const KernelTiming& timing, const auto& visit) {
  for (const Sweep sweep : kSweeps) {
    for (const Sink& sink : kernel.sinks[sweep]) {
      if (!sink.value.is_constant()) visit(sink.value.node(), sweep, timing.moment_of(kernel, sink, sweep));
    }
  }
  for (auto id = static_cast<NodeId>(timing.nodes.size()); id-- > 0;) {
    const NodeTiming& user = timing.nodes[id];
    if (user.sweep)
      for_each_operand(kernel.graph, id, [&](NodeId operand) { visit(operand, *user.sweep, *user.moment); });
  }
}

void find_sweeps(const Kernel& kernel, KernelTiming& timing) {
  const auto need = [&](NodeId id, Sweep sweep) {
    std::optional<Sweep>& first = timing.nodes[id].sweep;
    first = std::min(first.value_or(sweep), sweep);
  };
  for (const Sweep sweep : kSweeps) {
    for (const Sink& sink : kernel.sinks[sweep]) {
      if (!sink.value.is_constant()) need(sink.value.node(), sweep);
    }
  }
  for (auto id = static_cast<NodeId>(timing.nodes.size()); id-- > 0;) {
    if (const std::optional<Sweep> sweep = timing.nodes[id].sweep)
      for_each_operand(kernel.graph, id, [&](NodeId operand) { need(operand, *sweep); });
  }
}

/// Each call runs as early as it can: a round after the last call that it depends on.
void time_calls(Kernel& kernel, KernelTiming& timing) {
  std::vector<std::uint32_t> rounds(timing.nodes.size());
  for (NodeId id = 0; id < rounds.size(); ++id) {
    NodeTiming& node = timing.nodes[id];
    if (!node.sweep) continue;
    for_each_operand(kernel.graph, id, [&](NodeId operand) {
      if (timing.nodes[operand].sweep == node.sweep) rounds[id] = std::max(rounds[id], rounds[operand]);
    });
    if (!kernel.is_lane_call(id)) continue;
    node.moment = Moment::library(++rounds[id]);
    timing.last_round[*node.sweep] = std::max(timing.last_round[*node.sweep], rounds[id]);
  }
}

/// Gathers come first. What all lanes share comes before them, unless it needs one of their totals.
void time_gathers_and_shared_values(Kernel& kernel, KernelTiming& timing) {
  std::vector<bool> needs_total(timing.nodes.size());
  for (NodeId id = 0; id < needs_total.size(); ++id) {
    NodeTiming& node = timing.nodes[id];
    if (!node.sweep) continue;
    needs_total[id] = kernel.is_port(id, Port::Kind::Total);
    for_each_operand(kernel.graph, id,
                     [&](NodeId operand) { needs_total[id] = needs_total[id] || needs_total[operand]; });
    if (kernel.is_port(id, Port::Kind::Gather)) {
      node.moment = Moment::library(0);
    } else if (!kernel.is_in_memory(id) && !kernel.varies(Real::of_node(id))) {
      node.moment = {needs_total[id] ? Moment::Part::AfterLanes : Moment::Part::BeforeLanes};
    }
  }
}

/// The lanes' arithmetic runs as late as it can, which keeps few columns in memory.
void time_arithmetic(Kernel& kernel, KernelTiming& timing) {
  if (kernel.lanes == 1) return;
  for_each_read(kernel, timing, [&](NodeId id, Sweep sweep, Moment moment) {
    NodeTiming& node = timing.nodes[id];
    if (node.sweep == sweep && is_instruction(kernel.graph[id].op) && kernel.varies(Real::of_node(id)))
      node.moment = std::min(node.moment.value_or(moment.latest_code()), moment.latest_code());
  });
}

void find_later_reads(const Kernel& kernel, KernelTiming& timing) {
  for_each_read(kernel, timing, [&](NodeId id, Sweep sweep, Moment moment) {
    NodeTiming& node = timing.nodes[id];
    node.is_read_in_reverse |= node.sweep != sweep;
    node.is_read_later |= node.moment != moment;
  });
}

}  // namespace

Moment KernelTiming::moment_of(const Kernel& kernel, const Sink& sink, Sweep sweep) const {
  if (kernel.lanes == 1) return {Moment::Part::BeforeLanes};
  if (sink.kind == Sink::Kind::AddOnce) return {Moment::Part::AfterLanes};
  return sink.is_library_substep() ? Moment::library(last_round[sweep] + 1) : Moment::code(last_round[sweep]);
}

KernelTiming find_timing(Kernel& kernel) {
  KernelTiming timing{std::vector<NodeTiming>(kernel.graph.size())};
  find_sweeps(kernel, timing);
  time_calls(kernel, timing);
  time_gathers_and_shared_values(kernel, timing);
  time_arithmetic(kernel, timing);
  find_later_reads(kernel, timing);
  return timing;
}

}  // namespace stanc
