#include "tape/kernel_memory.hpp"

#include <algorithm>
#include <utility>

#include "tape/split.hpp"

namespace stanc {
namespace {

/// A tile's columns should fit the first-level cache.
std::uint32_t choose_tile(Kernel& kernel, const KernelTiming& timing) {
  std::uint32_t columns = 0;
  for (NodeId id = 0; id < timing.nodes.size(); ++id) {
    if (timing.nodes[id].sweep && kernel.varies(Real::of_node(id)))
      columns += kernel.graph[id].op == Op::Input ? 1 : kernel.is_lane_call(id) ? 2 : 0;
  }
  const std::uint32_t widest = kWidestTile / (columns <= 7 ? 1 : columns <= 14 ? 2 : 4);
  if (kernel.lanes >= kFewestAlignedItems) return widest;
  const std::uint32_t tiles = (kernel.lanes + widest - 1) / widest;
  return static_cast<std::uint32_t>(round_up((kernel.lanes + tiles - 1) / tiles, kCacheLine));
}

void place_constant_columns(const Kernel& kernel, const KernelTiming& timing, KernelMemory& memory) {
  Loop& loop = memory.lane_loop;
  std::vector<const Port*> ports;
  for (NodeId id = 0; id < timing.nodes.size(); ++id) {
    if (!timing.nodes[id].sweep || !kernel.is_port(id, Port::Kind::Constants)) continue;
    memory.addresses[id] = {Space::ConstantColumn, static_cast<std::uint32_t>(ports.size()) * loop.tile};
    ports.push_back(&kernel.port(id));
  }
  loop.constants_per_tile = ports.size() * loop.tile;

  auto values = std::make_shared<std::vector<double>>(ports.size() * round_up(loop.lanes, loop.tile));
  double* column = values->data();
  for (std::uint32_t start = 0; start < loop.lanes; start += loop.tile) {
    for (const Port* port : ports) {
      for (std::uint32_t i = 0; i < std::min(loop.tile, loop.lanes - start); ++i)
        column[i] = port->constant(start + i);
      column += loop.tile;
    }
  }
  loop.constant_columns = std::move(values);
}

void place_stored_values(Kernel& kernel, KernelMemory& memory) {
  std::erase_if(kernel.sinks[Sweep::Forward], [&](const Sink& sink) {
    if (sink.kind != Sink::Kind::Store || sink.value.is_constant()) return false;
    const NodeId id = sink.value.node();
    if (memory.addresses[id] || kernel.is_in_memory(id) || kernel.varies(sink.value) != (kernel.lanes > 1))
      return false;
    memory.addresses[id] = memory.stored_at(sink.cell);
    return true;
  });
}

void place_other_values(Kernel& kernel, const KernelTiming& timing, KernelMemory& memory,
                        TapeProgram& program) {
  for (NodeId id = 0; id < timing.nodes.size(); ++id) {
    const NodeTiming& node = timing.nodes[id];
    std::optional<Address>& address = memory.addresses[id];
    if (!node.sweep || address) continue;
    const bool varies = kernel.varies(Real::of_node(id));
    if (kernel.is_in_memory(id)) {
      address = {varies ? Space::Column : Space::Scalar, kernel.port(id).cell};
    } else if (!varies && (node.is_read_later || node.is_read_in_reverse)) {
      address = {Space::Scalar, program.allocate(1)};
    } else if (node.is_read_in_reverse) {
      address = {Space::Column, program.allocate(kernel.lanes)};
    } else if (node.is_read_later) {
      address = memory.new_scratch_column(program);
    }
  }
}

}  // namespace

Address KernelMemory::new_scratch_column(TapeProgram& program) {
  const Address column{Space::Scratch, scratch_used};
  scratch_used += lane_loop.tile;
  program.scratch_size = std::max<std::size_t>(program.scratch_size, scratch_used);
  return column;
}

KernelMemory plan_memory(Kernel& kernel, const KernelTiming& timing, TapeProgram& program) {
  KernelMemory memory{{kernel.lanes, choose_tile(kernel, timing)},
                      std::vector<std::optional<Address>>(timing.nodes.size())};
  place_constant_columns(kernel, timing, memory);
  place_stored_values(kernel, memory);
  place_other_values(kernel, timing, memory, program);
  return memory;
}

}  // namespace stanc
