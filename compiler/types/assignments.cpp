// Assignments: plain, compound, and those that unpack a tuple.
#include <algorithm>

#include <fmt/core.h>

#include "types/rules.hpp"
#include "types/walk.hpp"

namespace stanc::checker {
namespace {

void require_writable(const Context& context, const Variable& variable, Span span) {
  const std::string copy_hint = "copy it into a new variable, and change that";
  if (variable.origin == Origin::LoopVariable)
    fail(span, fmt::format("cannot assign to the loop variable '{}'", variable.name), copy_hint);
  if (variable.origin == Origin::Argument)
    fail(span, fmt::format("cannot assign to the function's argument '{}'", variable.name), copy_hint);
  if (variable.origin == Origin::Local || context.in_block(variable.origin)) return;
  fail(span,
       fmt::format("cannot assign to '{}' in {}: it belongs to the {} block", variable.name, context.here(),
                   block_name(variable.origin)),
       variable.origin == Origin::Parameters
           ? "the sampler sets parameters: give it a distribution with '~', or declare it in transformed "
             "parameters if it is computed from others"
           : copy_hint);
}

/// Takes apart an expression that reads a place.
Place place_from(const Context& context, Expression target) {
  Place place{};
  if (const auto* read = std::get_if<Read>(&target.node)) {
    require_writable(context, context.frame()[read->slot], target.span);
    place.slot = read->slot;
  } else if (auto* indexing = std::get_if<Indexing>(&target.node)) {
    // Indices that could be merged already have been.
    if (std::holds_alternative<Indexing>(indexing->base->node)) {
      fail(target.span, "the left side of an assignment cannot index a slice again",
           "write all the indices in one pair of brackets");
    }
    place = place_from(context, std::move(*indexing->base));
    place.path.emplace_back(std::move(indexing->indices));
  } else if (auto* access = std::get_if<FieldAccess>(&target.node)) {
    place = place_from(context, std::move(*access->base));
    place.path.emplace_back(access->field);
  } else {
    fail(target.span, "only a variable, or an element or field of one, can be assigned to");
  }
  place.type = std::move(target.type);
  place.span = target.span;
  return place;
}

Assignment assignment(Context& context, const ast::Expression& target, Expression value) {
  Place place = place_from(context, check_expression(context, target));
  if (value.type != place.type) {
    value = check_conversion(context, std::move(value), place.type, "assign",
                             fmt::format("to {}, which is {}", context.quote(place.span, "the left side"),
                                         with_article(place.type)));
  }
  return {std::move(place), std::move(value)};
}

bool is_measurement(std::string_view function) {
  return function == "size" || function == "rows" || function == "cols" || function == "num_elements" ||
         function == "dims";
}

/// The outcome must not depend on the order in which the places are found and written.
void require_independent(const Context& context, std::span<const Place* const> places) {
  // Each place as its slot and its fields. Indices are ignored, as any two might be equal.
  std::vector<std::pair<std::vector<std::size_t>, const Place*>> keys;
  for (const Place* place : places) {
    std::vector<std::size_t>& key = keys.emplace_back(std::vector<std::size_t>{place->slot}, place).first;
    for (const Place::Step& step : place->path) {
      if (const auto* field = std::get_if<std::size_t>(&step)) key.push_back(*field);
    }
  }
  std::ranges::stable_sort(
      keys, {}, [](const auto& key) -> const auto& { return key.first; });
  for (std::size_t k = 1; k < keys.size(); ++k) {
    const auto& [key, place] = keys[k];
    if (std::ranges::mismatch(keys[k - 1].first, key).in1 != keys[k - 1].first.end()) continue;
    fail(place->span,
         fmt::format("this statement may assign twice to the same part of '{}'",
                     context.frame()[place->slot].name),
         "use separate assignments");
  }

  // No assignment changes a size, so x[size(x)] is safe.
  const Expression* only_measured = nullptr;
  const ExpressionVisitor refuse_written = [&](const Expression& part) {
    if (const auto* call = std::get_if<BuiltinCall>(&part.node); call && is_measurement(call->name))
      only_measured = call->arguments.data();
    const auto* read = std::get_if<Read>(&part.node);
    if (read && &part != only_measured &&
        std::ranges::binary_search(keys, std::size_t{read->slot}, {},
                                   [](const auto& key) { return key.first[0]; })) {
      fail(part.span,
           fmt::format("'{}' cannot be both assigned to and used as an index on the left side",
                       context.frame()[read->slot].name),
           "put the index in a variable of its own first");
    }
  };
  for (const Place* place : places) {
    for (const Place::Step& step : place->path) {
      const auto* indices = std::get_if<std::vector<Index>>(&step);
      if (indices == nullptr) continue;
      for (const Index& index : *indices) {
        if (index.first) walk(*index.first, refuse_written);
        if (index.last) walk(*index.last, refuse_written);
      }
    }
  }
}

void unpack(Context& context, const ast::Expression& target, Expression value, Span span, Statements& out) {
  const auto* pattern = std::get_if<ast::TupleLiteral>(&target.node);
  if (pattern == nullptr) {
    out.push_back(context.statement(assignment(context, target, std::move(value)), span));
    return;
  }
  const std::size_t count = pattern->elements.size();
  if (!is_lone(value.type, Kind::Tuple) || value.type.fields.size() != count)
    fail(target.span, fmt::format("cannot unpack {} into {} variables", with_article(value.type), count));
  // Always a copy, since the assignments may overwrite the variable that the value comes from.
  const Slot slot = context.temporary(value.type, value.span);
  const Expression whole = context.expression(Read{slot}, value.type, value.span);
  out.push_back(context.statement(Let{slot, std::move(value)}, span));
  for (std::size_t k = 0; k < count; ++k)
    unpack(context, pattern->elements[k], field_of(context, context.repeat(whole), k, whole.span), span, out);
}

/// x[i] += 1 means x[i] = x[i] + 1, which is not what it seems if i is random.
void warn_of_draws_in(Context& context, const Expression& target) {
  walk(target, [&](const Expression& part) {
    const auto* builtin = std::get_if<BuiltinCall>(&part.node);
    const auto* user = std::get_if<UserCall>(&part.node);
    if (!builtin && !user) return;
    if (suffix_of(builtin ? builtin->name : context.functions[user->function].source->name.name) !=
        Suffix::Rng)
      return;
    context.report({Severity::Warning, part.span,
                    "this is drawn twice, so the element that is read may not be the one that is written",
                    "draw the index into a variable first"});
  });
}

Expression compound_value(Context& context, const ast::Assignment& source, Span span) {
  const ast::Operator op = *source.op;
  const std::string spelling = fmt::format("{}=", ast::spelling(op));
  Expression current = check_expression(context, source.target);
  Expression operand = check_expression(context, source.value);
  warn_of_draws_in(context, current);
  const Type type = current.type;
  if (dimension_count(type) == 0 &&
      (op == ast::Operator::ElementMultiply || op == ast::Operator::ElementDivide)) {
    fail(span,
         fmt::format("'{}' is for vectors and matrices, but the left side is {}", spelling,
                     with_article(type)),
         fmt::format("use '{}'", spelling.substr(1)));
  }
  if (op == ast::Operator::Divide && rank_of(operand.type.kind) == 2) {
    fail(span, "cannot apply '/=' with a matrix on the right",
         "use './=' to divide element by element, or write a = a / b to multiply by the inverse");
  }
  return apply_operator(context, op, spelling, std::move(current), std::move(operand), span, span);
}

}  // namespace

Statement check_assignment(Context& context, const ast::Assignment& source, Span span) {
  if (const auto* variable = std::get_if<ast::Variable>(&source.target.node);
      variable && variable->name == "jacobian" && source.op == ast::Operator::Add &&
      !context.find_variable("jacobian"))
    return check_jacobian_increment(context, source.value, span);

  Statements statements;
  unpack(context, source.target,
         source.op ? compound_value(context, source, span) : check_expression(context, source.value), span,
         statements);
  std::vector<const Place*> places;
  for (const Statement& statement : statements) {
    if (const auto* part = std::get_if<Assignment>(&statement.node)) places.push_back(&part->place);
  }
  require_independent(context, places);
  if (statements.size() == 1) return std::move(statements[0]);
  return context.statement(Scope{std::move(statements)}, span);
}

}  // namespace stanc::checker
