// Operators, which become calls of built-in functions.
#include <array>

#include <fmt/core.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

using enum ast::Operator;

std::string function_name(ast::Operator op, std::span<const Expression> operands) {
  // In the order of ast::Operator.
  static constexpr std::array<std::string_view, static_cast<std::size_t>(Transpose) + 1> kNames = {
      "logical_or", "logical_and",      "logical_eq",   "logical_neq",  "logical_lt", "logical_lte",
      "logical_gt", "logical_gte",      "add",          "subtract",     "multiply",   "divide",
      "modulus",    "divide",           "mdivide_left", "elt_multiply", "elt_divide", "pow",
      "pow",        "logical_negation", "minus",        "plus",         "transpose"};
  if (op == Divide && rank_of(operands[0].type.kind) > 0 && rank_of(operands[1].type.kind) == 2)
    return "mdivide_right";
  return std::string(kNames[static_cast<std::size_t>(op)]);
}

std::string binary_hint(ast::Operator op, const Type& left, const Type& right) {
  if (left.kind == Kind::Tuple || right.kind == Kind::Tuple)
    return "apply it to the tuple's fields one by one";
  if (op == Modulo) return "'%' is for ints; fmod(x, y) is the remainder of reals";
  if (op == IntDivide) return "'%/%' is for ints; '/' divides reals";
  if (op <= GreaterEqual) return "comparisons take single numbers: compare the elements in a loop";
  if (left.array_rank > 0 || right.array_rank > 0)
    return "arrays have no arithmetic: declare a vector instead, convert with to_vector(), or use a loop";
  const bool both_vectors = rank_of(left.kind) == 1 && rank_of(right.kind) == 1;
  if (op == Multiply && left.kind == right.kind)
    return "did you mean '.*', which multiplies element by element? dot_product(a, b) also adds them up";
  if (op == Divide && left.kind == right.kind) return "did you mean './', which divides element by element?";
  if (op == Multiply && left.kind == Kind::Vector && right.kind == Kind::Matrix)
    return "put the matrix first, transpose the vector with ', or scale rows with diag_pre_multiply(v, m)";
  if (op == Multiply && left.kind == Kind::Matrix && right.kind == Kind::RowVector)
    return "transpose the row vector with ', or scale columns with diag_post_multiply(m, v)";
  if (both_vectors) return "one is a row and the other a column: transpose one of them with '";
  if (rank_of(left.kind) + rank_of(right.kind) == 3 && op != LeftDivide && op != Divide)
    return "a vector is not repeated to fit a matrix: use rep_matrix()";
  return {};
}

Expression check_short_circuit(Context& context, const ast::Binary& source, Span span) {
  Expression left = check_condition(context, *source.left);
  Expression right = check_condition(context, *source.right);
  const bool is_data = left.is_data && right.is_data;
  return context.expression(ShortCircuit{source.op == And, boxed(std::move(left)), boxed(std::move(right))},
                            {Kind::Int}, span, is_data);
}

/// Leaves the operands alone if there is no such operation.
std::optional<Expression> try_operator(Context& context, ast::Operator op, Expressions& operands, Span span) {
  const std::string name = function_name(op, operands);
  const std::optional<Callee> callee = find_overload(context, {&name, 1}, Lookup::Builtins, operands, span);
  if (!callee || (op == IntDivide && !is_int(callee->builtin->signature.result))) return std::nullopt;
  const bool is_data = all_data(operands);
  Expression result = make_call(context, *callee, std::move(operands), span);
  result.is_data = is_data;
  if (op == Divide && is_int(result.type)) context.integer_divisions.push_back(result.id);
  return result;
}

}  // namespace

Expression check_unary(Context& context, const ast::Unary& source, Span span) {
  Expressions operands;
  operands.push_back(source.op == Not ? check_condition(context, *source.operand)
                                      : check_expression(context, *source.operand));
  if (auto* literal = std::get_if<Literal>(&operands[0].node); literal && source.op == Negate) {
    // An int has no negative zero.
    const double value = is_int(operands[0].type) ? 0.0 - literal->value : -literal->value;
    return context.expression(Literal{value}, operands[0].type, span);
  }
  if (std::optional<Expression> result = try_operator(context, source.op, operands, span))
    return std::move(*result);
  if (source.op == Transpose) {
    fail(span, fmt::format("cannot transpose {}", with_article(operands[0].type)),
         "only vectors, row vectors and matrices can be transposed");
  }
  fail(span,
       fmt::format("cannot apply '{}' to {}", ast::spelling(source.op), with_article(operands[0].type)));
}

Expression check_binary(Context& context, const ast::Binary& source, Span span) {
  if (source.op == And || source.op == Or) return check_short_circuit(context, source, span);
  Expression left = check_expression(context, *source.left);
  return apply_operator(context, source.op, ast::spelling(source.op), std::move(left),
                        check_expression(context, *source.right), span, source.op_span);
}

Expression apply_operator(Context& context, ast::Operator op, std::string_view spelling, Expression left,
                          Expression right, Span span, Span op_span) {
  Expressions operands;
  operands.reserve(2);
  operands.push_back(std::move(left));
  operands.push_back(std::move(right));
  if (std::optional<Expression> result = try_operator(context, op, operands, span)) return std::move(*result);
  fail(op_span,
       fmt::format("cannot apply '{}' to {} and {}", spelling, with_article(operands[0].type),
                   with_article(operands[1].type)),
       binary_hint(op, operands[0].type, operands[1].type));
}

}  // namespace stanc::checker
