// A variable of direct code, and where a machine keeps it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "eval/interpreter.hpp"

namespace stanc::eval::direct {

/// Eight bytes of a machine's memory. A lone int has one, as an integer, and a lone real one, as a Real. A
/// container, which here includes a complex number, has a Value, and cells for the address of its Reals and
/// then for each of its sizes. A tuple has only its fields.
using Cell = std::int64_t;

/// The least and the greatest value that an int can have.
struct IntRange {
  double least = std::numeric_limits<int>::min();
  double greatest = std::numeric_limits<int>::max();
};

struct Variable {
  static constexpr int kUnknown = -1;

  Type type;
  /// One for each axis of its Shape.
  std::vector<int> sizes;
  /// Whether it can hold variables of the AdjointStack.
  bool is_active = false;
  /// Set if its value is known while compiling. It then has no place in the machine.
  std::optional<Value> fixed = {};
  /// Of a tuple. Those of an array of tuples are arrays.
  std::vector<Variable*> fields = {};
  /// Of a lone int that is never assigned to.
  IntRange range = {};
  /// A sum that only ever goes to the target. It reads as zero, and what is assigned to it is added there.
  bool is_part_of_target = false;
  /// An assignment writes to it.
  bool is_assigned = false;
  /// The one expression that reads it may use it up.
  bool is_temporary = false;
  /// Its Reals may be another's too, and are never written to.
  bool is_borrowed = false;
  /// Its Reals are allocated once, with the machine.
  bool is_preallocated = false;
  /// Among the routine's variables, from 1.
  std::size_t number = 0;
  std::uint32_t cell = 0;
  std::uint32_t value = 0;

  bool is_scalar() const { return eval::is_scalar(type); }
  bool is_tuple() const { return type.kind == Kind::Tuple; }
  const Variable& first_part() const { return is_tuple() ? fields.front()->first_part() : *this; }
  std::optional<std::int64_t> fixed_int() const {
    return fixed ? std::optional(static_cast<std::int64_t>(fixed->scalar().constant())) : std::nullopt;
  }
  bool has_known_sizes() const { return std::ranges::find(sizes, kUnknown) == sizes.end(); }
  std::uint32_t size_cell(std::size_t axis) const { return cell + 1 + static_cast<std::uint32_t>(axis); }

  /// Sets a flag here and in the fields.
  void mark(bool Variable::*flag, bool is_set = true) {
    this->*flag = is_set;
    for (Variable* const field : fields) field->mark(flag, is_set);
  }
};

inline std::vector<int> unknown_sizes(const Type& type) {
  return std::vector<int>(type.array_rank + rank_of(type.kind), Variable::kUnknown);
}

inline std::vector<int> sizes_in(const Value& value) { return {value.shape().begin(), value.shape().end()}; }

}  // namespace stanc::eval::direct
