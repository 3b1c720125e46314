// A statement or an expression as work for an interpreter, which either records it or does it.
#pragma once

#include <cstdint>
#include <vector>

#include "eval/direct/variable.hpp"

namespace stanc::eval::direct {

struct Binding {
  checked::Slot slot;
  const Variable* variable;
  bool is_written = false;
};

/// An operand that has been computed beforehand.
struct Substitute {
  const checked::Expression* expression;
  const Variable* variable;
  /// It stands for a container of one row only, that of Task::row.
  bool is_by_row = false;
};

/// What becomes of a task's value.
enum class Delivery : std::uint8_t {
  None,
  Assign,
  /// It is a container of one row, for that row of the destination.
  AssignRow,
  /// The sum of its elements is added to the destination.
  Add,
  AddToTarget,
  /// It is a condition. The destination receives it only from the interpreter.
  Decide,
};

struct Task {
  /// Null for the program's blocks.
  const checked::Function* function;
  /// The outermost call that led here.
  Span call;
  const checked::Statement* statement;
  /// If null, the statement is executed, and its value is that of the variable that it declares.
  const checked::Expression* expression;
  std::vector<Binding> bindings = {};
  /// The statement's other variables, which a message may show.
  std::vector<Binding> context = {};
  std::vector<Substitute> substitutes = {};
  /// The counter of the loop that this task is the body of, or null.
  const Variable* row = nullptr;
  /// How many passes of that loop a fragment of it is to hold, one after another.
  int passes = 1;
  bool reads_target = false;
  Delivery delivery = Delivery::None;
  const Variable* destination = nullptr;

  const Substitute* substitute_for(const checked::Expression& operand) const {
    const auto found = std::ranges::find(substitutes, &operand, &Substitute::expression);
    return found == substitutes.end() ? nullptr : &*found;
  }

  /// Whether its value can depend on the stack's variables.
  bool reads_active() const {
    const auto is_active = [](const auto& use) { return use.variable->is_active; };
    return reads_target || std::ranges::any_of(bindings, is_active) ||
           std::ranges::any_of(substitutes, is_active);
  }

  /// Throws NeedsValue if it may leave otherwise than by its end, or, as a loop's body, by `continue`.
  Value perform(Interpreter& interpreter) const {
    if (expression != nullptr) return interpreter.evaluate(*expression);
    const Exits exits = interpreter.execute(*statement);
    if (!exits.loop.is(0) || (row == nullptr && !exits.scope.is(0))) throw NeedsValue{};
    const std::optional<checked::Slot> slot = checked::declared_by(*statement);
    return slot ? std::move(interpreter.frame().value(*slot)) : Value();
  }
};

}  // namespace stanc::eval::direct
