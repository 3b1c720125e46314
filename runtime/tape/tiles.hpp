// Runs a loop's substeps, a tile at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tape/program.hpp"

namespace stanc {

/// Doubles that start on a cache line. Eigen's rounding can depend on addresses, and so is the same in every
/// run.
class AlignedDoubles {
 public:
  static constexpr std::size_t kLine = 8;

  /// Returns room for `count`. Growing loses what it held.
  double* reserve(std::size_t count) {
    if (storage_.size() < count + 2 * kLine) storage_.assign(count + 2 * kLine, 0);
    return storage_.data() + kLine -
           reinterpret_cast<std::uintptr_t>(storage_.data()) / sizeof(double) % kLine;
  }

 private:
  std::vector<double> storage_;
};

struct LoopMemory {
  double* workspace;
  /// What scalar addresses and scatters refer to: the workspace, or in a split loop the part's own.
  double* scalars;
  double* scratch;
  const double* constants;
};

/// Where each Space begins for the present tile.
using Bases = std::array<double*, kSpaceCount>;

/// Runs a substep of code without native code. Returns the lanes of each instruction in turn, which last
/// until the thread's next call.
Doubles interpret(const Substep& substep, const Bases& bases, std::size_t lanes, Products products);

/// Any substep that has no native code.
void run_substep(const Loop& loop, const Substep& substep, const double* workspace, const Bases& bases,
                 std::uint32_t first_lane, std::uint32_t lanes, Products products);

/// `first_lane` begins a tile.
inline void run_tiles(const Loop& loop, std::uint32_t first_lane, std::uint32_t end_lane,
                      const LoopMemory& memory, Products products) {
  // The constant spaces are only ever read.
  auto* constants = const_cast<double*>(memory.constants);
  double* constant_columns = nullptr;
  if (loop.constants_per_tile > 0) {
    constant_columns = const_cast<double*>(loop.constant_columns->data());
    if (first_lane > 0)
      constant_columns += (first_lane - loop.first_kept_lane) / loop.tile * loop.constants_per_tile;
  }
  for (std::uint32_t first = first_lane; first < end_lane; first += loop.tile) {
    const std::uint32_t lanes = std::min(loop.tile, end_lane - first);
    double* columns = memory.workspace + first;
    for (const Substep& substep : loop.substeps) {
      if (substep.native != nullptr && products == Products::Plain) {
        substep.native(memory.scalars, columns, memory.scratch, constants, constant_columns, lanes);
      } else {
        run_substep(loop, substep, memory.workspace,
                    {memory.scalars, columns, memory.scratch, constants, constant_columns}, first, lanes,
                    products);
      }
    }
    constant_columns += loop.constants_per_tile;
  }
}

}  // namespace stanc
