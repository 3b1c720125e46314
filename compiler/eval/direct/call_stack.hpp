// Calls of a function that is compiled once for all of them. Each sets the variables of the call under way
// aside, on the heap.
#pragma once

#include <cstdint>
#include <vector>

#include "eval/direct/machine.hpp"

namespace stanc::eval::direct {

struct SharedFunction {
  const checked::Function& function;
  /// The routine's slot for the calls that are set aside.
  std::uint32_t state;
  native::Label entry;
  std::vector<const Variable*> arguments = {};
  const Variable* result = nullptr;
  /// Holds the position in `returns` of the call under way.
  const Variable* caller = nullptr;
  std::vector<native::Label> returns = {};
  /// Its cells and Values, which take in those of the functions that are inlined in it.
  std::uint32_t first_cell = 0, end_cell = 0;
  std::uint32_t first_value = 0, end_value = 0;
};

/// Throws EvaluationError past kMaxCallDepth.
void enter(Machine& machine, const SharedFunction& callee, std::span<Variable* const> arguments);
void leave(Machine& machine, const SharedFunction& callee);

}  // namespace stanc::eval::direct
