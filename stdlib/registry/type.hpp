#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/value.hpp"

namespace stanc {

/// A Stan type without sizes or constraints.
struct Type {
  Kind kind = Kind::Real;
  int array_rank = 0;
  /// Of a tuple.
  std::vector<Type> fields = {};

  friend bool operator==(const Type&, const Type&) = default;
};

/// As Stan spells it: "array[,] vector", "tuple(int, real)".
std::string to_string(const Type& type);
/// The inverse of to_string().
Type parse_type(std::string_view text);
Type type_of(const Value& value);

/// Converts int to real and real to complex, through arrays and tuples.
Value promote(const Value& value, const Type& to);

}  // namespace stanc
