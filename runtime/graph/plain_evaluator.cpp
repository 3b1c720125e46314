#include "graph/plain_evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/chain_rule.hpp"
#include "graph/ordered_sums.hpp"

namespace stanc {

double evaluate_node(const Graph& graph, NodeId id, Doubles operands) {
  if (graph[id].op != Op::Linear) return graph.primitive(id).evaluate(operands.data());
  return graph.is_plain_sum(id) ? std::accumulate(operands.begin(), operands.end(), 0.0)
                                : dot_in_order(graph.coefficients(id), operands);
}

PlainEvaluator::PlainEvaluator(const Graph& graph, Doubles inputs, Effects effects)
    : graph_(graph), effects_(effects), values_(inputs.begin(), inputs.end()) {}

void PlainEvaluator::load_operands(NodeId id) {
  operands_.clear();
  for (const Real x : graph_.operands(id))
    operands_.push_back(x.is_constant() ? x.constant() : values_[x.node()]);
}

void PlainEvaluator::catch_up() {
  while (values_.size() < graph_.size()) {
    const auto id = static_cast<NodeId>(values_.size());
    load_operands(id);
    if (graph_[id].op == Op::Block) {
      run_block(id);
    } else {
      values_.push_back(evaluate_node(graph_, id, operands_));
    }
  }
}

void PlainEvaluator::run_block(NodeId id) {
  const BlockCall& call = graph_.block_call(id);
  values_.resize(id + 1 + call.output_count, NAN);
  blocks_.emplace_back();
  if (call.abandoned || operands_.front() == 0) return;
  blocks_.back() = call.block->clone();
  blocks_.back()->forward(Doubles(operands_).subspan(1), MutableDoubles(values_).subspan(id + 1), effects_);
}

double PlainEvaluator::value(Real x) {
  if (x.is_constant()) return x.constant();
  catch_up();
  return values_[x.node()];
}

bool PlainEvaluator::passes_checks() {
  catch_up();
  for (NodeId id = 0; id < values_.size(); ++id) {
    if (graph_[id].checks != Domain::Any && !contains(graph_[id].checks, values_[id])) return false;
  }
  return true;
}

void PlainEvaluator::reverse_block(NodeId id, Block* block, std::vector<double>& adjoints) {
  const std::size_t count = graph_.block_call(id).output_count;
  const Doubles output_adjoints = Doubles(adjoints).subspan(id + 1, count);
  if (block == nullptr || !block->differentiable() ||
      std::ranges::all_of(output_adjoints, [](double x) { return x == 0; })) {
    return;
  }
  load_operands(id);
  const Reals inputs = graph_.operands(id).subspan(1);
  std::vector<double> input_adjoints(inputs.size());
  block->reverse(Doubles(operands_).subspan(1), Doubles(values_).subspan(id + 1, count), output_adjoints,
                 input_adjoints);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!inputs[k].is_constant()) adjoints[inputs[k].node()] += input_adjoints[k];
  }
}

void PlainEvaluator::reverse(Reals outputs, Doubles output_adjoints, MutableDoubles input_adjoints) {
  catch_up();
  std::vector<double> adjoints(values_.size());
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (!outputs[k].is_constant()) adjoints[outputs[k].node()] += output_adjoints[k];
  }
  auto block = blocks_.rbegin();
  std::vector<Real> constants;
  for (auto id = static_cast<NodeId>(values_.size()); id-- > graph_.input_count();) {
    const Op op = graph_[id].op;
    if (op == Op::Block) reverse_block(id, (block++)->get(), adjoints);
    if (op > Op::Linear || adjoints[id] == 0) continue;
    load_operands(id);
    constants.assign(operands_.begin(), operands_.end());
    const Reals operands = graph_.operands(id);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (operands[k].is_constant() || has_no_derivative(op)) continue;
      const Real term = op == Op::Linear ? scale(adjoints[id], graph_.coefficient(id, k))
                                         : operand_adjoint(graph_.primitive(id), k, constants, values_[id],
                                                           adjoints[id], false);
      adjoints[operands[k].node()] += term.constant();
    }
  }
  std::copy_n(adjoints.begin(), input_adjoints.size(), input_adjoints.begin());
}

}  // namespace stanc
