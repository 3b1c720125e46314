#include "tape/tiles.hpp"

#include <algorithm>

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

/// Calls visit(lane, length) for each run of a tile, whose lanes count from 0.
void for_each_run(const LaneRuns& runs, const Loop& loop, std::uint32_t first_lane, std::uint32_t lanes,
                  const auto& visit) {
  const std::uint32_t* end = &runs.ends[runs.firsts[first_lane / loop.tile]];
  for (std::uint32_t lane = 0; lane < lanes; lane = *end++ - first_lane)
    visit(lane, *end - first_lane - lane);
}

/// to[k] = pack_at(k, how many are left)
void write_run(double* to, std::size_t length, const auto& pack_at) {
  std::size_t k = 0;
  for (; k + packs::kWidth <= length; k += packs::kWidth) packs::store(to + k, pack_at(k, packs::kWidth));
  if (k < length) packs::store_some(to + k, pack_at(k, length - k), length - k);
}

void gather_run(LaneRuns::Kind kind, const double* from, double* to, std::size_t length) {
  if (kind == LaneRuns::Kind::Equal)
    return write_run(to, length,
                     [value = packs::broadcast(*from)](std::size_t, std::size_t) { return value; });
  write_run(to, length,
            [from](std::size_t k, std::size_t left) { return packs::load_some(from + k, left, 0); });
}

void scatter_run(LaneRuns::Kind kind, const double* from, double* to, std::size_t length) {
  if (kind == LaneRuns::Kind::Successive) {
    return write_run(to, length, [=](std::size_t k, std::size_t left) {
      return packs::load_some(to + k, left, 0) + packs::load_some(from + k, left, 0);
    });
  }
  packs::Pack sums = packs::load_some(from, length, 0);
  for (std::size_t k = packs::kWidth; k < length; k += packs::kWidth)
    sums += packs::load_some(from + k, length - k, 0);
  *to += packs::total(sums);
}

}  // namespace

void run_substep(const Loop& loop, const Substep& substep, const double* workspace, const Bases& bases,
                 std::uint32_t first_lane, std::uint32_t lanes, Products products) {
  const auto argument = [&] { return at(bases, substep.arguments.front()); };
  const auto cells = [&] { return &substep.cells[first_lane - loop.first_kept_lane]; };
  double* scalars = at(bases, {Space::Scalar, 0});
  switch (substep.kind) {
    case Substep::Kind::Code:
      interpret(substep, bases, lanes, products);
      return;
    case Substep::Kind::Call:
      return call_on_lanes(substep, bases, lanes);
    case Substep::Kind::Gather:
      if (!substep.runs) return gather(workspace, cells(), at(bases, substep.result), lanes);
      return for_each_run(*substep.runs, loop, first_lane, lanes,
                          [kind = substep.runs->kind, workspace, from = cells(),
                           to = at(bases, substep.result)](std::size_t lane, std::size_t length) {
                            gather_run(kind, workspace + from[lane], to + lane, length);
                          });
    case Substep::Kind::Scatter:
      if (!substep.runs) return scatter(scalars, cells(), argument(), lanes);
      return for_each_run(*substep.runs, loop, first_lane, lanes,
                          [kind = substep.runs->kind, scalars, from = argument(), to = cells()](
                              std::size_t lane, std::size_t length) {
                            scatter_run(kind, from + lane, scalars + to[lane], length);
                          });
    case Substep::Kind::SumLog:
    case Substep::Kind::SumLog1p:
      double& total = scalars[substep.result.offset];
      total = (first_lane == 0 ? 0 : total) + (substep.kind == Substep::Kind::SumLog
                                                   ? lanes::sum_of_logs(argument(), lanes)
                                                   : lanes::sum_of_log1ps(argument(), lanes));
  }
}

}  // namespace stanc
