// Calls of a program's own functions, which are recorded in place.
#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "eval/interpreter.hpp"
#include "eval/limits.hpp"

namespace stanc::eval {

using namespace checked;

void Interpreter::invoke(const UserCall& call, Span span) {
  const Function& function = program_.functions[call.function];
  if (!guard_.is_constant()) {
    // Recursion under a varying condition would be recorded without end.
    const auto outer = std::ranges::find(calls_ | std::views::reverse, &function, &ActiveCall::function);
    if (outer != calls_.rend() && outer->guard.bits() != guard_.bits()) throw NeedsValue{};
  }
  Frame callee(program_, &function);
  for (Slot slot = 0; slot < call.arguments.size(); ++slot)
    callee.value(slot) = evaluate(call.arguments[slot]);
  enter(callee, span);
}

void Interpreter::enter(Frame& callee, Span span) {
  const Function& function = *callee.function();
  const CallDepth depth(function.name.c_str());
  const std::size_t first_result = results_.size();
  calls_.push_back({&function, span, guard_});
  struct Return {
    Interpreter& interpreter;
    Frame* frame;
    const Statement* statement;
    ~Return() {
      interpreter.frame_ = frame;
      interpreter.statement_ = statement;
      interpreter.calls_.pop_back();
    }
  } const back{*this, std::exchange(frame_, &callee), statement_};

  execute(function.body);
  if (function.result && results_.size() != first_result + 1) merge_results(function, first_result);
}

void Interpreter::merge_results(const Function& function, std::size_t first) {
  if (results_.size() == first) {
    throw EvaluationError(fmt::format("{} ended without returning a value", function.name));
  }
  current_site = function.body.front().id;
  while (results_.size() > first + 1) {
    const Value later = take_result();
    Result& earlier = results_.back();
    earlier.value = merge_values(earlier.guard, earlier.value, later);
  }
}

Value Interpreter::take_result() {
  Value result = std::move(results_.back().value);
  results_.pop_back();
  return result;
}

Callback Interpreter::make_callback(const Function& function) const {
  return [&program = program_, &function](std::span<const Value> arguments) {
    Frame frame(program, &function);
    for (Slot slot = 0; slot < arguments.size(); ++slot) {
      frame.value(slot) = promote(arguments[slot], function.frame[slot].type);
    }
    const Site site = current_site;
    Interpreter interpreter(program, frame);
    interpreter.enter(frame, {});
    interpreter.finish();
    current_site = site;
    return interpreter.take_result();
  };
}

}  // namespace stanc::eval
