// Runs a loop's passes, a tile at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tape/program.hpp"

namespace stanc {

/// Doubles that start on a cache line.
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

/// `first_lane` begins a tile.
void run_tiles(const Loop& loop, std::uint32_t first_lane, std::uint32_t end_lane, const LoopMemory& memory);

/// Where each Space begins for the present tile.
using Bases = std::array<double*, kSpaceCount>;

/// Runs a pass of code without native code.
void interpret(const Pass& pass, const Bases& bases, std::size_t lanes);

}  // namespace stanc
