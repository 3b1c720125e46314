// Runs a program's steps on one workspace's memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/errors.hpp"
#include "tape/program.hpp"
#include "tape/tiles.hpp"

namespace stanc {

/// memory[cell] += values[position] along each run.
void add_runs(std::span<const CellList::Run> runs, const double* values, double* memory);

std::vector<Cell> output_cells(const TapeProgram& program);

class Workspace::Executor {
 public:
  explicit Executor(Tape tape);
  /// Starts afresh.
  Executor(const Executor& other) : Executor(other.tape_) {}
  Executor(Executor&&) = default;

  bool forward(Doubles inputs, MutableDoubles outputs, Effects& effects);
  void reverse(Doubles output_adjoints, MutableDoubles input_adjoints);
  double gradient(Doubles inputs, MutableDoubles gradient, Effects& effects);

  /// The inputs come first. A caller that runs a small tape very often may keep them here, and then read the
  /// outputs at their output_cells().
  double* memory() const { return memory_; }
  bool forward_in_place(Effects& effects) {
    memory_[program_.failures] = 0;
    return run_all(program_.forward, effects);
  }

  /// One step, on whatever is in memory.
  void run(const Step& step, Effects& effects) {
    if (step.scalar_code != nullptr && products_ == Products::Plain)
      return step.scalar_code(memory_, memory_, scratch_, program_.constants.data(), nullptr, 1);
    if (step.split) return run_split(step);
    if (step.kind != Step::Kind::Loop) return run_whole(step, effects);
    const Loop& loop = program_.loops[step.index];
    run_tiles(loop, 0, loop.lanes, loop_memory(), products_);
  }
  LoopMemory loop_memory() const { return {memory_, memory_, scratch_, program_.constants.data()}; }
  const TapeProgram& program() const { return program_; }

 private:
  class SplitRun;

  void sweep_back(Doubles output_adjoints);
  /// Both sweeps of a log density, as gradient() returns it.
  double sweep_density(Effects& effects);
  /// Returns whether their sum is NaN.
  bool copy_input_adjoints(MutableDoubles to) const;
  /// Repeats the last sweep with Products::ZeroPrevails. A log density has no `output_adjoints`.
  [[gnu::cold]] void mend_input_adjoints(Doubles output_adjoints, MutableDoubles to);
  /// False if a block rejects the point.
  [[gnu::always_inline]] bool run_all(const std::vector<Step>& steps, Effects& effects) {
    try {
      for (const Step& step : steps) run(step, effects);
    } catch (const Rejection&) {
      return false;
    }
    return memory_[program_.failures] == 0;
  }
  void run_split(const Step& step);
  /// A matrix product or a block.
  void run_whole(const Step& step, Effects& effects);
  void run_block(std::size_t index, Effects& effects);
  /// False if the block has no adjoints to pass on.
  bool reverse_block(std::size_t index, double* input_adjoints);
  Doubles assemble(const CellList& list);
  void add_adjoints(const CellList& list, const double* adjoints);

  Tape tape_;
  const TapeProgram& program_;
  AlignedDoubles storage_;
  AlignedDoubles scratch_storage_;
  double* memory_;
  double* scratch_;
  Products products_ = Products::Plain;
  /// Room for the adjoints of the longest CellList.
  AlignedDoubles adjoint_storage_;
  double* adjoint_buffer_;
  /// For split steps: each part's own memory, and what a rank publishes.
  AlignedDoubles part_storage_;
  std::vector<double> published_;
  std::vector<std::unique_ptr<Block>> blocks_;
};

}  // namespace stanc
