#include "eval/direct/call_stack.hpp"

#include <algorithm>
#include <deque>

#include <fmt/format.h>

#include "eval/limits.hpp"

namespace stanc::eval::direct {
namespace {

struct Level {
  /// As they were before the call.
  std::vector<Cell> cells;
  std::vector<Value*> values;
  /// The call's own. The next call at this depth reuses their Reals.
  std::vector<Value> own;
};

/// By the depth of all shared functions' calls together.
using Levels = std::deque<Level>;

/// A container is passed as a pointer to the caller's Value.
void pass(Machine& machine, const SharedFunction& callee, const Level& level, const Variable& to,
          const Variable& from) {
  for (std::size_t k = 0; k < to.fields.size(); ++k)
    pass(machine, callee, level, *to.fields[k], *from.fields[k]);
  if (to.is_tuple()) return;
  const bool is_aside = !from.fixed && from.cell >= callee.first_cell && from.cell < callee.end_cell;
  if (to.is_scalar()) {
    if (!is_aside) return machine.write(to, machine.read(from));
    machine.integer(to) = level.cells[from.cell - callee.first_cell];
    return;
  }
  machine.values()[to.value] =
      is_aside ? level.values[from.value - callee.first_value] : const_cast<Value*>(&machine.container(from));
  machine.describe(to);
}

}  // namespace

void enter(Machine& machine, const SharedFunction& callee, std::span<Variable* const> arguments) {
  const Routine& routine = machine.routine();
  const auto depth = static_cast<std::size_t>(machine.integer(*routine.call_depth)++);
  if (depth == kMaxCallDepth) {
    throw EvaluationError(fmt::format("{}: the recursion of {} is too deep: the limit is {} nested calls",
                                      routine.program.sources->describe(callee.function.span),
                                      callee.function.name, kMaxCallDepth));
  }
  auto& levels = machine.state<Levels>(callee.state);
  if (depth >= levels.size()) levels.resize(depth + 1);
  Level& level = levels[depth];
  const auto values = machine.values().subspan(callee.first_value, callee.end_value - callee.first_value);
  level.cells.assign(machine.cells().begin() + callee.first_cell, machine.cells().begin() + callee.end_cell);
  level.values.assign(values.begin(), values.end());
  level.own.resize(values.size());
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = &level.own[k];
  for (std::size_t k = 0; k < arguments.size(); ++k)
    pass(machine, callee, level, *callee.arguments[k], *arguments[k]);
}

void leave(Machine& machine, const SharedFunction& callee) {
  const Level& level = machine.state<Levels>(callee.state)[--machine.integer(*machine.routine().call_depth)];
  std::ranges::copy(level.cells, machine.cells().begin() + callee.first_cell);
  std::ranges::copy(level.values, machine.values().begin() + callee.first_value);
}

}  // namespace stanc::eval::direct
