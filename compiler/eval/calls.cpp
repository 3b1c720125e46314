#include "eval/calls.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <boost/scope_exit.hpp>
#include <fmt/format.h>

#include "eval/branches.hpp"
#include "eval/direct/handover.hpp"
#include "eval/limits.hpp"
#include "eval/plan.hpp"
#include "eval/regions.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

Value take_result(Progress& progress) {
  Value result = std::move(progress.results.back().value);
  progress.results.pop_back();
  return result;
}

/// Of the return statements reached, which are the results from `first` on.
Value merge_results(Progress& progress, const Function& function, std::size_t first) {
  if (progress.results.size() == first) {
    throw EvaluationError(fmt::format("{} ended without returning a value", function.name));
  }
  Value result = take_result(progress);
  for (; progress.results.size() > first; progress.results.pop_back()) {
    current_site = function.body.front().id;
    result = merge_values(progress.results.back().guard, progress.results.back().value, result);
  }
  return result;
}

Value enter(Interpreter& interpreter, Frame& callee, Span span) {
  Progress& progress = interpreter.progress();
  const Function& function = *callee.function();
  const CallDepth depth(function.name.c_str());
  const std::size_t first_result = progress.results.size();
  interpreter.count_pass();
  const auto outermost = std::ranges::find(progress.calls, &function, &Progress::ActiveCall::function);
  // A recursion counts as a loop.
  const int loops = outermost != progress.calls.end() ? 1 : 0;
  const bool is_hot =
      depth.is_near_limit() || (loops > 0 && progress.passes - outermost->passes > direct::kHotPasses);
  progress.open_loops += loops;
  progress.calls.push_back({&function, span, progress.guard, progress.passes});
  Frame* const caller = std::exchange(progress.frame, &callee);
  const Statement* const statement = progress.statement;
  BOOST_SCOPE_EXIT_ALL(&) {
    progress.frame = caller;
    progress.statement = statement;
    progress.calls.pop_back();
    progress.open_loops -= loops;
  };

  if (is_recording() && !is_tracing() && depth.is_near_limit()) throw TooLarge{};
  if (is_recording() || !is_hot || !direct::run_now(interpreter, {function.body}))
    interpreter.execute(function.body);
  return function.result ? merge_results(progress, function, first_result) : Value();
}

/// Recursion under a varying condition would be recorded without end.
void refuse_guarded_recursion(const Progress& progress, const Function& function) {
  if (progress.guard.is_constant()) return;
  const auto outer =
      std::ranges::find(progress.calls | std::views::reverse, &function, &Progress::ActiveCall::function);
  if (outer != progress.calls.rend() && outer->guard.bits() != progress.guard.bits()) throw NeedsValue{};
}

}  // namespace

Value invoke(Interpreter& interpreter, const Function& function, std::span<const Value> arguments,
             Span span) {
  refuse_guarded_recursion(interpreter.progress(), function);
  Frame callee(interpreter.program(), &function);
  for (Slot slot = 0; slot < arguments.size(); ++slot) callee.value(slot) = arguments[slot];
  return enter(interpreter, callee, span);
}

Value invoke(Interpreter& interpreter, const UserCall& call, Span span) {
  const Function& function = interpreter.program().functions[call.function];
  refuse_guarded_recursion(interpreter.progress(), function);
  Frame callee(interpreter.program(), &function);
  for (Slot slot = 0; slot < call.arguments.size(); ++slot)
    callee.value(slot) = interpreter.evaluate(call.arguments[slot]);
  return enter(interpreter, callee, span);
}

Callback make_callback(const Interpreter& interpreter, const Function& function) {
  return [&program = interpreter.program(), &function,
          compiles = interpreter.settings().compiles](std::span<const Value> arguments) {
    const Site site = current_site;
    Value result;
    std::optional<DataType> region_result;
    const auto run = [&](Plan* plan) {
      Frame frame(program, &function);
      for (Slot slot = 0; slot < function.argument_count; ++slot)
        frame.value(slot) = promote(arguments[slot], function.frame[slot].type);
      Interpreter inner(program, frame, {.compiles = compiles, .plan = plan});
      if (region_result) record_region(inner, function.body, &*region_result);
      result = region_result ? merge_results(inner.progress(), function, 0) : enter(inner, frame, {});
      inner.finish();
    };
    const RecordingMark start = mark_recording();
    try {
      is_recording() && !is_tracing() ? record_by_plan(run) : run(nullptr);
    } catch (const NeedsValue&) {
      if (arguments.size() == function.argument_count) throw;
      roll_back(start);
      region_result = {function.result->kind, {}};
      if (!is_scalar(*function.result)) region_result->shape = {decide_int(arguments.back().scalar())};
      record_by_plan(run);
    }
    current_site = site;
    return result;
  };
}

}  // namespace stanc::eval
