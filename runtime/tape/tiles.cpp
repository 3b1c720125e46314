#include "tape/tiles.hpp"

#include <algorithm>
#include <cstring>

#include "graph/lane_math.hpp"
#include "graph/packs.hpp"
#include "graph/simd.hpp"

namespace stanc {
namespace {

double* at(const Bases& bases, Address address) {
  return bases[static_cast<std::size_t>(address.space)] + address.offset;
}

void call_on_lanes(const Substep& substep, const Bases& bases, std::uint32_t lanes) {
  std::array<const double*, kMaxPrimitiveArity> columns;
  for (std::size_t k = 0; k < substep.arguments.size(); ++k) columns[k] = at(bases, substep.arguments[k]);
  double* results = at(bases, substep.result);
  if (substep.function->evaluate_lanes != nullptr && !substep.is_exact)
    return substep.function->evaluate_lanes(columns.data(), results, lanes);
  if (substep.function == &primitive_of(Op::Exp)) return lanes::exact_exp(columns.data(), results, lanes);
  if (substep.arguments.size() == 1) {
    for (std::uint32_t lane = 0; lane < lanes; ++lane)
      results[lane] = substep.function->evaluate(columns[0] + lane);
    return;
  }
  std::array<double, kMaxPrimitiveArity> arguments;
  for (std::uint32_t lane = 0; lane < lanes; ++lane) {
    for (std::size_t k = 0; k < substep.arguments.size(); ++k) arguments[k] = columns[k][lane];
    results[lane] = substep.function->evaluate(arguments.data());
  }
}

void gather(const double* memory, const Cell* cells, double* results, std::size_t lanes) {
  std::size_t i = 0;
  for (; i + simd::kWidth <= lanes; i += simd::kWidth) {
    simd::store(results + i, simd::Pack{memory[cells[i]], memory[cells[i + 1]], memory[cells[i + 2]],
                                        memory[cells[i + 3]]});
  }
  for (; i < lanes; ++i) results[i] = memory[cells[i]];
}

void scatter(double* memory, const Cell* cells, const double* values, std::size_t lanes) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < lanes; ++i) memory[cells[i]] += values[i];
}

struct Tile {
  std::uint32_t index, first_lane, lanes;
};

/// Calls visit(lane, length) for each run of a tile, whose lanes count from 0.
void for_each_run(const LaneRuns& runs, const Tile& tile, const auto& visit) {
  const std::uint32_t* end = &runs.ends[runs.firsts[tile.index]];
  for (std::uint32_t lane = 0; lane < tile.lanes; lane = *end++ - tile.first_lane)
    visit(lane, *end - tile.first_lane - lane);
}

/// to[k] = pack_at(k, how many are left)
void write_run(double* to, std::size_t length, const auto& pack_at) {
  std::size_t k = 0;
  for (; k + packs::kWidth <= length; k += packs::kWidth) packs::store(to + k, pack_at(k, packs::kWidth));
  if (k < length) packs::store_some(to + k, pack_at(k, length - k), length - k);
}

void copy_run(const double* from, double* to, std::size_t length) {
  write_run(to, length,
            [from](std::size_t k, std::size_t left) { return packs::load_some(from + k, left, 0); });
}

void add_run(const double* from, double* to, std::size_t length) {
  write_run(to, length, [=](std::size_t k, std::size_t left) {
    return packs::load_some(to + k, left, 0) + packs::load_some(from + k, left, 0);
  });
}

double sum_of_run(const double* from, std::size_t length) {
  packs::Pack sums = packs::load_some(from, length, 0);
  for (std::size_t k = packs::kWidth; k < length; k += packs::kWidth)
    sums += packs::load_some(from + k, length - k, 0);
  return packs::total(sums);
}

double sum_where(Cell wanted, const Cell* cells, const double* values, std::size_t lanes) {
  using Cells = packs::VectorOf<Cell, packs::kWidth>;
  const auto chosen = [&](std::size_t lane) {
    Cells own;
    std::memcpy(&own, cells + lane, sizeof own);
    return __builtin_convertvector(own, packs::Mask) == wanted ? packs::load(values + lane) : packs::Pack{};
  };
  packs::Pack even = {}, odd = {};
  std::size_t lane = 0;
  for (; lane + 2 * packs::kWidth <= lanes; lane += 2 * packs::kWidth) {
    even += chosen(lane);
    odd += chosen(lane + packs::kWidth);
  }
  double rest = 0;
  for (; lane < lanes; ++lane) rest += cells[lane] == wanted ? values[lane] : 0;
  return packs::total(even + odd) + rest;
}

void gather_runs(const LaneRuns& runs, const Tile& tile, const double* memory, const Cell* cells,
                 double* results) {
  switch (runs.kind) {
    case LaneRuns::Kind::Equal:
      return for_each_run(runs, tile, [=](std::size_t lane, std::size_t length) {
        const packs::Pack value = packs::broadcast(memory[cells[lane]]);
        write_run(results + lane, length, [value](std::size_t, std::size_t) { return value; });
      });
    case LaneRuns::Kind::Successive:
      return for_each_run(runs, tile, [=](std::size_t lane, std::size_t length) {
        copy_run(memory + cells[lane], results + lane, length);
      });
    case LaneRuns::Kind::Few:
      return gather(memory, cells, results, tile.lanes);
    case LaneRuns::Kind::Periodic:
      gather(memory, cells, results, std::min(runs.period, tile.lanes));
      for (std::uint32_t lane = runs.period; lane < tile.lanes; lane += runs.period)
        copy_run(results, results + lane, std::min(runs.period, tile.lanes - lane));
  }
}

void scatter_runs(const LaneRuns& runs, const Tile& tile, double* memory, const Cell* cells,
                  const double* values) {
  switch (runs.kind) {
    case LaneRuns::Kind::Equal:
      return for_each_run(runs, tile, [=](std::size_t lane, std::size_t length) {
        memory[cells[lane]] += sum_of_run(values + lane, length);
      });
    case LaneRuns::Kind::Successive:
      return for_each_run(runs, tile, [=](std::size_t lane, std::size_t length) {
        add_run(values + lane, memory + cells[lane], length);
      });
    case LaneRuns::Kind::Few:
      for (std::uint32_t set = runs.firsts[tile.index]; set < runs.firsts[tile.index + 1]; ++set) {
        const Cell cell = cells[runs.ends[set]];
        memory[cell] += sum_where(cell, cells, values, tile.lanes);
      }
      return;
    case LaneRuns::Kind::Periodic:
      const std::size_t length = std::min(runs.period, tile.lanes);
      std::array<double, LaneRuns::kLongestPeriod> totals;
      for (std::size_t k = 0; k < length; k += packs::kWidth) {
        packs::Pack sums = {};
        for (std::size_t lane = k; lane < tile.lanes; lane += runs.period)
          sums += packs::load_some(values + lane, tile.lanes - lane, 0);
        packs::store(&totals[k], sums);
      }
      scatter(memory, cells, totals.data(), length);
  }
}

}  // namespace

void run_substep(const Loop& loop, const Substep& substep, const double* workspace, const Bases& bases,
                 std::uint32_t first_lane, std::uint32_t lanes, Products products) {
  const auto argument = [&] { return at(bases, substep.arguments.front()); };
  const auto cells = [&] { return &substep.cells[first_lane - loop.first_kept_lane]; };
  const auto tile = [&] { return Tile{first_lane / loop.tile, first_lane, lanes}; };
  double* scalars = at(bases, {Space::Scalar, 0});
  switch (substep.kind) {
    case Substep::Kind::Code:
      interpret(substep, bases, lanes, products);
      return;
    case Substep::Kind::Call:
      return call_on_lanes(substep, bases, lanes);
    case Substep::Kind::Gather:
      if (!substep.runs) return gather(workspace, cells(), at(bases, substep.result), lanes);
      return gather_runs(*substep.runs, tile(), workspace, cells(), at(bases, substep.result));
    case Substep::Kind::Scatter:
      if (!substep.runs) return scatter(scalars, cells(), argument(), lanes);
      return scatter_runs(*substep.runs, tile(), scalars, cells(), argument());
    case Substep::Kind::SumLog:
    case Substep::Kind::SumLog1p:
      double& total = scalars[substep.result.offset];
      total = (first_lane == 0 ? 0 : total) + (substep.kind == Substep::Kind::SumLog
                                                   ? lanes::sum_of_logs(argument(), lanes)
                                                   : lanes::sum_of_log1ps(argument(), lanes));
  }
}

}  // namespace stanc
