// x86-64 with AVX2 and FMA, and with the further registers of AVX-512 where it is there.
#include <array>
#include <utility>

#include <asmjit/x86.h>

#include "native/asmjit_assembler.hpp"
#include "native/reuse_registers.hpp"

namespace stanc::native {
namespace {

namespace x86 = asmjit::x86;
using x86::CondCode;
namespace Inst = x86::Inst;

class X86Assembler final : public AsmjitAssembler {
 public:
  explicit X86Assembler(bool has_avx512) : has_avx512_(has_avx512) { attach(out_); }

  Label begin_function(std::span<Word> arguments) override {
    const Label function = AsmjitAssembler::begin_function(arguments);
    out_.func()->frame().setAvxEnabled();
    if (has_avx512_) out_.func()->frame().setAvx512Enabled();
    return function;
  }

  void jump(Label to) override { out_.jmp(asmjit::Label(to.id)); }

  void jump_if(Relation relation, Word a, WordOrConstant b, bool when, Label to) override {
    out_.emit(Inst::kIdCmp, reg(a), operand(b));
    jump_on(pick(relation, {CondCode::kL, CondCode::kLE, CondCode::kE, CondCode::kNE, CondCode::kB}), when,
            to);
  }

  // NaN sets the flags of "below" and "equal", and that of parity.
  void jump_if(Relation relation, Float a, Float b, bool when, Label to) override {
    out_.vucomisd(reg(b), reg(a));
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
    const Float result = new_float();
    out_.vmovsd(reg(result), out_.newDoubleConst(asmjit::ConstPoolScope::kGlobal, constant));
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
  Float load_float(Memory from) override { return emit(Inst::kIdVmovsd, address(from)); }
  void store(Memory to, Word value) override { out_.mov(address(to), reg(value)); }
  void store_half(Memory to, Word value) override { out_.mov(address(to), reg(value).r32()); }
  void store(Memory to, Float value) override { out_.vmovsd(address(to), reg(value)); }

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

  Float compute(BinaryOp op, Float a, Float b) override {
    return emit(
        pick(op, {Inst::kIdVaddsd, Inst::kIdVsubsd, Inst::kIdVmulsd, Inst::kIdVdivsd, Inst::kIdVmaxsd}),
        reg(a), reg(b));
  }

  Float compute(UnaryOp op, Float x) override {
    constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
    switch (op) {
      case UnaryOp::Neg:
        return emit(Inst::kIdVxorpd, reg(x), in_every_lane(kSign));
      case UnaryOp::Abs:
        return emit(Inst::kIdVandpd, reg(x), in_every_lane(~kSign));
      case UnaryOp::Sqrt:
        return emit(Inst::kIdVsqrtsd, reg(x), reg(x));
      default:
        const x86::RoundImm direction = op == UnaryOp::Floor ? x86::RoundImm::kDown : x86::RoundImm::kTrunc;
        return emit(has_avx512_ ? Inst::kIdVrndscalepd : Inst::kIdVroundpd, reg(x),
                    asmjit::Imm(direction | x86::RoundImm::kSuppress));
    }
  }

  Float select(Relation relation, Float a, Float b, Float if_true, Float if_false) override {
    using x86::VCmpImm;
    const asmjit::Imm predicate(pick(
        relation, {VCmpImm::kLT_OQ, VCmpImm::kLE_OQ, VCmpImm::kEQ_OQ, VCmpImm::kNEQ_UQ, VCmpImm::kLT_OQ}));
    if (!has_avx512_) {
      const Float mask = emit(Inst::kIdVcmpsd, reg(a), reg(b), predicate);
      return emit(Inst::kIdVblendvpd, reg(if_false), reg(if_true), reg(mask));
    }
    const x86::KReg mask = out_.newKw();
    out_.vcmpsd(mask, reg(a), reg(b), predicate);
    out_.k(mask);
    return emit(Inst::kIdVblendmpd, reg(if_false), reg(if_true));
  }

  Word to_word(Float x) override {
    const Word result = new_word();
    out_.vcvttsd2si(reg(result), reg(x));
    return result;
  }
  Float to_float(Word x) override { return emit(Inst::kIdVcvtsi2sd, reg(number(0)), reg(x)); }

 private:
  Float new_float() override { return {new_register(asmjit::TypeId::kFloat64x1)}; }

  asmjit::InvokeNode* invoke(const void* function, const asmjit::FuncSignature& signature) override {
    asmjit::InvokeNode* node = nullptr;
    out_.invoke(&node, asmjit::Imm(function), signature);
    return node;
  }

  static x86::Gp reg(Word word) { return x86::gpq(word.id); }
  static x86::Xmm reg(Float number) { return x86::xmm(number.id); }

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
    const std::array lanes{bits, bits};
    return out_.newConst(asmjit::ConstPoolScope::kGlobal, lanes.data(), sizeof lanes);
  }

  Float emit(asmjit::InstId instruction, const auto&... operands) {
    const Float result = new_float();
    out_.emit(instruction, reg(result), operands...);
    return result;
  }

  void jump_on(CondCode condition, bool when, Label to) {
    out_.j(when ? condition : x86::negateCond(condition), asmjit::Label(to.id));
  }

  x86::Compiler out_;
  bool has_avx512_;
};

}  // namespace

std::unique_ptr<Assembler> make_x86_assembler(bool has_avx512) {
  return std::make_unique<X86Assembler>(has_avx512);
}

}  // namespace stanc::native
