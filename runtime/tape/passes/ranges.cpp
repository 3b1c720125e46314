#include "tape/passes/ranges.hpp"

#include <algorithm>
#include <string_view>

namespace stanc {
namespace {

constexpr Range kNonNegative{0, INFINITY};
constexpr Range kUnit{0, 1};

Range operator+(Range a, Range b) { return {a.low + b.low, a.high + b.high}; }
Range operator-(Range a) { return {-a.high, -a.low}; }

Range operator*(Range a, Range b) {
  const auto product = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {product(a.low, b.low), product(a.low, b.high), product(a.high, b.low), product(a.high, b.high)});
  return {low, high};
}

/// Of ranges that are not negative.
Range quotient(Range a, Range b) {
  return {a.low > 0 && b.high < INFINITY ? a.low / b.high : 0,
          a.high < INFINITY && b.low > 0 ? a.high / b.low : INFINITY};
}

Range magnitude(Range a) { return {std::max({a.low, -a.high, 0.0}), std::max(-a.low, a.high)}; }

Range range_of_function(std::string_view name, Range argument) {
  if (name == "erfc") return {0, 2};
  if (name == "expm1") return {argument.low >= 0 ? 0 : -1.0, argument.high <= 0 ? 0 : INFINITY};
  return name == "tanh" || name == "erf" ? Range{-1, 1} : Range();
}

}  // namespace

Range Ranges::unchecked(NodeId id) {
  while (ranges_.size() <= id) {
    const Range range = compute(static_cast<NodeId>(ranges_.size()));
    ranges_.push_back(range.low <= range.high ? range : Range());
  }
  return ranges_[id];
}

Range Ranges::operator()(Real x) {
  if (x.is_constant()) return std::isnan(x.constant()) ? Range() : Range{x.constant(), x.constant()};
  Range range = unchecked(x.node());
  const Domain checks = graph_[x.node()].checks;
  if (demands(checks, Domain::NonNegative)) range.low = std::max(range.low, 0.0);
  if (demands(checks, Domain::AtMostOne)) range.high = std::min(range.high, 1.0);
  return range;
}

Range Ranges::compute(NodeId id) {
  const Reals x = graph_.operands(id);
  const auto of = [&](std::size_t k) { return (*this)(x[k]); };
  const Op op = graph_[id].op;
  if (is_comparison(op)) return kUnit;
  switch (op) {
    case Op::Add:
      return of(0) + of(1);
    case Op::Sub:
      return of(0) + -of(1);
    case Op::Neg:
      return -of(0);
    case Op::Mul:
      return x[0].bits() == x[1].bits() ? kNonNegative : of(0) * of(1);
    case Op::Div:
      return of(0).low >= 0 && of(1).low >= 0 ? quotient(of(0), of(1)) : Range();
    case Op::Square:
      return magnitude(of(0)) * magnitude(of(0));
    case Op::Abs:
      return magnitude(of(0));
    case Op::Sqrt:
      return {std::sqrt(std::max(of(0).low, 0.0)), std::sqrt(of(0).high)};
    case Op::Select:
      return {std::min(of(1).low, of(2).low), std::max(of(1).high, of(2).high)};
    case Op::Exp:
      return of(0).high <= 0 ? kUnit : kNonNegative;
    case Op::Log:
      return of(0).high <= 1 ? -kNonNegative : Range();
    case Op::Pow:
    case Op::NonNegativePow:
      if (of(0).low < 0) return {};
      return of(0).high <= 1 && of(1).low >= 0 ? kUnit : kNonNegative;
    case Op::Log1p:
      return of(0).low >= 0 ? kNonNegative : of(0).high <= 0 ? -kNonNegative : Range();
    case Op::Call:
      return range_of_function(graph_.primitive(id).name, of(0));
    case Op::Log1pExp:
      return kNonNegative;
    case Op::InvLogit:
      return kUnit;
    case Op::Linear:
      for (std::size_t k = 0; k < x.size(); ++k) {
        if (!(of(k).low >= 0 && graph_.coefficient(id, k) >= 0)) return {};
      }
      return kNonNegative;
    default:
      return {};
  }
}

}  // namespace stanc
