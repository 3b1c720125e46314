// Writes one copy of a substep's operations, for one lane or for a register of them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "native/vector_assembler.hpp"
#include "tape/native/select.hpp"

namespace stanc::native {

inline Memory doubles_at(Word base, std::uint32_t offset) {
  return {base, static_cast<std::int32_t>(sizeof(double) * offset)};
}

/// Scratch memory past the columns, where values wait whose next use is far off.
class WaitingRoom {
 public:
  explicit WaitingRoom(std::size_t start) : end_(static_cast<std::uint32_t>(start)) {}

  /// `count` doubles, aligned to their size if that is a power of two.
  std::uint32_t take(std::uint32_t count) {
    end_ = (end_ + count - 1) / count * count + count;
    return end_ - count;
  }
  std::uint32_t end() const { return end_; }

 private:
  std::uint32_t end_;
};

/// What the function around a body provides.
struct Surroundings {
  /// Where each Space begins for the first of the present lanes.
  std::array<Word, kSpaceCount> bases;
  /// The start of scratch memory, whatever the lane.
  Word scratch;
  /// For each operation, or for none. A Load's is the value, loaded before the loop. That of an Accumulate
  /// into a scalar holds each lane's sum so far.
  std::span<const std::optional<FloatOrMemory>> across_loop = {};
};

/// asmjit's allocator knows neither which values are in memory already nor which is needed last. So only a
/// value that is needed again soon stays in a virtual register, and any other is read again from memory.
class Body {
 public:
  /// The first `used_lanes` of registers of `lanes`.
  Body(const Selection& selection, WaitingRoom& room, int lanes, int used_lanes);

  /// Writes the operations from the last call's `end` on. Each call can be for another function.
  void write(VectorAssembler& out, const Surroundings& surroundings, std::size_t end);

 private:
  static constexpr std::uint32_t kNever = ~std::uint32_t{0};

  struct Value {
    std::optional<Float> in_register;
    std::optional<Address> address;
    /// Where in the waiting room it is, if it has no address.
    std::optional<std::uint32_t> waits_at;
    bool lasts_through_loop = false;
    std::uint32_t next_use = kNever;
  };

  void write(operation::Load load);
  void write(operation::Store store);
  void write(operation::Accumulate accumulate);
  void write(operation::Call call);
  void write(operation::Select select);
  void write(operation::SelectOrZero select);
  void write(UnaryOp op);
  void write(BinaryOp op);
  void write(FusedOp op);

  Memory memory(Address address) const;
  Memory in_scratch(std::uint32_t offset) const;
  /// Whether its lanes fill a register as they lie.
  bool is_whole(Address address) const;
  Float load(Address address);
  void store(Address address, Float value);

  Float in_register(std::size_t operand);
  /// Whether an instruction should read the operand straight from memory.
  bool stays_in_memory(std::size_t operand) const;
  FloatOrMemory anywhere(std::size_t operand);
  Float compute(BinaryOp op, Float a, FloatOrMemory b);
  /// Of the first two operands.
  Float fused_product(FusedOp op, Float addend);
  /// `total` plus or minus the term of an Accumulate.
  Float accumulated(Float total, bool subtracts);
  /// That term, with zeros in the unused lanes.
  Float masked_term();
  const FloatOrMemory* across_loop() const;

  void set_result(Float result) { values_[index_].in_register = result; }
  bool is_needed_soon(const Value& value) const { return value.next_use < horizon_; }
  void release_unless_needed_soon(Value& value);

  const Selection& selection_;
  WaitingRoom& room_;
  int lanes_;
  int used_lanes_;
  std::vector<Value> values_;
  /// For each of Selection::all_operands, the next later operation that uses it.
  std::vector<std::uint32_t> next_uses_;
  std::vector<std::uint32_t> free_places_;
  std::optional<std::uint32_t> call_arguments_;

  VectorAssembler* out_ = nullptr;
  Surroundings surroundings_;
  // Of the operation being written.
  std::uint32_t index_ = 0;
  std::span<const std::uint32_t> operands_;
  /// The first operation for which no value stays in a register.
  std::size_t horizon_ = 0;
};

}  // namespace stanc::native
