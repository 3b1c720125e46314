// AArch64, whose every processor has NEON.
#include <bit>

#include <asmjit/arm/a64compiler.h>

#include "native/asmjit_assembler.hpp"
#include "native/reuse_registers.hpp"

namespace stanc::native {
namespace {

namespace a64 = asmjit::a64;
using a64::CondCode;
using a64::Inst;

class Aarch64Assembler final : public AsmjitAssembler {
 public:
  Aarch64Assembler() { attach(out_); }

  void jump(Label to) override { out_.b(asmjit::Label(to.id)); }

  void jump_if(Relation relation, Word a, WordOrConstant b, bool when, Label to) override {
    out_.emit(Inst::kIdCmp, reg(a), operand(b, kMostAdded));
    jump_on(pick(relation, {CondCode::kLT, CondCode::kLE, CondCode::kEQ, CondCode::kNE, CondCode::kLO}), when,
            to);
  }

  void jump_if(Relation relation, Float a, Float b, bool when, Label to) override {
    jump_on(set_flags(relation, a, b), when, to);
  }

  Word word(std::int64_t constant) override {
    const Word result = new_word();
    out_.mov(reg(result), constant);
    return result;
  }

  // A pool of constants could lie beyond the reach of a load.
  Float number(double constant) override {
    return emit(Inst::kIdFmov_v, reg(word(std::bit_cast<std::int64_t>(constant))));
  }

  void move(Word to, Word from) override {
    out_.mov(reg(to), reg(from));
    mark_as_copy(*out_.cursor());
  }
  void move(Float to, Float from) override {
    out_.fmov(reg(to), reg(from));
    mark_as_copy(*out_.cursor());
  }

  Word load_word(Memory from) override {
    const Word result = new_word();
    out_.ldr(reg(result), address(from, 8));
    return result;
  }
  Word load_half(Memory from) override {
    const Word result = new_word();
    out_.ldr(reg(result).w(), address(from, 4));
    return result;
  }
  Float load_float(Memory from) override { return emit(Inst::kIdLdr_v, address(from, 8)); }
  void store(Memory to, Word value) override { out_.str(reg(value), address(to, 8)); }
  void store_half(Memory to, Word value) override { out_.str(reg(value).w(), address(to, 4)); }
  void store(Memory to, Float value) override { out_.str(reg(value), address(to, 8)); }

  Word compute(WordOp op, Word a, WordOrConstant b) override {
    const asmjit::Operand right =
        operand(b, pick<std::int64_t>(op, {kMostAdded, kMostAdded, -1, -1, -1, 63}));
    const Word result = new_word();
    out_.emit(pick(op, {Inst::kIdAdd, Inst::kIdSub, Inst::kIdMul, Inst::kIdSdiv, Inst::kIdOrr, Inst::kIdLsr}),
              reg(result), reg(a), right);
    return result;
  }

  Float compute(BinaryOp op, Float a, Float b) override {
    // fmax treats NaN and zeros otherwise.
    if (op == BinaryOp::Larger) return select(Relation::Less, b, a, a, b);
    return emit(pick(op, {Inst::kIdFadd_v, Inst::kIdFsub_v, Inst::kIdFmul_v, Inst::kIdFdiv_v}), reg(a),
                reg(b));
  }

  Float compute(UnaryOp op, Float x) override {
    return emit(
        pick(op, {Inst::kIdFneg_v, Inst::kIdFabs_v, Inst::kIdFsqrt_v, Inst::kIdFrintm_v, Inst::kIdFrintz_v}),
        reg(x));
  }

  Float select(Relation relation, Float a, Float b, Float if_true, Float if_false) override {
    const CondCode condition = set_flags(relation, a, b);
    return emit(Inst::kIdFcsel_v, reg(if_true), reg(if_false), asmjit::Imm(condition));
  }

  Word to_word(Float x) override {
    const Word result = new_word();
    out_.fcvtzs(reg(result), reg(x));
    return result;
  }
  Float to_float(Word x) override { return emit(Inst::kIdScvtf_v, reg(x)); }

 private:
  static constexpr std::int64_t kMostAdded = 4095;

  Float new_float() override { return {new_register(asmjit::TypeId::kFloat64)}; }

  asmjit::InvokeNode* invoke(const void* function, const asmjit::FuncSignature& signature) override {
    asmjit::InvokeNode* node = nullptr;
    out_.invoke(&node, reg(word(reinterpret_cast<std::intptr_t>(function))), signature);
    return node;
  }

  static a64::Gp reg(Word word) { return a64::x(word.id); }
  static a64::Vec reg(Float number) { return a64::d(number.id); }

  /// A load or store of `bytes` takes an index that steps by as many, or a small multiple of them.
  a64::Mem address(Memory memory, std::int32_t bytes) {
    Word base = memory.base;
    if (memory.index && memory.offset == 0 && bytes == 8)
      return a64::ptr(reg(base), reg(*memory.index), a64::lsl(3));
    if (memory.index) {
      base = new_word();
      out_.add(reg(base), reg(memory.base), reg(*memory.index), a64::lsl(3));
    }
    if (memory.offset >= 0 && memory.offset % bytes == 0 && memory.offset / bytes <= kMostAdded)
      return a64::ptr(reg(base), memory.offset);
    return a64::ptr(reg(base), reg(word(memory.offset)));
  }

  asmjit::Operand operand(WordOrConstant value, std::int64_t largest_immediate) {
    const auto* constant = std::get_if<std::int64_t>(&value);
    if (constant != nullptr && *constant >= 0 && *constant <= largest_immediate)
      return asmjit::Imm(*constant);
    return reg(in_register(value));
  }

  Float emit(asmjit::InstId instruction, const auto&... operands) {
    const Float result = new_float();
    out_.emit(instruction, reg(result), operands...);
    return result;
  }

  /// Returns the condition under which the relation holds.
  CondCode set_flags(Relation relation, Float a, Float b) {
    out_.fcmp(reg(a), reg(b));
    return pick(relation, {CondCode::kMI, CondCode::kLS, CondCode::kEQ, CondCode::kNE, CondCode::kMI});
  }

  void jump_on(CondCode condition, bool when, Label to) {
    out_.b(when ? condition : a64::negateCond(condition), asmjit::Label(to.id));
  }

  a64::Compiler out_;
};

}  // namespace

std::unique_ptr<Assembler> make_aarch64_assembler() { return std::make_unique<Aarch64Assembler>(); }

}  // namespace stanc::native
