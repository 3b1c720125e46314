// Instruction selection: from a substep's code to the operations of a VectorAssembler, for any processor and
// any number of lanes.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "native/vector_assembler.hpp"
#include "tape/program.hpp"

namespace stanc::native {

namespace operation {

/// Costs nothing by itself: the value is read where it is used.
struct Load {
  Address from;
};
struct Store {
  Address to;
};
/// memory ± a, or memory ± a × b
struct Accumulate {
  Address to;
  bool subtracts;
};
struct Call {
  const Primitive* function;
};
/// relation(a, b) ? c : d
struct Select {
  Relation relation;
};
/// relation(a, b) == when ? c : 0
struct SelectOrZero {
  Relation relation;
  bool when;
};

}  // namespace operation

/// As with an Instruction, its result is known by its position.
struct Operation {
  using Action = std::variant<operation::Load, operation::Store, operation::Accumulate, operation::Call,
                              operation::Select, operation::SelectOrZero, UnaryOp, BinaryOp, FusedOp>;
  Action action;
  /// Into Selection::all_operands.
  std::uint32_t first_operand;
  std::uint32_t arity;
};

struct Selection {
  std::vector<Operation> operations;
  std::vector<std::uint32_t> all_operands;

  std::span<const std::uint32_t> operands(const Operation& operation) const {
    return std::span(all_operands).subspan(operation.first_operand, operation.arity);
  }
};

/// Fuses products into the free sums that use them, and comparisons into selects. Constants go to `program`.
Selection select_operations(const Substep& substep, TapeProgram& program);

}  // namespace stanc::native
