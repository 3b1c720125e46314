// An expression is one fragment if it can be. Otherwise it is taken apart, and the interpreter is left only
// the operations that need it.
#include "eval/direct/patterns.hpp"
#include "eval/direct/scope.hpp"

namespace stanc::eval::direct {

using namespace checked;
using native::Label;

namespace {

/// A function that would make a tape is better taken statement by statement.
bool suits(const Scope& scope, const Task& task, const Fragment& fragment) {
  const Strategy strategy = strategy_for(fragment);
  if (strategy != Strategy::Tape) return strategy == Strategy::ScalarCode;
  const auto is_substituted = [&](const Expression& operand) {
    return task.substitute_for(operand) != nullptr;
  };
  const checked::Program& program = scope.writer.program();
  const Usage usage = task.expression != nullptr ? usage_of(program, *task.expression, is_substituted)
                                                 : usage_of(program, {task.statement, 1}, is_substituted);
  return usage.functions.empty() || usage.calls_solver;
}

/// Whether it costs an interpreter nothing, or a copy of it would cost more than it saves.
bool is_plain(const Expression& expression) {
  const auto& node = expression.node;
  if (std::holds_alternative<Read>(node) || std::holds_alternative<Literal>(node)) return true;
  if (const auto* promotion = std::get_if<Promotion>(&node)) return is_plain(*promotion->operand);
  return !is_scalar(expression.type) &&
         (std::holds_alternative<Indexing>(node) || std::holds_alternative<FieldAccess>(node));
}

Variable& add_temporary(Scope& scope, const Expression& expression) {
  Variable& temporary = scope.writer.add_variable(expression.type, unknown_sizes(expression.type),
                                                  scope.task(&expression).reads_active());
  temporary.mark(&Variable::is_temporary);
  return temporary;
}

Variable& choose(Scope& scope, const Conditional& choice, const Expression& expression) {
  native::Assembler& out = scope.writer.out();
  Variable& result = add_temporary(scope, expression);
  const Label otherwise = out.new_label(), after = out.new_label();
  jump_if(scope, *choice.condition, false, otherwise);
  scope.writer.copy(result, value_of(scope, *choice.if_true));
  out.jump(after);
  out.place(otherwise);
  scope.writer.copy(result, value_of(scope, *choice.if_false));
  out.place(after);
  return result;
}

Variable& truth_of(Scope& scope, const Expression& condition) {
  Variable& result = scope.writer.add_int();
  const Label after = scope.writer.out().new_label();
  scope.writer.store_int(result, 0);
  jump_if(scope, condition, false, after);
  scope.writer.store_int(result, 1);
  scope.writer.out().place(after);
  return result;
}

/// For a fragment to store a value of these sizes in.
void provide_room(Scope& scope, Variable& variable, const Value& like) {
  constexpr std::size_t kMostPreallocated = 64;
  for (std::size_t k = 0; k < variable.fields.size(); ++k)
    provide_room(scope, *variable.fields[k], like.fields()[k]);
  if (variable.is_scalar() || variable.is_tuple()) return;
  // Each call of a shared function has Values of its own.
  variable.is_preallocated = variable.has_known_sizes() && like.reals().size() <= kMostPreallocated &&
                             scope.compilation.open_shared == 0;
  if (variable.is_preallocated) return;
  scope.writer.call([&variable, shape = like.shape()](Machine& machine) {
    machine.resize(variable, shape);
    return true;
  });
}

/// Null unless the expression is a variable, a field of one or a substitute.
Variable* variable_for(Scope& scope, const Expression& expression) {
  if (const auto known = scope.substitutes.find(&expression); known != scope.substitutes.end())
    return known->second;
  if (const auto* read = std::get_if<Read>(&expression.node))
    return scope.variables[read->slot]->is_part_of_target ? nullptr : scope.variables[read->slot];
  const auto* access = std::get_if<FieldAccess>(&expression.node);
  const Variable* const tuple = access != nullptr ? variable_for(scope, *access->base) : nullptr;
  return tuple != nullptr ? tuple->fields[access->field] : nullptr;
}

/// For an expression that no fragment can hold.
Variable& interpreted(Scope& scope, const Expression& expression) {
  const auto* call = std::get_if<BuiltinCall>(&expression.node);
  std::vector<const Variable*> arguments;
  for (std::size_t k = 0; call != nullptr && k < call->arguments.size(); ++k)
    arguments.push_back(scope.substitutes[&call->arguments[k]] = &value_of(scope, call->arguments[k]));
  Task task = scope.task(&expression);
  Variable& result = add_temporary(scope, expression);
  task.delivery = Delivery::Assign;
  task.destination = &result;
  // It may be a view, which need not be copied if nothing writes to what it shows.
  const auto is_written = [](const auto& use) {
    return use.variable->is_assigned || use.variable->is_preallocated || use.variable->is_tuple();
  };
  result.mark(&Variable::is_borrowed, std::ranges::none_of(task.bindings, is_written) &&
                                          std::ranges::none_of(task.substitutes, is_written));

  // Each container is lent to the call, so none may come twice, or be another's that is set aside.
  const auto can_be_lent = [&](const Variable* argument) {
    return argument->fixed || argument->is_scalar() ||
           (!argument->is_tuple() && std::ranges::count(arguments, argument) == 1 &&
            scope.compilation.open_shared == 0);
  };
  const bool is_direct =
      call != nullptr && !call->adds_jacobian && std::ranges::all_of(arguments, can_be_lent);
  if (!is_direct) {
    scope.writer.interpret(task);
    return result;
  }
  scope.writer.note_interpreted(task);
  scope.writer.call(calling(task, *call, arguments, scope.writer.routine().state_count++));
  return result;
}

bool try_decision(Scope& scope, const Expression& condition, const Jump& jump) {
  Task task = scope.task(&condition);
  task.delivery = Delivery::Decide;
  task.destination = &scope.writer.add_int();
  const std::shared_ptr<Fragment> fragment = record_fragment(scope.writer.routine(), task);
  return fragment && scope.writer.write(fragment, task, interpreting(task), jump);
}

}  // namespace

Variable* try_value(Scope& scope, Task task, const Declared& declared) {
  CodeWriter& writer = scope.writer;
  Variable* variable = nullptr;
  Value like;
  const std::shared_ptr<Fragment> fragment =
      record_fragment(writer.routine(), task, [&](const Preview& preview) {
        if (preview.is_fixed && !declared.is_assigned) {
          variable = &writer.add_fixed(declared.type, preview.value);
          return;
        }
        like = preview.value;
        variable = &writer.add_like(declared.type, like, declared.is_replaced,
                                    preview.is_active || declared.is_assigned);
        variable->mark(&Variable::is_assigned, declared.is_assigned);
        if (!declared.is_assigned)
          variable->range = {std::max(preview.range.least, IntRange().least),
                             std::min(preview.range.greatest, IntRange().greatest)};
        task.delivery = Delivery::Assign;
        task.destination = variable;
      });
  if (!fragment || variable->fixed) return fragment ? variable : nullptr;
  if (!suits(scope, task, *fragment)) return nullptr;

  provide_room(scope, *variable, like);
  writer.write(fragment, task, interpreting(task));
  return variable;
}

bool try_task(Scope& scope, const Task& task) {
  const std::shared_ptr<Fragment> fragment = record_fragment(scope.writer.routine(), task);
  return fragment && suits(scope, task, *fragment) && scope.writer.write(fragment, task, interpreting(task));
}

bool substitute(Scope& scope, std::span<const Expression* const> operands) {
  bool is_changed = false;
  for (const Expression* const operand : operands) {
    if (scope.substitutes.contains(operand)) continue;
    if (is_plain(*operand)) {
      is_changed |= substitute(scope, operands_of(*operand));
    } else {
      Variable* const variable = &value_of(scope, *operand);
      scope.substitutes[operand] = variable;
      is_changed = true;
    }
  }
  return is_changed;
}

Variable& value_of(Scope& scope, const Expression& expression) {
  if (Variable* const variable = variable_for(scope, expression)) return *variable;
  const auto try_fragment = [&] {
    Variable* const variable = try_value(scope, scope.task(&expression), {expression.type});
    if (variable != nullptr) variable->mark(&Variable::is_temporary);
    return variable;
  };
  if (Variable* const variable = try_fragment()) return *variable;
  if (const auto* choice = std::get_if<Conditional>(&expression.node))
    return choose(scope, *choice, expression);
  if (std::holds_alternative<ShortCircuit>(expression.node)) return truth_of(scope, expression);
  if (const std::optional<FunctionCall> call = as_call(scope, expression)) return *write_call(scope, *call);
  if (Variable* const variable = try_rows(scope, expression)) return *variable;
  if (substitute(scope, operands_of(expression))) {
    if (Variable* const variable = try_fragment()) return *variable;
  }
  return interpreted(scope, expression);
}

void jump_if(Scope& scope, const Expression& condition, bool when, Label to) {
  native::Assembler& out = scope.writer.out();
  if (const auto* logic = std::get_if<ShortCircuit>(&condition.node)) {
    // The left side alone can give only this answer.
    const bool early = !logic->is_and;
    const Label after = out.new_label();
    jump_if(scope, *logic->left, early, early == when ? to : after);
    jump_if(scope, *logic->right, when, to);
    return out.place(after);
  }
  if (try_decision(scope, condition, {when, to})) return;
  const bool is_builtin = std::holds_alternative<BuiltinCall>(condition.node);
  if (is_builtin && substitute(scope, operands_of(condition)) && try_decision(scope, condition, {when, to}))
    return;
  const native::WordOrConstant value = scope.writer.load_int(value_of(scope, condition));
  if (const auto* word = std::get_if<native::Word>(&value))
    return out.jump_if(native::Relation::NotEqual, *word, 0, when, to);
  if ((std::get<std::int64_t>(value) != 0) == when) out.jump(to);
}

void add_to_target(Scope& scope, const Expression& term) {
  const auto adding = [&] {
    Task task = scope.task(&term);
    task.delivery = Delivery::AddToTarget;
    return task;
  };
  if (try_task(scope, adding())) return;
  if (scope.writer.may_regroup_terms()) {
    if (const BuiltinCall* const addition = as_addition(term)) {
      for (const Expression& part : addition->arguments) add_to_target(scope, part);
      return;
    }
    if (const std::optional<FunctionCall> call = as_call(scope, term))
      return add_call_to_target(scope, *call);
    if (try_adding_rows_to_target(scope, term)) return;
  }
  substitute(scope, std::array{&term});
  if (!try_task(scope, adding())) scope.writer.interpret(adding());
}

}  // namespace stanc::eval::direct
