#include "graph/block.hpp"

#include <algorithm>

#include "graph/adjoint_stack.hpp"
#include "graph/recorder.hpp"

namespace stanc {
namespace {

class DrawBlock : public CopyableBlock<DrawBlock> {
 public:
  explicit DrawBlock(Sampler sampler) : sampler_(sampler) {}

  std::string name() const override { return "draw"; }
  bool has_effects() const override { return true; }
  bool differentiable() const override { return false; }
  Sampler sampler() const override { return sampler_; }
  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    if (effects.rng == nullptr) throw EvaluationError("random numbers cannot be drawn here");
    outputs[0] = sampler_(inputs.data(), *effects.rng);
  }

 private:
  Sampler sampler_;
};

/// Its inputs are the index, then the choices.
class PickBlock : public CopyableBlock<PickBlock> {
 public:
  std::string name() const override { return "pick"; }
  bool mergeable() const override { return true; }
  void forward(Doubles inputs, MutableDoubles outputs, Effects& /*effects*/) override {
    outputs[0] = inputs[position(inputs)];
  }
  void reverse(Doubles inputs, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    input_adjoints[position(inputs)] += output_adjoints[0];
  }
  std::vector<Real> pullback(Reals inputs, Reals /*outputs*/, Reals output_adjoints) const override {
    std::vector<Real> adjoints(inputs.size());
    for (std::size_t k = 1; k < inputs.size(); ++k) {
      adjoints[k] = select(equal(inputs[0], static_cast<double>(k - 1)), output_adjoints[0], 0.0);
    }
    return adjoints;
  }

 private:
  // The range check may run later than this block.
  static std::size_t position(Doubles inputs) {
    const bool in_range = inputs[0] >= 0 && inputs[0] < static_cast<double>(inputs.size() - 1);
    return in_range ? 1 + static_cast<std::size_t>(inputs[0]) : 1;
  }
};

}  // namespace

void Block::reverse(Doubles /*inputs*/, Doubles /*outputs*/, Doubles /*output_adjoints*/,
                    MutableDoubles /*input_adjoints*/) {
  throw EvaluationError(name() + " has no derivative");
}

std::vector<Real> Block::pullback(Reals /*inputs*/, Reals /*outputs*/, Reals /*output_adjoints*/) const {
  throw EvaluationError(name() + " has no higher derivatives");
}

std::vector<Real> call(std::unique_ptr<Block> block, Reals inputs, std::size_t output_count) {
  const bool is_constant = all_constant(inputs);
  if (current_recorder == nullptr && !is_constant)
    return current_stack->call(std::move(block), inputs, output_count, immediate_effects);
  std::vector<Real> outputs(output_count);
  if (current_recorder == nullptr || (!block->has_effects() && is_constant)) {
    Effects effects = immediate_effects;
    block->forward(as_doubles(inputs), {reinterpret_cast<double*>(outputs.data()), output_count}, effects);
    return outputs;
  }
  current_recorder->spend(output_count / 2);
  std::vector<Real> operands{current_recorder->guard};
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  NodeId id = current_recorder->graph.add_block(std::move(block), operands, output_count);
  for (Real& output : outputs) output = Real::of_node(++id);
  return outputs;
}

Real draw(Sampler sampler, Reals arguments) {
  if (current_recorder == nullptr && immediate_effects.rng != nullptr && all_constant(arguments)) {
    return sampler(as_doubles(arguments).data(), *immediate_effects.rng);
  }
  return call(std::make_unique<DrawBlock>(sampler), arguments, 1).front();
}

Real pick(Real index, Reals choices) {
  constexpr std::size_t kMostSelects = 16;
  if (index.is_constant() || current_recorder == nullptr)
    return choices[static_cast<std::size_t>(decide(index))];
  if (choices.size() > kMostSelects) {
    std::vector<Real> inputs{index};
    inputs.insert(inputs.end(), choices.begin(), choices.end());
    return call(std::make_unique<PickBlock>(), inputs, 1).front();
  }
  Real chosen = choices.front();
  for (std::size_t k = 1; k < choices.size(); ++k) {
    chosen = select(equal(index, static_cast<double>(k)), choices[k], chosen);
  }
  return chosen;
}

}  // namespace stanc
