#include "tape/passes/roots.hpp"

#include <algorithm>
#include <cmath>

#include "tape/passes/linear.hpp"

namespace stanc {
namespace {

/// How far a node decides whether a checked value is within its bounds, 0 and 1.
enum class Bearing : std::uint8_t { None, BySign, ByValue };

Bearing bearing_of(Domain checks) {
  if (demands(checks, Domain::AtMostOne)) return Bearing::ByValue;
  return demands(Domain::Finite, checks) ? Bearing::None : Bearing::BySign;
}

/// 0.5 + x / 3 can meet a bound exactly, where 0.5 + x * (1 / 3) misses it.
void mark_bounded_quotients(const Graph& graph, std::vector<bool>& exact) {
  std::vector<Bearing> bearings(graph.size(), Bearing::None);
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    if (graph[id].checks == Domain::Any && bearings[id] == Bearing::None) continue;
    Bearing bearing = std::max(bearings[id], bearing_of(graph[id].checks));
    if (bearing == Bearing::None) continue;
    const Op op = graph[id].op;
    const Reals operands = graph.operands(id);
    if (op == Op::Add || op == Op::Sub || op == Op::Linear) {
      bearing = Bearing::ByValue;
    } else if (op != Op::Select && !as_scaled(graph, id)) {
      continue;
    }
    int exponent = 0;
    if (op == Op::Div && bearing == Bearing::ByValue && std::frexp(operands[1].constant(), &exponent) != 0.5)
      exact[id] = true;
    for (const Real x : operands) {
      if (!x.is_constant()) bearings[x.node()] = std::max(bearings[x.node()], bearing);
    }
  }
}

}  // namespace

std::vector<std::uint32_t> count_uses(const Graph& graph, const Roots& roots) {
  std::vector<std::uint32_t> uses(graph.size());
  const auto use_all = [&](Reals values, std::uint32_t times) {
    for (const Real x : values) {
      if (!x.is_constant()) uses[x.node()] += times;
    }
  };
  use_all(roots.outputs, 1);
  for (const Term& term : roots.target.terms) ++uses[term.node];
  for (const BlockCall& call : graph.block_calls()) uses[call.node] += call.abandoned ? 0 : 1;

  // The users of one long list are counted together, before the sweep reaches the latest of its operands.
  LastLongList last_list;
  Reals shared;
  std::uint32_t sharers = 0;
  NodeId latest = 0;
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    if (id == latest) use_all(shared, std::exchange(sharers, 0));
    if (graph[id].checks != Domain::Any) ++uses[id];
    if (uses[id] == 0) continue;
    const Reals operands = graph.operands(id);
    if (!last_list.repeats(operands)) {
      use_all(operands, 1);
    } else if (sharers > 0 && operands.data() == shared.data() && operands.size() == shared.size()) {
      ++sharers;
    } else {
      use_all(std::exchange(shared, operands), std::exchange(sharers, 1));
      latest = 0;
      for (const Real x : shared) latest = std::max(latest, x.is_constant() ? 0 : x.node());
    }
  }
  return uses;
}

std::vector<bool> find_exact_nodes(const Graph& graph) {
  std::vector<bool> exact(graph.size());
  bool divides_by_constant = false;
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    const Op op = graph[id].op;
    if (op == Op::Div && graph.operands(id)[1].is_constant()) divides_by_constant = true;
    if (!exact[id] && (!has_no_derivative(op) || op == Op::Larger)) continue;
    for (const Real x : graph.operands(id)) {
      if (!x.is_constant()) exact[x.node()] = true;
    }
  }
  if (divides_by_constant) mark_bounded_quotients(graph, exact);
  return exact;
}

}  // namespace stanc
