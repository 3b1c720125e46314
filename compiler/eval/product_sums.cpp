// Loops such as `for (k in 1:K) mu[n] += x[n, k] * beta[k]`, recorded as one dot product instead of two nodes
// for each pass. That adds the starting value last, not first. So the totals are reported, and where a
// comparison depends on one, the program is recorded again without this short cut.
#include <algorithm>
#include <functional>

#include "eval/interpreter.hpp"
#include "eval/usage.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

constexpr int kFewestPasses = 8;

/// Null unless the expression is this operation on two reals.
const BuiltinCall* as_operation(const Expression& expression, std::string_view name) {
  const auto* call = std::get_if<BuiltinCall>(&expression.node);
  const auto is_real = [](const Expression& x) { return is_scalar(x.type) && x.type.kind == Kind::Real; };
  const bool fits = call != nullptr && call->name == name && call->arguments.size() == 2 &&
                    std::ranges::all_of(call->arguments, is_real);
  return fits ? call : nullptr;
}

const Statement& without_braces(const Statement& statement) {
  const auto* scope = std::get_if<Scope>(&statement.node);
  return scope && scope->statements.size() == 1 ? without_braces(scope->statements.front()) : statement;
}

std::ptrdiff_t count_reads(const Usage& usage, Slot slot) {
  return std::ranges::count(usage.accesses, slot, &Access::slot);
}

bool is_row(const checked::Program& program, const Expression& factor, Slot variable) {
  const auto* indexing = std::get_if<Indexing>(&factor.node);
  if (!indexing || !std::holds_alternative<Read>(indexing->base->node)) return false;
  const auto* last = std::get_if<Read>(&indexing->indices.back().first->node);
  return last && last->slot == variable && count_reads(usage_of(program, factor), variable) == 1;
}

}  // namespace

std::optional<Interpreter::ProductSum> Interpreter::as_product_sum(const For& loop) const {
  const Statement& statement = without_braces(*loop.body);
  const auto* assignment = std::get_if<Assignment>(&statement.node);
  if (!assignment) return std::nullopt;
  const Place& place = assignment->place;
  const BuiltinCall* total = as_operation(assignment->value, "add");
  if (!total) total = as_operation(assignment->value, "subtract");
  const BuiltinCall* product = total ? as_operation(total->arguments[1], "multiply") : nullptr;
  if (!product || frame_->variable(place.slot).type.kind == Kind::Tuple) return std::nullopt;

  const Expression& start = total->arguments[0];
  const Usage usage = usage_of(program_, assignment->value);
  if (program_.sources->text(start.span) != program_.sources->text(place.span) ||
      usage.effects != SideEffects{} || count_reads(usage, place.slot) != 1 ||
      count_reads(usage_of(program_, start), loop.variable) != 0) {
    return std::nullopt;
  }
  return ProductSum{&statement,
                    &place,
                    &assignment->value,
                    {is_row(program_, product->arguments[0], loop.variable),
                     is_row(program_, product->arguments[1], loop.variable)}};
}

std::optional<Reals> Interpreter::row_of(const Expression& element, int first, int last) {
  const auto& indexing = std::get<Indexing>(element.node);
  const Value& container = (*frame_)[std::get<Read>(indexing.base->node).slot];
  const int length = container.shape()[container.shape().rank() - 1];
  if (first < 1 || last > length) return std::nullopt;
  std::vector<Axis> axes;
  const std::span<const Index> fixed = std::span(indexing.indices).first(indexing.indices.size() - 1);
  const std::size_t row = locate_element(container, fixed, indexing.base->span, element.id, axes);
  if (!axes.empty()) return std::nullopt;
  return container.reals().subspan(row * length + first - 1, last - first + 1);
}

bool Interpreter::run_product_sum(const For& loop, int first, int last) {
  if (settings_.regrouped_sums == nullptr || std::int64_t{last} - first + 1 < kFewestPasses) return false;
  const auto [entry, is_new] = product_sums_.try_emplace(&loop);
  if (is_new) entry->second = as_product_sum(loop);
  if (!entry->second) return false;
  const ProductSum& sum = *entry->second;
  const auto& addition = std::get<BuiltinCall>(sum.total->node);
  const Expression& product = addition.arguments[1];
  const bool subtracts = addition.name == "subtract";

  const auto work = [&] {
    frame_->declare(loop.variable, Value::integer(first));
    Real total = scalar(addition.arguments[0]);
    std::array<std::vector<Real>, 2> storage;
    std::array<Reals, 2> factors;
    for (const int side : {0, 1}) {
      const Expression& factor = std::get<BuiltinCall>(product.node).arguments[side];
      const std::optional<Reals> row = sum.is_row[side] ? row_of(factor, first, last) : std::nullopt;
      for (std::int64_t index = first; !row && index <= last; ++index) {
        frame_->value(loop.variable).mutable_reals()[0] = static_cast<double>(index);
        storage[side].push_back(scalar(factor));
      }
      factors[side] = row.value_or(storage[side]);
    }
    const auto add = [&](Real term) {
      current_site = sum.total->id;
      total = subtracts ? total - term : total + term;
    };
    const auto [left, right] = factors;
    if (all_constant(left) != all_constant(right)) {
      current_site = product.id;
      add(dot(left, right));
      settings_.regrouped_sums->push_back(total);
    } else {
      for (std::size_t k = 0; k < left.size(); ++k) {
        current_site = product.id;
        add(left[k] * right[k]);
      }
    }
    assign_scalar(*sum.place, total, sum.statement->id);
  };
  on_behalf_of(*sum.statement, std::cref(work));
  passes_ += std::int64_t{last} - first + 1;
  return true;
}

}  // namespace stanc::eval
