#include "types/context.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace stanc::checker {
namespace {

struct Failure {
  Diagnostic diagnostic;
};

/// One for the type, and one for each field at any depth.
std::size_t part_count(const Type& type) {
  std::size_t count = 1;
  for (const Type& field : type.fields) count += part_count(field);
  return count;
}

}  // namespace

void fail(Span span, std::string message, std::string hint) {
  throw Failure{{Severity::Error, span, std::move(message), std::move(hint)}};
}

std::string Context::here() const {
  return function ? fmt::format("the function '{}'", function->name)
                  : fmt::format("the {} block", block_name(block));
}

Context::NameScope::~NameScope() {
  for (; context_.declared_.size() > outer_count_; context_.declared_.pop_back())
    context_.bindings_.erase(context_.declared_.back());
}

Slot Context::declare(const ast::Identifier& name, Type type, Origin origin, bool data_only) {
  count_growth(type, name.span);
  if (suffix_of(name.name) == Suffix::Unnormalised) {
    report({Severity::Error, name.span, fmt::format("a variable cannot be called '{}'", name.name),
            "that suffix is reserved for unnormalised densities"});
  }
  const auto slot = static_cast<Slot>(frame().size());
  const bool is_data =
      data_only || is_discrete(type) || in_block(Origin::Data) || in_block(Origin::TransformedData);
  const auto [entry, is_new] = bindings_.try_emplace(name.name, Binding{slot, is_data});
  if (is_new) {
    declared_.push_back(name.name);
  } else if (!gave_up()) {
    report(
        {Severity::Error, name.span,
         fmt::format("'{}' is already declared, on {}", name.name, line_of(frame()[entry->second.slot].span)),
         origin == Origin::LoopVariable
             ? "a loop declares its own variable: choose another name, or remove the earlier declaration"
             : "choose another name, or leave out the type to assign to the existing variable"});
  }
  frame().push_back({name.name, std::move(type), origin, name.span});
  return slot;
}

Binding* Context::find_variable(std::string_view name) {
  const auto found = bindings_.find(name);
  return found == bindings_.end() ? nullptr : &found->second;
}

std::span<const FunctionIndex> Context::find_functions(std::string_view name) const {
  const auto found = functions_by_name.find(name);
  if (found == functions_by_name.end()) return {};
  return found->second;
}

SiteId Context::new_site(Span span) {
  program.sites.push_back(span);
  return static_cast<SiteId>(program.sites.size() - 1);
}

// Each use of a tuple has a copy of its type, which loops over tuples of tuples can double again and again,
// and each variable of a declaration has a copy of the sizes and bounds.
void Context::count_growth(const Type& type, Span span) {
  constexpr std::size_t kParts = 1'000'000;
  constexpr std::size_t kPartsPerByte = 4;
  const std::size_t limit = kParts + kPartsPerByte * program.sources->files().back().end();
  growth_ += part_count(type);
  if (growth_ <= limit) return;
  report({Severity::Error, span,
          fmt::format("written out in full, the program passes the limit of {} expressions and tuple fields",
                      limit),
          "use arrays in place of large tuples and of long lists of variables"});
  error_count_ = kMaxErrors;
  throw Failure{};
}

Expression Context::expression(decltype(Expression::node) node, Type type, Span span, bool is_data) {
  count_growth(type, span);
  return {std::move(node), std::move(type), span, new_site(span), is_data};
}

Statement Context::statement(decltype(Statement::node) node, Span span) {
  return {std::move(node), span, new_site(span)};
}

Expression Context::promoted(Expression value, const Type& to) {
  if (value.type == to) return value;
  if (std::holds_alternative<Literal>(value.node) && to.kind == Kind::Real) {
    value.type = to;
    return value;
  }
  const Span span = value.span;
  const bool is_data = value.is_data;
  return expression(Promotion{boxed(std::move(value))}, to, span, is_data);
}

Slot Context::temporary(const Type& type, Span span) {
  frame().push_back({"", type, Origin::Temporary, span});
  return static_cast<Slot>(frame().size() - 1);
}

Expression Context::evaluated_once(Expression value, Statements& out) {
  if (std::holds_alternative<Read>(value.node) || std::holds_alternative<Literal>(value.node)) return value;
  const Slot slot = temporary(value.type, value.span);
  Expression read = expression(Read{slot}, value.type, value.span, value.is_data);
  out.push_back(statement(Let{slot, std::move(value)}, read.span));
  return read;
}

Expression Context::repeat(const Expression& variable_or_literal) {
  const auto& [node, type, span, id, is_data] = variable_or_literal;
  if (const auto* read = std::get_if<Read>(&node)) return expression(*read, type, span, is_data);
  return expression(std::get<Literal>(node), type, span);
}

bool Context::attempt(const std::function<void()>& step) {
  if (gave_up()) return false;
  try {
    step();
    return true;
  } catch (Failure& failure) {
    in_fixed_size = false;
    report(std::move(failure.diagnostic));
    return false;
  }
}

void Context::report(Diagnostic diagnostic) {
  if (diagnostic.severity == Severity::Error) {
    const auto repeats = [&](const Diagnostic& earlier) {
      return earlier.message == diagnostic.message && earlier.hint == diagnostic.hint &&
             (earlier.span.begin == diagnostic.span.begin || earlier.message.starts_with("there is no "));
    };
    if (gave_up()) return;
    if (std::ranges::any_of(diagnostics_, repeats)) {
      ++repeat_count_;
      return;
    }
    ++error_count_;
  } else {
    if (has_warned_enough()) return;
    ++warning_count_;
  }
  diagnostics_.push_back(std::move(diagnostic));
}

std::string Context::quote(Span span, std::string_view otherwise) const {
  constexpr std::size_t kLongest = 40;
  const std::string_view text = program.sources->text(span);
  const auto is_plain = [](char c) { return c == '\t' || (c >= ' ' && c <= '~'); };
  if (text.empty() || text.size() > kLongest || !std::ranges::all_of(text, is_plain))
    return std::string(otherwise);
  return fmt::format("'{}'", text);
}

std::string Context::line_of(Span span) const {
  const std::optional<Location> location = program.sources->locate(span.begin);
  if (!location) return "another line";
  if (!location->file->included_from.known()) return fmt::format("line {}", location->line);
  return fmt::format("line {} of {}", location->line, location->file->name);
}

ExpressionPtr boxed(Expression expression) { return std::make_unique<Expression>(std::move(expression)); }

std::vector<Type> types_of(std::span<const Expression> expressions) {
  std::vector<Type> types;
  for (const Expression& expression : expressions) types.push_back(expression.type);
  return types;
}

bool all_data(std::span<const Expression> expressions) {
  return std::ranges::all_of(expressions, &Expression::is_data);
}

bool field_is_data(const Expression& tuple, std::size_t field) {
  if (const auto* literal = std::get_if<TupleLiteral>(&tuple.node)) return literal->fields[field].is_data;
  return tuple.is_data || is_discrete(tuple.type.fields[field]);
}

std::string_view block_name(Origin block) {
  return ast::spelling(static_cast<ast::BlockKind>(static_cast<int>(block) + 1));
}

}  // namespace stanc::checker
