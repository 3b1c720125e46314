// A computation that is direct code from end to end, since it has no part that could be left out of a region.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "eval/bound_program.hpp"
#include "eval/direct/handover.hpp"

namespace stanc::eval {

/// One caller's routines for the program's blocks, each compiled as it is first reached.
class DirectBlocks {
 public:
  void run(Interpreter& interpreter, checked::Origin block);

 private:
  std::array<std::optional<direct::Runner>, checked::kBlockCount> runners_;
};

/// Its inputs are the unconstrained coordinates. `program` must outlive it.
std::unique_ptr<Block> make_whole_program(const BoundProgram& program, Computation computation,
                                          Settings settings);

}  // namespace stanc::eval
