#include "tape/native/select.hpp"

#include <initializer_list>

namespace stanc::native {
namespace {

constexpr std::uint32_t kNone = ~std::uint32_t{0};

bool is(const Instruction& instruction, Op op) {
  return instruction.kind == Instruction::Kind::Compute && instruction.op == op;
}

bool is_product(const Instruction& instruction) {
  return is(instruction, Op::Mul) || is(instruction, Op::Square);
}

bool compares(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::Compute && is_comparison(instruction.op);
}

Relation relation_of(Op op) {
  return op == Op::Less        ? Relation::Less
         : op == Op::LessEqual ? Relation::LessEqual
         : op == Op::Equal     ? Relation::Equal
                               : Relation::NotEqual;
}

class Selector {
 public:
  Selector(const Substep& substep, TapeProgram& program)
      : substep_(substep), program_(program), values_(substep.code.size(), kNone) {}

  Selection select() && {
    const std::vector<bool> is_left_to_users = find_absorbed();
    selection_.operations.reserve(substep_.code.size());
    for (std::uint32_t index = 0; index < substep_.code.size(); ++index) {
      if (!is_left_to_users[index]) value(index);
    }
    return std::move(selection_);
  }

 private:
  struct Condition {
    Relation relation;
    std::uint32_t a;
    std::uint32_t b;
  };

  /// The instruction whose value an Accumulate adds or, if that was negated, subtracts.
  std::uint32_t term_of(const Instruction& accumulate) const {
    const Instruction& added = substep_.code[accumulate.operands[0]];
    return is(added, Op::Neg) ? added.operands[0] : accumulate.operands[0];
  }

  /// Comparisons, negations that are only accumulated, and products whose one user is a free sum.
  std::vector<bool> find_absorbed() const {
    // A use that cannot absorb a product counts twice.
    std::vector<std::uint32_t> uses(substep_.code.size());
    std::vector<bool> absorbed(uses.size());
    for (std::size_t k = uses.size(); k-- > 0;) {
      const Instruction& instruction = substep_.code[k];
      const bool is_idle = uses[k] == 0 && is(instruction, Op::Neg);
      absorbed[k] = is_idle || compares(instruction) || (uses[k] == 1 && is_product(instruction));
      const bool is_free = instruction.role != Instruction::Role::AsWritten;
      if (instruction.kind == Instruction::Kind::Accumulate) {
        uses[term_of(instruction)] += is_free ? 1 : 2;
      } else if (!is_idle) {
        const bool absorbs = is_free && (is(instruction, Op::Add) || is(instruction, Op::Sub));
        for (const std::uint32_t operand : substep_.operands(instruction)) uses[operand] += absorbs ? 1 : 2;
      }
    }
    return absorbed;
  }

  std::uint32_t add_on(Operation::Action action, std::span<const std::uint32_t> operands) {
    selection_.operations.push_back({action, static_cast<std::uint32_t>(selection_.all_operands.size()),
                                     static_cast<std::uint32_t>(operands.size())});
    for (const std::uint32_t operand : operands) selection_.all_operands.push_back(operand);
    return static_cast<std::uint32_t>(selection_.operations.size() - 1);
  }
  std::uint32_t add(Operation::Action action, std::initializer_list<std::uint32_t> operands = {}) {
    return add_on(action, operands);
  }

  std::uint32_t truth_value(bool truth) {
    std::uint32_t& loaded = truth_values_[truth ? 1 : 0];
    if (loaded == kNone) loaded = add(operation::Load{program_.constant(truth ? 1 : 0)});
    return loaded;
  }

  bool is_zero(std::uint32_t index) const {
    const Instruction& instruction = substep_.code[index];
    return instruction.kind == Instruction::Kind::Load && instruction.address.space == Space::Constant &&
           Real(program_.constants[instruction.address.offset]).bits() == 0;
  }

  std::uint32_t value(std::uint32_t index) {
    if (values_[index] == kNone) values_[index] = translate(substep_.code[index]);
    return values_[index];
  }

  Condition condition(std::uint32_t index) {
    const Instruction& instruction = substep_.code[index];
    if (!compares(instruction)) return {Relation::NotEqual, value(index), truth_value(false)};
    return {relation_of(instruction.op), value(instruction.operands[0]), value(instruction.operands[1])};
  }

  bool is_pending_product(std::uint32_t index) const {
    return values_[index] == kNone && is_product(substep_.code[index]);
  }
  std::uint32_t left_factor(std::uint32_t product) {
    return value(substep_.operands(substep_.code[product]).front());
  }
  std::uint32_t right_factor(std::uint32_t product) {
    return value(substep_.operands(substep_.code[product]).back());
  }

  std::uint32_t sum(std::uint32_t a, std::uint32_t b, bool subtracts) {
    if (is_pending_product(b))
      return add(subtracts ? FusedOp::NegMulAdd : FusedOp::MulAdd,
                 {left_factor(b), right_factor(b), value(a)});
    if (is_pending_product(a))
      return add(subtracts ? FusedOp::MulSub : FusedOp::MulAdd, {left_factor(a), right_factor(a), value(b)});
    return add(subtracts ? BinaryOp::Sub : BinaryOp::Add, {value(a), value(b)});
  }

  std::uint32_t choice(Condition test, std::uint32_t if_true, std::uint32_t if_false) {
    const auto [relation, a, b] = test;
    if (is_zero(if_false)) return add(operation::SelectOrZero{relation, true}, {a, b, value(if_true)});
    if (is_zero(if_true)) return add(operation::SelectOrZero{relation, false}, {a, b, value(if_false)});
    return add(operation::Select{relation}, {a, b, value(if_true), value(if_false)});
  }

  std::uint32_t compute(Op op, std::uint32_t a, std::uint32_t b, std::uint32_t c) {
    switch (op) {
      case Op::Add:
      case Op::Sub:
        return sum(a, b, op == Op::Sub);
      case Op::Mul:
        return add(BinaryOp::Mul, {value(a), value(b)});
      case Op::Square:
        return add(BinaryOp::Mul, {value(a), value(a)});
      case Op::Div:
        return add(BinaryOp::Div, {value(a), value(b)});
      case Op::Larger:
        return add(BinaryOp::Larger, {value(a), value(b)});
      case Op::Neg:
        return add(UnaryOp::Neg, {value(a)});
      case Op::Abs:
        return add(UnaryOp::Abs, {value(a)});
      case Op::Sqrt:
        return add(UnaryOp::Sqrt, {value(a)});
      case Op::Floor:
        return add(UnaryOp::Floor, {value(a)});
      case Op::Trunc:
        return add(UnaryOp::Trunc, {value(a)});
      case Op::Select:
        return choice(condition(a), b, c);
      default:
        return add(operation::SelectOrZero{relation_of(op), true}, {value(a), value(b), truth_value(true)});
    }
  }

  std::uint32_t accumulate(const Instruction& instruction) {
    const std::uint32_t term = term_of(instruction);
    const operation::Accumulate action{instruction.address, term != instruction.operands[0]};
    return is_pending_product(term) ? add(action, {left_factor(term), right_factor(term)})
                                    : add(action, {value(term)});
  }

  /// In the very steps that evaluation on constants takes, but with one call less. What rounding 1 + x lost
  /// is NaN where that is 0 or infinite.
  std::uint32_t log_of_one_plus(std::uint32_t x) {
    const std::uint32_t one = truth_value(true);
    const std::uint32_t sum = add(BinaryOp::Add, {one, x});
    const std::uint32_t lost =
        add(BinaryOp::Div, {add(BinaryOp::Sub, {x, add(BinaryOp::Sub, {sum, one})}), sum});
    const std::uint32_t correction = add(operation::SelectOrZero{Relation::Equal, true}, {lost, lost, lost});
    return add(BinaryOp::Add, {add(operation::Call{&primitive_of(Op::Log)}, {sum}), correction});
  }

  std::uint32_t call(const Instruction& instruction) {
    if (instruction.op == Op::Log1p) return log_of_one_plus(value(instruction.operands[0]));
    std::vector<std::uint32_t> arguments;
    for (const std::uint32_t operand : substep_.operands(instruction)) arguments.push_back(value(operand));
    return add_on(operation::Call{instruction.function}, arguments);
  }

  std::uint32_t translate(const Instruction& instruction) {
    const auto [a, b, c] = instruction.operands;
    switch (instruction.kind) {
      case Instruction::Kind::Load:
        return add(operation::Load{instruction.address});
      case Instruction::Kind::Compute:
        return compute(instruction.op, a, b, c);
      case Instruction::Kind::Store:
        return add(operation::Store{instruction.address}, {value(a)});
      case Instruction::Kind::Accumulate:
        return accumulate(instruction);
      default:
        return call(instruction);
    }
  }

  const Substep& substep_;
  TapeProgram& program_;
  /// For each instruction, the operation that gives its value.
  std::vector<std::uint32_t> values_;
  std::array<std::uint32_t, 2> truth_values_ = {kNone, kNone};
  Selection selection_;
};

}  // namespace

Selection select_operations(const Substep& substep, TapeProgram& program) {
  return Selector(substep, program).select();
}

}  // namespace stanc::native
