#include "eval/direct/folding.hpp"

#include <cstddef>
#include <utility>

namespace stanc::eval::direct {

using namespace native;

namespace {

using Top = AdjointStack::Top;

/// Of the stack, in bytes.
constexpr std::int64_t kCachedHeight = 128 << 10;
constexpr std::int64_t kVariableBytes = 2 * sizeof(double);

std::int64_t height(const Top& top) {
  return (top.next - top.first) * std::int64_t{sizeof(AdjointStack::Partial)} +
         static_cast<std::int64_t>(top.size) * kVariableBytes;
}

struct Fold {
  AdjointStack::Mark mark;
  std::int64_t height = 0;
  Real earlier_target;
  /// Of the terms that have been swept.
  double total = 0;
  std::vector<double> slopes;
};

}  // namespace

void write_folded(CodeWriter& writer, const LoopWriter& write_loop) {
  const std::uint32_t state = writer.routine().state_count++;
  const Variable& target = *writer.routine().target;
  const Variable& limit = writer.add_int();
  writer.call([state, &target, &limit](Machine& machine) {
    const Top& top = current_stack->top();
    machine.state<Fold>(state) = {current_stack->mark(), height(top), machine.real(target), 0, {}};
    machine.set(target, 0.0);
    // The slopes take work for each earlier variable, which a short loop would not repay.
    machine.integer(limit) =
        height(top) + kCachedHeight + static_cast<std::int64_t>(top.size) * kVariableBytes;
    return true;
  });

  write_loop([&] {
    Assembler& out = writer.out();
    const Label below = out.new_label();
    const Word top = writer.registers().top;
    const Word partials = out.compute(WordOp::Sub, out.load_word({top, offsetof(Top, next)}),
                                      out.load_word({top, offsetof(Top, first)}));
    const Word variables =
        out.compute(WordOp::Mul, out.load_word({top, offsetof(Top, size)}), kVariableBytes);
    out.jump_if(Relation::Less, out.compute(WordOp::Add, partials, variables), writer.load_int(limit), true,
                below);
    writer.call([state, &target, &limit](Machine& machine) {
      Fold& fold = machine.state<Fold>(state);
      fold.total += current_stack->value(machine.real(target));
      current_stack->fold(fold.mark, machine.real(target), fold.slopes);
      machine.set(target, 0.0);
      machine.integer(limit) = fold.height + kCachedHeight;
      return true;
    });
    out.place(below);
  });

  writer.call([state](Machine& machine) {
    Fold& fold = machine.state<Fold>(state);
    if (!fold.slopes.empty())
      machine.add_to_target(current_stack->push_folded(fold.total, std::move(fold.slopes)));
    machine.add_to_target(fold.earlier_target);
    return true;
  });
}

}  // namespace stanc::eval::direct
