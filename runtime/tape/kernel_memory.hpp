// The second stage of emit(): the size of a kernel's tiles, and an address for each value that outlasts the
// substep which computes it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tape/kernel_timing.hpp"

namespace stanc {

struct KernelMemory {
  /// The loop over the lanes, with its constants and no substeps yet.
  Loop lane_loop;
  /// For each node. Empty if only its own substep reads it.
  std::vector<std::optional<Address>> addresses;
  std::uint32_t scratch_used = 0;

  Address new_scratch_column(TapeProgram& program);
  /// Of a stored value that begins at `cell`.
  Address stored_at(Cell cell) const { return {lane_loop.lanes == 1 ? Space::Scalar : Space::Column, cell}; }
};

/// Takes memory from `program`. A value that is stored anyway is computed straight into its cells, and its
/// sink is removed.
KernelMemory plan_memory(Kernel& kernel, const KernelTiming& timing, TapeProgram& program);

}  // namespace stanc
