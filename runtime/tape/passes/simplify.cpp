#include <array>
#include <vector>

#include "tape/passes/linear.hpp"
#include "tape/passes/passes.hpp"
#include "tape/passes/ranges.hpp"

namespace stanc {

void simplify(Graph& graph, const Roundings& roundings) {
  Ranges ranges(graph);
  const auto is_non_negative = [&](Real x) { return ranges(x).low >= 0; };
  const auto replace = [&](NodeId id, Real operand, double factor, double offset) {
    const std::size_t count = offset == 0 ? 1 : 2;
    graph.replace_with_linear(id, Doubles(std::array{factor, offset}).first(count),
                              Reals(std::array<Real, 2>{operand, 1.0}).first(count));
  };

  // A bounded parameter's Jacobian has the log of its inv_logit already, as -log1p_exp(-input).
  std::vector<NodeId> log1p_exp_of_negated(graph.input_count());
  const auto input_under = [&](Real x, Op op) {
    const Real operand = graph.holds(x, op) ? graph.operands(x.node())[0] : 0.0;
    return graph.holds(operand, Op::Input) ? &log1p_exp_of_negated[operand.node()] : nullptr;
  };

  for (NodeId id = 0; id < graph.size(); ++id) {
    const Op op = graph[id].op;
    const Reals x = graph.operands(id);
    if (op == Op::Mul && x[0].bits() == x[1].bits()) graph.replace(id, Op::Square, std::array{x[0]});
    if (NodeId* const known = op == Op::Log1pExp ? input_under(x[0], Op::Neg) : nullptr) *known = id;
    if (!roundings.is_free(id)) continue;
    if (op == Op::Pow && is_non_negative(x[0])) graph[id].op = Op::NonNegativePow;
    if (op != Op::Log && graph[id].op != Op::Square) continue;

    const auto [inner, factor] = strip_factors(graph, x[0]);
    if (op == Op::Log && factor > 0 && graph.holds(inner, Op::Exp)) {
      replace(id, graph.operands(inner.node())[0], 1, std::log(factor));
    } else if (const NodeId* known = input_under(inner, Op::InvLogit);
               op == Op::Log && factor > 0 && known != nullptr && *known != 0) {
      replace(id, Real::of_node(*known), -1, std::log(factor));
    } else if (op != Op::Log && graph.holds(inner, Op::Sqrt)) {
      const Real radicand = graph.operands(inner.node())[0];
      if (is_non_negative(radicand) && std::isnormal(factor * factor))
        replace(id, radicand, factor * factor, 0);
    }
  }
}

}  // namespace stanc
