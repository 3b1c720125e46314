#include "tape/cost.hpp"

namespace stanc {

double cost_of(const Loop& loop) {
  const bool is_scalar = loop.lanes == 1;
  double cost = 0;
  for (const Substep& substep : loop.substeps) {
    double per_lane = substep.kind == Substep::Kind::Code ? 0 : 0.5;
    if (substep.kind == Substep::Kind::Call)
      per_lane = substep.function->evaluate_lanes != nullptr ? (substep.is_exact ? 4 : 1.6) : 40;
    for (const Instruction& instruction : substep.code) {
      per_lane += instruction.kind == Instruction::Kind::Call ? 8 : is_scalar ? 0.15 : 0.04;
    }
    cost += 4 + per_lane * loop.lanes;
  }
  return cost;
}

double cost_of(const DenseStep& step) { return 30 + 0.25 * step.rows * step.inputs.size; }

double cost_of(const BlockStep& step) {
  return 50 + 5.0 * (step.inputs.size + step.output_count) + step.block->cost();
}

double cost_of(const TapeProgram& program) {
  double cost = 10 + 0.1 * program.value_count;
  for (const Loop& loop : program.loops) cost += cost_of(loop);
  for (const DenseStep& step : program.dense_steps) cost += cost_of(step);
  for (const BlockStep& step : program.block_steps) cost += cost_of(step);
  return cost;
}

}  // namespace stanc
