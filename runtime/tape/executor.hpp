// Runs a program's steps on one workspace's memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tape/program.hpp"
#include "tape/tiles.hpp"

namespace stanc {

/// memory[slot] += values[position] along each run.
void add_runs(std::span<const SlotList::Run> runs, const double* values, double* memory);

class Workspace::Executor {
 public:
  explicit Executor(Tape tape);

  bool forward(Doubles inputs, MutableDoubles outputs, Effects& effects);
  void reverse(Doubles output_adjoints, MutableDoubles input_adjoints);
  double gradient(Doubles inputs, MutableDoubles gradient, Effects& effects);

  /// One step alone, on whatever the last evaluation left in memory; for timing.
  void run(const Step& step, Effects& effects);
  const Tape& tape() const { return tape_; }

 private:
  class SplitRun;

  /// False if a block rejects the point.
  bool run_all(const std::vector<Step>& steps, Effects& effects);
  void run_split(const Step& step);
  void run_block(std::size_t index, Effects& effects);
  /// False if the block has no adjoints to pass on.
  bool reverse_block(std::size_t index, double* input_adjoints);
  Doubles assemble(const SlotList& list);
  void add_adjoints(const SlotList& list, const double* adjoints);

  Tape tape_;
  const Program& program_;
  AlignedDoubles storage_;
  AlignedDoubles scratch_storage_;
  double* memory_;
  double* scratch_;
  /// Room for the adjoints of the longest SlotList.
  std::vector<double> adjoint_buffer_;
  /// For split steps: each part's own memory, and what a rank publishes.
  AlignedDoubles part_storage_;
  std::vector<double> published_;
  std::vector<std::unique_ptr<Block>> blocks_;
};

}  // namespace stanc
