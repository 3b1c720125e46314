#include "graph/chain_rule.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "graph/recorder.hpp"

namespace stanc {
namespace {

/// Sweeps backwards over the nodes that lie between the variables and one output.
class Differentiator {
 public:
  Differentiator(Graph& graph, Real output, Reals variables) : graph_(graph) {
    for (const Real variable : variables) {
      if (!variable.is_constant()) first_ = std::min(first_, variable.node());
    }
    if (output.is_constant() || output.node() < first_) return;
    states_.resize(output.node() + 1 - first_);
    for (const Real variable : variables) {
      if (State* state = find(variable)) state->is_variable = state->varies = true;
    }
    for (NodeId id = first_; id <= output.node(); ++id) {
      const Op op = graph[id].op;
      if (has_no_derivative(op) || (op == Op::Block && !graph.block_call(id).block->differentiable()))
        continue;
      states_[id - first_].varies |=
          std::ranges::any_of(graph.operands(id), [&](Real x) { return varies(x); });
    }
    states_.back().adjoint = 1.0;
    states_.back().always_used = true;
    for (NodeId id = output.node() + 1; id-- > first_;) propagate(id);
  }

  Real adjoint(Real x) {
    const State* state = find(x);
    return state != nullptr ? state->adjoint : 0.0;
  }

 private:
  struct State {
    Real adjoint;
    bool varies = false;
    bool is_variable = false;
    /// Some path to the output passes only through sums and products, and so through nothing that can
    /// saturate or leave the value out.
    bool always_used = false;
  };

  State* find(Real x) {
    const bool in_range = !x.is_constant() && x.node() >= first_ && x.node() - first_ < states_.size();
    return in_range ? &states_[x.node() - first_] : nullptr;
  }

  bool varies(Real x) {
    const State* state = find(x);
    return state != nullptr && state->varies;
  }

  void send(Real operand, Real term, bool always_used) {
    accumulate(find(operand)->adjoint, term);
    find(operand)->always_used |= always_used;
  }

  void propagate(NodeId id) {
    const State state = states_[id - first_];
    const Op op = graph_[id].op;
    if (!state.varies || state.is_variable || op == Op::Output) return;
    if (op == Op::Block) return propagate_block(id);
    if (state.adjoint.is(0)) return;
    current_site = graph_[id].site;
    operands_.assign(graph_.operands(id).begin(), graph_.operands(id).end());
    for (std::size_t k = 0; k < operands_.size(); ++k) {
      if (!varies(operands_[k])) continue;
      const Real term =
          op == Op::Linear ? scale(state.adjoint, graph_.coefficient(id, k)) : term_for(id, k, state);
      send(operands_[k], term, state.always_used && is_polynomial(op, k));
    }
  }

  static bool is_polynomial(Op op, std::size_t which) {
    return op == Op::Div ? which == 0 : op <= Op::Square || op == Op::Linear;
  }

  /// A factor may be zero here and not nearby, so a term is cut off only where it is NaN. Otherwise its own
  /// derivative would be lost.
  Real term_for(NodeId id, std::size_t which, const State& state) {
    const auto term = [&](bool may_be_unused) {
      return operand_adjoint(graph_.primitive(id), which, operands_, Real::of_node(id), state.adjoint,
                             may_be_unused);
    };
    const Real plain = term(false);
    const Real guarded = state.always_used ? plain : term(true);
    if (guarded.bits() == plain.bits()) return plain;
    const Real partial = graph_.primitive(id).partial(which, operands_, Real::of_node(id));
    return select(equal(plain, plain), plain, select(partial, guarded, 0.0));
  }

  void propagate_block(NodeId id) {
    const BlockCall& call = graph_.block_call(id);
    std::vector<Real> outputs;
    std::vector<Real> output_adjoints;
    for (NodeId output = id + 1; output <= id + call.output_count; ++output) {
      const State* state = find(outputs.emplace_back(Real::of_node(output)));
      output_adjoints.push_back(state != nullptr && !state->is_variable ? state->adjoint : 0.0);
    }
    if (std::ranges::all_of(output_adjoints, [](Real x) { return x.is(0); })) return;
    current_site = graph_[id].site;
    const Real guard = graph_.operands(id).front();
    const std::vector<Real> inputs(graph_.operands(id).begin() + 1, graph_.operands(id).end());
    const GuardScope scope(guard);
    const std::vector<Real> terms = call.block->pullback(inputs, outputs, output_adjoints);
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (varies(inputs[k])) send(inputs[k], select(guard, terms[k], 0.0), false);
    }
  }

  Graph& graph_;
  NodeId first_ = ~NodeId{0};
  std::vector<State> states_;
  std::vector<Real> operands_;
};

}  // namespace

Real scale(Real a, Real b) {
  if (a.is(0) || b.is(0)) return 0.0;
  if (a.is_constant() && b.is_constant()) return a * b;
  if (b.is_constant()) std::swap(a, b);
  if (a.is(1)) return b;
  return a.is(-1) ? -b : a * b;
}

Real operand_adjoint(const Primitive& function, std::size_t which, Reals operands, Real result, Real adjoint,
                     bool may_be_unused) {
  if (&function == &primitive_of(Op::Select)) {
    return select(operands[0], which == 1 ? adjoint : 0.0, which == 2 ? adjoint : 0.0);
  }
  if (function.partial == nullptr) throw EvaluationError(fmt::format("{} has no derivative", function.name));
  // The partial in a divisor, -a / b², underflows long before its product with the adjoint does.
  const bool is_divisor = &function == &primitive_of(Op::Div) && which == 1;
  const Real partial = function.partial(is_divisor ? 0 : which, operands, result);
  const bool is_safe = !is_divisor && partial.is_constant() && std::isfinite(partial.constant());
  const Real term = is_divisor ? -scale(scale(adjoint, partial), result) : scale(adjoint, partial);
  return may_be_unused && !is_safe ? select(adjoint, term, 0.0) : term;
}

std::vector<Real> differentiate(Real output, Reals variables) {
  std::vector<Real> gradient(variables.size());
  if (output.is_constant()) return gradient;
  const Site site = current_site;
  Differentiator differentiator(current_recorder->graph, output, variables);
  current_site = site;
  for (std::size_t k = 0; k < variables.size(); ++k) gradient[k] = differentiator.adjoint(variables[k]);
  return gradient;
}

}  // namespace stanc
