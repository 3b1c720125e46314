#include "tape/executor.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "graph/errors.hpp"
#include "graph/lane_math.hpp"
#include "graph/simd.hpp"
#include "tape/dense.hpp"

namespace stanc {
namespace {

constexpr std::size_t kCacheLineDoubles = 8;

double* at(const Bases& bases, Address address) {
  return bases[static_cast<std::size_t>(address.space)] + address.offset;
}

void call_on_lanes(const Pass& pass, const Bases& bases, std::uint32_t lanes) {
  std::array<const double*, kMaxPrimitiveArity> columns;
  for (std::size_t k = 0; k < pass.arguments.size(); ++k) columns[k] = at(bases, pass.arguments[k]);
  double* results = at(bases, pass.result);
  if (pass.function->evaluate_lanes != nullptr)
    return pass.function->evaluate_lanes(columns.data(), results, lanes);
  std::array<double, kMaxPrimitiveArity> arguments;
  for (std::uint32_t lane = 0; lane < lanes; ++lane) {
    for (std::size_t k = 0; k < pass.arguments.size(); ++k) arguments[k] = columns[k][lane];
    results[lane] = pass.function->evaluate(arguments.data());
  }
}

void gather(const double* memory, const Slot* slots, double* results, std::size_t lanes) {
  std::size_t i = 0;
  for (; i + simd::kWidth <= lanes; i += simd::kWidth) {
    simd::store(results + i, simd::Pack{memory[slots[i]], memory[slots[i + 1]], memory[slots[i + 2]],
                                        memory[slots[i + 3]]});
  }
  for (; i < lanes; ++i) results[i] = memory[slots[i]];
}

void scatter(double* memory, const Slot* slots, const double* values, std::size_t lanes) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < lanes; ++i) memory[slots[i]] += values[i];
}

void scatter_runs(double* memory, const Slot* slots, const std::uint32_t* run_ends, const double* values,
                  std::uint32_t first_lane, std::uint32_t lanes) {
  for (std::uint32_t i = 0; i < lanes; ++run_ends) {
    const std::uint32_t end = *run_ends - first_lane;
    simd::Pack packed = {};
    for (; i + simd::kWidth <= end; i += simd::kWidth) packed += simd::load(values + i);
    double total = simd::total(packed);
    for (; i < end; ++i) total += values[i];
    memory[slots[end - 1]] += total;
  }
}

}  // namespace

Workspace::Executor::Executor(Tape tape) : tape_(std::move(tape)), program_(tape_.program()) {
  const std::size_t memory_size = (program_.memory_size / kCacheLineDoubles + 1) * kCacheLineDoubles;
  storage_.resize(memory_size + program_.scratch_size + 2 * kCacheLineDoubles);
  const auto misalignment =
      reinterpret_cast<std::uintptr_t>(storage_.data()) / sizeof(double) % kCacheLineDoubles;
  memory_ = storage_.data() + kCacheLineDoubles - misalignment;
  scratch_ = memory_ + memory_size;
  for (const auto& [slot, value] : program_.initial_values) memory_[slot] = value;

  std::uint32_t longest = 0;
  for (const DenseStep& step : program_.dense_steps) longest = std::max(longest, step.inputs.size);
  for (const BlockStep& step : program_.block_steps) {
    longest = std::max(longest, step.inputs.size);
    blocks_.push_back(step.block->clone());
  }
  adjoint_buffer_.resize(longest);
}

void Workspace::Executor::run_pass(const Pass& pass, const Bases& bases, std::uint32_t first_lane,
                                   std::uint32_t lanes, std::size_t tile) {
  const auto argument = [&] { return at(bases, pass.arguments.front()); };
  switch (pass.kind) {
    case Pass::Kind::Code:
      return interpret(pass, bases, lanes, interpreter_results_);
    case Pass::Kind::Call:
      return call_on_lanes(pass, bases, lanes);
    case Pass::Kind::Gather:
      return gather(memory_, &pass.slots[first_lane], at(bases, pass.result), lanes);
    case Pass::Kind::Scatter:
      return scatter(memory_, &pass.slots[first_lane], argument(), lanes);
    case Pass::Kind::ScatterRuns:
      return scatter_runs(memory_, &pass.slots[first_lane], &pass.run_ends[pass.first_runs[tile]], argument(),
                          first_lane, lanes);
    case Pass::Kind::SumLog:
    case Pass::Kind::SumLog1p:
      double& total = memory_[pass.result.offset];
      total = (tile == 0 ? 0 : total) + (pass.kind == Pass::Kind::SumLog
                                             ? lanes::sum_of_logs(argument(), lanes)
                                             : lanes::sum_of_log1ps(argument(), lanes));
  }
}

void Workspace::Executor::run_loop(const Loop& loop) {
  // The constant spaces are only ever read.
  auto* constants = const_cast<double*>(program_.constants.data());
  auto* constant_columns =
      loop.constants_per_tile > 0 ? const_cast<double*>(loop.constant_columns->data()) : nullptr;
  std::size_t tile = 0;
  for (std::uint32_t first = 0; first < loop.lanes; first += loop.tile, ++tile) {
    const std::uint32_t lanes = std::min(loop.tile, loop.lanes - first);
    for (const Pass& pass : loop.passes) {
      if (pass.native != nullptr) {
        pass.native(memory_, memory_ + first, scratch_, constants, constant_columns, lanes);
      } else {
        run_pass(pass, {memory_, memory_ + first, scratch_, constants, constant_columns}, first, lanes, tile);
      }
    }
    constant_columns += loop.constants_per_tile;
  }
}

Doubles Workspace::Executor::assemble(const SlotList& list) {
  double* buffer = memory_ + list.buffer;
  if (list.is_in_place) return {buffer, list.size};
  for (const SlotList::Run& run : list.runs) {
    if (run.length == 1) {
      buffer[run.position] = memory_[run.slot];
    } else {
      std::memcpy(buffer + run.position, memory_ + run.slot, run.length * sizeof(double));
    }
  }
  return {buffer, list.size};
}

void Workspace::Executor::add_adjoints(const SlotList& list, const double* adjoints) {
  for (const SlotList::Run& run : list.runs) {
    double* to = memory_ + program_.adjoint(run.slot);
    const double* from = adjoints + run.position;
    std::size_t i = 0;
    for (; i + simd::kWidth <= run.length; i += simd::kWidth)
      simd::store(to + i, simd::load(to + i) + simd::load(from + i));
    for (; i < run.length; ++i) to[i] += from[i];
  }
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

void Workspace::Executor::reverse_block(std::size_t index) {
  const BlockStep& step = program_.block_steps[index];
  const Doubles output_adjoints(memory_ + program_.adjoint(step.outputs), step.output_count);
  if ((step.guard && memory_[*step.guard] == 0) ||
      std::ranges::all_of(output_adjoints, [](double x) { return x == 0; }))
    return;
  const MutableDoubles input_adjoints(adjoint_buffer_.data(), step.inputs.size);
  std::ranges::fill(input_adjoints, 0);
  blocks_[index]->reverse({memory_ + step.inputs.buffer, step.inputs.size},
                          {memory_ + step.outputs, step.output_count}, output_adjoints, input_adjoints);
  add_adjoints(step.inputs, input_adjoints.data());
}

void Workspace::Executor::run(const Step& step, Effects& effects) {
  if (step.kind == Step::Kind::Loop) return run_loop(program_.loops[step.index]);
  if (step.kind == Step::Kind::Block) return run_block(step.index, effects);
  if (step.kind == Step::Kind::BlockReverse) return reverse_block(step.index);

  const auto& [inputs, outputs, rows, matrix] = program_.dense_steps[step.index];
  if (step.kind == Step::Kind::Dense) {
    return multiply_dense(matrix.data(), rows, inputs.size, assemble(inputs).data(), memory_ + outputs);
  }
  double* adjoints = inputs.is_in_place ? memory_ + program_.adjoint(inputs.buffer) : adjoint_buffer_.data();
  if (!inputs.is_in_place) std::fill_n(adjoints, inputs.size, 0);
  add_transposed_product(matrix.data(), rows, inputs.size, memory_ + program_.adjoint(outputs), adjoints);
  if (!inputs.is_in_place) add_adjoints(inputs, adjoints);
}

bool Workspace::Executor::run_all(const std::vector<Step>& steps, Effects& effects) {
  try {
    for (const Step& step : steps) run(step, effects);
  } catch (const Rejection&) {
    return false;
  }
  return memory_[program_.failures] == 0;
}

bool Workspace::Executor::forward(Doubles inputs, MutableDoubles outputs, Effects& effects) {
  std::copy_n(inputs.begin(), program_.input_count, memory_);
  memory_[program_.failures] = 0;
  if (!run_all(program_.forward, effects)) return false;
  std::ranges::copy(assemble(program_.outputs), outputs.begin());
  return true;
}

void Workspace::Executor::reverse(Doubles output_adjoints, MutableDoubles input_adjoints) {
  double* adjoints = memory_ + program_.adjoint(0);
  std::fill_n(adjoints, program_.value_count, 0);
  add_adjoints(program_.outputs, output_adjoints.data());
  Effects none;
  for (const Step& step : program_.reverse) run(step, none);
  std::copy_n(adjoints, program_.differentiated_inputs, input_adjoints.begin());
}

double Workspace::Executor::gradient(Doubles inputs, MutableDoubles gradient, Effects& effects) {
  std::copy_n(inputs.begin(), program_.input_count, memory_);
  double* adjoints = memory_ + program_.adjoint(0);
  std::fill(adjoints, memory_ + program_.target, 0);
  memory_[program_.target] = program_.target_constant;
  const bool passes = run_all(program_.forward, effects);
  std::copy_n(adjoints, program_.differentiated_inputs, gradient.begin());
  return passes && std::isfinite(memory_[program_.target]) ? memory_[program_.target] : -INFINITY;
}

Workspace::Workspace(const Tape& tape) : executor_(std::make_unique<Executor>(tape)) {}
Workspace::Workspace(const Workspace& other) : Workspace(other.executor_->tape()) {}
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
