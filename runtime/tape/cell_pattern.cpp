#include "tape/cell_pattern.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "graph/packs.hpp"

namespace stanc {
namespace {

using namespace pattern;
using packs::kWidth;
using packs::Pack;

constexpr std::uint32_t kLongestPeriod = 64;

/// If their mean length is at least `shortest`.
std::optional<Runs> find_runs(std::span<const Cell> cells, std::uint32_t tile, bool are_successive,
                              std::size_t shortest) {
  Runs runs{are_successive};
  for (std::uint32_t lane = 0; lane < cells.size(); ++lane) {
    if (lane % tile == 0) runs.firsts.push_back(static_cast<std::uint32_t>(runs.ends.size()));
    if (lane + 1 == cells.size() || (lane + 1) % tile == 0 ||
        cells[lane + 1] != cells[lane] + (are_successive ? 1 : 0))
      runs.ends.push_back(lane + 1);
    if (shortest * runs.ends.size() > cells.size()) return std::nullopt;
  }
  return runs;
}

std::optional<Periodic> find_period(std::span<const Cell> cells, std::uint32_t tile) {
  const auto period =
      static_cast<std::uint32_t>(std::find(cells.begin() + 1, cells.end(), cells[0]) - cells.begin());
  const bool repeats = period >= 8 && period <= kLongestPeriod &&
                       3 * period <= std::min<std::size_t>(cells.size(), tile) &&
                       std::ranges::equal(cells.subspan(period), cells.first(cells.size() - period));
  return repeats ? std::optional(Periodic{period}) : std::nullopt;
}

/// A processor cannot foresee which of a few cells comes next, and starts over whenever it has read one too
/// early. So each cell's lanes are summed apart, under a mask.
std::optional<Few> find_few(std::span<const Cell> cells, std::uint32_t tile) {
  constexpr std::size_t kMostCells = 8;
  Few few;
  for (std::size_t start = 0; start < cells.size(); start += tile) {
    for (std::uint32_t lane = 0; lane < tile && start + lane < cells.size(); ++lane) {
      const auto known = std::span(few.lanes).subspan(few.firsts.back());
      if (std::ranges::any_of(
              known, [&](std::uint32_t other) { return cells[start + other] == cells[start + lane]; }))
        continue;
      if (known.size() == kMostCells) return std::nullopt;
      few.lanes.push_back(lane);
    }
    few.firsts.push_back(static_cast<std::uint32_t>(few.lanes.size()));
  }
  return 8 * few.lanes.size() <= cells.size() ? std::optional(few) : std::nullopt;
}

CellPattern find_shared_pattern(std::span<const Cell> cells, std::uint32_t tile,
                                std::size_t shortest_equal_run) {
  // A vector load from recent stores waits for them, so only long successive runs pay.
  constexpr std::size_t kShortestSuccessiveRun = 16;
  if (auto runs = find_runs(cells, tile, false, shortest_equal_run)) return std::move(*runs);
  if (auto runs = find_runs(cells, tile, true, kShortestSuccessiveRun)) return std::move(*runs);
  if (const auto periodic = find_period(cells, tile)) return *periodic;
  return None();
}

/// Calls visit(lane, length) for each run of a tile, whose lanes count from 0.
void for_each_run(const Runs& runs, const Tile& tile, const auto& visit) {
  const std::uint32_t* end = &runs.ends[runs.firsts[tile.index]];
  for (std::uint32_t lane = 0; lane < tile.lanes; lane = *end++ - tile.first_lane)
    visit(lane, *end - tile.first_lane - lane);
}

/// to[k] = pack_at(k, how many are left)
[[gnu::always_inline]] inline void write_run(double* to, std::size_t length, const auto& pack_at) {
  std::size_t k = 0;
  for (; k + kWidth <= length; k += kWidth) packs::store(to + k, pack_at(k, kWidth));
  if (k < length) packs::store_some(to + k, pack_at(k, length - k), length - k);
}

void copy_run(const double* from, double* to, std::size_t length) {
  write_run(to, length,
            [from](std::size_t k, std::size_t left) { return packs::load_some(from + k, left, 0); });
}

void gather_by(None /*pattern*/, const Tile& tile, const double* memory, double* results) {
  const Cell* const cells = tile.cells;
  const std::size_t lanes = tile.lanes;
  std::size_t i = 0;
#pragma GCC unroll 4
  for (; i + 2 <= lanes; i += 2) {
    // Loads are what limits it, so two cells come in one.
    static_assert(std::endian::native == std::endian::little);
    const auto pair = packs::load<std::uint64_t>(cells + i);
    packs::store(results + i,
                 packs::VectorOf<double, 2>{memory[static_cast<Cell>(pair)], memory[pair >> 32]});
  }
  if (i < lanes) results[i] = memory[cells[i]];
}

void gather_by(const Runs& runs, const Tile& tile, const double* memory, double* results) {
  for_each_run(runs, tile,
               [=, cells = tile.cells, copies = runs.are_successive](std::size_t lane, std::size_t length) {
                 if (copies) return copy_run(memory + cells[lane], results + lane, length);
                 const Pack value = packs::broadcast(memory[cells[lane]]);
                 write_run(results + lane, length, [value](std::size_t, std::size_t) { return value; });
               });
}

void gather_by(Periodic periodic, const Tile& tile, const double* memory, double* results) {
  const std::uint32_t period = periodic.period;
  gather_by(None(), {.lanes = std::min(period, tile.lanes), .cells = tile.cells}, memory, results);
  for (std::uint32_t lane = period; lane < tile.lanes; lane += period)
    copy_run(results, results + lane, std::min(period, tile.lanes - lane));
}

void scatter_by(None /*pattern*/, const Tile& tile, const double* values, double* memory) {
  const Cell* const cells = tile.cells;
  const std::size_t lanes = tile.lanes;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < lanes; ++i) memory[cells[i]] += values[i];
}

void scatter_by(const Runs& runs, const Tile& tile, const double* values, double* memory) {
  for_each_run(
      runs, tile,
      [=, cells = tile.cells, adds_each = runs.are_successive](std::size_t lane, std::size_t length) {
        const double* const from = values + lane;
        double* const to = memory + cells[lane];
        if (adds_each) {
          return write_run(to, length, [=](std::size_t k, std::size_t left) {
            return packs::load_some(to + k, left, 0) + packs::load_some(from + k, left, 0);
          });
        }
        Pack sums = packs::load_some(from, length, 0);
        for (std::size_t k = kWidth; k < length; k += kWidth)
          sums += packs::load_some(from + k, length - k, 0);
        *to += packs::total(sums);
      });
}

void scatter_by(Periodic periodic, const Tile& tile, const double* values, double* memory) {
  const std::uint32_t length = std::min(periodic.period, tile.lanes);
  std::array<double, kLongestPeriod> totals;
  for (std::size_t k = 0; k < length; k += kWidth) {
    Pack sums = {};
    for (std::size_t lane = k; lane < tile.lanes; lane += periodic.period)
      sums += packs::load_some(values + lane, tile.lanes - lane, 0);
    packs::store(&totals[k], sums);
  }
  scatter_by(None(), {.lanes = length, .cells = tile.cells}, totals.data(), memory);
}

double sum_where(Cell wanted, const Tile& tile, const double* values) {
  const auto chosen = [&](std::size_t lane) {
    const auto own = packs::load<packs::VectorOf<Cell, kWidth>>(tile.cells + lane);
    return __builtin_convertvector(own, packs::Mask) == wanted ? packs::load(values + lane) : Pack{};
  };
  Pack even = {}, odd = {};
  std::size_t lane = 0;
  for (; lane + 2 * kWidth <= tile.lanes; lane += 2 * kWidth) {
    even += chosen(lane);
    odd += chosen(lane + kWidth);
  }
  double rest = 0;
  for (; lane < tile.lanes; ++lane) rest += tile.cells[lane] == wanted ? values[lane] : 0;
  return packs::total(even + odd) + rest;
}

void scatter_by(const Few& few, const Tile& tile, const double* values, double* memory) {
  for (std::uint32_t k = few.firsts[tile.index]; k < few.firsts[tile.index + 1]; ++k) {
    const Cell cell = tile.cells[few.lanes[k]];
    memory[cell] += sum_where(cell, tile, values);
  }
}

}  // namespace

CellPattern find_gather_pattern(std::span<const Cell> cells, std::uint32_t tile) {
  return find_shared_pattern(cells, tile, 8);
}

CellPattern find_scatter_pattern(std::span<const Cell> cells, std::uint32_t tile) {
  // Adding to one cell again and again waits for memory each time, so even short runs pay.
  CellPattern pattern = find_shared_pattern(cells, tile, 4);
  if (!std::holds_alternative<None>(pattern)) return pattern;
  if (auto few = find_few(cells, tile)) return std::move(*few);
  return None();
}

void gather(const CellPattern& pattern, const Tile& tile, const double* memory, double* results) {
  if (const auto* runs = std::get_if<Runs>(&pattern)) return gather_by(*runs, tile, memory, results);
  if (const auto* periodic = std::get_if<Periodic>(&pattern))
    return gather_by(*periodic, tile, memory, results);
  gather_by(None(), tile, memory, results);
}

void scatter(const CellPattern& pattern, const Tile& tile, const double* values, double* memory) {
  std::visit([&](const auto& found) { scatter_by(found, tile, values, memory); }, pattern);
}

}  // namespace stanc
