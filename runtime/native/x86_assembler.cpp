// x86-64 with AVX2 and FMA, and with the wider registers and masks of AVX-512 if it is to have eight lanes.
#include <array>
#include <bit>
#include <utility>

#include <asmjit/x86.h>

#include "native/asmjit_assembler.hpp"
#include "native/processor.hpp"
#include "native/reuse_registers.hpp"

namespace stanc::native {
namespace {

namespace x86 = asmjit::x86;
using x86::CondCode;
namespace Inst = x86::Inst;

/// An instruction's forms for one lane and for several.
struct Forms {
  asmjit::InstId scalar;
  asmjit::InstId packed;

  asmjit::InstId operator[](int lanes) const { return lanes == 1 ? scalar : packed; }
};

constexpr Forms kMove = {Inst::kIdVmovsd, Inst::kIdVmovupd};
constexpr Forms kCompare = {Inst::kIdVcmpsd, Inst::kIdVcmppd};
constexpr Forms kBinary[] = {{Inst::kIdVaddsd, Inst::kIdVaddpd},
                             {Inst::kIdVsubsd, Inst::kIdVsubpd},
                             {Inst::kIdVmulsd, Inst::kIdVmulpd},
                             {Inst::kIdVdivsd, Inst::kIdVdivpd},
                             {Inst::kIdVmaxsd, Inst::kIdVmaxpd}};
constexpr Forms kFused[] = {{Inst::kIdVfmadd231sd, Inst::kIdVfmadd231pd},
                            {Inst::kIdVfmsub231sd, Inst::kIdVfmsub231pd},
                            {Inst::kIdVfnmadd231sd, Inst::kIdVfnmadd231pd}};

/// The predicate that is true where whether the relation holds is `when`.
asmjit::Imm predicate(Relation relation, bool when) {
  using enum x86::VCmpImm;
  return when ? pick(relation, {kLT_OQ, kLE_OQ, kEQ_OQ, kNEQ_UQ})
              : pick(relation, {kNLT_UQ, kNLE_UQ, kNEQ_UQ, kEQ_OQ});
}

class X86Assembler final : public AsmjitAssembler {
 public:
  explicit X86Assembler(int lanes) : lanes_(lanes), has_avx512_(lanes == 8) { attach(out_); }

  VectorUnit unit() const override { return {lanes_, has_avx512_ ? 32 : 16, has_avx512_}; }

  Label begin_function(std::span<Word> arguments) override {
    const Label function = AsmjitAssembler::begin_function(arguments);
    out_.func()->frame().setAvxEnabled();
    if (has_avx512_) out_.func()->frame().setAvx512Enabled();
    masks_of_first_ = {};
    return function;
  }

  void place(Label label) override {
    AsmjitAssembler::place(label);
    masks_of_first_ = {};
  }

  void jump(Label to) override { out_.jmp(asmjit::Label(to.id)); }

  void jump_if(Relation relation, Word a, WordOrConstant b, bool when, Label to) override {
    out_.emit(Inst::kIdCmp, reg(a), operand(b));
    jump_on(pick(relation, {CondCode::kL, CondCode::kLE, CondCode::kE, CondCode::kNE, CondCode::kB}), when,
            to);
  }

  // NaN sets the flags of "below" and "equal", and that of parity.
  void jump_if(Relation relation, Float a, Float b, bool when, Label to) override {
    out_.emit(Inst::kIdVucomisd, reg(b), reg(a));
    if (relation != Relation::Equal && relation != Relation::NotEqual)
      return jump_on(relation == Relation::LessEqual ? CondCode::kAE : CondCode::kA, when, to);
    const bool jumps_if_equal = when == (relation == Relation::Equal);
    const Label unordered = jumps_if_equal ? new_label() : to;
    jump_on(CondCode::kP, true, unordered);
    jump_on(CondCode::kE, jumps_if_equal, to);
    if (jumps_if_equal) place(unordered);
  }

  Word word(std::int64_t constant) override {
    const Word result = new_word();
    out_.mov(reg(result), constant);
    return result;
  }

  Float number(double constant) override {
    return emit(1, Inst::kIdVmovsd, out_.newDoubleConst(asmjit::ConstPoolScope::kGlobal, constant));
  }

  Float zeros(int lanes) override {
    const Float result = new_float(lanes);
    out_.vxorpd(reg(result), reg(result), reg(result));
    return result;
  }

  void move(Word to, Word from) override {
    out_.mov(reg(to), reg(from));
    mark_as_copy(*out_.cursor());
  }
  void move(Float to, Float from) override {
    out_.vmovapd(reg(to), reg(from));
    mark_as_copy(*out_.cursor());
  }

  Word load_word(Memory from) override {
    const Word result = new_word();
    out_.mov(reg(result), address(from));
    return result;
  }
  Word load_half(Memory from) override {
    const Word result = new_word();
    out_.mov(reg(result).r32(), address(from));
    return result;
  }
  Float load_float(Memory from) override { return load_lanes(from, 1); }
  void store(Memory to, Word value) override { out_.mov(address(to), reg(value)); }
  void store_half(Memory to, Word value) override { out_.mov(address(to), reg(value).r32()); }
  void store(Memory to, Float value) override { store_lanes(to, value); }

  Float broadcast(Memory from, int lanes) override {
    return emit(lanes,
                lanes == 1   ? Inst::kIdVmovsd
                : lanes == 2 ? Inst::kIdVmovddup
                             : Inst::kIdVbroadcastsd,
                address(from));
  }
  Float load_lanes(Memory from, int lanes) override { return emit(lanes, kMove[lanes], address(from)); }
  void store_lanes(Memory to, Float value) override {
    out_.emit(kMove[lanes_of(value)], address(to), reg(value));
  }
  void prefetch(Memory from) override { out_.prefetcht1(address(from)); }

  Float load_first(Memory from, int lanes, int count) override {
    out_.k(mask_of_first(count)).z();
    return emit(lanes, Inst::kIdVmovupd, address(from));
  }
  void store_first(Memory to, Float value, int count) override {
    out_.k(mask_of_first(count)).emit(Inst::kIdVmovupd, address(to), reg(value));
  }
  Float keep_first(Float value, int count) override { return masked(mask_of_first(count), value); }

  Word compute(WordOp op, Word a, WordOrConstant b) override {
    const asmjit::Operand right = op == WordOp::Divide ? reg(in_register(b)) : operand(b);
    const Word result = new_word();
    move(result, a);
    if (op == WordOp::Divide) {
      const Word high = new_word();
      out_.cqo(reg(high), reg(result));
      out_.emit(Inst::kIdIdiv, reg(high), reg(result), right);
    } else if (op == WordOp::Mul && right.isImm()) {
      out_.emit(Inst::kIdImul, reg(result), reg(result), right);
    } else if (op == WordOp::ShiftRight && right.isReg()) {
      out_.shr(reg(result), right.as<x86::Gp>().r8());
    } else {
      out_.emit(
          pick(op, {Inst::kIdAdd, Inst::kIdSub, Inst::kIdImul, Inst::kIdIdiv, Inst::kIdOr, Inst::kIdShr}),
          reg(result), right);
    }
    return result;
  }

  Float compute(BinaryOp op, Float a, Float b) override { return emit_on(a, pick(op, kBinary), reg(b)); }
  Float compute(BinaryOp op, Float a, Memory b) override { return emit_on(a, pick(op, kBinary), address(b)); }

  Float compute(FusedOp op, Float a, FloatOrMemory b, Float c) override {
    const Float result = new_float(lanes_of(a));
    move(result, c);
    const auto* memory = std::get_if<Memory>(&b);
    out_.emit(pick(op, kFused)[lanes_of(a)], reg(result), reg(a),
              memory != nullptr ? asmjit::Operand(address(*memory)) : reg(std::get<Float>(b)));
    return result;
  }

  Float compute(UnaryOp op, Float x) override {
    constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
    const int lanes = lanes_of(x);
    switch (op) {
      case UnaryOp::Neg:
        return emit(lanes, Inst::kIdVxorpd, reg(x), in_every_lane(kSign));
      case UnaryOp::Abs:
        return emit(lanes, Inst::kIdVandpd, reg(x), in_every_lane(~kSign));
      case UnaryOp::Sqrt:
        return lanes == 1 ? emit(1, Inst::kIdVsqrtsd, reg(x), reg(x)) : emit(lanes, Inst::kIdVsqrtpd, reg(x));
      default:
        const x86::RoundImm direction = op == UnaryOp::Floor ? x86::RoundImm::kDown : x86::RoundImm::kTrunc;
        return emit(lanes, has_avx512_ ? Inst::kIdVrndscalepd : Inst::kIdVroundpd, reg(x),
                    asmjit::Imm(direction | x86::RoundImm::kSuppress));
    }
  }

  Float select(Relation relation, Float a, Float b, Float if_true, Float if_false) override {
    if (!compares_into_mask(a)) {
      const Float mask = emit_on(a, kCompare, reg(b), predicate(relation, true));
      return emit(lanes_of(a), Inst::kIdVblendvpd, reg(if_false), reg(if_true), reg(mask));
    }
    out_.k(mask_where(relation, a, b, true));
    return emit(lanes_of(a), Inst::kIdVblendmpd, reg(if_false), reg(if_true));
  }

  Float select_or_zero(Relation relation, Float a, Float b, bool when, Float value) override {
    if (compares_into_mask(a)) return masked(mask_where(relation, a, b, when), value);
    const Float mask = emit_on(a, kCompare, reg(b), predicate(relation, when));
    return emit(lanes_of(a), Inst::kIdVandpd, reg(mask), reg(value));
  }

  Float sum_of_lanes(Float x) override {
    for (int half = lanes_of(x) / 2; half > 0; half /= 2) {
      const asmjit::InstId extract = half == 4     ? Inst::kIdVextractf64x4
                                     : has_avx512_ ? Inst::kIdVextractf64x2
                                                   : Inst::kIdVextractf128;
      const Float upper = half == 1 ? emit(1, Inst::kIdVunpckhpd, reg(x), reg(x))
                                    : emit(half, extract, reg(x), asmjit::Imm(1));
      x = emit_on(upper, pick(BinaryOp::Add, kBinary), reg(x, half));
    }
    return x;
  }

  Word to_word(Float x) override {
    const Word result = new_word();
    out_.emit(Inst::kIdVcvttsd2si, reg(result), reg(x));
    return result;
  }
  Float to_float(Word x) override { return emit(1, Inst::kIdVcvtsi2sd, reg(zeros(1)), reg(x)); }

 private:
  Float new_float(int lanes) override {
    using enum asmjit::TypeId;
    // Dirty upper lanes would slow any SSE code that runs next.
    if (lanes > 2) out_.func()->frame().setAvxCleanup();
    return {new_register(
        pick(std::countr_zero<unsigned>(lanes), {kFloat64x1, kFloat64x2, kFloat64x4, kFloat64x8}))};
  }

  asmjit::InvokeNode* invoke(const void* function, const asmjit::FuncSignature& signature) override {
    asmjit::InvokeNode* node = nullptr;
    out_.invoke(&node, asmjit::Imm(function), signature);
    return node;
  }

  static x86::Gp reg(Word word) { return x86::gpq(word.id); }
  static x86::Vec reg(Float x, int lanes) {
    return lanes == 8 ? x86::Vec(x86::zmm(x.id)) : lanes == 4 ? x86::Vec(x86::ymm(x.id)) : x86::xmm(x.id);
  }
  x86::Vec reg(Float x) const { return reg(x, lanes_of(x)); }

  static x86::Mem address(Memory memory) {
    return memory.index ? x86::ptr(reg(memory.base), reg(*memory.index), 3, memory.offset)
                        : x86::ptr(reg(memory.base), memory.offset);
  }

  asmjit::Operand operand(WordOrConstant value) {
    const auto* constant = std::get_if<std::int64_t>(&value);
    if (constant != nullptr && std::in_range<std::int32_t>(*constant)) return asmjit::Imm(*constant);
    return reg(in_register(value));
  }

  x86::Mem in_every_lane(std::uint64_t bits) {
    std::array<std::uint64_t, kMostLanes> lanes;
    lanes.fill(bits);
    return out_.newConst(asmjit::ConstPoolScope::kGlobal, lanes.data(), sizeof lanes);
  }

  Float emit(int lanes, asmjit::InstId instruction, const auto&... operands) {
    const Float result = new_float(lanes);
    out_.emit(instruction, reg(result, lanes), operands...);
    return result;
  }

  /// In the form for the width of its first operand.
  Float emit_on(Float first, Forms forms, const auto&... others) {
    const int lanes = lanes_of(first);
    return emit(lanes, forms[lanes], reg(first, lanes), others...);
  }

  /// Narrower comparisons have a form that gives a vector, and a shorter latency.
  bool compares_into_mask(Float x) const { return lanes_of(x) == 8; }

  x86::KReg mask_where(Relation relation, Float a, Float b, bool when) {
    const x86::KReg mask = out_.newKw();
    out_.emit(kCompare[lanes_of(a)], mask, reg(a), reg(b), predicate(relation, when));
    return mask;
  }

  /// Made again after each label, so that it is set on every path.
  x86::KReg mask_of_first(int count) {
    x86::KReg& mask = masks_of_first_[count];
    if (!mask.isValid()) {
      mask = out_.newKw();
      out_.kmovw(mask, reg(word((1 << count) - 1)).r32());
    }
    return mask;
  }

  Float masked(const x86::KReg& mask, Float value) {
    out_.k(mask).z();
    return emit(lanes_of(value), Inst::kIdVblendmpd, reg(value), reg(value));
  }

  void jump_on(CondCode condition, bool when, Label to) {
    out_.j(when ? condition : x86::negateCond(condition), asmjit::Label(to.id));
  }

  x86::Compiler out_;
  int lanes_;
  bool has_avx512_;
  std::array<x86::KReg, kMostLanes + 1> masks_of_first_ = {};
};

}  // namespace

std::unique_ptr<VectorAssembler> make_x86_assembler(int lanes) {
  return std::make_unique<X86Assembler>(lanes);
}

}  // namespace stanc::native
