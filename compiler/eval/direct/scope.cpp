#include "eval/direct/scope.hpp"

#include <algorithm>
#include <atomic>

namespace stanc::eval::direct {

using checked::Expression;
using checked::Slot;
using checked::Statement;

namespace {

/// Spares every later loop a vain compilation.
std::atomic<bool> lacks_executable_memory = false;

void add_bindings(const Scope& scope, std::span<const Access> accesses, std::vector<Binding>& bindings) {
  for (const Access& access : accesses) {
    const auto known = std::ranges::find(bindings, access.slot, &Binding::slot);
    if (known != bindings.end()) {
      known->is_written |= access.writes;
    } else {
      bindings.push_back({access.slot, scope.variables[access.slot], access.writes});
    }
  }
}

void import_variables(Scope& scope, const Frame& frame, Fixed fixed) {
  std::vector<Binding> uses;
  add_bindings(scope, scope.usage.accesses, uses);
  for (const auto& [slot, unset, is_written] : uses) {
    const Value& value = frame[slot];
    const Type& type = scope.type_of(slot);
    const bool is_data = frame.variable(slot).origin <= checked::Origin::TransformedData;
    if (!is_written && (is_data || (fixed == Fixed::AllConstants && value.is_constant()))) {
      scope.variables[slot] = &scope.writer.add_fixed(type, value);
      continue;
    }
    // An empty variable takes a value of any size.
    Variable& variable =
        scope.writer.add_variable(type, value.reals().empty() ? unknown_sizes(type) : sizes_in(value), true);
    variable.is_borrowed = !is_written;
    scope.variables[slot] = &variable;
    scope.writer.routine().imports.push_back({slot, &variable, is_written});
  }
}

}  // namespace

Scope::Scope(CodeWriter& writer, Calls& calls, const checked::Function* function, Statements body, Span call)
    : writer(writer),
      calls(calls),
      function(function),
      call(call),
      usage(usage_of(writer.program(), body)),
      variables(function != nullptr ? function->frame.size() : writer.program().globals.size()) {}

const Type& Scope::type_of(Slot slot) const {
  return (function != nullptr ? function->frame : writer.program().globals)[slot].type;
}

void Scope::begin(const Statement& next) {
  statement = &next;
  substitutes.clear();
}

Task Scope::task(const Expression* expression) const {
  Task task{function, call, statement, expression};
  const auto is_substituted = [&](const Expression& operand) {
    const auto found = substitutes.find(&operand);
    if (found != substitutes.end()) task.substitutes.push_back({&operand, found->second});
    return found != substitutes.end();
  };
  const checked::Program& program = writer.program();
  const Usage used = expression != nullptr ? usage_of(program, *expression, is_substituted)
                                           : usage_of(program, {statement, 1}, is_substituted);
  task.reads_target = used.effects.reads_target;
  add_bindings(*this, used.accesses, task.bindings);
  if (expression == nullptr && holds_statements(*statement)) return task;
  add_bindings(*this, own_accesses(program, *statement), task.context);
  std::erase_if(task.context, [&](const Binding& other) {
    return other.variable == nullptr ||
           std::ranges::find(task.bindings, other.slot, &Binding::slot) != task.bindings.end();
  });
  return task;
}

std::shared_ptr<const Routine> compile(const checked::Program& program, const Frame& frame,
                                       const Piece& piece, const Settings& settings, Fixed fixed) {
  if (!settings.compiles || settings.watch || lacks_executable_memory) return nullptr;
  std::unique_ptr<native::Assembler> assembler = native::Assembler::for_host();
  if (!assembler) return nullptr;
  CodeWriter writer(std::move(assembler), program, settings);
  Routine& routine = writer.routine();
  Calls calls;
  Scope scope(writer, calls, frame.function(), piece.statements, piece.call);
  routine.reads_target = scope.usage.effects.reads_target;
  import_variables(scope, frame, fixed);
  scope.loop = {writer.ending(Ending::Continue), writer.ending(Ending::Break)};
  scope.returned = writer.ending(Ending::Return);
  if (scope.usage.returns && frame.function()->result) {
    const Type& type = *frame.function()->result;
    routine.result = scope.result = &writer.add_variable(type, unknown_sizes(type), true);
  }

  piece.resumption ? resume(scope, piece.statements.front(), *piece.resumption)
                   : compile(scope, piece.statements);
  for (const Statement& statement : piece.statements) {
    const std::optional<Slot> slot = declared_by(statement);
    if (slot && scope.variables[*slot] != nullptr)
      routine.declared.push_back({*slot, scope.variables[*slot]});
  }
  std::shared_ptr<const Routine> finished = writer.finish();
  if (!finished) lacks_executable_memory = true;
  return finished;
}

}  // namespace stanc::eval::direct
