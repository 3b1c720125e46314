// Runs a program's steps on one thread's memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tape/program.hpp"

namespace stanc {

/// Where each Space begins for the present tile.
using Bases = std::array<double*, kSpaceCount>;

/// Runs a pass of code without native code. `results` is scratch space.
void interpret(const Pass& pass, const Bases& bases, std::size_t lanes, std::vector<double>& results);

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
  /// False if a block rejects the point.
  bool run_all(const std::vector<Step>& steps, Effects& effects);
  void run_loop(const Loop& loop);
  void run_pass(const Pass& pass, const Bases& bases, std::uint32_t first_lane, std::uint32_t lanes,
                std::size_t tile);
  void run_block(std::size_t index, Effects& effects);
  void reverse_block(std::size_t index);
  Doubles assemble(const SlotList& list);
  void add_adjoints(const SlotList& list, const double* adjoints);

  Tape tape_;
  const Program& program_;
  std::vector<double> storage_;
  double* memory_;
  double* scratch_;
  /// Room for the adjoints of the longest SlotList.
  std::vector<double> adjoint_buffer_;
  std::vector<double> interpreter_results_;
  std::vector<std::unique_ptr<Block>> blocks_;
};

}  // namespace stanc
