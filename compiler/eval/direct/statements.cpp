// Declarations and control flow.
#include <algorithm>

#include "eval/direct/folding.hpp"
#include "eval/direct/patterns.hpp"
#include "eval/direct/scope.hpp"
#include "eval/sizes.hpp"

namespace stanc::eval::direct {

using checked::Slot;
using checked::Statement;
using native::Label;

namespace {

void compile(Scope& scope, const Statement& statement);

/// An empty variable takes a value of any size, so its sizes hold only if it is not empty or is never given
/// one.
std::vector<int> lasting_sizes(std::span<const Variable* const> given, bool takes_whole_value) {
  std::vector<int> sizes;
  for (const Variable* const size : given)
    sizes.push_back(static_cast<int>(std::max<std::int64_t>(size->fixed_int().value_or(-1), -1)));
  if (takes_whole_value && std::ranges::any_of(sizes, [](int size) { return size <= 0; }))
    std::ranges::fill(sizes, Variable::kUnknown);
  return sizes;
}

Shape shape_of(const Machine& machine, std::span<const Variable* const> sizes) {
  Shape shape;
  for (const Variable* const size : sizes) shape.push_back(static_cast<int>(machine.integer_value(*size)));
  return shape;
}

/// A declaration whose value is at hand, and nearly always has the declared sizes.
Step initialising(const Task& declaration, std::vector<const Variable*> sizes, const Variable& value) {
  return [declaration, sizes = std::move(sizes), &value, uses_up = value.is_temporary](Machine& machine) {
    const auto agree = [&](const Variable* size, int given) { return machine.integer_value(*size) == given; };
    std::ranges::equal(sizes, machine.container(value).shape(), agree)
        ? machine.copy(*declaration.destination, value, uses_up)
        : interpret(machine, declaration);
    return true;
  };
}

/// Reuses the Reals of the last pass.
Step filling(const Task& declaration, std::vector<const Variable*> sizes) {
  return [declaration, sizes = std::move(sizes)](Machine& machine) {
    const Variable& variable = *declaration.destination;
    try {
      std::ranges::fill(machine.resize(variable, shape_of(machine, sizes)),
                        unassigned_real(variable.type.kind));
    } catch (const EvaluationError&) {
      interpret(machine, declaration);
    }
    return true;
  };
}

/// `declaration` is null for a Let.
Variable& declare(Scope& scope, Slot slot, const checked::Declaration* declaration) {
  const Declared declared{scope.type_of(slot), scope.is_assigned(slot), scope.is_replaced(slot)};
  if (Variable* const variable = try_value(scope, scope.task(), declared)) return *variable;
  if (substitute(scope, operands_of(*scope.statement))) {
    if (Variable* const variable = try_value(scope, scope.task(), declared)) return *variable;
  }
  const bool has_sizes =
      declaration != nullptr && declared.type.kind != Kind::Tuple && !is_scalar(declared.type);
  std::vector<const Variable*> sizes;
  for (std::size_t axis = 0; has_sizes && axis < declaration->type.sizes.size(); ++axis)
    sizes.push_back(&value_of(scope, declaration->type.sizes[axis]));
  const checked::Expression* const initial = has_sizes ? declaration->initial.get() : nullptr;
  const Variable* const value =
      initial != nullptr ? scope.substitutes[initial] = &value_of(scope, *initial) : nullptr;
  Task task = scope.task();
  Variable& variable =
      scope.writer.add_variable(declared.type,
                                has_sizes ? lasting_sizes(sizes, declared.is_replaced || declaration->initial)
                                          : unknown_sizes(declared.type),
                                declared.is_assigned || task.reads_active());
  task.delivery = Delivery::Assign;
  task.destination = &variable;
  variable.mark(&Variable::is_assigned, declared.is_assigned);
  if (!has_sizes) scope.writer.note_interpreted(task);
  scope.writer.call(!has_sizes         ? interpreting(task)
                    : value != nullptr ? initialising(task, sizes, *value)
                                       : filling(task, sizes));
  return variable;
}

/// A copy, if the loop could change the original.
const Variable& bound_of(Scope& scope, const checked::Expression& expression) {
  const Variable& value = value_of(scope, expression);
  if (value.fixed || value.is_temporary) return value;
  Variable& copy = scope.writer.add_int();
  copy.range = value.range;
  scope.writer.copy(copy, value);
  return copy;
}

void compile_pass(Scope& scope, const Statement& body, LoopLabels labels) {
  const LoopLabels outer = std::exchange(scope.loop, labels);
  compile(scope, body);
  scope.loop = outer;
}

void fold_if_possible(Scope& scope, const Statement& body, const LoopWriter& write_loop) {
  const Usage usage = usage_of(scope.writer.program(), {&body, 1});
  const auto writes_active = [&](const Access& access) {
    return access.writes && scope.variables[access.slot]->is_active;
  };
  Compilation& compilation = scope.compilation;
  if (!scope.writer.routine().settings.differentiates || !scope.writer.may_regroup_terms() || usage.returns ||
      compilation.is_in_folded_loop || compilation.open_shared > 0 ||
      std::ranges::any_of(usage.accesses, writes_active)) {
    return write_loop([] {});
  }
  compilation.is_in_folded_loop = true;
  write_folded(scope.writer, write_loop);
  compilation.is_in_folded_loop = false;
}

void count(Scope& scope, const checked::For& loop, const Variable& first, const Variable& last) {
  CodeWriter& writer = scope.writer;
  Variable& counter = *(scope.variables[loop.variable] = &writer.add_int());
  writer.copy(counter, first);
  std::optional<std::int64_t> rows;
  counter.range = {first.range.least, last.range.greatest};
  if (first.fixed && last.fixed) rows = *last.fixed_int() - *first.fixed_int() + 1;
  if (counter.range.least > counter.range.greatest) return;
  scope.begin(*loop.body);
  Task body = scope.task();
  body.row = &counter;
  const std::shared_ptr<Fragment> fragment = record_fragment(writer.routine(), body);
  if (fragment && writer.count_sum(body, *fragment, last, rows, interpreting(body))) return;
  const auto write_loop = [&](const std::function<void()>& begin_pass) {
    writer.count(body, fragment, last, rows, [&](LoopLabels labels) {
      begin_pass();
      if (fragment && suits_one_tape(*fragment)) {
        writer.write(fragment, body, interpreting(body));
      } else {
        compile_pass(scope, *loop.body, labels);
      }
    });
  };
  if (fragment && lanes_for(*fragment, rows)) return write_loop([] {});
  fold_if_possible(scope, *loop.body, write_loop);
}

/// `elements` is as as_sequence() gives it.
void count(Scope& scope, const checked::ForEach& loop, const Variable& elements, std::int64_t first) {
  CodeWriter& writer = scope.writer;
  const Variable& counter = writer.add_int();
  const Variable& last = writer.add_int();
  const Variable& element = *(scope.variables[loop.variable] = &writer.add_variable(
                                  scope.type_of(loop.variable),
                                  {elements.sizes.begin() + 1, elements.sizes.end()}, elements.is_active));
  writer.store_int(counter, first);
  writer.call([&last, &elements](Machine& machine) {
    return (machine.integer(last) = machine.first_size(elements)) > 0;
  });

  Task fetch{scope.function, scope.call, scope.statement, &loop.container};
  fetch.substitutes = {{&loop.container, &elements, true}};
  fetch.row = &counter;
  fetch.delivery = Delivery::Assign;
  fetch.destination = &element;
  const Step copy_element = [&element, &elements, &counter](Machine& machine) {
    machine.write(element, machine.read(elements)[static_cast<int>(machine.integer(counter)) - 1]);
    return true;
  };
  fold_if_possible(scope, *loop.body, [&](const std::function<void()>& begin_pass) {
    writer.count(fetch, nullptr, last, std::nullopt, [&](LoopLabels labels) {
      begin_pass();
      const std::shared_ptr<Fragment> fragment =
          element.is_scalar() ? record_fragment(writer.routine(), fetch) : nullptr;
      if (!fragment || !writer.write(fragment, fetch, copy_element)) writer.call(copy_element);
      compile_pass(scope, *loop.body, labels);
    });
  });
}

void compile_node(Scope& scope, const checked::Declaration& declaration) {
  if (declaration.slot != scope.total) {
    scope.variables[declaration.slot] = &declare(scope, declaration.slot, &declaration);
    return;
  }
  scope.variables[declaration.slot] = &scope.writer.add_variable({}, {}, false);
  scope.variables[declaration.slot]->is_part_of_target = true;
  add_to_target(scope, *declaration.initial);
}

void compile_node(Scope& scope, const checked::Let& let) {
  scope.variables[let.slot] = &declare(scope, let.slot, nullptr);
}

/// Assignments, truncation, and increments that are not to count.
void compile_simple(Scope& scope) {
  if (try_task(scope, scope.task())) return;
  if (!substitute(scope, operands_of(*scope.statement)) || !try_task(scope, scope.task()))
    scope.writer.interpret(scope.task());
}

void compile_node(Scope& scope, const checked::Assignment& assignment) {
  const Variable& variable = *scope.variables[assignment.place.slot];
  if (variable.is_part_of_target) return add_to_target(scope, assignment.value);
  if (!assignment.place.path.empty() || variable.is_scalar() || variable.is_tuple())
    return compile_simple(scope);
  if (try_task(scope, scope.task())) return;
  const Variable& value = *(scope.substitutes[&assignment.value] = &value_of(scope, assignment.value));
  scope.writer.call([task = scope.task(), &variable, &value, uses_up = value.is_temporary](Machine& machine) {
    const bool sizes_agree = machine.container(variable).shape() == machine.container(value).shape();
    sizes_agree ? machine.copy(variable, value, uses_up) : interpret(machine, task);
    return true;
  });
}

void compile_node(Scope& scope, const checked::TargetIncrement& increment) {
  const bool counts = scope.writer.routine().settings.jacobian || !increment.is_jacobian;
  counts ? add_to_target(scope, increment.value) : compile_simple(scope);
}

void compile_node(Scope& scope, const checked::TruncationBounds& /*bounds*/) { compile_simple(scope); }
void compile_node(Scope& scope, const checked::Message& /*message*/) { scope.writer.interpret(scope.task()); }
/// Statements without control flow do best as one fragment, in which their own variables take no memory.
void compile_node(Scope& scope, const checked::Scope& inner) {
  const auto is_straight = [](const Statement& statement) {
    return declared_by(statement) || std::holds_alternative<checked::Assignment>(statement.node) ||
           std::holds_alternative<checked::TargetIncrement>(statement.node);
  };
  if (inner.statements.size() > 1 && std::ranges::all_of(inner.statements, is_straight)) {
    const Task task = scope.task();
    const std::shared_ptr<Fragment> fragment = record_fragment(scope.writer.routine(), task);
    if (fragment && strategy_for(*fragment) == Strategy::ScalarCode &&
        scope.writer.write(fragment, task, interpreting(task)))
      return;
  }
  compile(scope, inner.statements);
}

void compile_node(Scope& scope, const checked::Break& /*exit*/) { scope.writer.out().jump(scope.loop.done); }
void compile_node(Scope& scope, const checked::Continue& /*exit*/) {
  scope.writer.out().jump(scope.loop.next);
}

void compile_node(Scope& scope, const checked::CallStatement& statement) {
  if (const std::optional<FunctionCall> call = as_call(scope, statement.call)) write_call(scope, *call);
}

void compile_node(Scope& scope, const checked::Return& exit) {
  if (exit.value && scope.result != nullptr) scope.writer.copy(*scope.result, value_of(scope, *exit.value));
  if (exit.value && scope.result == nullptr) add_to_target(scope, *exit.value);
  scope.writer.out().jump(scope.returned);
}

/// The value of a condition that data decide.
std::optional<bool> fixed_condition(Scope& scope, const checked::Expression& condition) {
  std::optional<bool> answer;
  record_fragment(scope.writer.routine(), scope.task(&condition), [&](const Preview& preview) {
    if (preview.is_fixed) answer = !preview.value.scalar().is(0);
  });
  return answer;
}

void compile_node(Scope& scope, const checked::If& choice) {
  if (const std::optional<bool> answer = fixed_condition(scope, choice.condition)) {
    if (const checked::StatementPtr& arm = *answer ? choice.then : choice.otherwise) compile(scope, *arm);
    return;
  }
  if (usage_of(scope.writer.program(), choice.condition).effects.draws) {
    const Task task = scope.task();
    const std::shared_ptr<Fragment> fragment = record_fragment(scope.writer.routine(), task);
    if (fragment && suits_selecting(*fragment) && scope.writer.write(fragment, task, interpreting(task)))
      return;
  }
  native::Assembler& out = scope.writer.out();
  const Label otherwise = out.new_label(), after = out.new_label();
  jump_if(scope, choice.condition, false, otherwise);
  compile(scope, *choice.then);
  if (choice.otherwise) out.jump(after);
  out.place(otherwise);
  if (choice.otherwise) compile(scope, *choice.otherwise);
  out.place(after);
}

void compile_node(Scope& scope, const checked::While& loop) {
  native::Assembler& out = scope.writer.out();
  const Statement& statement = *scope.statement;
  const Label top = out.new_label();
  const LoopLabels labels{out.new_label(), out.new_label()};
  scope.writer.note_other_loop();
  out.jump(labels.next);
  out.place(top);
  compile_pass(scope, *loop.body, labels);
  out.place(labels.next);
  scope.begin(statement);
  jump_if(scope, loop.condition, true, top);
  out.place(labels.done);
}

void compile_node(Scope& scope, const checked::For& loop) {
  const Variable& first = bound_of(scope, loop.first);
  count(scope, loop, first, bound_of(scope, loop.last));
}

void compile_node(Scope& scope, const checked::ForEach& loop) {
  const Variable& container = value_of(scope, loop.container);
  if (container.fixed) {
    const Value elements = as_sequence(*container.fixed);
    return count(scope, loop, scope.writer.add_fixed(stanc::type_of(elements), elements), 1);
  }
  Variable* elements = &scope.writer.add_variable(container.type, container.sizes, container.is_active);
  if (container.type.array_rank == 0 && rank_of(container.type.kind) == 2) {
    const Type flat{is_complex(container.type.kind) ? Kind::ComplexVector : Kind::Vector};
    elements = &scope.writer.add_variable(flat, unknown_sizes(flat), container.is_active);
  }
  scope.writer.call([elements, &container](Machine& machine) {
    machine.write(*elements, as_sequence(machine.read(container)));
    return true;
  });
  count(scope, loop, *elements, 1);
}

void compile(Scope& scope, const Statement& statement) {
  scope.begin(statement);
  std::visit([&](const auto& node) { compile_node(scope, node); }, statement.node);
}

}  // namespace

void compile(Scope& scope, Statements statements) {
  for (const Statement& statement : statements) compile(scope, statement);
}

void resume(Scope& scope, const Statement& loop, const Resumption& rest) {
  CodeWriter& writer = scope.writer;
  scope.begin(loop);
  if (const auto* each = std::get_if<checked::ForEach>(&loop.node)) {
    Variable& elements = writer.add_variable(stanc::type_of(*rest.elements), sizes_in(*rest.elements),
                                             !rest.elements->is_constant());
    elements.mark(&Variable::is_borrowed);
    writer.call([&elements, value = *rest.elements](Machine& machine) {
      machine.write(elements, value);
      return true;
    });
    return count(scope, *each, elements, rest.first);
  }
  const auto fixed = [&](std::int64_t bound) -> const Variable& {
    return writer.add_fixed({Kind::Int}, Value::integer(static_cast<double>(bound)));
  };
  count(scope, std::get<checked::For>(loop.node), fixed(rest.first), fixed(rest.last));
}

}  // namespace stanc::eval::direct
