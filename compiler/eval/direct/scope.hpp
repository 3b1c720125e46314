// What the compiler of direct code knows where it stands: in the piece itself, or in one call of a function.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "eval/direct/call_stack.hpp"
#include "eval/direct/code_writer.hpp"
#include "eval/usage.hpp"

namespace stanc::eval::direct {

/// Of one routine.
struct Compilation {
  /// Those that are recursive, or are called once too much has been inlined.
  std::map<const checked::Function*, std::shared_ptr<SharedFunction>> shared;
  int inlined = 0;
  /// How many shared functions are being compiled.
  int open_shared = 0;
  bool is_in_folded_loop = false;
};

struct Scope {
  Scope(CodeWriter& writer, Compilation& compilation, const checked::Function* function, Statements body,
        Span call);

  const Type& type_of(checked::Slot slot) const;
  bool is_assigned(checked::Slot slot) const { return std::ranges::count(usage.assigned, slot) > 0; }
  bool is_replaced(checked::Slot slot) const { return std::ranges::count(usage.replaced, slot) > 0; }

  /// Forgets the last statement's substitutes.
  void begin(const checked::Statement& next);
  /// Of the present statement, or of an expression in it.
  Task task(const checked::Expression* expression = nullptr) const;

  CodeWriter& writer;
  Compilation& compilation;
  /// Null for the program's blocks.
  const checked::Function* function;
  Span call;
  Usage usage;
  std::vector<Variable*> variables;

  const checked::Statement* statement = nullptr;
  std::map<const checked::Expression*, Variable*> substitutes = {};

  LoopLabels loop = {};
  native::Label returned = {};
  /// Where a return statement puts its value. If null, it goes to the target.
  const Variable* result = nullptr;
  /// See Variable::is_part_of_target.
  std::optional<checked::Slot> total = {};
};

// statements.cpp
void compile(Scope& scope, Statements statements);
/// The rest of a for loop.
void resume(Scope& scope, const checked::Statement& loop, const Resumption& rest);

// expressions.cpp
/// Where the value will be. That may be a variable of the program, which then must not be written to.
Variable& value_of(Scope& scope, const checked::Expression& expression);
/// Jumps if whether the int is not zero is `when`.
void jump_if(Scope& scope, const checked::Expression& condition, bool when, native::Label to);
void add_to_target(Scope& scope, const checked::Expression& term);
/// Computes operands beforehand, so that what uses them may be recorded or need not interpret them. False if
/// all were plain already.
bool substitute(Scope& scope, std::span<const checked::Expression* const> operands);

/// What is known of a variable before its value is.
struct Declared {
  Type type;
  bool is_assigned = false;
  bool is_replaced = false;
};
/// Writes a task as a fragment whose value goes to a new variable. Null if it cannot be.
Variable* try_value(Scope& scope, Task task, const Declared& declared);
/// The same for one that has no value, or has its destination.
bool try_task(Scope& scope, const Task& task);

// rows.cpp
/// Writes a call on containers as a loop over their rows. Null if it cannot be.
Variable* try_rows(Scope& scope, const checked::Expression& expression);
bool try_adding_rows_to_target(Scope& scope, const checked::Expression& term);

// calls.cpp
struct FunctionCall {
  const checked::Function& function;
  std::vector<Variable*> arguments;
  Span span;
};
/// Computes the arguments, if the expression calls a function of the program or is a reduce_sum of one.
std::optional<FunctionCall> as_call(Scope& scope, const checked::Expression& expression);
/// Null for a void function.
Variable* write_call(Scope& scope, const FunctionCall& call);
void add_call_to_target(Scope& scope, const FunctionCall& call);

}  // namespace stanc::eval::direct
