#include "eval/direct/patterns.hpp"

#include <algorithm>

#include "eval/interpreter.hpp"
#include "eval/usage.hpp"
#include "registry/row_rule.hpp"
#include "types/walk.hpp"

namespace stanc::eval::direct {

using namespace checked;

namespace {

using Operands = std::vector<const Expression*>;
using Result = RowRule::Result;

bool is_plain(const Type& type) { return type.kind != Kind::Tuple && !is_complex(type.kind); }

/// x[positions, ...] or x[:, ...], with single indices after the first.
bool indexes_rows(const Indexing& indexing) {
  const Index& first = indexing.indices.front();
  const auto is_single = [](const Index& index) { return index.form == Index::Form::Single; };
  return (first.form == Index::Form::Multiple ||
          (first.form == Index::Form::Range && !first.first && !first.last)) &&
         std::all_of(indexing.indices.begin() + 1, indexing.indices.end(), is_single);
}

void add_rows(const Expression& expression, RowForm& form);

void add_arguments(const BuiltinCall& call, const RowRule& rule, RowForm& form) {
  for (std::size_t k = 0; k < call.arguments.size(); ++k)
    rule.is_cut[k] ? add_rows(call.arguments[k], form) : form.leaves.push_back({&call.arguments[k], false});
}

void add_rows(const Expression& expression, RowForm& form) {
  const auto* call = std::get_if<BuiltinCall>(&expression.node);
  const auto* indexing = std::get_if<Indexing>(&expression.node);
  const auto* promotion = std::get_if<Promotion>(&expression.node);
  const RowRule rule = call != nullptr ? row_rule(call->name, *call->overload) : RowRule();
  if (rule.result == Result::Rows) return add_arguments(*call, rule, form);
  if (promotion != nullptr) return add_rows(*promotion->operand, form);
  if (indexing == nullptr || !indexes_rows(*indexing)) return form.leaves.push_back({&expression, true});

  const Index& first = indexing->indices.front();
  form.leaves.push_back({indexing->base.get(), first.form == Index::Form::Range});
  if (first.form == Index::Form::Multiple) add_rows(*first.first, form);
  for (const Index& index : std::span(indexing->indices).subspan(1))
    form.leaves.push_back({index.first.get(), false});
}

void add(Operands& operands, const Expression& expression) { operands.push_back(&expression); }
void add(Operands& operands, const ExpressionPtr& expression) {
  if (expression) add(operands, *expression);
}
void add(Operands& operands, const Index& index) {
  add(operands, index.first);
  add(operands, index.last);
}
template <class T>
void add(Operands& operands, const std::vector<T>& list) {
  for (const T& element : list) add(operands, element);
}

/// The first term of a + b - c ...
const Expression& first_term(const Expression& expression) {
  const auto* call = std::get_if<BuiltinCall>(&expression.node);
  const bool is_sum =
      call != nullptr && (call->name == "add" || call->name == "subtract") && is_scalar(expression.type);
  return is_sum ? first_term(call->arguments.front()) : expression;
}

std::optional<Slot> slot_read_by(const Expression& expression) {
  const auto* read = std::get_if<Read>(&expression.node);
  return read != nullptr ? std::optional(read->slot) : std::nullopt;
}

}  // namespace

std::optional<RowForm> row_form(const Expression& expression) {
  const auto* call = std::get_if<BuiltinCall>(&expression.node);
  if (call == nullptr || !is_plain(expression.type)) return std::nullopt;
  const RowRule rule = row_rule(call->name, *call->overload);
  if (rule.result == Result::None) return std::nullopt;
  RowForm form{rule.result == Result::Sum};
  add_arguments(*call, rule, form);
  return form;
}

Operands operands_of(const Expression& expression) {
  Operands operands;
  std::visit(
      [&](const auto& node) {
        if constexpr (requires { node.operand; }) add(operands, node.operand);
        if constexpr (requires { node.base; }) add(operands, node.base);
        if constexpr (requires { node.indices; }) add(operands, node.indices);
        if constexpr (requires { node.arguments; }) add(operands, node.arguments);
        if constexpr (requires { node.elements; }) add(operands, node.elements);
        if constexpr (requires { node.fields; }) add(operands, node.fields);
      },
      expression.node);
  return operands;
}

Operands operands_of(const Statement& statement) {
  Operands operands;
  if (const auto* declaration = std::get_if<Declaration>(&statement.node)) {
    if (declaration->type.fields.empty()) add(operands, declaration->type.sizes);
    add(operands, declaration->initial);
  } else if (const auto* assignment = std::get_if<Assignment>(&statement.node)) {
    add(operands, assignment->value);
    for (const Place::Step& step : assignment->place.path) {
      if (const auto* indices = std::get_if<std::vector<Index>>(&step)) add(operands, *indices);
    }
  } else if (const auto* let = std::get_if<Let>(&statement.node)) {
    add(operands, let->value);
  } else if (const auto* increment = std::get_if<TargetIncrement>(&statement.node)) {
    add(operands, increment->value);
  }
  return operands;
}

const BuiltinCall* as_addition(const Expression& expression) {
  const auto* call = std::get_if<BuiltinCall>(&expression.node);
  return call != nullptr && call->name == "add" && expression.type == Type{Kind::Real} ? call : nullptr;
}

std::optional<Slot> returned_total(const checked::Program& program, const Function& function) {
  const auto* last = function.body.empty() ? nullptr : std::get_if<Return>(&function.body.back().node);
  const std::optional<Slot> total =
      last != nullptr && last->value ? slot_read_by(first_term(*last->value)) : std::nullopt;
  if (!total || function.frame[*total].type != Type{Kind::Real}) return std::nullopt;
  // It must be given a value once for each call, and not in a loop.
  const auto declaration = std::ranges::find(function.body, total, declared_by);
  if (declaration == function.body.end() || operands_of(*declaration).empty()) return std::nullopt;

  bool holds = true;
  walk(function.body,
       [&](const Statement& statement) {
         const auto* assignment = std::get_if<Assignment>(&statement.node);
         const auto* exit = std::get_if<Return>(&statement.node);
         const Expression* sum = exit != nullptr ? exit->value.get() : nullptr;
         if (assignment != nullptr && assignment->place.slot == *total) sum = &assignment->value;
         const auto reads = std::ranges::count_if(
             own_accesses(program, statement),
             [&](const Access& access) { return access.slot == *total && !access.writes; });
         holds &= sum != nullptr ? reads == 1 && slot_read_by(first_term(*sum)) == total : reads == 0;
       },
       {});
  return holds ? total : std::nullopt;
}

}  // namespace stanc::eval::direct
