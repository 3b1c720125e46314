#include "tape/tiles.hpp"

#include <algorithm>

#include "graph/lane_math.hpp"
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

void scatter_runs(double* memory, const Cell* cells, const std::uint32_t* run_ends, const double* values,
                  std::uint32_t first_lane, std::uint32_t lanes) {
  for (std::uint32_t i = 0; i < lanes; ++run_ends) {
    const std::uint32_t end = *run_ends - first_lane;
    simd::Pack packed = {};
    for (; i + simd::kWidth <= end; i += simd::kWidth) packed += simd::load(values + i);
    double total = simd::total(packed);
    for (; i < end; ++i) total += values[i];
    memory[cells[end - 1]] += total;
  }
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
      return gather(workspace, cells(), at(bases, substep.result), lanes);
    case Substep::Kind::Scatter:
      return scatter(scalars, cells(), argument(), lanes);
    case Substep::Kind::ScatterRuns:
      return scatter_runs(scalars, cells(), &substep.run_ends[substep.first_runs[first_lane / loop.tile]],
                          argument(), first_lane, lanes);
    case Substep::Kind::SumLog:
    case Substep::Kind::SumLog1p:
      double& total = scalars[substep.result.offset];
      total = (first_lane == 0 ? 0 : total) + (substep.kind == Substep::Kind::SumLog
                                                   ? lanes::sum_of_logs(argument(), lanes)
                                                   : lanes::sum_of_log1ps(argument(), lanes));
  }
}

}  // namespace stanc
