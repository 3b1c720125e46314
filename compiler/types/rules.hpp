// The checker's rules, listed by the file that holds them. Each check_x takes an x as parsed and returns it
// checked and lowered, or calls fail(). Statements recover from failures, so one run finds several errors.
#pragma once

#include "types/context.hpp"

namespace stanc::checker {

// expressions.cpp

Expression check_expression(Context& context, const ast::Expression& source);
Expressions check_expressions(Context& context, std::span<const ast::Expression> sources);
/// `role` begins the message if it is not an int, as in "a loop's bound".
Expression check_int(Context& context, const ast::Expression& source, std::string_view role);
/// An int. A real is compared with zero, as older Stan did.
Expression check_condition(Context& context, const ast::Expression& source);
/// Promotes `value`. `destination` ends the message "cannot assign a real to ..." and others like it.
Expression check_conversion(Context& context, Expression value, const Type& to, std::string_view action,
                            const std::string& destination);
Expression indexed(Context& context, Expression base, std::vector<Index> indices, Span span);
Expression field_of(Context& context, Expression tuple, std::size_t field, Span span);

// operators.cpp

Expression check_unary(Context& context, const ast::Unary& source, Span span);
Expression check_binary(Context& context, const ast::Binary& source, Span span);
/// `spelling` is for messages, and differs from the operator's own in a compound assignment.
Expression apply_operator(Context& context, ast::Operator op, std::string_view spelling, Expression left,
                          Expression right, Span span, Span op_span);

// overloads.cpp

/// A built-in's overload or a user's function.
struct Callee {
  std::string_view name;
  const Overload* builtin = nullptr;
  FunctionIndex function = 0;
};
enum class Lookup : std::uint8_t { Builtins, Everything };

/// Among the functions with these names, the one that needs the least promotion. Fails if there is a tie.
std::optional<Callee> find_overload(Context& context, std::span<const std::string> names, Lookup lookup,
                                    std::span<const Expression> arguments, Span span);
/// Fails with the reason why find_overload() found nothing, and the closest signatures. With `as_tilde`, the
/// first argument is a variate, and signatures are shown as distribution statements.
[[noreturn]] void fail_to_match(Context& context, std::span<const std::string> names,
                                std::span<const Expression> arguments, Span span, bool as_tilde = false);
Expression make_call(Context& context, const Callee& callee, Expressions arguments, Span span);
/// A call that the checker writes itself, of one or two arguments.
Expression call_builtin(Context& context, const std::string& name, Span span, Expression first,
                        ExpressionPtr second = nullptr);
/// "real f(data real x, int n)"
std::string describe(const UserFunction& function);
[[noreturn]] void fail_not_data(Context& context, const Expression& argument, const std::string& role);

// calls.cpp

enum class Use : std::uint8_t { Value, Statement };
Expression check_call(Context& context, const ast::Call& source, Span span, Use use);
/// Fails if a function with this name's suffix cannot be used here.
void check_suffix_allowed(const Context& context, std::string_view name, Span span);
bool is_function(const Context& context, std::string_view name);

// higher_order.cpp

bool is_higher_order(const Context& context, std::string_view name);
/// False for the built-ins that pass on arguments of the caller's choosing.
bool may_be_overloaded(std::string_view name);
Expression check_higher_order(Context& context, const std::string& name,
                              std::span<const ast::Expression* const> arguments, Span span);

// suggestions.cpp

[[noreturn]] void fail_unknown_variable(const Context& context, std::string_view name, Span span);
[[noreturn]] void fail_unknown_function(const Context& context, const ast::Identifier& name);
[[noreturn]] void fail_unknown_distribution(const Context& context, const ast::Identifier& name);
/// How to turn one type into the other; empty if there is no obvious way.
std::string conversion_hint(const Type& from, const Type& to);

// declarations.cpp

Type type_from(const ast::UnsizedType& source);
void check_declaration(Context& context, const ast::Declaration& source, Span span, Origin origin,
                       Statements& out);

// assignments.cpp

Statement check_assignment(Context& context, const ast::Assignment& source, Span span);

// target_statements.cpp

Statement check_target_increment(Context& context, const ast::Expression& value, Span span);
Statement check_jacobian_increment(Context& context, const ast::Expression& value, Span span);
Statement check_tilde(Context& context, const ast::Tilde& source, Span span);

// statements.cpp

/// `origin` is that of the variables which these statements declare directly.
Statements check_statements(Context& context, std::span<const ast::Statement> sources, Origin origin);

// functions.cpp

void check_functions(Context& context, std::span<const ast::Function> sources);

// call_graph.cpp

/// Fills in each function's effects, and checks what Laplace likelihoods call.
void analyse_calls(Context& context);

// warnings.cpp

void warn_about_modelling(Context& context);

}  // namespace stanc::checker
