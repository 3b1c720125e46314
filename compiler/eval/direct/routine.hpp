// Compiled statements. Immutable, and shared between threads.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "eval/direct/task.hpp"
#include "graph/adjoint_stack.hpp"
#include "native/assembler.hpp"

namespace stanc::eval::direct {

class Machine;

/// What it throws ends the routine. Where it may decline its work, it returns whether it did it.
using Step = std::function<bool(Machine&)>;
enum class StepResult : std::int64_t { Done, Declined, Threw };

/// How a routine ends.
enum class Ending : std::int64_t { Last, Continue, Break, Return, Failure };

struct Routine {
  using Entry = Ending (*)(Cell* cells, Machine* machine, AdjointStack::Top* top, Rng* rng);
  /// The first cells, which hold the arguments of a call and then the state of the RNG.
  static constexpr std::uint32_t kScratchCells = kMaxPrimitiveArity + sizeof(Rng) / sizeof(Cell);

  const checked::Program& program;
  Settings settings;
  std::deque<Variable> variables = {};
  std::uint32_t cell_count = kScratchCells;
  std::uint32_t value_count = 0;
  /// The cells that do not begin as zero.
  std::vector<std::pair<std::uint32_t, Cell>> initial_cells = {};

  /// The frame's variables that it uses, and those that it declares there.
  std::vector<Binding> imports = {}, declared = {};
  /// What it has added to the target, and what was there before.
  const Variable* target = nullptr;
  const Variable* earlier_target = nullptr;
  /// Of the functions that are not inlined.
  const Variable* call_depth = nullptr;
  bool reads_target = false;
  bool draws = false;
  /// Null unless it can return a value.
  const Variable* result = nullptr;

  std::deque<Step> steps = {};
  /// How many slots for their own state the steps need in each machine.
  std::uint32_t state_count = 0;
  std::shared_ptr<const native::Code> code = {};
  Entry entry = nullptr;
  bool gains_by_unrolling = false;
};

}  // namespace stanc::eval::direct
