#include "tape/executor.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include <boost/scope_exit.hpp>

#include "graph/packs.hpp"

namespace stanc {
namespace {

constexpr std::size_t kFewestCopiedAsPacks = 16;
/// A model this small would notice a call of memset or memcpy.
constexpr std::size_t kMostTinyValues = 8;

[[gnu::always_inline]] inline void copy_inputs(const double* from, std::size_t count, double* to) {
  if (count > kMostTinyValues) return void(std::copy_n(from, count, to));
#pragma GCC unroll 8
  for (std::size_t k = 0; k < kMostTinyValues; ++k) {
    if (k == count) break;
    to[k] = from[k];
  }
}

/// But for those of inputs that are not differentiated, which nothing reads. A tile of data has many.
[[gnu::always_inline]] inline void clear_adjoints(const TapeProgram& program, double* memory) {
  double* const adjoints = memory + program.adjoint(0);
  if (program.value_count == kMostTinyValues / 2) return void(std::fill_n(adjoints, kMostTinyValues / 2, 0));
  if (program.value_count == kMostTinyValues) return void(std::fill_n(adjoints, kMostTinyValues, 0));
  if (program.differentiated_inputs == program.input_count)
    return void(std::fill_n(adjoints, program.value_count, 0));
  std::fill_n(adjoints, program.differentiated_inputs, 0);
  std::fill(adjoints + program.input_count, adjoints + program.value_count, 0);
}

}  // namespace

Workspace::Executor::Executor(Tape tape)
    : tape_(std::move(tape)),
      program_(tape_.program()),
      memory_(storage_.reserve(program_.memory_size)),
      scratch_(scratch_storage_.reserve(program_.scratch_size)),
      constants_(program_.constants.data()),
      forward_(actions_of(program_, program_.forward)),
      reverse_(actions_of(program_, program_.reverse)) {
  for (const auto& [cell, value] : program_.initial_values) memory_[cell] = value;

  std::uint32_t longest = 0;
  for (const DenseStep& step : program_.dense_steps) longest = std::max(longest, step.inputs.size);
  for (const BlockStep& step : program_.block_steps) {
    longest = std::max(longest, step.inputs.size);
    blocks_.push_back(step.block->clone());
  }
  adjoint_buffer_ = adjoint_storage_.reserve(longest);
}

std::vector<Workspace::Executor::Action> Workspace::Executor::actions_of(const TapeProgram& program,
                                                                         const std::vector<Step>& steps) {
  std::vector<Action> actions;
  for (const Step& step : steps) {
    const Loop* const loop =
        step.kind == Step::Kind::Loop && !step.split ? &program.loops[step.index] : nullptr;
    if (loop == nullptr || loop->lanes > loop->tile) {
      actions.push_back({.step = &step});
      continue;
    }
    const double* const constants = loop->constants_per_tile > 0 ? loop->constant_columns->data() : nullptr;
    for (const Substep& substep : loop->substeps)
      actions.push_back({substep.native, constants, loop->lanes, &step, &substep});
  }
  return actions;
}

void Workspace::Executor::run_other(const Action& action, Effects& effects) {
  if (action.substep == nullptr) return run(*action.step, effects);
  // The constant spaces are only ever read.
  const Bases bases{memory_, memory_, scratch_, const_cast<double*>(constants_),
                    const_cast<double*>(action.constant_columns)};
  run_substep(program_.loops[action.step->index], *action.substep, memory_, bases, 0, action.lanes,
              Products::Plain);
}

void Workspace::Executor::run(const Step& step, Effects& effects) {
  if (step.split) return run_split(step);
  if (step.kind != Step::Kind::Loop) return run_whole(step, effects);
  const Loop& loop = program_.loops[step.index];
  run_tiles(loop, 0, loop.lanes, loop_memory(), products_);
}

void add_runs(std::span<const CellList::Run> runs, const double* values, double* memory) {
  for (const CellList::Run& run : runs) {
    double* to = memory + run.cell;
    const double* from = values + run.position;
    std::size_t i = 0;
    for (; i + packs::kWidth <= run.length; i += packs::kWidth)
      packs::store(to + i, packs::load(to + i) + packs::load(from + i));
    for (; i < run.length; ++i) to[i] += from[i];
  }
}

std::vector<Cell> output_cells(const TapeProgram& program) {
  std::vector<Cell> cells(program.outputs.size);
  std::iota(cells.begin(), cells.end(), program.outputs.buffer);
  for (const CellList::Run& run : program.outputs.runs)
    std::iota(cells.begin() + run.position, cells.begin() + run.position + run.length, run.cell);
  return cells;
}

Doubles Workspace::Executor::assemble(const CellList& list) {
  double* buffer = memory_ + list.buffer;
  if (list.is_in_place) return {buffer, list.size};
  for (const CellList::Run& run : list.runs) {
    if (run.length == 1) {
      buffer[run.position] = memory_[run.cell];
    } else {
      std::memcpy(buffer + run.position, memory_ + run.cell, run.length * sizeof(double));
    }
  }
  return {buffer, list.size};
}

void Workspace::Executor::add_adjoints(const CellList& list, const double* adjoints) {
  add_runs(list.runs, adjoints, memory_ + program_.adjoint(0));
}

void Workspace::Executor::run_block(std::size_t index, Effects& effects) {
  const BlockStep& step = program_.block_steps[index];
  const MutableDoubles outputs(memory_ + step.outputs, step.output_count);
  if (step.guard && memory_[*step.guard] == 0) {
    std::ranges::fill(outputs, NAN);
  } else {
    blocks_[index]->forward(assemble(step.inputs), outputs, effects);
  }
}

bool Workspace::Executor::reverse_block(std::size_t index, double* input_adjoints) {
  const BlockStep& step = program_.block_steps[index];
  const Doubles output_adjoints(memory_ + program_.adjoint(step.outputs), step.output_count);
  if ((step.guard && memory_[*step.guard] == 0) ||
      std::ranges::all_of(output_adjoints, [](double x) { return x == 0; }))
    return false;
  std::fill_n(input_adjoints, step.inputs.size, 0);
  blocks_[index]->reverse({memory_ + step.inputs.buffer, step.inputs.size},
                          {memory_ + step.outputs, step.output_count}, output_adjoints,
                          {input_adjoints, step.inputs.size});
  return true;
}

void Workspace::Executor::run_whole(const Step& step, Effects& effects) {
  if (step.kind == Step::Kind::Block) return run_block(step.index, effects);
  if (step.kind == Step::Kind::BlockReverse) {
    if (reverse_block(step.index, adjoint_buffer_))
      add_adjoints(program_.block_steps[step.index].inputs, adjoint_buffer_);
    return;
  }

  const auto& [inputs, outputs, rows, matrix] = program_.dense_steps[step.index];
  if (step.kind == Step::Kind::Dense)
    return matrix.multiply(0, rows, assemble(inputs).data(), memory_ + outputs);
  double* adjoints = inputs.is_in_place ? memory_ + program_.adjoint(inputs.buffer) : adjoint_buffer_;
  if (!inputs.is_in_place) std::fill_n(adjoints, inputs.size, 0);
  matrix.add_transposed_product(0, rows, memory_ + program_.adjoint(outputs), adjoints);
  if (!inputs.is_in_place) add_adjoints(inputs, adjoints);
}

bool Workspace::Executor::forward(Doubles inputs, MutableDoubles outputs, Effects& effects) {
  std::copy_n(inputs.begin(), program_.input_count, memory_);
  if (!forward_in_place(effects)) return false;
  std::ranges::copy(assemble(program_.outputs), outputs.begin());
  return true;
}

inline bool Workspace::Executor::copy_input_adjoints(MutableDoubles to) const {
  const double* from = memory_ + program_.adjoint(0);
  const std::size_t count = program_.differentiated_inputs;
  double total = 0;
  std::size_t i = 0;
  // A few adjoints were just stored one by one, and a wide load would wait for them.
  if (count >= kFewestCopiedAsPacks) {
    packs::Pack even = {}, odd = {};
    for (; i + 2 * packs::kWidth <= count; i += 2 * packs::kWidth) {
      const packs::Pack first = packs::load(from + i), second = packs::load(from + i + packs::kWidth);
      packs::store(&to[i], first);
      packs::store(&to[i + packs::kWidth], second);
      even += first;
      odd += second;
    }
    total = packs::total(even + odd);
  }
  for (; i < count; ++i) total += to[i] = from[i];
  return std::isnan(total);
}

void Workspace::Executor::begin_reverse(Doubles output_adjoints) {
  clear_adjoints(program_, memory_);
  add_adjoints(program_.outputs, output_adjoints.data());
}

void Workspace::Executor::reverse(Doubles output_adjoints, MutableDoubles input_adjoints) {
  begin_reverse(output_adjoints);
  Effects none;
  run_actions(reverse_, none);
  if (copy_input_adjoints(input_adjoints)) mend_input_adjoints(output_adjoints, input_adjoints);
}

inline void Workspace::Executor::begin_density() {
  clear_adjoints(program_, memory_);
  memory_[program_.failures] = 0;
  memory_[program_.target] = program_.target_constant;
}

double Workspace::Executor::gradient(Doubles inputs, MutableDoubles gradient, Effects& effects) {
  copy_inputs(inputs.data(), program_.input_count, memory_);
  begin_density();
  const bool passes = run_forward(effects) && std::isfinite(memory_[program_.target]);
  const double density = passes ? memory_[program_.target] : -INFINITY;
  if (copy_input_adjoints(gradient) && passes) mend_input_adjoints({}, gradient);
  return density;
}

void Workspace::Executor::mend_input_adjoints(Doubles output_adjoints, MutableDoubles to) {
  products_ = Products::ZeroPrevails;
  BOOST_SCOPE_EXIT_ALL(this) { products_ = Products::Plain; };
  const bool is_density = program_.mode == TapeMode::LogDensity;
  is_density ? begin_density() : begin_reverse(output_adjoints);
  Effects silent;
  for (const Step& step : is_density ? program_.forward : program_.reverse) run(step, silent);
  copy_input_adjoints(to);
}

Workspace::Workspace(const Tape& tape) : executor_(std::make_unique<Executor>(tape)) {}
Workspace::Workspace(const Workspace& other) : executor_(std::make_unique<Executor>(*other.executor_)) {}
Workspace::Workspace(Workspace&&) noexcept = default;
Workspace& Workspace::operator=(Workspace&&) noexcept = default;
Workspace::~Workspace() = default;

bool Workspace::forward(Doubles inputs, MutableDoubles outputs, Effects effects) {
  return executor_->forward(inputs, outputs, effects);
}

void Workspace::reverse(Doubles output_adjoints, MutableDoubles input_adjoints) {
  executor_->reverse(output_adjoints, input_adjoints);
}

double Workspace::gradient(Doubles inputs, MutableDoubles gradient, Effects effects) {
  return executor_->gradient(inputs, gradient, effects);
}

}  // namespace stanc
