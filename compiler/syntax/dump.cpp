#include "syntax/dump.hpp"

#include <fmt/core.h>

#include "syntax/tree.hpp"

namespace stanc {
namespace {

using namespace ast;

/// What a branch, a loop or a function runs.
struct Body {
  const StatementPtr& statement;
};

class Dumper {
 public:
  explicit Dumper(bool brace_bodies) : brace_bodies_(brace_bodies) {}

  std::string run(const Program& program) {
    add(program.blocks);
    return std::move(text_);
  }

 private:
  void add(std::string_view word) {
    if (!text_.empty() && !text_.ends_with('(')) text_ += ' ';
    text_ += word;
  }

  void list(const auto&... parts) {
    add("(");
    (add(parts), ...);
    text_ += ')';
  }

  template <class T>
  void add(const std::vector<T>& items) {
    for (const T& item : items) add(item);
  }

  template <class T>
  void add(const std::unique_ptr<T>& optional) {
    optional ? add(*optional) : add("_");
  }

  void add(const Statements& statements) {
    for (const Statement& statement : statements) {
      if (!std::holds_alternative<Skip>(statement.node)) add(statement);
    }
  }

  void add(const Identifier& name) { add(name.name); }

  void add(const Expression& expression) {
    std::visit([this](const auto& node) { add_node(node); }, expression.node);
  }
  void add_node(const IntLiteral& node) { add(std::to_string(node.value)); }
  void add_node(const RealLiteral& node) { add(fmt::format("{:#}", node.value)); }
  void add_node(const ImaginaryLiteral& node) { add(fmt::format("{:#}i", node.value)); }
  void add_node(const StringLiteral& node) { add('"' + node.text + '"'); }
  void add_node(const Variable& node) { add(node.name); }
  void add_node(const Call& node) { list(node.function.name + (node.has_bar ? "|" : ""), node.arguments); }
  void add_node(const TargetCall&) { list("target"); }
  void add_node(const Unary& node) { list(spelling(node.op), node.operand); }
  void add_node(const Binary& node) { list(spelling(node.op), node.left, node.right); }
  void add_node(const Conditional& node) { list("?", node.condition, node.if_true, node.if_false); }
  void add_node(const Indexed& node) { list("@", node.base, node.indices); }
  void add_node(const Projection& node) { list(".", node.base, std::to_string(node.position)); }
  void add_node(const ArrayLiteral& node) { list("{}", node.elements); }
  void add_node(const RowVectorLiteral& node) { list("[]", node.elements); }
  void add_node(const TupleLiteral& node) { list(",", node.elements); }
  void add(const Index& index) { index.is_range ? list(":", index.lower, index.upper) : add(index.lower); }

  void add(const Constraint& constraint) {
    for (const auto& [keyword, value] : syntax::kConstraintParts) {
      if (constraint.*value) list(keyword, constraint.*value);
    }
  }

  void add(const SizedType& type) {
    if (!type.dimensions.empty()) list("array", type.dimensions);
    list(spelling(type.name), type.constraint, type.sizes, type.members);
  }

  void add(const UnsizedType& type) {
    if (type.dimensions > 0) list("array", std::to_string(type.dimensions));
    list(spelling(type.name), type.members);
  }

  void add(const Statement& statement) {
    std::visit([this](const auto& node) { add_node(node); }, statement.node);
  }
  void add(Body body) {
    const StatementPtr& statement = body.statement;
    if (!statement || !brace_bodies_ || std::holds_alternative<Compound>(statement->node))
      return add(statement);
    std::holds_alternative<Skip>(statement->node) ? list("{") : list("{", statement);
  }
  void add(const Declarator& variable) {
    variable.value ? list("=", variable.name, variable.value) : add(variable.name);
  }
  void add_node(const Skip&) { add(";"); }
  void add_node(const Declaration& node) { list("var", node.type, node.variables); }
  void add_node(const Assignment& node) {
    list(std::string(node.op ? spelling(*node.op) : "") + '=', node.target, node.value);
  }
  void add_node(const CallStatement& node) { add(node.call); }
  void add_node(const TargetIncrement& node) { list("target+=", node.value); }
  void add_node(const Print& node) {
    list(syntax::kPrintKeywords[static_cast<std::size_t>(node.kind)], node.arguments);
  }
  void add_node(const Return& node) { list("return", node.value); }
  void add_node(const Break&) { add("break"); }
  void add_node(const Continue&) { add("continue"); }
  void add_node(const If& node) {
    list("if", node.condition, Body{node.then_branch}, Body{node.else_branch});
  }
  void add_node(const While& node) { list("while", node.condition, Body{node.body}); }
  void add_node(const For& node) { list("for", node.variable, node.lower, node.upper, Body{node.body}); }
  void add_node(const ForEach& node) { list("for", node.variable, node.container, Body{node.body}); }
  void add_node(const Compound& node) { list("{", node.statements); }
  void add_node(const Profile& node) { list("profile", '"' + node.name + '"', node.statements); }

  void add_node(const Tilde& node) {
    list("~", node.variate, node.distribution, node.arguments);
    if (node.truncation) list("T[]", node.truncation->lower, node.truncation->upper);
  }

  void add(const Argument& argument) {
    argument.data_only ? list("data", argument.type, argument.name) : list(argument.type, argument.name);
  }

  void add(const Function& function) {
    function.result ? list(*function.result, function.name, function.arguments, Body{function.body})
                    : list("void", function.name, function.arguments, Body{function.body});
  }

  void add(const ProgramBlock& block) { list(spelling(block.kind), block.functions, block.statements); }

  bool brace_bodies_;
  std::string text_;
};

}  // namespace

std::string dump(const ast::Program& program, bool brace_bodies) { return Dumper(brace_bodies).run(program); }

}  // namespace stanc
