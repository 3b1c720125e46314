// Large steps, cut into parts that threads and ranks can share.
//
// Each part adds to totals of its own, and these are summed in a fixed binary tree. The parts depend only on
// the tape, so no number of threads or ranks changes a digit.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tape/program.hpp"

namespace stanc {

struct Split {
  /// The items are a loop's lanes, a matrix's rows, or blocks.
  std::uint32_t items = 0;
  std::uint32_t part_size = 0;

  std::uint32_t total_count = 0;
  /// Where the sums of the totals are added.
  std::vector<CellList::Run> totals = {};
  /// Of those cells, the ones that start from zero.
  std::vector<Cell> cleared = {};
  /// What a loop's code reads as scalars. A part has copies after its totals, so that one base reaches both.
  std::vector<Cell> copied = {};

  /// Of a step of blocks: each block, and for a reverse step its inputs' places among the totals.
  std::vector<std::uint32_t> blocks = {};
  std::vector<std::vector<CellList::Run>> block_totals = {};

  /// For each rank, what its parts write that the others read.
  std::vector<CellList> published = {};

  std::uint32_t parts() const { return (items + part_size - 1) / part_size; }
  std::uint32_t first_item(std::uint32_t part) const { return std::min(items, part * part_size); }
  /// A rank's parts end where the next one's begin. Rank 0 always has part 0.
  std::uint32_t first_part(int rank, int ranks) const { return (parts() * rank + ranks - 1) / ranks; }
  int owner(std::uint32_t part, int ranks) const { return static_cast<int>(part * ranks / parts()); }
};

/// From this many items on, steps of the same length are cut at the same multiples of kWidestTile.
inline constexpr std::uint32_t kFewestAlignedItems = 4096;
inline constexpr std::uint32_t kWidestTile = 512;

/// Call it before native code is made, as it redirects the loops' scalars.
void split_large_steps(TapeProgram& program, Splitting splitting);

/// Drops the constants and indices of the parts that other ranks run, and plans what the ranks exchange.
void keep_share(TapeProgram& program, Ranks& ranks);

/// Visits (cell, is_written) for each column that the loop uses.
template <class Visit>
void for_each_column(const Loop& loop, Visit visit) {
  const auto use = [&](Address address, bool is_written) {
    if (address.space == Space::Column) visit(address.offset, is_written);
  };
  for (const Substep& substep : loop.substeps) {
    use(substep.result, true);
    for (const Address argument : substep.arguments) use(argument, false);
    for (const Instruction& instruction : substep.code)
      use(instruction.address, instruction.kind != Instruction::Kind::Load);
  }
}

}  // namespace stanc
