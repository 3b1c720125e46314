#include "discrete/intervals.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <string_view>

namespace stanc::discrete {
namespace {

constexpr Interval kFinite{-DBL_MAX, DBL_MAX};
constexpr Interval kTruth{0, 1};

Interval saturated(double low, double high) {
  return {std::clamp(low, -DBL_MAX, DBL_MAX), std::clamp(high, -DBL_MAX, DBL_MAX)};
}
Interval positive(Interval x) { return {std::max(x.low, DBL_TRUE_MIN), std::max(x.high, DBL_TRUE_MIN)}; }
bool holds_zero(Interval x) { return x.low <= 0 && x.high >= 0; }
Interval truth(bool is_sure, bool is_impossible) {
  return is_sure ? Interval{1, 1} : is_impossible ? Interval{0, 0} : kTruth;
}

Interval operator+(Interval a, Interval b) { return saturated(a.low + b.low, a.high + b.high); }
Interval operator-(Interval x) { return {-x.high, -x.low}; }

/// For a product or a quotient, whose extremes lie at the corners.
Interval by_corners(Interval a, Interval b, const auto& combine) {
  const auto [low, high] = std::minmax(
      {combine(a.low, b.low), combine(a.low, b.high), combine(a.high, b.low), combine(a.high, b.high)});
  return a.low > 0 && b.low > 0 ? positive(saturated(low, high)) : saturated(low, high);
}
Interval operator*(Interval a, Interval b) { return by_corners(a, b, std::multiplies{}); }
Interval magnitude(Interval x) { return {std::max({x.low, -x.high, 0.0}), std::max(-x.low, x.high)}; }

Known hull(const Known& a, const Known& b) {
  if (!a || !b) return std::nullopt;
  return Interval{std::min(a->low, b->low), std::max(a->high, b->high)};
}

Known of_function(std::string_view name, Interval x) {
  if (name == "marker") return x;
  if (name == "erfc") return Interval{DBL_TRUE_MIN, 2};
  if (name == "sin" || name == "cos" || name == "tanh" || name == "erf") return Interval{-1, 1};
  if (name == "expm1") return saturated(std::expm1(x.low), std::expm1(x.high));
  return name == "lgamma" && x.low > 0 ? Known({-1, DBL_MAX}) : std::nullopt;
}

Known of_known(const Graph& graph, NodeId id, Interval a, Interval b) {
  const Op op = graph[id].op;
  const auto rising = [&] {
    const double lows[] = {a.low, b.low}, highs[] = {a.high, b.high};
    return saturated(primitive_of(op).evaluate(lows), primitive_of(op).evaluate(highs));
  };
  const bool are_same = a.low == a.high && b.low == b.high && a.low == b.low;
  const bool are_apart = a.high < b.low || b.high < a.low;
  switch (op) {
    case Op::Add:
      return a + b;
    case Op::Sub:
      return a + -b;
    case Op::Neg:
      return -a;
    case Op::Mul:
      return a * b;
    case Op::Div:
      return holds_zero(b) ? std::nullopt : Known(by_corners(a, b, std::divides{}));
    case Op::Square:
      return magnitude(a) * magnitude(a);
    case Op::Abs:
      return magnitude(a);
    case Op::Less:
      return truth(a.high < b.low, a.low >= b.high);
    case Op::LessEqual:
      return truth(a.high <= b.low, a.low > b.high);
    case Op::Equal:
      return truth(are_same, are_apart);
    case Op::NotEqual:
      return truth(are_apart, are_same);
    case Op::Floor:
    case Op::Trunc:
    case Op::Larger:
    case Op::LogSumExp:
      return rising();
    case Op::Exp:
    case Op::Log1pExp:
      return positive(rising());
    case Op::InvLogit:
      return Interval{positive(rising()).low, std::min(rising().high, 1 - DBL_EPSILON / 2)};
    case Op::Sqrt:
      return a.low >= 0 ? Known(rising()) : std::nullopt;
    case Op::Log:
      return a.low > 0 ? Known(rising()) : std::nullopt;
    case Op::Log1p:
      return a.low > -1 ? Known(rising()) : std::nullopt;
    case Op::Pow:
    case Op::NonNegativePow:
      if (a.low <= 0) return std::nullopt;
      return by_corners(a, b, [](double x, double y) { return std::max(std::pow(x, y), DBL_TRUE_MIN); });
    default:
      return of_function(graph.primitive(id).name, a);
  }
}

Known narrowed(const Known& interval, Domain checks) {
  if (!interval && !demands(checks, Domain::Finite)) return std::nullopt;
  Interval x = interval.value_or(kFinite);
  if (demands(checks, Domain::NonNegative))
    x.low = std::max(x.low, demands(checks, Domain::NonZero) ? DBL_TRUE_MIN : 0);
  if (demands(checks, Domain::AtMostOne)) x.high = std::min(x.high, 1.0);
  return x.low <= x.high ? Known(x) : std::nullopt;
}

}  // namespace

Known interval_of(double constant) {
  return std::isfinite(constant) ? Known({constant, constant}) : std::nullopt;
}

Known interval_of(const Graph& graph, NodeId id, std::span<const Known> operands) {
  const Op op = graph[id].op;
  if (op == Op::Select) {
    if (operands[0] && !holds_zero(*operands[0])) return operands[1];
    return operands[0] && operands[0]->low == operands[0]->high ? operands[2]
                                                                : hull(operands[1], operands[2]);
  }
  if (std::ranges::any_of(operands, std::logical_not{}))
    return is_comparison(op) ? Known(kTruth) : std::nullopt;
  if (op != Op::Linear) return of_known(graph, id, *operands.front(), *operands.back());
  Interval total{0, 0};
  for (std::size_t k = 0; k < operands.size(); ++k)
    total = total + Interval{graph.coefficient(id, k), graph.coefficient(id, k)} * *operands[k];
  return total;
}

bool lies_in(Domain domain, const Known& interval) {
  return interval && contains(domain, interval->low) && contains(domain, interval->high) &&
         !(demands(domain, Domain::NonZero) && holds_zero(*interval));
}

bool is_pick(const Graph& graph, NodeId id) {
  return graph[id].op == Op::Block && graph.block_call(id).block->name() == "pick";
}

const Intervals::Facts& Intervals::facts(NodeId id) {
  while (facts_.size() <= id) facts_.push_back(find(static_cast<NodeId>(facts_.size())));
  return facts_[id];
}

Intervals::Facts Intervals::find(NodeId id) {
  const Op op = graph_[id].op;
  if (op == Op::Input) {
    if (!ints_.has(id)) return {kFinite, false, id < ints_.first};
    const auto [lowest, highest] = ints_.bounds[id - ints_.first];
    return {Interval{1.0 * lowest, 1.0 * highest}, true, false};
  }
  Facts found;
  operands_.clear();
  for (const Real x : graph_.operands(id)) {
    operands_.push_back((*this)(x));
    if (x.is_constant()) continue;
    found.reads_ints |= facts_[x.node()].reads_ints;
    found.reads_reals |= facts_[x.node()].reads_reals;
  }
  if (is_pick(graph_, id)) {
    found.interval = operands_.back();
    for (const Known& choice : std::span(operands_).subspan(2)) found.interval = hull(found.interval, choice);
  } else if (op == Op::Block) {
    // Algebra and solvers reject what they cannot compute.
    const bool is_finite = std::ranges::none_of(operands_, std::logical_not{});
    if (is_finite && !graph_.block_call(id).block->hides_control_flow()) found.interval = kFinite;
  } else {
    found.interval = op == Op::Output ? operands_.front() : interval_of(graph_, id, operands_);
  }
  // A check that reads no int rejects the whole point.
  if (!found.reads_ints) found.interval = narrowed(found.interval, graph_[id].checks);
  return found;
}

}  // namespace stanc::discrete
