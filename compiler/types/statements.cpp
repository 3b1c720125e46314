// Control flow, messages and sequences of statements. This is where the checker recovers from errors.
#include <fmt/core.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

class StatementRules {
 public:
  StatementRules(Context& context, Span span, Origin origin, Statements& out)
      : context_(context), span_(span), origin_(origin), out_(out) {}

  void operator()(const ast::Skip&) const {}
  void operator()(const ast::Declaration& source) const {
    check_declaration(context_, source, span_, origin_, out_);
  }
  void operator()(const ast::Assignment& source) const {
    out_.push_back(check_assignment(context_, source, span_));
  }
  void operator()(const ast::Tilde& source) const { out_.push_back(check_tilde(context_, source, span_)); }
  void operator()(const ast::TargetIncrement& source) const {
    out_.push_back(check_target_increment(context_, source.value, span_));
  }
  void operator()(const ast::CallStatement& source) const {
    add(CallStatement{
        check_call(context_, std::get<ast::Call>(source.call.node), source.call.span, Use::Statement)});
  }
  void operator()(const ast::Compound& source) const { add(Scope{local_statements(source.statements)}); }
  void operator()(const ast::Profile& source) const { add(Scope{local_statements(source.statements)}); }

  void operator()(const ast::Print& source) const {
    using enum Message::Action;
    Message message{source.kind == ast::Print::Kind::Print    ? Print
                    : source.kind == ast::Print::Kind::Reject ? Reject
                                                              : FatalError,
                    {}};
    for (const ast::Expression& argument : source.arguments) {
      if (const auto* literal = std::get_if<ast::StringLiteral>(&argument.node)) {
        message.parts.emplace_back(literal->text);
      } else {
        message.parts.emplace_back(check_expression(context_, argument));
      }
    }
    add(std::move(message));
  }

  void operator()(const ast::Return& source) const {
    if (context_.function == nullptr)
      fail(span_, fmt::format("'return' can only be used in a function, not in {}", context_.here()));
    const std::string& name = context_.function->name;
    const std::optional<Type>& result = context_.function->result;
    if (!result && source.value)
      fail(source.value->span, fmt::format("'{}' is void, so it cannot return a value", name));
    if (!result) return add(Return{});
    if (!source.value) fail(span_, fmt::format("'{}' must return {}", name, with_article(*result)));
    add(Return{
        boxed(check_conversion(context_, check_expression(context_, *source.value), *result, "return",
                               fmt::format("from '{}', whose result is {}", name, with_article(*result))))});
  }

  void operator()(const ast::Break&) const {
    require_loop("break");
    add(Break{});
  }
  void operator()(const ast::Continue&) const {
    require_loop("continue");
    add(Continue{});
  }

  // A mistake in a statement's heading does not hide those in its body.

  void operator()(const ast::If& source) const {
    If branch{};
    context_.attempt([&] { branch.condition = check_condition(context_, source.condition); });
    branch.then = nested(*source.then_branch);
    if (source.else_branch) branch.otherwise = nested(*source.else_branch);
    add(std::move(branch));
  }

  void operator()(const ast::While& source) const {
    While loop{};
    context_.attempt([&] { loop.condition = check_condition(context_, source.condition); });
    loop.body = loop_body(*source.body);
    add(std::move(loop));
  }

  void operator()(const ast::For& source) const {
    For loop{};
    context_.attempt([&] {
      loop.first = check_int(context_, source.lower, "a loop's bound");
      loop.last = check_int(context_, source.upper, "a loop's bound");
    });
    const Context::NameScope scope(context_);
    loop.variable = context_.declare(source.variable, {Kind::Int}, Origin::LoopVariable);
    loop.body = loop_body(*source.body);
    add(std::move(loop));
  }

  void operator()(const ast::ForEach& source) const {
    Expression container = check_expression(context_, source.container);
    Type element = container.type;
    if (dimension_count(element) == 0) {
      fail(container.span,
           fmt::format("a loop needs a range or a container, but {} is {}", context_.quote(container.span),
                       with_article(element)),
           is_int(element) ? fmt::format("did you mean 1:{}?", context_.program.sources->text(container.span))
                           : "");
    }
    if (element.array_rank > 0) {
      --element.array_rank;
    } else {
      element.kind = scalar_kind(element.kind);
    }
    const Context::NameScope scope(context_);
    const Slot variable = context_.declare(source.variable, std::move(element), Origin::LoopVariable);
    add(ForEach{variable, std::move(container), loop_body(*source.body)});
  }

 private:
  void add(decltype(Statement::node) node) const {
    out_.push_back(context_.statement(std::move(node), span_));
  }

  void require_loop(std::string_view keyword) const {
    if (context_.loop_depth == 0) fail(span_, fmt::format("'{}' can only be used inside a loop", keyword));
  }

  Statements local_statements(std::span<const ast::Statement> sources) const {
    const Context::NameScope scope(context_);
    return check_statements(context_, sources, Origin::Local);
  }

  StatementPtr nested(const ast::Statement& source) const {
    Statements statements = local_statements({&source, 1});
    if (statements.size() == 1) return std::make_unique<Statement>(std::move(statements[0]));
    return std::make_unique<Statement>(context_.statement(Scope{std::move(statements)}, source.span));
  }

  StatementPtr loop_body(const ast::Statement& source) const {
    ++context_.loop_depth;
    StatementPtr body = nested(source);
    --context_.loop_depth;
    return body;
  }

  Context& context_;
  Span span_;
  Origin origin_;
  Statements& out_;
};

}  // namespace

Statements check_statements(Context& context, std::span<const ast::Statement> sources, Origin origin) {
  Statements statements;
  statements.reserve(sources.size());
  for (const ast::Statement& source : sources)
    context.attempt(
        [&] { std::visit(StatementRules(context, source.span, origin, statements), source.node); });
  return statements;
}

}  // namespace stanc::checker
