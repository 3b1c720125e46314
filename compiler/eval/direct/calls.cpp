// A call is compiled in place, with its arguments as other names for the caller's variables. A recursive
// function is compiled once, and each call of it sets the variables of the call under way aside.
#include <fmt/format.h>

#include "eval/direct/patterns.hpp"
#include "eval/direct/scope.hpp"
#include "types/walk.hpp"

namespace stanc::eval::direct {

using namespace checked;
using native::Label;

namespace {

/// Bounds the code of functions that each call the next several times.
constexpr int kMostInlinedCalls = 500;

bool can_be_inlined(const Scope& scope, const Function& function) {
  const checked::Program& program = scope.writer.program();
  const auto index = static_cast<FunctionIndex>(&function - program.functions.data());
  return scope.calls.inlined < kMostInlinedCalls &&
         std::ranges::count(reachable_functions(program, function.body), index) == 0;
}

/// The value of the last statement, if that is the function's only return.
const Expression* only_result(const Function& function) {
  int returns = 0;
  walk(function.body,
       [&](const Statement& statement) { returns += std::holds_alternative<Return>(statement.node); }, {});
  const auto* last = returns == 1 ? std::get_if<Return>(&function.body.back().node) : nullptr;
  return last != nullptr ? last->value.get() : nullptr;
}

Scope enter(Scope& caller, const FunctionCall& call) {
  Scope callee(caller.writer, caller.calls, &call.function, call.function.body,
               caller.call.known() ? caller.call : call.span);
  std::ranges::copy(call.arguments, callee.variables.begin());
  callee.returned = caller.writer.out().new_label();
  ++caller.calls.inlined;
  return callee;
}

void compile_body(Scope& callee) {
  const Function& function = *callee.function;
  compile(callee, function.body);
  if (function.result) {
    callee.writer.call([&function](Machine& machine) -> bool {
      throw EvaluationError(fmt::format("{}: {} ended without returning a value",
                                        machine.routine().program.sources->describe(function.span),
                                        function.name));
    });
  }
  callee.writer.out().place(callee.returned);
}

Variable& add_result(Scope& scope, const FunctionCall& call) {
  const Type& type = *call.function.result;
  Variable& result = scope.writer.add_variable(
      type, unknown_sizes(type),
      call.function.effects.reads_target || std::ranges::any_of(call.arguments, &Variable::is_active));
  result.is_temporary = true;
  return result;
}

/// The code lies where the first call does, which jumps over it.
void compile_shared(Scope& scope, const FunctionCall& call, const std::shared_ptr<SharedFunction>& shared) {
  CodeWriter& writer = scope.writer;
  const Function& function = call.function;
  if (function.result)
    shared->result = &writer.add_variable(*function.result, unknown_sizes(*function.result), true);
  Extent& extent = shared->extent = {writer.routine().cell_count, 0, writer.routine().value_count, 0};
  shared->caller = &writer.add_int();
  Scope callee = enter(scope, call);
  callee.result = shared->result;
  for (Slot slot = 0; slot < function.argument_count; ++slot) {
    Variable& argument = writer.add_variable(callee.type_of(slot), unknown_sizes(callee.type_of(slot)), true);
    argument.is_borrowed = true;
    shared->arguments.push_back(callee.variables[slot] = &argument);
  }
  const Label after = writer.out().new_label(), leave = writer.out().new_label();
  writer.out().jump(after);
  writer.out().place(shared->entry);
  ++scope.calls.open;
  compile_body(callee);
  --scope.calls.open;
  writer.out().jump(leave);
  writer.out().place(after);
  extent.end_cell = writer.routine().cell_count;
  extent.end_value = writer.routine().value_count;

  writer.defer([&writer, shared, leave] {
    writer.out().place(leave);
    const auto caller = std::get<native::Word>(writer.load_int(*shared->caller));
    for (std::int64_t k = 1; k < std::ssize(shared->returns); ++k)
      writer.out().jump_if(native::Relation::Equal, caller, k, true, shared->returns[k]);
    writer.out().jump(shared->returns.front());
  });
}

Variable* call_shared(Scope& scope, const FunctionCall& call) {
  CodeWriter& writer = scope.writer;
  std::shared_ptr<SharedFunction> shared = scope.calls.shared[&call.function];
  if (!shared) {
    shared = scope.calls.shared[&call.function] =
        std::make_shared<SharedFunction>(SharedFunction{writer.out().new_label()});
    compile_shared(scope, call, shared);
  }
  writer.call([shared, call](Machine& machine) {
    machine.enter(shared->extent, call.function, shared->arguments, call.arguments);
    return true;
  });
  writer.store_int(*shared->caller, std::ssize(shared->returns));
  writer.out().jump(shared->entry);
  writer.out().place(shared->returns.emplace_back(writer.out().new_label()));
  Variable* const result = call.function.result ? &add_result(scope, call) : nullptr;
  writer.call([shared, result](Machine& machine) {
    machine.leave(shared->extent, result, shared->result);
    return true;
  });
  return result;
}

/// A reduce_sum is its function of all the terms.
std::optional<FunctionCall> as_whole_sum(Scope& scope, const HigherOrderCall& sum, Span span) {
  const Function& function = scope.writer.program().functions[sum.callbacks.front()];
  std::vector<Variable*> given;
  for (const Expression& argument : sum.arguments)
    given.push_back(scope.substitutes[&argument] = &value_of(scope, argument));
  const int terms = given[0]->sizes.front();
  if (terms <= 0 || !given[1]->fixed || given[1]->fixed->scalar().constant() <= 0) return std::nullopt;

  FunctionCall call{function, given, span};
  call.arguments[1] = &scope.writer.add_fixed({Kind::Int}, Value::integer(terms));
  call.arguments.insert(call.arguments.begin() + 1, &scope.writer.add_fixed({Kind::Int}, Value::integer(1)));
  for (Slot slot = 0; slot < function.argument_count; ++slot) {
    if (call.arguments[slot]->type != function.frame[slot].type) return std::nullopt;
  }
  for (Variable* const argument : given) argument->is_temporary = false;
  return call;
}

}  // namespace

std::optional<FunctionCall> as_call(Scope& scope, const Expression& expression) {
  if (const auto* sum = std::get_if<HigherOrderCall>(&expression.node);
      sum && sum->name.starts_with("reduce_sum"))
    return as_whole_sum(scope, *sum, expression.span);
  const auto* user = std::get_if<UserCall>(&expression.node);
  if (user == nullptr) return std::nullopt;
  FunctionCall call{scope.writer.program().functions[user->function], {}, expression.span};
  for (const Expression& argument : user->arguments) {
    call.arguments.push_back(&value_of(scope, argument));
    call.arguments.back()->is_temporary = false;
  }
  return call;
}

Variable* write_call(Scope& scope, const FunctionCall& call) {
  if (!can_be_inlined(scope, call.function)) return call_shared(scope, call);
  Scope callee = enter(scope, call);
  if (const Expression* const result = only_result(call.function)) {
    const Statements body = call.function.body;
    compile(callee, body.first(body.size() - 1));
    callee.begin(body.back());
    return &value_of(callee, *result);
  }
  Variable* const result = call.function.result ? &add_result(scope, call) : nullptr;
  callee.result = result;
  compile_body(callee);
  return result;
}

void add_call_to_target(Scope& scope, const FunctionCall& call) {
  if (!can_be_inlined(scope, call.function)) {
    return scope.writer.call([result = call_shared(scope, call)](Machine& machine) {
      machine.add(*machine.routine().target, sum(machine.take(*result).reals()));
      return true;
    });
  }
  Scope callee = enter(scope, call);
  callee.total = returned_total(scope.writer.program(), call.function);
  compile_body(callee);
}

}  // namespace stanc::eval::direct
