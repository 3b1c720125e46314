#include "tape/tiles.hpp"

#include <algorithm>

#include "graph/lane_math.hpp"
#include "graph/simd.hpp"

namespace stanc {
namespace {

double* at(const Bases& bases, Address address) {
  return bases[static_cast<std::size_t>(address.space)] + address.offset;
}

void call_on_lanes(const Pass& pass, const Bases& bases, std::uint32_t lanes) {
  std::array<const double*, kMaxPrimitiveArity> columns;
  for (std::size_t k = 0; k < pass.arguments.size(); ++k) columns[k] = at(bases, pass.arguments[k]);
  double* results = at(bases, pass.result);
  if (pass.function->evaluate_lanes != nullptr && !pass.is_exact)
    return pass.function->evaluate_lanes(columns.data(), results, lanes);
  if (pass.arguments.size() == 1) {
    for (std::uint32_t lane = 0; lane < lanes; ++lane)
      results[lane] = pass.function->evaluate(columns[0] + lane);
    return;
  }
  std::array<double, kMaxPrimitiveArity> arguments;
  for (std::uint32_t lane = 0; lane < lanes; ++lane) {
    for (std::size_t k = 0; k < pass.arguments.size(); ++k) arguments[k] = columns[k][lane];
    results[lane] = pass.function->evaluate(arguments.data());
  }
}

void gather(const double* memory, const Slot* slots, double* results, std::size_t lanes) {
  std::size_t i = 0;
  for (; i + simd::kWidth <= lanes; i += simd::kWidth) {
    simd::store(results + i, simd::Pack{memory[slots[i]], memory[slots[i + 1]], memory[slots[i + 2]],
                                        memory[slots[i + 3]]});
  }
  for (; i < lanes; ++i) results[i] = memory[slots[i]];
}

void scatter(double* memory, const Slot* slots, const double* values, std::size_t lanes) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < lanes; ++i) memory[slots[i]] += values[i];
}

void scatter_runs(double* memory, const Slot* slots, const std::uint32_t* run_ends, const double* values,
                  std::uint32_t first_lane, std::uint32_t lanes) {
  for (std::uint32_t i = 0; i < lanes; ++run_ends) {
    const std::uint32_t end = *run_ends - first_lane;
    simd::Pack packed = {};
    for (; i + simd::kWidth <= end; i += simd::kWidth) packed += simd::load(values + i);
    double total = simd::total(packed);
    for (; i < end; ++i) total += values[i];
    memory[slots[end - 1]] += total;
  }
}

}  // namespace

void run_pass(const Loop& loop, const Pass& pass, const double* workspace, const Bases& bases,
              std::uint32_t first_lane, std::uint32_t lanes, Products products) {
  const auto argument = [&] { return at(bases, pass.arguments.front()); };
  const auto slots = [&] { return &pass.slots[first_lane - loop.first_kept_lane]; };
  double* scalars = at(bases, {Space::Scalar, 0});
  switch (pass.kind) {
    case Pass::Kind::Code:
      interpret(pass, bases, lanes, products);
      return;
    case Pass::Kind::Call:
      return call_on_lanes(pass, bases, lanes);
    case Pass::Kind::Gather:
      return gather(workspace, slots(), at(bases, pass.result), lanes);
    case Pass::Kind::Scatter:
      return scatter(scalars, slots(), argument(), lanes);
    case Pass::Kind::ScatterRuns:
      return scatter_runs(scalars, slots(), &pass.run_ends[pass.first_runs[first_lane / loop.tile]],
                          argument(), first_lane, lanes);
    case Pass::Kind::SumLog:
    case Pass::Kind::SumLog1p:
      double& total = scalars[pass.result.offset];
      total = (first_lane == 0 ? 0 : total) + (pass.kind == Pass::Kind::SumLog
                                                   ? lanes::sum_of_logs(argument(), lanes)
                                                   : lanes::sum_of_log1ps(argument(), lanes));
  }
}

}  // namespace stanc
