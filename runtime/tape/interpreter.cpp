// Runs code one instruction at a time over a tile. It serves processors for which there is no native code,
// and is that code's oracle in tests.
#include <algorithm>
#include <cmath>

#include "tape/tiles.hpp"

namespace stanc {
namespace {

void compute(Op op, Products products, const double* a, const double* b, const double* c,
             double* __restrict y, std::size_t lanes) {
  const auto each = [&](auto value) {
#pragma omp simd
    for (std::size_t i = 0; i < lanes; ++i) y[i] = value(i);
  };
  using I = std::size_t;
  switch (op) {
    case Op::Add:
      return each([&](I i) { return a[i] + b[i]; });
    case Op::Sub:
      return each([&](I i) { return a[i] - b[i]; });
    case Op::Mul:
      if (products == Products::Plain) return each([&](I i) { return a[i] * b[i]; });
      return each([&](I i) { return a[i] == 0 || b[i] == 0 ? 0 : a[i] * b[i]; });
    case Op::Div:
      return each([&](I i) { return a[i] / b[i]; });
    case Op::Square:
      return each([&](I i) { return a[i] * a[i]; });
    case Op::Neg:
      return each([&](I i) { return -a[i]; });
    case Op::Select:
      return each([&](I i) { return a[i] != 0 ? b[i] : c[i]; });
    default:
      const auto evaluate = primitive_of(op).evaluate;
      for (I i = 0; i < lanes; ++i) y[i] = evaluate(std::array{a[i], b[i]}.data());
  }
}

}  // namespace

Doubles interpret(const Substep& substep, const Bases& bases, std::size_t lanes, Products products) {
  thread_local std::vector<double> results;
  results.resize(std::max(results.size(), substep.code.size() * lanes));
  const auto result = [&](std::size_t index) { return &results[index * lanes]; };
  for (std::size_t index = 0; index < substep.code.size(); ++index) {
    const Instruction& instruction = substep.code[index];
    const auto operands = substep.operands(instruction);
    const auto operand = [&](std::size_t k) { return result(operands[std::min(k, operands.size() - 1)]); };
    double* memory = bases[static_cast<std::size_t>(instruction.address.space)] + instruction.address.offset;
    const std::size_t stride = instruction.address.is_uniform() ? 0 : 1;
    switch (instruction.kind) {
      case Instruction::Kind::Load:
        for (std::size_t i = 0; i < lanes; ++i) result(index)[i] = memory[i * stride];
        break;
      case Instruction::Kind::Compute:
        compute(instruction.op,
                instruction.role == Instruction::Role::Derivative ? products : Products::Plain, operand(0),
                operand(1), operand(2), result(index), lanes);
        break;
      case Instruction::Kind::Call: {
        std::array<double, kMaxPrimitiveArity> arguments;
        for (std::size_t k = 0; k < operands.size(); ++k) arguments[k] = *operand(k);
        *result(index) = instruction.function->evaluate(arguments.data());
        break;
      }
      case Instruction::Kind::Store:
        std::copy_n(operand(0), lanes, memory);
        break;
      case Instruction::Kind::Accumulate:
        for (std::size_t i = 0; i < lanes; ++i) memory[i * stride] += operand(0)[i];
        break;
    }
  }
  return results;
}

}  // namespace stanc
