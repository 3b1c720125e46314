#include "eval/long_sums.hpp"

#include <algorithm>
#include <array>

#include "eval/interpreter.hpp"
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

}  // namespace

std::span<const Summand> LongSums::find(const BuiltinCall& call, Site site) {
  if (const auto known = known_.find(site); known != known_.end()) return known->second;
  std::vector<Summand> summands;
  const Expression* first = nullptr;
  for (const BuiltinCall* link = &call; is_addition(link); link = std::get_if<BuiltinCall>(&first->node)) {
    const Expression& term = link->arguments[1];
    summands.push_back({&term, as_product(term), link->name == "subtract", first ? first->id : site});
    first = &link->arguments.front();
  }
  if (first) summands.push_back({first, as_product(*first), false, first->id});
  if (std::ranges::count_if(summands, &Summand::product) < kFewestProducts) {
    may_be_one_[site] = false;
    return {};
  }
  std::ranges::reverse(summands);
  return known_[site] = std::move(summands);
}

Value add_up(Interpreter& interpreter, std::span<const Summand> summands, Kind kind) {
  std::vector<Value> vectors;
  const auto factor_of = [&](const Expression& expression) -> Factor {
    if (is_scalar(expression.type)) return {interpreter.scalar(expression)};
    vectors.push_back(interpreter.evaluate(expression));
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
        interpreter.settings().regrouped_sums->push_back(*total);
      } else {
        current_site = summand.term->id;
        add(summand.product ? left * right : left, summand.is_subtracted, summand.site);
      }
    }
    totals[i] = *total;
  }
  return result;
}

}  // namespace stanc::eval
