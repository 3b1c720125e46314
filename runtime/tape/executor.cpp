#include "tape/executor.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include <boost/scope_exit.hpp>

#include "graph/simd.hpp"

namespace stanc {
namespace {

/// The least number of values that a program has room for.
constexpr std::size_t kFewestValues = 4;

/// But for those of inputs that are not differentiated, which nothing reads. A tile of data has many.
inline void clear_adjoints(const TapeProgram& program, double* memory) {
  double* const adjoints = memory + program.adjoint(0);
  // A tiny model would notice a call.
  if (program.value_count == kFewestValues) return void(std::fill_n(adjoints, kFewestValues, 0));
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
      scratch_(scratch_storage_.reserve(program_.scratch_size)) {
  for (const auto& [cell, value] : program_.initial_values) memory_[cell] = value;

  std::uint32_t longest = 0;
  for (const DenseStep& step : program_.dense_steps) longest = std::max(longest, step.inputs.size);
  for (const BlockStep& step : program_.block_steps) {
    longest = std::max(longest, step.inputs.size);
    blocks_.push_back(step.block->clone());
  }
  adjoint_buffer_ = adjoint_storage_.reserve(longest);
}

void add_runs(std::span<const CellList::Run> runs, const double* values, double* memory) {
  for (const CellList::Run& run : runs) {
    double* to = memory + run.cell;
    const double* from = values + run.position;
    std::size_t i = 0;
    for (; i + simd::kWidth <= run.length; i += simd::kWidth)
      simd::store(to + i, simd::load(to + i) + simd::load(from + i));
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
  if (count >= 4 * simd::kWidth) {
    simd::Pack totals = {};
    for (; i + simd::kWidth <= count; i += simd::kWidth) {
      totals += simd::load(from + i);
      simd::store(&to[i], simd::load(from + i));
    }
    total = simd::total(totals);
  }
  for (; i < count; ++i) total += to[i] = from[i];
  return std::isnan(total);
}

void Workspace::Executor::sweep_back(Doubles output_adjoints) {
  clear_adjoints(program_, memory_);
  add_adjoints(program_.outputs, output_adjoints.data());
  Effects none;
  for (const Step& step : program_.reverse) run(step, none);
}

void Workspace::Executor::reverse(Doubles output_adjoints, MutableDoubles input_adjoints) {
  sweep_back(output_adjoints);
  if (copy_input_adjoints(input_adjoints)) mend_input_adjoints(output_adjoints, input_adjoints);
}

inline double Workspace::Executor::sweep_density(Effects& effects) {
  clear_adjoints(program_, memory_);
  memory_[program_.failures] = 0;
  memory_[program_.target] = program_.target_constant;
  const bool passes = run_all(program_.forward, effects);
  return passes && std::isfinite(memory_[program_.target]) ? memory_[program_.target] : -INFINITY;
}

double Workspace::Executor::gradient(Doubles inputs, MutableDoubles gradient, Effects& effects) {
  if (program_.input_count == 1) {
    *memory_ = inputs.front();
  } else {
    std::copy_n(inputs.begin(), program_.input_count, memory_);
  }
  const double density = sweep_density(effects);
  if (copy_input_adjoints(gradient) && density > -INFINITY) mend_input_adjoints({}, gradient);
  return density;
}

void Workspace::Executor::mend_input_adjoints(Doubles output_adjoints, MutableDoubles to) {
  products_ = Products::ZeroPrevails;
  BOOST_SCOPE_EXIT_ALL(this) { products_ = Products::Plain; };
  Effects silent;
  program_.mode == TapeMode::LogDensity ? void(sweep_density(silent)) : sweep_back(output_adjoints);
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
