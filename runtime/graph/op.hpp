// The operations that a graph node can hold.
#pragma once

#include <cstdint>

#include "graph/primitive.hpp"

namespace stanc {

enum class Op : std::uint8_t {
  // Single instructions.
  Add,
  Sub,
  Mul,
  Div,
  Neg,
  Square,
  Sqrt,
  Abs,
  Select,
  // Single instructions with no derivative.
  Floor,
  Trunc,
  Less,
  LessEqual,
  Equal,
  NotEqual,
  /// a > b ? a : b, for shifts that cancel, as in log_sum_exp.
  Larger,
  // Functions that the optimiser understands.
  Exp,
  Log,
  Log1p,
  Log1pExp,
  InvLogit,
  LogSumExp,
  Pow,
  /// The same where the base cannot be negative and rounding does not matter.
  NonNegativePow,
  /// Any other Primitive.
  Call,
  /// Σ coefficient × operand.
  Linear,
  Input,
  /// Its operands are a guard, then the block's inputs. Its Output nodes follow it directly.
  Block,
  Output,
};

constexpr bool is_instruction(Op op) { return op <= Op::Larger; }
constexpr bool is_comparison(Op op) { return op >= Op::Less && op <= Op::NotEqual; }
constexpr bool has_no_derivative(Op op) { return op >= Op::Floor && op <= Op::Larger; }

/// The value and derivative of an operation before Op::Call.
const Primitive& primitive_of(Op op);

/// Folds or records an operation before Op::Call.
Real apply(Op op, Reals operands);

Real larger(Real a, Real b);
/// a - b, but 0 for equal infinities.
Real log_sum_exp_gap(Real a, Real b);

}  // namespace stanc
