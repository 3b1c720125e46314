#include "factors/terms.hpp"

#include <algorithm>
#include <cmath>
#include <queue>

namespace stanc::factors {
namespace {

bool is_finite(Real x) { return std::isfinite(x.constant()); }

bool is_linear(const Graph& graph, NodeId id) {
  const Op op = graph[id].op;
  if (op == Op::Mul) return std::ranges::any_of(graph.operands(id), is_finite);
  if (op == Op::Div) return is_finite(graph.operands(id)[1]) && !graph.operands(id)[1].is(0);
  return op == Op::Add || op == Op::Sub || op == Op::Neg || op == Op::Linear || is_marker(graph, id);
}

/// Calls visit(operand, coefficient) for the parts of a linear node.
void for_each_part(const Graph& graph, NodeId id, const auto& visit) {
  const Reals x = graph.operands(id);
  switch (graph[id].op) {
    case Op::Add:
    case Op::Sub:
      visit(x[0], 1.0);
      return visit(x[1], graph[id].op == Op::Add ? 1.0 : -1.0);
    case Op::Neg:
      return visit(x[0], -1.0);
    case Op::Mul:
      return x[0].is_constant() ? visit(x[1], x[0].constant()) : visit(x[0], x[1].constant());
    case Op::Div:
      return visit(x[0], 1 / x[1].constant());
    case Op::Linear:
      for (std::size_t k = 0; k < x.size(); ++k) visit(x[k], graph.coefficient(id, k));
      return;
    default:
      return visit(x[0], 1.0);
  }
}

}  // namespace

std::vector<Term> split_terms(const Trace& trace, std::span<const Term> sums,
                              const std::function<bool(NodeId)>& opens) {
  const Graph& graph = trace.graph();
  // The latest node first, so that a shared sum is opened once, with its total weight.
  const auto is_earlier = [](const Term& a, const Term& b) { return a.node.node() < b.node.node(); };
  std::priority_queue<Term, std::vector<Term>, decltype(is_earlier)> pending;
  std::vector<Term> terms;
  const auto add = [&](Term term) {
    if (term.weight == 0 || term.node.is(0)) return;
    if (!term.node.is_constant() && is_linear(graph, term.node.node()) && opens(term.node.node()))
      return pending.push(term);
    if (term.increment == 0) term.parent = term.increment = term.node.is_constant() ? 0 : term.node.node();
    terms.push_back(term);
  };
  std::ranges::for_each(sums, add);
  while (!pending.empty()) {
    Term whole = pending.top();
    const NodeId id = whole.node.node();
    for (pending.pop(); !pending.empty() && pending.top().node.node() == id; pending.pop())
      whole.weight += pending.top().weight;
    if (const DensityRow* row = trace.row_at(whole.node)) {
      whole.enclosing = row;
    } else if (is_marker(graph, id)) {
      whole.increment = id;
      whole.is_jacobian = std::ranges::lower_bound(trace.increments, id, {}, &Increment::node)->is_jacobian;
    }
    for_each_part(graph, id, [&](Real part, double coefficient) {
      add({part, whole.weight * coefficient, id, whole.increment, whole.is_jacobian, whole.enclosing});
    });
  }
  std::ranges::stable_sort(terms, {}, &Term::parent);
  return terms;
}

}  // namespace stanc::factors
