// What the parser, the translator and the formatter all need to know about the shape of a tree.
#pragma once

#include <cstdint>
#include <type_traits>
#include <variant>

#include "syntax/ast.hpp"

namespace stanc::syntax {

/// From the loosest binding to the tightest.
enum class Precedence : std::uint8_t {
  Conditional,
  Or,
  And,
  Equality,
  Comparison,
  Sum,
  Product,
  LeftDivision,
  Prefix,
  Power,
  Postfix,
};

constexpr Precedence tighter(Precedence level) {
  return static_cast<Precedence>(static_cast<int>(level) + 1);
}

constexpr Precedence precedence(ast::Operator op) {
  using enum ast::Operator;
  switch (op) {
    case Or:
      return Precedence::Or;
    case And:
      return Precedence::And;
    case Equal:
    case NotEqual:
      return Precedence::Equality;
    case Less:
    case LessEqual:
    case Greater:
    case GreaterEqual:
      return Precedence::Comparison;
    case Add:
    case Subtract:
      return Precedence::Sum;
    case Multiply:
    case Divide:
    case Modulo:
    case ElementMultiply:
    case ElementDivide:
      return Precedence::Product;
    case IntDivide:
    case LeftDivide:
      return Precedence::LeftDivision;
    case Not:
    case Negate:
    case Plus:
      return Precedence::Prefix;
    case Power:
    case ElementPower:
      return Precedence::Power;
    case Transpose:
      break;
  }
  return Precedence::Postfix;
}

/// Calls `visit` on each direct subexpression, in the order written.
template <class Expression, class Visit>
void for_each_child(Expression& parent, Visit visit) {
  const auto optional = [&](const ast::ExpressionPtr& child) {
    if (child) visit(*child);
  };
  std::visit(
      [&](auto& node) {
        if constexpr (requires { node.arguments; }) {
          for (auto& argument : node.arguments) visit(argument);
        } else if constexpr (requires { node.elements; }) {
          for (auto& element : node.elements) visit(element);
        } else if constexpr (requires { node.operand; }) {
          visit(*node.operand);
        } else if constexpr (requires { node.left; }) {
          visit(*node.left);
          visit(*node.right);
        } else if constexpr (requires { node.condition; }) {
          visit(*node.condition);
          visit(*node.if_true);
          visit(*node.if_false);
        } else if constexpr (requires { node.indices; }) {
          visit(*node.base);
          for (const ast::Index& index : node.indices) {
            optional(index.lower);
            optional(index.upper);
          }
        } else if constexpr (requires { node.base; }) {
          visit(*node.base);
        }
      },
      parent.node);
}

/// Calls `on_expression` and `on_statement` on each direct part of a statement, in the order written. The
/// expressions of a declaration's type are not among them.
template <class Statement, class OnExpression, class OnStatement>
void for_each_part(Statement& parent, OnExpression on_expression, OnStatement on_statement) {
  const auto optional = [&](const ast::ExpressionPtr& child) {
    if (child) on_expression(*child);
  };
  std::visit(
      [&](auto& node) {
        using Node = std::remove_cvref_t<decltype(node)>;
        if constexpr (requires { node.variables; }) {
          for (const ast::Declarator& variable : node.variables) optional(variable.value);
        }
        if constexpr (requires { node.target; }) on_expression(node.target);
        if constexpr (requires { node.call; }) on_expression(node.call);
        if constexpr (requires { node.variate; }) on_expression(node.variate);
        if constexpr (requires { node.condition; }) on_expression(node.condition);
        if constexpr (requires { node.container; }) on_expression(node.container);
        if constexpr (std::is_same_v<Node, ast::Return>) {
          optional(node.value);
        } else if constexpr (requires { node.value; }) {
          on_expression(node.value);
        }
        if constexpr (requires { node.arguments; }) {
          for (auto& argument : node.arguments) on_expression(argument);
        }
        if constexpr (requires { node.truncation; }) {
          if (node.truncation) {
            optional(node.truncation->lower);
            optional(node.truncation->upper);
          }
        }
        if constexpr (std::is_same_v<Node, ast::For>) {
          on_expression(node.lower);
          on_expression(node.upper);
        }
        if constexpr (std::is_same_v<Node, ast::If>) {
          on_statement(*node.then_branch);
          if (node.else_branch) on_statement(*node.else_branch);
        }
        if constexpr (requires { node.body; }) on_statement(*node.body);
        if constexpr (requires { node.statements; }) {
          for (auto& statement : node.statements) on_statement(statement);
        }
      },
      parent.node);
}

/// The parts of a constraint, in the order in which they are printed.
struct ConstraintPart {
  std::string_view keyword;
  ast::ExpressionPtr ast::Constraint::*value;
};
inline constexpr ConstraintPart kConstraintParts[] = {{"lower", &ast::Constraint::lower},
                                                      {"upper", &ast::Constraint::upper},
                                                      {"offset", &ast::Constraint::offset},
                                                      {"multiplier", &ast::Constraint::multiplier}};

/// The keywords of ast::Print::Kind.
inline constexpr std::string_view kPrintKeywords[] = {"print", "reject", "fatal_error"};

}  // namespace stanc::syntax
