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
    return run_forward(effects);
  }

  /// One step, on whatever is in memory.
  void run(const Step& step, Effects& effects);
  LoopMemory loop_memory() const { return {memory_, memory_, scratch_, constants_}; }
  const TapeProgram& program() const { return program_; }

 private:
  class SplitRun;

  /// A step, or one substep of a loop of one tile. A small model has many, and little time for finding them.
  struct Action {
    /// Null unless the substep has native code.
    NativeCode code = nullptr;
    const double* constant_columns = nullptr;
    std::uint32_t lanes = 0;
    const Step* step = nullptr;
    /// Null for a whole step.
    const Substep* substep = nullptr;
  };

  void begin_density();
  void begin_reverse(Doubles output_adjoints);
  /// Returns whether their sum is NaN.
  bool copy_input_adjoints(MutableDoubles to) const;
  /// Repeats the last sweep with Products::ZeroPrevails. A log density has no `output_adjoints`.
  [[gnu::cold]] void mend_input_adjoints(Doubles output_adjoints, MutableDoubles to);
  /// False if a check fails or a block rejects the point.
  [[gnu::always_inline]] bool run_forward(Effects& effects) {
    try {
      run_actions(forward_, effects);
    } catch (const Rejection&) {
      return false;
    }
    return memory_[program_.failures] == 0;
  }
  [[gnu::always_inline]] void run_actions(const std::vector<Action>& actions, Effects& effects) {
    for (const Action& action : actions) {
      if (action.code != nullptr) {
        action.code(memory_, memory_, scratch_, constants_, action.constant_columns, action.lanes);
      } else {
        run_other(action, effects);
      }
    }
  }
  static std::vector<Action> actions_of(const TapeProgram& program, const std::vector<Step>& steps);
  void run_other(const Action& action, Effects& effects);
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
  const double* constants_;
  std::vector<Action> forward_, reverse_;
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
