// What kernels need beyond an Assembler: registers of several doubles, and fused products.
#pragma once

#include <memory>
#include <variant>

#include "native/assembler.hpp"

namespace stanc::native {

/// Memory gives as many lanes as the instruction's other operands have.
using FloatOrMemory = std::variant<Float, Memory>;

/// a × b + c, a × b - c and c - a × b, each rounded once.
enum class FusedOp : std::uint8_t { MulAdd, MulSub, NegMulAdd };

struct VectorUnit {
  /// Of the widest register. Each smaller power of two can be had too.
  int lanes;
  int registers;
  /// Whether a load or store can leave out a register's last lanes.
  bool has_masks;
};

/// Here a Float has one lane or more. move(), compute() and select() work lane by lane, on operands of one
/// width. Only Floats of one lane may live across a call.
class VectorAssembler : public Assembler {
 public:
  /// Uses only what a processor with registers of `most_lanes` has. Null as for an Assembler.
  static std::unique_ptr<VectorAssembler> for_host(int most_lanes);

  virtual VectorUnit unit() const = 0;

  virtual Float zeros(int lanes) = 0;
  virtual Float broadcast(Memory from, int lanes) = 0;
  virtual Float load_lanes(Memory from, int lanes) = 0;
  virtual void store_lanes(Memory to, Float value) = 0;
  /// Asks for memory that will be read soon. The address need not be valid.
  virtual void prefetch(Memory from) = 0;

  /// These three need masks. They touch only the first `count` lanes, and the others come out as zero.
  virtual Float load_first(Memory from, int lanes, int count) = 0;
  virtual void store_first(Memory to, Float value, int count) = 0;
  virtual Float keep_first(Float value, int count) = 0;

  using Assembler::compute;
  virtual Float compute(BinaryOp op, Float a, Memory b) = 0;
  virtual Float compute(FusedOp op, Float a, FloatOrMemory b, Float c) = 0;
  /// `value` where whether the relation holds is `when`, and elsewhere zero.
  virtual Float select_or_zero(Relation relation, Float a, Float b, bool when, Float value) = 0;
  /// Adds the upper half to the lower, until one lane is left.
  virtual Float sum_of_lanes(Float x) = 0;
};

}  // namespace stanc::native
