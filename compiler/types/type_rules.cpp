#include "types/type_rules.hpp"

#include <algorithm>

namespace stanc::checker {
namespace {

std::optional<int> kind_promotion_cost(Kind from, Kind to) {
  if (from == to) return 0;
  if (from < to && to <= Kind::Complex) return static_cast<int>(to) - static_cast<int>(from);
  const bool to_complex = (from == Kind::Vector && to == Kind::ComplexVector) ||
                          (from == Kind::RowVector && to == Kind::ComplexRowVector) ||
                          (from == Kind::Matrix && to == Kind::ComplexMatrix);
  return to_complex ? std::optional(1) : std::nullopt;
}

bool same_structure(const Type& a, const Type& b) {
  return a.array_rank == b.array_rank && a.fields.size() == b.fields.size();
}

}  // namespace

Kind scalar_kind(Kind kind) {
  if (rank_of(kind) == 0) return kind;
  return is_complex(kind) ? Kind::Complex : Kind::Real;
}

bool is_discrete(const Type& type) {
  return type.kind == Kind::Tuple ? std::ranges::all_of(type.fields, is_discrete) : type.kind == Kind::Int;
}

bool contains_int(const Type& type) {
  return type.kind == Kind::Int || std::ranges::any_of(type.fields, contains_int);
}

std::optional<int> promotion_cost(const Type& from, const Type& to) {
  if (!same_structure(from, to)) return std::nullopt;
  std::optional<int> total = kind_promotion_cost(from.kind, to.kind);
  for (std::size_t k = 0; total && k < from.fields.size(); ++k) {
    const std::optional<int> cost = promotion_cost(from.fields[k], to.fields[k]);
    if (!cost) return std::nullopt;
    *total += *cost;
  }
  return total;
}

std::optional<Type> common_type(const Type& a, const Type& b) {
  const Kind kind = std::max(a.kind, b.kind);
  if (!same_structure(a, b) || !kind_promotion_cost(std::min(a.kind, b.kind), kind)) return std::nullopt;
  Type common{kind, a.array_rank};
  for (std::size_t k = 0; k < a.fields.size(); ++k) {
    std::optional<Type> field = common_type(a.fields[k], b.fields[k]);
    if (!field) return std::nullopt;
    common.fields.push_back(std::move(*field));
  }
  return common;
}

std::string with_article(const Type& type) {
  if (is_lone(type, Kind::Complex)) return "a complex number";
  return (type.array_rank > 0 || type.kind == Kind::Int ? "an " : "a ") + to_string(type);
}

std::string type_list(std::span<const Type> types) {
  std::string text = "(";
  for (const Type& type : types) text.append(&type == types.data() ? "" : ", ").append(to_string(type));
  return text + ")";
}

Suffix suffix_of(std::string_view name) {
  const std::string_view ending = name.substr(stem(name).size());
  if (ending == "_rng") return Suffix::Rng;
  if (ending == "_lp") return Suffix::Lp;
  if (ending == "_jacobian") return Suffix::Jacobian;
  if (ending == "_lpdf" || ending == "_lpmf") return Suffix::Density;
  if (ending == "_lupdf" || ending == "_lupmf") return Suffix::Unnormalised;
  if (ending == "_cdf" || ending == "_lcdf" || ending == "_lccdf") return Suffix::Cumulative;
  return Suffix::None;
}

std::string normalised(std::string_view name) {
  if (suffix_of(name) != Suffix::Unnormalised) return std::string(name);
  return std::string(stem(name)) + (name.ends_with("df") ? "_lpdf" : "_lpmf");
}

}  // namespace stanc::checker
