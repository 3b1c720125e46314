#include "tape/kernel.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/composites.hpp"
#include "graph/recorder.hpp"

namespace stanc {
namespace {

bool is_power_of_two(double x) {
  int exponent = 0;
  return std::fabs(std::frexp(x, &exponent)) == 0.5 && std::abs(exponent) < 64;
}

std::optional<Real> negated(Real x) {
  return current_recorder->graph.holds(x, Op::Neg)
             ? std::optional(current_recorder->graph.operands(x.node())[0])
             : std::nullopt;
}

// Signs move outwards, where additions absorb them.
std::optional<Real> rewrite_product(Real a, Real b) {
  const Graph& graph = current_recorder->graph;
  if (b.is_constant() || (!a.is_constant() && a.node() > b.node())) return b * a;
  if (a.is(1)) return b;
  if (a.is(-1)) return -b;
  if (const auto positive = negated(b)) return a.is_constant() ? -a * *positive : -(a * *positive);
  if (const auto positive = negated(a)) return -(*positive * b);
  if (a.bits() == b.bits()) return square(a);
  if (a.is_constant() && graph.holds(b, Op::Mul)) {
    const Real inner = graph.operands(b.node())[0];
    if (inner.is_constant() && is_power_of_two(inner.constant()))
      return a * inner * graph.operands(b.node())[1];
  }
  return std::nullopt;
}

/// Drops identities, and spells composite functions out in instructions, exp and log1p. No rule changes
/// the rounding of +, -, × or /, and but for a power each function is spelt as it is evaluated on constants.
std::optional<Real> lower(Op op, Reals x) {
  switch (op) {
    case Op::Add:
      if (x[0].is(0) || x[1].is(0)) return x[0].is(0) ? x[1] : x[0];
      if (const auto positive = negated(x[1])) return x[0] - *positive;
      if (const auto positive = negated(x[0])) return x[1] - *positive;
      return std::nullopt;
    case Op::Sub:
      if (x[1].is(0)) return x[0];
      if (const auto positive = negated(x[1])) return x[0] + *positive;
      return std::nullopt;
    case Op::Mul:
      return rewrite_product(x[0], x[1]);
    case Op::Div:
      if (x[1].is_constant() && is_power_of_two(x[1].constant())) return x[0] * (1.0 / x[1]);
      return std::nullopt;
    case Op::Neg:
      return negated(x[0]);
    case Op::Abs:
    case Op::Square:
      if (const auto positive = negated(x[0])) return apply(op, Reals(&*positive, 1));
      return std::nullopt;
    case Op::NonNegativePow:
      // Both 0^0 and 1^infinity are 1.
      return exp(select(x[1], select(log(x[0]), x[1] * log(x[0]), 0.0), 0.0));
    default:
      return spell_out(op, x);
  }
}

}  // namespace

Kernel::Kernel(std::uint32_t lanes) : lanes(lanes) {}

Recorder Kernel::recorder() { return Recorder(graph, lower); }

Real Kernel::add_port(Port port) {
  const Real input = graph.add_input();
  port_index_.resize(graph.size());
  port_index_.back() = static_cast<std::uint32_t>(ports.size());
  ports.push_back(std::move(port));
  return input;
}

bool Kernel::varies(Real x) {
  if (x.is_constant() || lanes == 1) return false;
  while (varies_.size() <= x.node()) {
    const auto id = static_cast<NodeId>(varies_.size());
    varies_.push_back(graph[id].op == Op::Input ? port(id).kind > Port::Kind::Total
                                                : std::ranges::any_of(graph.operands(id), [&](Real operand) {
                                                    return varies(operand);
                                                  }));
  }
  return varies_[x.node()];
}

}  // namespace stanc
