// Long sums of products, recorded as one dot product instead of two nodes for each term: formulas such as
// `a + b1 * x1 + b2 * x2 + ...`, and loops such as `for (k in 1:K) mu[n] += x[n, k] * beta[k]`. That changes
// the order of the additions. So the totals are reported, and unless find_roundings() leaves them all free,
// the program is recorded again without this short cut.
#include <algorithm>
#include <functional>

#include "eval/interpreter.hpp"
#include "eval/usage.hpp"
#include "math/elementwise.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

constexpr int kFewestProducts = 8;

bool is_real_or_vector(const Expression& x) {
  const Kind kind = x.type.kind;
  return x.type.array_rank == 0 && (kind == Kind::Real || kind == Kind::Vector || kind == Kind::RowVector);
}

bool takes_reals_or_vectors(const BuiltinCall& call) {
  return call.arguments.size() == 2 && std::ranges::all_of(call.arguments, is_real_or_vector);
}

bool is_addition(const BuiltinCall* call) {
  return call != nullptr && (call->name == "add" || call->name == "subtract") &&
         takes_reals_or_vectors(*call);
}

/// Null unless the expression multiplies element by element.
const BuiltinCall* as_product(const Expression& expression) {
  const auto* call = std::get_if<BuiltinCall>(&expression.node);
  if (call == nullptr || !takes_reals_or_vectors(*call)) return nullptr;
  const bool scales = is_scalar(call->arguments[0].type) || is_scalar(call->arguments[1].type);
  return call->name == "elt_multiply" || (call->name == "multiply" && scales) ? call : nullptr;
}

/// A vector's elements, or a scalar that stands for each.
struct Factor {
  Real scalar;
  const Real* elements = nullptr;

  Real operator[](std::size_t index) const { return elements != nullptr ? elements[index] : scalar; }
};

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

std::span<const Interpreter::Summand> Interpreter::find_summands(const BuiltinCall& call, Site site) {
  if (const auto known = long_sums_.find(site); known != long_sums_.end()) return known->second;
  std::vector<Summand> summands;
  const Expression* first = nullptr;
  for (const BuiltinCall* link = &call; is_addition(link); link = std::get_if<BuiltinCall>(&first->node)) {
    const Expression& term = link->arguments[1];
    summands.push_back({&term, as_product(term), link->name == "subtract", first ? first->id : site});
    first = &link->arguments.front();
  }
  if (first) summands.push_back({first, as_product(*first), false, first->id});
  if (std::ranges::count_if(summands, &Summand::product) < kFewestProducts) {
    may_be_long_sum_[site] = false;
    return {};
  }
  std::ranges::reverse(summands);
  return long_sums_[site] = std::move(summands);
}

Value Interpreter::add_up(std::span<const Summand> summands, Kind kind) {
  std::vector<Value> vectors;
  const auto factor_of = [&](const Expression& expression) -> Factor {
    if (is_scalar(expression.type)) return {scalar(expression)};
    vectors.push_back(evaluate(expression));
    check_same_shape(vectors.front().shape(), vectors.back().shape());
    return {0.0, vectors.back().size() > 0 ? vectors.back().reals().data() : nullptr};
  };
  std::vector<std::array<Factor, 2>> factors(summands.size());
  for (std::size_t k = 0; k < summands.size(); ++k) {
    const BuiltinCall* product = summands[k].product;
    factors[k][0] = factor_of(product ? product->arguments[0] : *summands[k].term);
    if (product) factors[k][1] = factor_of(product->arguments[1]);
  }

  Value result(kind, vectors.empty() ? Shape() : vectors.front().shape());
  const std::span<Real> totals = result.mutable_reals();
  std::vector<Real> coefficients, operands;
  coefficients.reserve(summands.size());
  operands.reserve(summands.size());
  for (std::size_t i = 0; i < totals.size(); ++i) {
    std::optional<Real> total;
    const auto add = [&](Real term, bool is_subtracted, Site site) {
      current_site = site;
      if (!total) {
        total = is_subtracted ? -term : term;
      } else {
        total = is_subtracted ? *total - term : *total + term;
      }
    };
    const auto is_regrouped = [&](std::size_t k) {
      return summands[k].product && factors[k][0][i].is_constant() != factors[k][1][i].is_constant();
    };
    // The dot product takes the place of its last term, so that what the program adds after it stays last.
    std::size_t last = summands.size() - 1;
    while (last > 0 && !is_regrouped(last)) --last;
    coefficients.clear();
    operands.clear();
    for (std::size_t k = 0; k < summands.size(); ++k) {
      const Summand& summand = summands[k];
      Real left = factors[k][0][i];
      Real right = factors[k][1][i];
      if (is_regrouped(k)) {
        if (right.is_constant()) std::swap(left, right);
        coefficients.emplace_back(summand.is_subtracted ? -left.constant() : left.constant());
        operands.push_back(right);
        if (k < last) continue;
        current_site = summand.term->id;
        add(dot(coefficients, operands), false, summand.site);
        settings_.regrouped_sums->push_back(*total);
      } else {
        current_site = summand.term->id;
        add(summand.product ? left * right : left, summand.is_subtracted, summand.site);
      }
    }
    totals[i] = *total;
  }
  return result;
}

std::optional<Interpreter::SummingLoop> Interpreter::as_summing_loop(const For& loop) const {
  const Statement& statement = without_braces(*loop.body);
  const auto* assignment = std::get_if<Assignment>(&statement.node);
  if (!assignment) return std::nullopt;
  const Place& place = assignment->place;
  const auto* total = std::get_if<BuiltinCall>(&assignment->value.node);
  const BuiltinCall* product =
      is_scalar(place.type) && is_addition(total) ? as_product(total->arguments[1]) : nullptr;
  if (!product || frame_->variable(place.slot).type.kind == Kind::Tuple) return std::nullopt;

  const Expression& start = total->arguments[0];
  const Usage usage = usage_of(program_, assignment->value);
  if (program_.sources->text(start.span) != program_.sources->text(place.span) ||
      usage.effects != SideEffects{} || count_reads(usage, place.slot) != 1 ||
      count_reads(usage_of(program_, start), loop.variable) != 0) {
    return std::nullopt;
  }
  return SummingLoop{&statement,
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

bool Interpreter::run_summing_loop(const For& loop, int first, int last) {
  if (settings_.regrouped_sums == nullptr || std::int64_t{last} - first + 1 < kFewestProducts) return false;
  const auto [entry, is_new] = summing_loops_.try_emplace(&loop);
  if (is_new) entry->second = as_summing_loop(loop);
  if (!entry->second) return false;
  const SummingLoop& sum = *entry->second;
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
