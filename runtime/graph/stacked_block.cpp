#include "graph/stacked_block.hpp"

#include <algorithm>

#include "graph/stack_runs.hpp"

namespace stanc {
namespace {

/// Variable 0 is AdjointStack::kNowhere.
constexpr NodeId kFirstInput = 1;

}  // namespace

void StackedBlock::forward(Doubles inputs, MutableDoubles outputs, Effects& effects) {
  inputs_.assign(inputs.begin(), inputs.end());
  if (differentiable()) {
    if (!stack_) stack_ = std::make_unique<AdjointStack>();
    stack_->clear();
    NodeId id = stack_->add_variables(inputs);
    for (Real& input : inputs_) input = Real::of_node(id++);
  }
  const ImmediateScope scope(effects, stack_.get());
  outputs_.clear();
  run(inputs_, outputs_);
  copy_values(outputs_, stack_ ? stack_->top().values : nullptr, outputs.data());
}

void StackedBlock::reverse(Doubles /*inputs*/, Doubles /*outputs*/, Doubles output_adjoints,
                           MutableDoubles input_adjoints) {
  std::ranges::copy(stack_->sweep(outputs_, output_adjoints).subspan(kFirstInput, input_adjoints.size()),
                    input_adjoints.begin());
}

std::vector<Real> StackedBlock::follow(Reals inputs) const {
  std::vector<Real> outputs;
  dynamic_cast<StackedBlock&>(*clone()).run(inputs, outputs);
  return outputs;
}

}  // namespace stanc
