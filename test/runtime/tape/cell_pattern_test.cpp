#include "tape/cell_pattern.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include <gtest/gtest.h>

#include "graph/rng.hpp"

namespace stanc {
namespace {

/// Those of sorted groups, of crossed designs, of a factor with few levels, and of no order.
std::vector<Cell> random_cells(Rng& rng, int kind) {
  const auto below = [&](std::uint32_t end) { return static_cast<Cell>(rng() % end); };
  const Cell size = 1 + below(70), spacing = 1 + below(3), start = below(20);
  std::vector<Cell> cells(7 + below(900));
  Cell group = 0;
  for (Cell lane = 0; lane < cells.size(); ++lane) {
    group += below(size) == 0 ? spacing : 0;
    const std::array choices{group, lane % size * spacing, below(1 + size % 10) * spacing, below(500)};
    cells[lane] = start + choices[kind];
  }
  // One stray lane must not be taken for part of the pattern.
  if (below(3) == 0) cells[below(cells.size())] = below(40);
  return cells;
}

TEST(CellPattern, EachMovesWhatSingleLanesWould) {
  Rng rng(9);
  std::set<std::size_t> seen;
  for (int trial = 0; trial < 2000; ++trial) {
    const std::vector<Cell> cells = random_cells(rng, trial % 4);
    const auto lanes = static_cast<std::uint32_t>(cells.size());
    const auto tile_size = static_cast<std::uint32_t>(8 * (1 + rng() % 32));
    const CellPattern to_gather = find_gather_pattern(cells, tile_size),
                      to_scatter = find_scatter_pattern(cells, tile_size);
    seen.insert({to_gather.index(), to_scatter.index()});

    // Whole numbers add up alike in any order.
    std::vector<double> memory(std::ranges::max(cells) + 1), values(lanes), gathered(lanes);
    std::iota(memory.begin(), memory.end(), 1);
    std::iota(values.begin(), values.end(), -50);
    std::vector<double> sums = memory, want_sums = memory, want_gathered;
    for (std::uint32_t lane = 0; lane < lanes; ++lane) {
      want_gathered.push_back(memory[cells[lane]]);
      want_sums[cells[lane]] += values[lane];
    }
    // Backwards, so that a write past a tile's end would stay.
    for (std::uint32_t index = (lanes - 1) / tile_size + 1; index-- > 0;) {
      const std::uint32_t first = index * tile_size;
      const Tile tile{index, first, std::min(tile_size, lanes - first), &cells[first]};
      gather(to_gather, tile, memory.data(), &gathered[first]);
      scatter(to_scatter, tile, &values[first], sums.data());
    }
    ASSERT_EQ(gathered, want_gathered) << trial;
    ASSERT_EQ(sums, want_sums) << trial;
  }
  EXPECT_EQ(seen.size(), std::variant_size_v<CellPattern>);
}

}  // namespace
}  // namespace stanc
