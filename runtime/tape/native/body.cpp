#if defined(__x86_64__)

#include "tape/native/body.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace stanc::native {
namespace {

using namespace Xbyak::util;
using Xbyak::Xmm;

constexpr std::uint32_t kNone = ~std::uint32_t{0};

/// When registers run out it gives up the value whose next use is furthest away.
class BodyEncoder {
 public:
  BodyEncoder(Xbyak::CodeGenerator& out, const Selection& selection, const BodySetting& setting)
      : out_(out),
        selection_(selection),
        setting_(setting),
        values_(selection.operations.size()),
        spill_end_(setting.first_spill) {
    holders_.fill(kNone);
    for (auto index = static_cast<std::uint32_t>(values_.size()); index-- > 0;) {
      const auto operands = selection.operands(selection.operations[index]);
      for (const std::uint32_t operand : operands) later_uses_.push_back(values_[operand].next_use);
      for (const std::uint32_t operand : operands) values_[operand].next_use = index;
    }
  }

  std::uint32_t encode() {
    for (index_ = 0; index_ < values_.size(); ++index_) {
      const Operation& operation = selection_.operations[index_];
      operands_ = selection_.operands(operation);
      locked_ = 0;
      for (std::size_t k = operands_.size(); k-- > 0; later_uses_.pop_back())
        values_[operands_[k]].next_use = later_uses_.back();
      for (const std::uint32_t operand : operands_) lock(values_[operand].reg);
      encode(operation);
      for (const std::uint32_t operand : operands_) release_if_dead(operand);
      release_if_dead(index_);
    }
    return spill_end_;
  }

 private:
  struct Value {
    int reg = -1;
    std::uint32_t next_use = kNone;
    std::optional<Address> address;
    bool is_spilled = false;
  };

  Xmm reg(int index) const { return setting_.is_packed ? Xbyak::Ymm(index) : Xmm(index); }
  void lock(int index) { locked_ |= index < 0 ? 0 : 1U << index; }

  Xbyak::Address memory(Address address, bool is_spill = false) const {
    const Xbyak::RegExp start =
        setting_.bases[static_cast<std::size_t>(address.space)] + std::size_t{8} * address.offset;
    return ptr[setting_.is_indexed && !address.is_uniform() && !is_spill ? start + rax : start];
  }
  Xbyak::Address memory(const Value& value) const { return memory(*value.address, value.is_spilled); }

  void load(const Xmm& to, const Xbyak::Address& from) {
    setting_.is_packed ? out_.vmovupd(to, from) : out_.vmovsd(to, from);
  }
  void store(const Xbyak::Address& to, const Xmm& from) {
    setting_.is_packed ? out_.vmovupd(to, from) : out_.vmovsd(to, from);
  }
  bool needs_broadcast(const Value& value) const { return setting_.is_packed && value.address->is_uniform(); }

  void copy(const Xmm& to, const Value& value) {
    if (value.reg >= 0) return value.reg == to.getIdx() ? void() : out_.vmovapd(to, reg(value.reg));
    needs_broadcast(value) ? out_.vbroadcastsd(Xbyak::Ymm(to.getIdx()), memory(value))
                           : load(to, memory(value));
  }

  void evict(int index) {
    Value& value = values_[std::exchange(holders_[index], kNone)];
    value.reg = -1;
    if (value.address || value.next_use == kNone) return;
    if (free_spills_.empty())
      free_spills_.push_back(std::exchange(spill_end_, spill_end_ + (setting_.is_packed ? 4 : 1)));
    value.address = {Space::Scratch, free_spills_.back()};
    value.is_spilled = true;
    free_spills_.pop_back();
    store(memory(value), reg(index));
  }

  int take_register() {
    int best = -1;
    std::uint64_t furthest = 0;
    for (int index = 0; index < setting_.register_count && furthest != kNone; ++index) {
      if ((locked_ >> index & 1) != 0) continue;
      // A value that is in memory already is cheaper to give up.
      const Value* value = holders_[index] == kNone ? nullptr : &values_[holders_[index]];
      const std::uint64_t distance =
          value == nullptr ? kNone : std::uint64_t{value->next_use - index_} * (value->address ? 3 : 1);
      if (distance >= furthest) {
        furthest = distance;
        best = index;
      }
    }
    if (holders_[best] != kNone) evict(best);
    lock(best);
    return best;
  }

  void hold(int index, std::uint32_t value) {
    if (holders_[index] != kNone) values_[holders_[index]].reg = -1;
    holders_[index] = value;
    values_[value].reg = index;
  }

  void release_if_dead(std::uint32_t index) {
    Value& value = values_[index];
    if (value.next_use != kNone) return;
    if (value.reg >= 0) holders_[std::exchange(value.reg, -1)] = kNone;
    if (std::exchange(value.is_spilled, false)) free_spills_.push_back(value.address->offset);
  }

  Xmm in_register(std::uint32_t index) {
    if (values_[index].reg < 0) {
      const int fresh = take_register();
      copy(reg(fresh), values_[index]);
      hold(fresh, index);
    }
    return reg(values_[index].reg);
  }

  /// Whether an arithmetic instruction can read the value straight from memory.
  bool stays_in_memory(std::uint32_t index) const {
    return values_[index].reg < 0 && !needs_broadcast(values_[index]);
  }
  bool dies_in_register(std::uint32_t index) const {
    return values_[index].reg >= 0 && values_[index].next_use == kNone;
  }

  /// Calls emit(operand) with the value in a register or in memory, and the result's register.
  template <class Emit>
  void with_last_operand(std::uint32_t index, Emit emit) {
    if (stays_in_memory(index)) {
      emit(memory(values_[index]));
    } else {
      emit(in_register(index));
    }
  }

  /// Only once every operand is where the instruction will read it.
  Xmm result_register() {
    const auto dying =
        std::ranges::find_if(operands_, [&](std::uint32_t operand) { return dies_in_register(operand); });
    const int index = dying != operands_.end() ? values_[*dying].reg : take_register();
    hold(index, index_);
    return reg(index);
  }

#define STANC_BY_WIDTH(mnemonic, ...) \
  (setting_.is_packed ? out_.mnemonic##pd(__VA_ARGS__) : out_.mnemonic##sd(__VA_ARGS__))

  void encode_arithmetic(const Operation& operation) {
    auto [a, b, unused] = operation.operands;
    if ((operation.code == Code::Add || operation.code == Code::Mul) && stays_in_memory(a)) std::swap(a, b);
    const Xmm left = in_register(a);
    with_last_operand(b, [&](const Xbyak::Operand& right) {
      const Xmm result = result_register();
      switch (operation.code) {
        case Code::Add:
          return STANC_BY_WIDTH(vadd, result, left, right);
        case Code::Sub:
          return STANC_BY_WIDTH(vsub, result, left, right);
        case Code::Mul:
          return STANC_BY_WIDTH(vmul, result, left, right);
        case Code::Div:
          return STANC_BY_WIDTH(vdiv, result, left, right);
        case Code::Max:
          return STANC_BY_WIDTH(vmax, result, left, right);
        default:
          return STANC_BY_WIDTH(vcmp, result, left, right, operation.immediate);
      }
    });
  }

  void encode_on_registers(const Operation& operation) {
    std::array<Xmm, 3> x;
    for (std::size_t k = 0; k < operands_.size(); ++k) x[k] = in_register(operands_[k]);
    const Xmm result = result_register();
    switch (operation.code) {
      case Code::And:
        return out_.vandpd(result, x[0], x[1]);
      case Code::AndNot:
        return out_.vandnpd(result, x[0], x[1]);
      case Code::Xor:
        return out_.vxorpd(result, x[0], x[1]);
      case Code::Sqrt:
        return setting_.is_packed ? out_.vsqrtpd(result, x[0]) : out_.vsqrtsd(result, x[0], x[0]);
      case Code::Round:
        return out_.vroundpd(result, x[0], operation.immediate);
      default:
        return out_.vblendvpd(result, x[2], x[1], x[0]);
    }
  }

  /// The instruction overwrites one of its operands: the addend (form 231) or a factor (form 213).
  void encode_fused(const Operation& operation) {
    auto [a, b, c] = operation.operands;
    if (stays_in_memory(a)) std::swap(a, b);
    if (!dies_in_register(a) && dies_in_register(b)) std::swap(a, b);
    const Xmm left = in_register(a);
    const Code code = operation.code;
    if (!dies_in_register(c) && dies_in_register(a)) {
      const Xmm right = in_register(b);
      with_last_operand(c, [&](const Xbyak::Operand& addend) {
        code == Code::MulAdd   ? STANC_BY_WIDTH(vfmadd213, left, right, addend)
        : code == Code::MulSub ? STANC_BY_WIDTH(vfmsub213, left, right, addend)
                               : STANC_BY_WIDTH(vfnmadd213, left, right, addend);
      });
      return hold(left.getIdx(), index_);
    }
    with_last_operand(b, [&](const Xbyak::Operand& right) {
      const Xmm result = reg(dies_in_register(c) ? values_[c].reg : take_register());
      copy(result, values_[c]);
      code == Code::MulAdd   ? STANC_BY_WIDTH(vfmadd231, result, left, right)
      : code == Code::MulSub ? STANC_BY_WIDTH(vfmsub231, result, left, right)
                             : STANC_BY_WIDTH(vfnmadd231, result, left, right);
      hold(result.getIdx(), index_);
    });
  }

  void encode_accumulate(const Operation& operation) {
    const bool is_sum = setting_.is_packed && operation.address.is_uniform();
    const std::uint32_t place = is_sum ? setting_.sums[sum_count_++] : kNone;
    const bool is_in_register = place < kRegisterCount;
    const Xbyak::Address address =
        is_sum ? memory({Space::Scratch, place - kRegisterCount}, true) : memory(operation.address);
    std::uint32_t a = operands_.front();
    std::uint32_t b = operands_.back();
    if (stays_in_memory(a)) std::swap(a, b);
    const Xmm left = in_register(a);
    with_last_operand(b, [&](const Xbyak::Operand& right) {
      const Xmm total = reg(is_in_register ? static_cast<int>(place) : take_register());
      if (!is_in_register) load(total, address);
      operands_.size() == 2 ? STANC_BY_WIDTH(vfmadd231, total, left, right)
                            : STANC_BY_WIDTH(vadd, total, total, left);
      if (!is_in_register) store(address, total);
    });
  }

#undef STANC_BY_WIDTH

  /// exp and log take their argument in a register; other functions find theirs on the stack.
  void encode_call(const Operation& operation) {
    using Unary = double (*)(double);
    const Unary direct = operation.function == &primitive_of(Op::Exp)   ? static_cast<Unary>(std::exp)
                         : operation.function == &primitive_of(Op::Log) ? static_cast<Unary>(std::log)
                                                                        : nullptr;
    for (std::size_t k = 0; direct == nullptr && k < operands_.size(); ++k) {
      const Value& value = values_[operands_[k]];
      if (value.reg >= 0) {
        out_.vmovsd(ptr[rsp + 8 * k], reg(value.reg));
      } else {
        out_.mov(rax, memory(value));
        out_.mov(ptr[rsp + 8 * k], rax);
      }
    }
    const Value argument = values_[operands_.front()];
    for (int index = 0; index < kRegisterCount; ++index) {
      if (holders_[index] != kNone) evict(index);
    }
    direct != nullptr ? copy(xmm0, argument) : out_.mov(rdi, rsp);
    out_.mov(rax, direct != nullptr ? reinterpret_cast<std::uintptr_t>(direct)
                                    : reinterpret_cast<std::uintptr_t>(operation.function->evaluate));
    out_.call(rax);
    hold(0, index_);
  }

  void encode(const Operation& operation) {
    if (operation.code == Code::Load) {
      values_[index_].address = operation.address;
    } else if (operation.code == Code::Store) {
      store(memory(operation.address), in_register(operands_.front()));
      if (!values_[operands_.front()].address) values_[operands_.front()].address = operation.address;
    } else if (operation.code == Code::Accumulate) {
      encode_accumulate(operation);
    } else if (operation.code == Code::Call) {
      encode_call(operation);
    } else if (operation.code >= Code::MulAdd) {
      encode_fused(operation);
    } else if (operation.code <= Code::Max || operation.code == Code::Compare) {
      encode_arithmetic(operation);
    } else {
      encode_on_registers(operation);
    }
  }

  Xbyak::CodeGenerator& out_;
  const Selection& selection_;
  BodySetting setting_;
  std::vector<Value> values_;
  /// For each operand of each operation, last first, the operation that uses it next.
  std::vector<std::uint32_t> later_uses_;
  std::array<std::uint32_t, kRegisterCount> holders_;
  std::vector<std::uint32_t> free_spills_;
  std::uint32_t spill_end_;
  std::size_t sum_count_ = 0;
  // Of the operation being encoded.
  std::uint32_t index_ = 0;
  std::span<const std::uint32_t> operands_;
  unsigned locked_ = 0;
};

}  // namespace

std::uint32_t encode_body(Xbyak::CodeGenerator& out, const Selection& selection, const BodySetting& setting) {
  return BodyEncoder(out, selection, setting).encode();
}

}  // namespace stanc::native

#endif
