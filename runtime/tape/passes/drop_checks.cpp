#include <utility>

#include "tape/passes/passes.hpp"
#include "tape/passes/ranges.hpp"

namespace stanc {
namespace {

/// A domain that the operands must lie in if the result of `op` is to lie in `result`.
Domain needed_of_operand(Op op, std::size_t which, Domain result) {
  if (!demands(result, Domain::NotNan)) return Domain::Any;
  const bool finite = demands(result, Domain::Finite);
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Neg:
    case Op::Square:
    case Op::Abs:
    case Op::Floor:
    case Op::Trunc:
    case Op::Linear:
    case Op::Log1p:
      return finite ? Domain::Finite : Domain::NotNan;
    case Op::Div:
      if (!finite) return Domain::NotNan;
      return which == 0 ? Domain::Finite : Domain::NonZero;
    case Op::Sqrt:
      return finite ? Domain::NonNegativeFinite : Domain::NonNegative;
    case Op::Log:
      return finite ? Domain::PositiveFinite : Domain::NonNegative;
    case Op::Exp:
    case Op::Log1pExp:
    case Op::LogSumExp:
      return finite ? Domain::BelowInfinity : Domain::NotNan;
    case Op::InvLogit:
      return Domain::NotNan;
    default:
      return Domain::Any;
  }
}

/// The conditions of `checks` that follow neither from `enforced` nor from the range.
Domain remaining(Domain checks, Domain enforced, Range range) {
  Domain left = Domain::Any;
  const auto keep_unless = [&](Domain part, bool holds) {
    if (demands(checks, part) && !demands(enforced, part) && !holds) left = left | part;
  };
  keep_unless(Domain::NotNan, false);
  keep_unless(Domain::BelowInfinity, range.high < INFINITY);
  keep_unless(Domain::AboveMinusInfinity, range.low > -INFINITY);
  keep_unless(Domain::NonNegative, range.low >= 0);
  keep_unless(Domain::NonZero, range.low > 0 || range.high < 0);
  keep_unless(Domain::AtMostOne, range.high <= 1);
  return left;
}

}  // namespace

// Ranges lean on earlier checks and enforcement on later ones. So that two checks never excuse each other, a
// check is passed back only as far as it stays.
void drop_checks(Graph& graph, const Roots& roots) {
  std::vector<Domain> enforced(graph.size(), Domain::Any);
  for (const Term& term : roots.target.terms) enforced[term.node] = Domain::Finite;
  Ranges ranges(graph);
  LastLongList last_list;
  Domain needed_of_list = Domain::Any;
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    Node& node = graph[id];
    if (demands(enforced[id], node.checks)) node.checks = Domain::Any;
    if (node.checks != Domain::Any) node.checks = remaining(node.checks, enforced[id], ranges.unchecked(id));
    const Domain result = enforced[id] | node.checks;
    if (result == Domain::Any) continue;
    const Reals operands = graph.operands(id);
    const Domain first = needed_of_operand(node.op, 0, result);
    if (LastLongList::is_long(operands)) {
      const bool repeats = last_list.repeats(operands);
      if (std::exchange(needed_of_list, first) == first && repeats) continue;
    }
    const Domain others = needed_of_operand(node.op, 1, result);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (operands[k].is_constant()) continue;
      Domain& domain = enforced[operands[k].node()];
      domain = domain | (k == 0 ? first : others);
    }
  }
}

}  // namespace stanc
