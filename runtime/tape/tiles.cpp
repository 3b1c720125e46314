#include "tape/tiles.hpp"

#include <algorithm>

#include "graph/lane_math.hpp"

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

}  // namespace

void run_substep(const Loop& loop, const Substep& substep, const double* workspace, const Bases& bases,
                 std::uint32_t first_lane, std::uint32_t lanes, Products products) {
  const auto argument = [&] { return at(bases, substep.arguments.front()); };
  const auto tile = [&] {
    return Tile{first_lane == 0 ? 0 : first_lane / loop.tile, first_lane, lanes,
                &substep.cells[first_lane - loop.first_kept_lane]};
  };
  double* scalars = at(bases, {Space::Scalar, 0});
  switch (substep.kind) {
    case Substep::Kind::Code:
      interpret(substep, bases, lanes, products);
      return;
    case Substep::Kind::Call:
      return call_on_lanes(substep, bases, lanes);
    case Substep::Kind::Gather:
      return gather(substep.pattern, tile(), workspace, at(bases, substep.result));
    case Substep::Kind::Scatter:
      return scatter(substep.pattern, tile(), argument(), scalars);
    case Substep::Kind::SumLog:
    case Substep::Kind::SumLog1p:
      double& total = scalars[substep.result.offset];
      total = (first_lane == 0 ? 0 : total) + (substep.kind == Substep::Kind::SumLog
                                                   ? lanes::sum_of_logs(argument(), lanes)
                                                   : lanes::sum_of_log1ps(argument(), lanes));
  }
}

}  // namespace stanc
