#include "registry/row_rule.hpp"

#include <algorithm>

#include "distributions/distribution.hpp"
#include "math/elementwise.hpp"

namespace stanc {
namespace {

using Result = RowRule::Result;

int rank(const Type& type) { return type.array_rank + rank_of(type.kind); }

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

Result result_of_distribution(std::string_view name) {
  const std::size_t split = name.rfind('_');
  const auto has_name = [&](const Distribution* entry) { return entry->name == name.substr(0, split); };
  if (split == std::string_view::npos || std::ranges::none_of(all_distributions(), has_name))
    return Result::None;
  if (name.substr(split) == "_rng") return Result::Draws;
  return is_one_of(name.substr(split), {"_lpdf", "_lpmf", "_lcdf", "_lccdf"}) ? Result::Sum : Result::None;
}

/// `is_cut` arrives set for every container.
Result find_result(std::string_view name, const Overload& overload, std::vector<bool>& is_cut) {
  const std::vector<Type>& arguments = overload.signature.arguments;
  const bool has_flat_arguments =
      std::ranges::all_of(arguments, [](const Type& type) { return rank(type) <= 1; });
  if (overload.implementation->target<Elementwise>() != nullptr) return Result::Rows;
  if (name == "multiply") {
    if (rank(arguments[0]) == 0 || rank(arguments[1]) == 0) return Result::Rows;
    if (rank(overload.signature.result) == 0) return Result::Sum;
    is_cut[1] = false;
    return arguments[0].kind == Kind::Matrix && arguments[1].kind == Kind::Vector ? Result::Rows
                                                                                  : Result::None;
  }
  if (is_one_of(name, {"rows_dot_product", "rows_dot_self"}))
    return arguments[0].kind == Kind::Matrix ? Result::Rows : Result::None;
  if (is_one_of(name, {"to_vector", "to_row_vector", "to_array_1d", "transpose"}))
    return has_flat_arguments ? Result::Rows : Result::None;
  if (is_one_of(name, {"sum", "dot_product", "dot_self", "squared_distance"}))
    return has_flat_arguments && overload.signature.result.kind == Kind::Real ? Result::Sum : Result::None;
  if (is_one_of(name, {"ordered_logistic_lpmf", "ordered_probit_lpmf"})) {
    is_cut[2] = arguments[2].array_rank > 0;
    return Result::Sum;
  }
  if (!name.ends_with("_glm_lpmf") && !name.ends_with("_glm_lpdf")) return result_of_distribution(name);

  // The predictors are followed by an intercept and the weights. With categories, both are for all rows.
  const std::size_t predictors = name.starts_with("binomial") ? 2 : 1;
  is_cut[predictors + 2] = false;
  if (name.starts_with("categorical") || name.starts_with("ordered")) is_cut[predictors + 1] = false;
  return arguments[predictors].kind == Kind::Matrix ? Result::Sum : Result::None;
}

}  // namespace

RowRule row_rule(std::string_view name, const Overload& overload) {
  RowRule rule;
  for (const Type& type : overload.signature.arguments) {
    if (type.kind == Kind::Tuple || is_complex(type.kind)) return {};
    rule.is_cut.push_back(rank(type) > 0);
  }
  rule.result = find_result(name, overload, rule.is_cut);
  return rule.result != Result::None && std::ranges::find(rule.is_cut, true) != rule.is_cut.end() ? rule
                                                                                                  : RowRule();
}

}  // namespace stanc
