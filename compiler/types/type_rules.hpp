// Relations between types, and what a function's suffix means.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "registry/type.hpp"

namespace stanc::checker {

inline bool is_lone(const Type& type, Kind kind) { return type.array_rank == 0 && type.kind == kind; }
inline bool is_int(const Type& type) { return is_lone(type, Kind::Int); }
inline bool is_int_or_real(const Type& type) { return is_int(type) || is_lone(type, Kind::Real); }
inline int dimension_count(const Type& type) { return type.array_rank + rank_of(type.kind); }
/// Real or Complex for a vector or matrix; any other kind is its own.
Kind scalar_kind(Kind kind);

/// Holds nothing but ints.
bool is_discrete(const Type& type);
bool contains_int(const Type& type);

/// The number of steps along int, real, complex that take `from` to `to`; nothing if none do.
std::optional<int> promotion_cost(const Type& from, const Type& to);
/// The least type to which both can be promoted.
std::optional<Type> common_type(const Type& a, const Type& b);

/// "an int", "a vector"
std::string with_article(const Type& type);
/// "(int, vector)"
std::string type_list(std::span<const Type> types);

enum class Suffix : std::uint8_t {
  None,
  Rng,
  Lp,
  Jacobian,
  /// _lpdf and _lpmf
  Density,
  /// _lupdf and _lupmf
  Unnormalised,
  /// _cdf, _lcdf and _lccdf
  Cumulative,
};

Suffix suffix_of(std::string_view name);
/// Whether calls separate the first argument with a bar.
inline bool is_probability(Suffix suffix) { return suffix >= Suffix::Density; }
/// The name up to its last underscore.
inline std::string_view stem(std::string_view name) { return name.substr(0, name.rfind('_')); }
/// Turns _lupdf into _lpdf and _lupmf into _lpmf.
std::string normalised(std::string_view name);

}  // namespace stanc::checker
