// Gathers and scatters, and the patterns in their cells that let them move whole vectors.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace stanc {

/// An index into a workspace's memory.
using Cell = std::uint32_t;

namespace pattern {

struct None {};

/// Stretches of lanes whose cells are all the same, or follow each other.
struct Runs {
  bool are_successive;
  /// The lane after each run. Every tile ends one.
  std::vector<std::uint32_t> ends = {};
  /// The first run of each tile.
  std::vector<std::uint32_t> firsts = {};
};

/// Each lane has the cell of the lane this many before it.
struct Periodic {
  std::uint32_t period;
};

/// For a scatter: each tile has few different cells.
struct Few {
  /// Tile by tile, a lane for each of them, counted within the tile.
  std::vector<std::uint32_t> lanes = {};
  /// Where each tile's begin, and the last one's end.
  std::vector<std::uint32_t> firsts = {0};
};

}  // namespace pattern

/// That of a scatter still holds if the cells are numbered anew, in their order and without gaps.
using CellPattern = std::variant<pattern::None, pattern::Runs, pattern::Periodic, pattern::Few>;

/// There is a cell for each lane, and `tile` lanes are moved at a time.
CellPattern find_gather_pattern(std::span<const Cell> cells, std::uint32_t tile);
CellPattern find_scatter_pattern(std::span<const Cell> cells, std::uint32_t tile);

struct Tile {
  std::uint32_t index = 0, first_lane = 0, lanes;
  /// From its first lane on.
  const Cell* cells;
};

/// results = memory[cells]
void gather(const CellPattern& pattern, const Tile& tile, const double* memory, double* results);
/// memory[cells] += values
void scatter(const CellPattern& pattern, const Tile& tile, const double* values, double* memory);

}  // namespace stanc
