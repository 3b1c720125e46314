#include "factors/density_calls.hpp"

#include <algorithm>
#include <array>

#include "distributions/truncation.hpp"
#include "registry/row_rule.hpp"

namespace stanc::factors {

using namespace checked;

namespace {

using Part = DensityCall::Part;

int rank(const Type& type) { return type.array_rank + rank_of(type.kind); }

bool is_element_of(const Type& element, const Type& container) {
  const Kind kind = container.kind == Kind::Int ? Kind::Int : Kind::Real;
  return rank(container) == 1 && container.kind <= Kind::RowVector && container.kind != Kind::Complex &&
         element == Type{kind};
}

}  // namespace

std::optional<DensityName> density_name(const checked::Program& program, const Expression& call) {
  const auto* builtin = std::get_if<BuiltinCall>(&call.node);
  const auto* user = std::get_if<UserCall>(&call.node);
  if ((builtin == nullptr && user == nullptr) || arguments_of(call).empty()) return std::nullopt;
  const std::string& name = builtin != nullptr ? builtin->name : program.functions[user->function].name;
  constexpr std::array<std::pair<std::string_view, Part>, 5> kSuffixes = {{{"_lpdf", Part::Density},
                                                                           {"_lpmf", Part::Density},
                                                                           {"_lcdf", Part::LowerTail},
                                                                           {"_cdf", Part::LowerTail},
                                                                           {"_lccdf", Part::UpperTail}}};
  for (const auto& [suffix, part] : kSuffixes) {
    if (!name.ends_with(suffix)) continue;
    const std::string family = name.substr(0, name.size() - suffix.size());
    const bool is_mass = builtin != nullptr && builtin->overload == log_mass_between(family);
    return DensityName{family, is_mass ? Part::MassBetween : part, suffix == "_cdf"};
  }
  return std::nullopt;
}

std::span<const Expression> arguments_of(const Expression& call) {
  if (const auto* builtin = std::get_if<BuiltinCall>(&call.node)) return builtin->arguments;
  if (const auto* user = std::get_if<UserCall>(&call.node)) return user->arguments;
  if (const auto* higher = std::get_if<HigherOrderCall>(&call.node)) return higher->arguments;
  return {};
}

std::vector<bool> cut_arguments(const BuiltinCall& call, const DensityName& name) {
  const std::vector<Type>& types = call.overload->signature.arguments;
  const std::string& family = name.family;
  // A _cdf has the rows of its density.
  RowRule rule = row_rule(name.is_product ? family + "_lcdf" : call.name, *call.overload);
  if (rule.result == RowRule::Result::Sum) return std::move(rule.is_cut);

  std::vector<bool> is_cut(types.size());
  const bool has_vector_variates =
      family.starts_with("multi_normal") || family.starts_with("multi_student_t") || family == "dirichlet";
  for (std::size_t k = 0; k < types.size(); ++k) {
    if (has_vector_variates) is_cut[k] = types[k].array_rank > 0;
    if (family.starts_with("wiener")) is_cut[k] = rank(types[k]) > 0;
  }
  if (family.starts_with("categorical") || family.ends_with("_glm")) is_cut[0] = rank(types[0]) > 0;
  if (!family.ends_with("_glm")) return is_cut;

  // One row of predictors serves all observations.
  const std::size_t predictors = family.starts_with("binomial") ? 2 : 1;
  const bool has_categories = family.starts_with("categorical") || family.starts_with("ordered");
  for (std::size_t k = 1; k < types.size() && !has_categories; ++k)
    is_cut[k] = rank(types[k]) > 0 && k != predictors && k != predictors + 2;
  return is_cut;
}

std::optional<int> row_count(std::span<const Value> arguments, const std::vector<bool>& is_cut) {
  std::optional<int> count;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (!is_cut[k]) continue;
    if (count && *count != arguments[k].size()) return std::nullopt;
    count = arguments[k].size();
  }
  return count;
}

std::optional<RowFunction> find_row_function(const checked::Program& program, const Function& whole,
                                             std::span<const Value> arguments) {
  std::optional<RowFunction> best;
  for (const Function& other : program.functions) {
    if (other.name != whole.name || other.argument_count != whole.argument_count) continue;
    std::vector<bool> is_cut;
    for (std::size_t k = 0; k < whole.argument_count; ++k) {
      const bool is_element = is_element_of(other.frame[k].type, whole.frame[k].type);
      if (is_element || other.frame[k].type == whole.frame[k].type) is_cut.push_back(is_element);
    }
    if (is_cut.size() < whole.argument_count || !is_cut[0] || !row_count(arguments, is_cut)) continue;
    if (!best || std::ranges::count(is_cut, true) > std::ranges::count(best->is_cut, true))
      best = {&other, std::move(is_cut)};
  }
  return best;
}

}  // namespace stanc::factors
