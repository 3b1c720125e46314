// Instruction selection: from a pass's code to the operations that AVX2 has, still on unlimited registers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tape/program.hpp"

namespace stanc::native {

enum class Code : std::uint8_t {
  /// Emits nothing: the value is read where it is used.
  Load,
  Store,
  /// memory += a, or memory += a × b
  Accumulate,
  Call,
  Add,
  Sub,
  Mul,
  Div,
  Max,
  And,
  AndNot,
  Xor,
  /// All ones where the predicate holds.
  Compare,
  Sqrt,
  Round,
  /// a ? b : c
  Blend,
  /// a × b + c
  MulAdd,
  /// a × b - c
  MulSub,
  /// c - a × b
  NegMulAdd,
};

struct Operation {
  Code code;
  std::uint8_t arity = 0;
  /// The predicate of a Compare, or the mode of a Round.
  std::uint8_t immediate = 0;
  /// As in Instruction.
  std::array<std::uint32_t, 3> operands = {};
  Address address = {};
  const Primitive* function = nullptr;
};

struct Selection {
  std::vector<Operation> operations;
  std::vector<std::uint32_t> long_arguments;

  std::span<const std::uint32_t> operands(const Operation& operation) const {
    if (operation.arity <= 3) return {operation.operands.data(), operation.arity};
    return {&long_arguments[operation.operands[0]], operation.arity};
  }
};

/// Fuses products into the free sums that use them, and keeps comparisons as masks. Constants go to
/// `program`.
Selection select_operations(const Pass& pass, Program& program);

}  // namespace stanc::native
