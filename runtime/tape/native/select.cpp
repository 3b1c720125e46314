#include "tape/native/select.hpp"

#include <algorithm>
#include <initializer_list>
#include <map>

namespace stanc::native {
namespace {

constexpr std::uint32_t kNone = ~std::uint32_t{0};

// Intel's encodings. "Not equal" holds for NaN, and the others do not.
constexpr std::uint8_t kEqual = 0x00;
constexpr std::uint8_t kNotEqual = 0x04;
constexpr std::uint8_t kLess = 0x11;
constexpr std::uint8_t kLessEqual = 0x12;
constexpr std::uint8_t kRoundDown = 0x09;
constexpr std::uint8_t kRoundToZero = 0x0B;

bool is(const Instruction& instruction, Op op) {
  return instruction.kind == Instruction::Kind::Compute && instruction.op == op;
}

class Selector {
 public:
  Selector(const Pass& pass, Program& program)
      : pass_(pass), program_(program), values_(pass.code.size(), kNone), masks_(values_) {
    // A product whose one user is a free sum is left for that sum to absorb.
    std::vector<std::uint32_t> uses(pass.code.size());
    for (const Instruction& instruction : pass.code) {
      const bool is_sum = instruction.kind == Instruction::Kind::Accumulate || is(instruction, Op::Add) ||
                          is(instruction, Op::Sub);
      const bool absorbs = is_sum && instruction.role != Instruction::Role::AsWritten;
      for (const std::uint32_t operand : pass.operands(instruction)) uses[operand] += absorbs ? 1 : 2;
    }
    selection_.operations.reserve(pass.code.size());
    for (std::uint32_t index = 0; index < pass.code.size(); ++index) {
      if (uses[index] != 1 || !(is(pass.code[index], Op::Mul) || is(pass.code[index], Op::Square)))
        translate(index);
    }
  }

  Selection take() { return std::move(selection_); }

 private:
  std::uint32_t add(Code code, std::initializer_list<std::uint32_t> operands, std::uint8_t immediate = 0,
                    Address address = {}) {
    Operation operation{code, static_cast<std::uint8_t>(operands.size()), immediate, {}, address};
    std::ranges::copy(operands, operation.operands.begin());
    selection_.operations.push_back(operation);
    return static_cast<std::uint32_t>(selection_.operations.size() - 1);
  }

  std::uint32_t constant(double value) {
    const auto [entry, is_new] = constants_.try_emplace(Real(value).bits());
    if (is_new) entry->second = add(Code::Load, {}, 0, program_.constant(value));
    return entry->second;
  }

  bool is_zero(std::uint32_t index) const {
    const Instruction& instruction = pass_.code[index];
    return instruction.kind == Instruction::Kind::Load && instruction.address.space == Space::Constant &&
           Real(program_.constants[instruction.address.offset]).bits() == 0;
  }

  std::uint32_t value(std::uint32_t index) {
    if (values_[index] == kNone && masks_[index] != kNone)
      values_[index] = add(Code::And, {masks_[index], constant(1)});
    if (values_[index] == kNone) translate(index);
    return values_[index];
  }

  std::uint32_t mask(std::uint32_t index) {
    if (masks_[index] == kNone) masks_[index] = add(Code::Compare, {value(index), constant(0)}, kNotEqual);
    return masks_[index];
  }

  bool is_pending_product(std::uint32_t index) const {
    return values_[index] == kNone && masks_[index] == kNone;
  }
  std::uint32_t left_factor(std::uint32_t product) {
    return value(pass_.operands(pass_.code[product]).front());
  }
  std::uint32_t right_factor(std::uint32_t product) {
    return value(pass_.operands(pass_.code[product]).back());
  }

  std::uint32_t sum(std::uint32_t a, std::uint32_t b, bool subtracts) {
    if (is_pending_product(b)) {
      return add(subtracts ? Code::NegMulAdd : Code::MulAdd, {left_factor(b), right_factor(b), value(a)});
    }
    if (is_pending_product(a))
      return add(subtracts ? Code::MulSub : Code::MulAdd, {left_factor(a), right_factor(a), value(b)});
    return add(subtracts ? Code::Sub : Code::Add, {value(a), value(b)});
  }

  std::uint32_t compute(Op op, std::uint32_t a, std::uint32_t b, std::uint32_t c) {
    switch (op) {
      case Op::Add:
      case Op::Sub:
        return sum(a, b, op == Op::Sub);
      case Op::Mul:
        return add(Code::Mul, {value(a), value(b)});
      case Op::Square:
        return add(Code::Mul, {value(a), value(a)});
      case Op::Div:
        return add(Code::Div, {value(a), value(b)});
      case Op::Larger:
        return add(Code::Max, {value(a), value(b)});
      case Op::Neg:
        return add(Code::Xor, {value(a), constant(-0.0)});
      case Op::Abs:
        return add(Code::AndNot, {constant(-0.0), value(a)});
      case Op::Sqrt:
        return add(Code::Sqrt, {value(a)});
      case Op::Floor:
      case Op::Trunc:
        return add(Code::Round, {value(a)}, op == Op::Floor ? kRoundDown : kRoundToZero);
      case Op::Select:
        if (is_zero(c)) return add(Code::And, {mask(a), value(b)});
        if (is_zero(b)) return add(Code::AndNot, {mask(a), value(c)});
        return add(Code::Blend, {mask(a), value(b), value(c)});
      default:
        const std::uint8_t predicate = op == Op::Less        ? kLess
                                       : op == Op::LessEqual ? kLessEqual
                                       : op == Op::Equal     ? kEqual
                                                             : kNotEqual;
        return add(Code::Compare, {value(a), value(b)}, predicate);
    }
  }

  void translate(std::uint32_t index) {
    const Instruction& instruction = pass_.code[index];
    const auto [a, b, c] = instruction.operands;
    switch (instruction.kind) {
      case Instruction::Kind::Load:
        values_[index] = add(Code::Load, {}, 0, instruction.address);
        break;
      case Instruction::Kind::Compute:
        (is_comparison(instruction.op) ? masks_ : values_)[index] = compute(instruction.op, a, b, c);
        break;
      case Instruction::Kind::Store:
        add(Code::Store, {value(a)}, 0, instruction.address);
        break;
      case Instruction::Kind::Accumulate:
        if (is_pending_product(a)) {
          add(Code::Accumulate, {left_factor(a), right_factor(a)}, 0, instruction.address);
        } else {
          add(Code::Accumulate, {value(a)}, 0, instruction.address);
        }
        break;
      case Instruction::Kind::Call:
        values_[index] = call(instruction);
        break;
    }
  }

  std::uint32_t call(const Instruction& instruction) {
    std::vector<std::uint32_t> arguments;
    for (const std::uint32_t operand : pass_.operands(instruction)) arguments.push_back(value(operand));
    const std::uint32_t index =
        add(Code::Call, {static_cast<std::uint32_t>(selection_.long_arguments.size())});
    Operation& operation = selection_.operations.back();
    operation.arity = instruction.arity;
    operation.function = instruction.function;
    if (arguments.size() <= 3) {
      std::ranges::copy(arguments, operation.operands.begin());
    } else {
      std::ranges::copy(arguments, std::back_inserter(selection_.long_arguments));
    }
    return index;
  }

  const Pass& pass_;
  Program& program_;
  /// For each instruction, the operation that gives its value, and the one that gives it as a mask.
  std::vector<std::uint32_t> values_;
  std::vector<std::uint32_t> masks_;
  std::map<std::uint64_t, std::uint32_t> constants_;
  Selection selection_;
};

}  // namespace

Selection select_operations(const Pass& pass, Program& program) { return Selector(pass, program).take(); }

}  // namespace stanc::native
