// Recognising linear arithmetic with constant coefficients.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "tape/passes/roots.hpp"
#include "tape/passes/sensitivity.hpp"

namespace stanc {

struct Scaled {
  Real operand;
  double factor;
};

/// The node as a finite constant times one operand, if it is one.
std::optional<Scaled> as_scaled(const Graph& graph, NodeId id);
/// `x` with such constant factors, and additions of zero, taken off while their product stays in range.
Scaled strip_factors(const Graph& graph, Real x);

/// If the node is linear, calls visit(operand, coefficient) for each operand and returns true.
template <class Visit>
bool visit_linear(const Graph& graph, NodeId id, Visit visit) {
  const Reals operands = graph.operands(id);
  const Op op = graph[id].op;
  if (op == Op::Add || op == Op::Sub) {
    visit(operands[0], 1.0);
    visit(operands[1], op == Op::Add ? 1.0 : -1.0);
  } else if (op == Op::Linear) {
    for (std::size_t k = 0; k < operands.size(); ++k) visit(operands[k], graph.coefficient(id, k));
  } else if (const std::optional<Scaled> scaled = as_scaled(graph, id)) {
    visit(scaled->operand, scaled->factor);
  } else {
    return false;
  }
  return true;
}

inline bool is_linear(const Graph& graph, NodeId id) {
  return graph[id].op == Op::Linear || visit_linear(graph, id, [](Real, double) {});
}

/// Which free linear nodes are better written out in each of their users than computed once and shared.
///
/// Merging equal nodes shares partial sums such as a + b * x[i] among the rows that have the same x. Reading
/// them back takes a gather and a scatter, which cost more than the few multiplications saved. The choice is
/// made for all the nodes of a site together, so that they keep one shape.
std::vector<bool> find_inlined_nodes(const Graph& graph, const std::vector<std::uint32_t>& uses,
                                     const Roundings& roundings);

}  // namespace stanc
