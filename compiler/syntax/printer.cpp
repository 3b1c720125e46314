#include "syntax/printer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "syntax/characters.hpp"
#include "syntax/layout.hpp"

namespace stanc::syntax {
namespace {

using namespace ast;

Precedence precedence_of(const Expression& expression) {
  if (const auto* binary = std::get_if<Binary>(&expression.node)) return precedence(binary->op);
  if (const auto* unary = std::get_if<Unary>(&expression.node)) return precedence(unary->op);
  return std::holds_alternative<Conditional>(expression.node) ? Precedence::Conditional : Precedence::Postfix;
}

class Printer {
 public:
  Printer(const ParseResult& parsed, const FormatStyle& style)
      : style_(style), sources_(parsed.sources), file_(sources_.files().front()), layout_(style.width) {
    for (const Comment& comment : parsed.comments) {
      if (in_main_file(comment.span.begin)) comments_.push_back(comment);
    }
  }

  std::string run(const Program& program) {
    for (const ProgramBlock& block : program.blocks) {
      if (!begin_item(block.span)) continue;
      text(spelling(block.kind));
      text(" ");
      braces(block.span, [&] {
        for (const Function& function : block.functions) print(function);
        print(block.statements);
      });
    }
    comments_between_items(file_.end());
    return layout_.finish();
  }

 private:
  // Comments and lines

  bool in_main_file(Offset offset) const { return offset <= file_.end(); }
  void text(std::string_view text) { layout_.text(text); }

  /// How many lines end between `offset` and whatever is written before it.
  int lines_before(Offset offset) const {
    int count = 0;
    for (std::string_view before = std::string_view(file_.text).substr(0, offset - file_.start);
         !before.empty();) {
      std::size_t length = before.ends_with("\r\n") ? 2 : 1;
      if (ends_line(before.back())) {
        ++count;
      } else {
        while (length < before.size() && continues_character(before[before.size() - length])) ++length;
        if (blank_length(before.substr(before.size() - length)) != length) return count;
      }
      before.remove_suffix(length);
    }
    return 1;
  }

  bool has_comment_before(Offset offset) const {
    return next_comment_ < comments_.size() && comments_[next_comment_].span.begin < offset &&
           in_main_file(offset);
  }

  bool needs_own_line(const Comment& comment) const {
    return comment.kind == Comment::Kind::Include || lines_before(comment.span.begin) > 0;
  }

  void print(const Comment& comment) {
    const std::string_view written = sources_.text(comment.span);
    if (comment.kind == Comment::Kind::Line && written.starts_with('#')) {
      const std::size_t hashes = std::min(written.find_first_not_of('#'), written.size());
      layout_.comment(std::string(std::max<std::size_t>(hashes, 2), '/').append(written.substr(hashes)), 0);
    } else {
      const bool has_lines = written.find_first_of("\r\n") != std::string_view::npos;
      layout_.comment(written, has_lines ? sources_.locate(comment.span.begin)->column - 1 : 0);
    }
  }

  void begin_line(Offset offset) {
    layout_.begin_line(indentation_, !opens_scope_ && lines_before(offset) > 1);
    opens_scope_ = false;
  }

  void comments_between_items(Offset end) {
    for (bool line_is_full = false; has_comment_before(end);) {
      const Comment& comment = comments_[next_comment_++];
      if (line_is_full || needs_own_line(comment)) begin_line(comment.span.begin);
      print(comment);
      line_is_full = comment.kind == Comment::Kind::Line;
    }
  }

  void comments_within_statement(Offset end) {
    while (has_comment_before(end)) {
      const Comment& comment = comments_[next_comment_++];
      if (needs_own_line(comment)) layout_.hard_break();
      print(comment);
      comment.kind == Comment::Kind::Block ? text(" ") : layout_.hard_break();
    }
  }

  /// False for what an #include brought.
  bool begin_item(Span span) {
    if (!in_main_file(span.begin)) return false;
    comments_between_items(span.begin);
    begin_line(span.begin);
    return true;
  }

  void indented(const auto& contents) {
    indentation_ += 2;
    opens_scope_ = true;
    contents();
    opens_scope_ = false;
    indentation_ -= 2;
  }

  void braces(Span span, const auto& contents) {
    text("{");
    indented([&] {
      contents();
      comments_between_items(span.end);
    });
    layout_.begin_line(indentation_);
    text("}");
  }

  void bracketed(std::string_view open, const auto& contents, std::string_view close) {
    text(open);
    layout_.open();
    contents();
    layout_.close();
    text(close);
  }

  template <class Item>
  void list(std::string_view open, const std::vector<Item>& items, std::string_view close,
            bool has_bar = false) {
    bracketed(
        open,
        [&] {
          for (std::size_t i = 0; i < items.size(); ++i) {
            if (i > 0) layout_.soft_break();
            print(items[i]);
            if (i == 0 && has_bar)
              text(" |");
            else if (i + 1 < items.size())
              text(",");
          }
        },
        close);
  }

  template <class Item>
  void tuple(const std::vector<Item>& members) {
    list("(", members, members.size() == 1 ? ",)" : ")");
  }

  // Expressions

  void print(const Expression& expression, Precedence loosest = Precedence::Conditional) {
    comments_within_statement(expression.span.begin);
    const auto contents = [&] {
      std::visit(
          [&](const auto& node) {
            if constexpr (requires { node.value; })
              number(node.value, expression);
            else
              print_node(node);
          },
          expression.node);
    };
    (expression.parenthesised && !style_.drop_parentheses) || precedence_of(expression) < loosest
        ? bracketed("(", contents, ")")
        : contents();
  }

  void print(const ExpressionPtr& optional) {
    if (optional) print(*optional);
  }

  /// A literal keeps its spelling, such as 1e-3 or 10_000, where its span holds nothing else.
  void number(double value, const Expression& literal) {
    if (literal.span.known() && !literal.parenthesised) return text(sources_.text(literal.span));
    if (std::holds_alternative<IntLiteral>(literal.node)) return text(fmt::format("{:.0f}", value));
    text(std::isinf(value) ? "1e999" : fmt::format("{:#}", value));
    if (std::holds_alternative<ImaginaryLiteral>(literal.node)) text("i");
  }

  void print_node(const StringLiteral& literal) { text('"' + literal.text + '"'); }
  void print_node(const Variable& variable) { text(variable.name); }
  void print_node(const TargetCall&) { text("target()"); }
  void print_node(const ArrayLiteral& literal) { list("{", literal.elements, "}"); }
  void print_node(const RowVectorLiteral& literal) { list("[", literal.elements, "]"); }
  void print_node(const TupleLiteral& literal) { tuple(literal.elements); }

  void print_node(const Call& call) {
    text(call.function.name);
    list("(", call.arguments, ")", call.has_bar);
  }

  void print_node(const Unary& unary) {
    if (unary.op != Operator::Transpose) text(spelling(unary.op));
    print(*unary.operand, precedence(unary.op));
    if (unary.op == Operator::Transpose) text(spelling(unary.op));
  }

  void print_node(const Binary& binary) {
    const Precedence level = precedence(binary.op);
    const bool is_power = level == Precedence::Power;
    print(*binary.left, is_power ? Precedence::Postfix : level);
    comments_within_statement(binary.op_span.begin);
    layout_.soft_break(level);
    text(spelling(binary.op));
    text(" ");
    print(*binary.right, is_power ? Precedence::Prefix : tighter(level));
  }

  void print_node(const Conditional& conditional) {
    print(*conditional.condition, Precedence::Or);
    layout_.soft_break();
    text("? ");
    print(*conditional.if_true);
    layout_.soft_break();
    text(": ");
    print(*conditional.if_false);
  }

  void print(const Index& index) {
    print(index.lower);
    if (index.is_range) text(":");
    print(index.upper);
  }

  /// Today's Stan indexes a transpose only in parentheses.
  void print_base(const Expression& base) {
    print(base,
          std::holds_alternative<Unary>(base.node) ? tighter(Precedence::Postfix) : Precedence::Postfix);
  }

  void print_node(const Indexed& indexed) {
    print_base(*indexed.base);
    list("[", indexed.indices, "]");
  }

  void print_node(const Projection& projection) {
    print_base(*projection.base);
    // Without the space, 1 .2 would become a real.
    if (std::holds_alternative<IntLiteral>(projection.base->node)) text(" ");
    text(fmt::format(".{}", projection.position));
  }

  // Types

  void print(const Constraint& constraint) {
    bool first = true;
    for (const auto& [keyword, value] : kConstraintParts) {
      if (!(constraint.*value)) continue;
      text(first ? "<" : ",");
      std::exchange(first, false) ? layout_.open() : layout_.soft_break();
      text(keyword);
      text("=");
      print(*(constraint.*value), Precedence::Sum);
    }
    if (first) return;
    layout_.close();
    text(">");
  }

  void print(const SizedType& type) {
    comments_within_statement(type.span.begin);
    if (!type.dimensions.empty()) list("array[", type.dimensions, "] ");
    text(spelling(type.name));
    if (type.name == TypeName::Tuple) tuple(type.members);
    print(type.constraint);
    if (!type.sizes.empty()) list("[", type.sizes, "]");
  }

  void print(const UnsizedType& type) {
    comments_within_statement(type.span.begin);
    if (type.dimensions > 0) text("array[" + std::string(type.dimensions - 1, ',') + "] ");
    text(spelling(type.name));
    if (type.name == TypeName::Tuple) tuple(type.members);
  }

  // Statements

  void print(const Statements& statements) {
    for (const Statement& statement : statements) {
      if (!std::holds_alternative<Skip>(statement.node) && begin_item(statement.span)) print(statement);
    }
  }

  void print(const Statement& statement) {
    std::visit(
        [&](const auto& node) {
          if constexpr (requires { node.statements; }) {
            if constexpr (requires { node.name; }) text("profile(\"" + node.name + "\") ");
            braces(statement.span, [&] { print(node.statements); });
          } else {
            print_node(node);
            if constexpr (
                !requires { node.body; } && !requires { node.then_branch; })
              text(";");
          }
        },
        statement.node);
  }

  void print_body(const Statement& body) {
    if (std::holds_alternative<Compound>(body.node) && in_main_file(body.span.begin)) {
      text(" ");
      return print(body);
    }
    const bool is_needless = style_.add_braces && std::holds_alternative<Skip>(body.node);
    const auto contents = [&] {
      if (!is_needless && begin_item(body.span)) print(body);
    };
    if (!style_.add_braces) return indented(contents);
    text(" ");
    braces(body.span, contents);
  }

  void print_value(std::string_view lead, const Expression& value) {
    bracketed(
        lead, [&] { print(value); }, "");
  }

  void print(const Declarator& variable) {
    comments_within_statement(variable.name.span.begin);
    text(variable.name.name);
    if (variable.value) print_value(" = ", *variable.value);
  }

  void print_node(const Skip&) {}
  void print_node(const Break&) { text("break"); }
  void print_node(const Continue&) { text("continue"); }
  void print_node(const CallStatement& statement) { print(statement.call); }
  void print_node(const TargetIncrement& increment) { print_value("target += ", increment.value); }
  void print_node(const Return& statement) {
    statement.value ? print_value("return ", *statement.value) : text("return");
  }

  void print_node(const Declaration& declaration) {
    print(declaration.type);
    list(" ", declaration.variables, "");
  }

  void print_node(const Assignment& assignment) {
    print(assignment.target);
    print_value(fmt::format(" {}= ", assignment.op ? spelling(*assignment.op) : ""), assignment.value);
  }

  void print_node(const Tilde& tilde) {
    print(tilde.variate);
    text(" ~ " + tilde.distribution.name);
    list("(", tilde.arguments, ")");
    if (!tilde.truncation) return;
    bracketed(
        " T[",
        [&] {
          print(tilde.truncation->lower);
          text(", ");
          print(tilde.truncation->upper);
        },
        "]");
  }

  void print_node(const Print& statement) {
    text(kPrintKeywords[static_cast<std::size_t>(statement.kind)]);
    list("(", statement.arguments, ")");
  }

  void print_node(const If& statement) {
    bracketed(
        "if (", [&] { print(statement.condition); }, ")");
    print_body(*statement.then_branch);
    if (!statement.else_branch) return;
    const Statement& otherwise = *statement.else_branch;
    if (has_comment_before(otherwise.span.begin) ||
        !(style_.add_braces || std::holds_alternative<Compound>(statement.then_branch->node))) {
      comments_between_items(otherwise.span.begin);
      layout_.begin_line(indentation_);
    }
    text(" else ");
    std::holds_alternative<If>(otherwise.node) ? print(otherwise) : print_body(otherwise);
  }

  void print_node(const While& loop) {
    bracketed(
        "while (", [&] { print(loop.condition); }, ")");
    print_body(*loop.body);
  }

  void print_node(const For& loop) {
    bracketed(
        "for (" + loop.variable.name + " in ",
        [&] {
          print(loop.lower);
          text(":");
          print(loop.upper);
        },
        ")");
    print_body(*loop.body);
  }

  void print_node(const ForEach& loop) {
    bracketed(
        "for (" + loop.variable.name + " in ", [&] { print(loop.container); }, ")");
    print_body(*loop.body);
  }

  // Functions

  void print(const Argument& argument) {
    comments_within_statement(argument.type.span.begin);
    if (argument.data_only) text("data ");
    print(argument.type);
    text(" " + argument.name.name);
  }

  void print(const Function& function) {
    if (!begin_item(function.span)) return;
    function.result ? print(*function.result) : text("void");
    text(" " + function.name.name);
    list("(", function.arguments, ")");
    function.body ? print_body(*function.body) : text(";");
  }

  FormatStyle style_;
  const Sources& sources_;
  const SourceFile& file_;
  std::vector<Comment> comments_;
  std::size_t next_comment_ = 0;
  Layout layout_;
  int indentation_ = 0;
  bool opens_scope_ = false;  ///< The next line is the first of its scope, so no empty one goes before it.
};

}  // namespace

std::string print_main_file(const ParseResult& parsed, const FormatStyle& style) {
  return Printer(parsed, style).run(*parsed.program);
}

}  // namespace stanc::syntax
