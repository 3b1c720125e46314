// AArch64, whose every processor has NEON.
#include <bit>
#include <stdexcept>
#include <utility>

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
  explicit Aarch64Assembler(int lanes) : lanes_(lanes) { attach(out_); }

  VectorUnit unit() const override { return {lanes_, 32, false}; }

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
    return emit(1, Inst::kIdFmov_v, reg(word(std::bit_cast<std::int64_t>(constant))));
  }

  Float zeros(int lanes) override { return emit(lanes, Inst::kIdMovi_v, asmjit::Imm(0)); }

  void move(Word to, Word from) override {
    out_.mov(reg(to), reg(from));
    mark_as_copy(*out_.cursor());
  }
  void move(Float to, Float from) override {
    lanes_of(to) == 1 ? out_.fmov(reg(to), reg(from)) : out_.mov(bits(to), bits(from));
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
  Float load_float(Memory from) override { return load_lanes(from, 1); }
  void store(Memory to, Word value) override { out_.str(reg(value), address(to, 8)); }
  void store_half(Memory to, Word value) override { out_.str(reg(value).w(), address(to, 4)); }
  void store(Memory to, Float value) override { store_lanes(to, value); }

  Float broadcast(Memory from, int lanes) override {
    const Float value = load_float(from);
    return lanes == 1 ? value : emit(lanes, Inst::kIdDup_v, a64::v(value.id).d(0));
  }
  Float load_lanes(Memory from, int lanes) override {
    const Float result = new_float(lanes);
    out_.ldr(whole(result), address(from, 8 * lanes));
    return result;
  }
  void store_lanes(Memory to, Float value) override {
    out_.str(whole(value), address(to, 8 * lanes_of(value)));
  }
  // Debian 12's asmjit cannot encode prfm.
  void prefetch(Memory /*from*/) override {}

  Float load_first(Memory /*from*/, int /*lanes*/, int /*count*/) override { refuse_masks(); }
  void store_first(Memory /*to*/, Float /*value*/, int /*count*/) override { refuse_masks(); }
  Float keep_first(Float /*value*/, int /*count*/) override { refuse_masks(); }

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
    return emit(lanes_of(a), pick(op, {Inst::kIdFadd_v, Inst::kIdFsub_v, Inst::kIdFmul_v, Inst::kIdFdiv_v}),
                reg(a), reg(b));
  }

  Float compute(BinaryOp op, Float a, Memory b) override {
    return compute(op, a, load_lanes(b, lanes_of(a)));
  }

  Float compute(FusedOp op, Float a, FloatOrMemory b, Float c) override {
    const auto* memory = std::get_if<Memory>(&b);
    const Float factor = memory != nullptr ? load_lanes(*memory, lanes_of(a)) : std::get<Float>(b);
    if (lanes_of(a) == 1)
      return emit(1, pick(op, {Inst::kIdFmadd_v, Inst::kIdFnmsub_v, Inst::kIdFmsub_v}), reg(a), reg(factor),
                  reg(c));
    const Float result = op == FusedOp::MulSub ? compute(UnaryOp::Neg, c) : copy_of(c);
    out_.emit(op == FusedOp::NegMulAdd ? Inst::kIdFmls_v : Inst::kIdFmla_v, reg(result), reg(a), reg(factor));
    return result;
  }

  Float compute(UnaryOp op, Float x) override {
    return emit(
        lanes_of(x),
        pick(op, {Inst::kIdFneg_v, Inst::kIdFabs_v, Inst::kIdFsqrt_v, Inst::kIdFrintm_v, Inst::kIdFrintz_v}),
        reg(x));
  }

  Float select(Relation relation, Float a, Float b, Float if_true, Float if_false) override {
    if (lanes_of(a) == 1)
      return emit(1, Inst::kIdFcsel_v, reg(if_true), reg(if_false), asmjit::Imm(set_flags(relation, a, b)));
    if (relation == Relation::NotEqual) std::swap(if_true, if_false);
    const Float result = compare(relation, a, b);
    out_.bsl(bits(result), bits(if_true), bits(if_false));
    return result;
  }

  Float select_or_zero(Relation relation, Float a, Float b, bool when, Float value) override {
    const Float mask = compare(relation, a, b);
    const Float result = new_float(lanes_of(a));
    out_.emit(when == (relation != Relation::NotEqual) ? Inst::kIdAnd_v : Inst::kIdBic_v, bits(result),
              bits(value), bits(mask));
    return result;
  }

  Float sum_of_lanes(Float x) override { return lanes_of(x) == 1 ? x : emit(1, Inst::kIdFaddp_v, reg(x)); }

  Word to_word(Float x) override {
    const Word result = new_word();
    out_.fcvtzs(reg(result), reg(x));
    return result;
  }
  Float to_float(Word x) override { return emit(1, Inst::kIdScvtf_v, reg(x)); }

 private:
  static constexpr std::int64_t kMostAdded = 4095;

  [[noreturn]] static void refuse_masks() { throw std::logic_error("NEON has no masks"); }

  Float new_float(int lanes) override {
    return {new_register(lanes == 1 ? asmjit::TypeId::kFloat64 : asmjit::TypeId::kFloat64x2)};
  }

  asmjit::InvokeNode* invoke(const void* function, const asmjit::FuncSignature& signature) override {
    asmjit::InvokeNode* node = nullptr;
    out_.invoke(&node, reg(word(reinterpret_cast<std::intptr_t>(function))), signature);
    // Debian 12's asmjit would keep a value in the link register, which the call itself overwrites.
    asmjit::CallConv& convention = node->detail()._callConv;
    convention.setPreservedRegs(asmjit::RegGroup::kGp,
                                convention.preservedRegs(asmjit::RegGroup::kGp) & ~(1U << a64::Gp::kIdLr));
    return node;
  }

  static a64::Gp reg(Word word) { return a64::x(word.id); }
  /// A register as doubles, as bytes, and as loads and stores name it.
  a64::Vec reg(Float x) const { return lanes_of(x) == 1 ? whole(x) : whole(x).d2(); }
  a64::Vec bits(Float x) const { return lanes_of(x) == 1 ? a64::Vec(whole(x).b8()) : whole(x).b16(); }
  a64::Vec whole(Float x) const { return lanes_of(x) == 1 ? a64::Vec(a64::d(x.id)) : a64::v(x.id); }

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

  Float emit(int lanes, asmjit::InstId instruction, const auto&... operands) {
    const Float result = new_float(lanes);
    out_.emit(instruction, reg(result), operands...);
    return result;
  }

  Float copy_of(Float x) {
    const Float result = new_float(lanes_of(x));
    move(result, x);
    return result;
  }

  /// All ones where the relation holds, or for NotEqual where it does not.
  Float compare(Relation relation, Float a, Float b) {
    return emit(lanes_of(a),
                pick(relation, {Inst::kIdFcmgt_v, Inst::kIdFcmge_v, Inst::kIdFcmeq_v, Inst::kIdFcmeq_v}),
                reg(b), reg(a));
  }

  /// Returns the condition under which the relation holds.
  CondCode set_flags(Relation relation, Float a, Float b) {
    out_.fcmp(reg(a), reg(b));
    return pick(relation, {CondCode::kMI, CondCode::kLS, CondCode::kEQ, CondCode::kNE});
  }

  void jump_on(CondCode condition, bool when, Label to) {
    out_.b(when ? condition : a64::negateCond(condition), asmjit::Label(to.id));
  }

  a64::Compiler out_;
  int lanes_;
};

}  // namespace

std::unique_ptr<VectorAssembler> make_aarch64_assembler(int lanes) {
  return std::make_unique<Aarch64Assembler>(lanes);
}

}  // namespace stanc::native
