#include "eval/direct/scalar_code.hpp"

#include <cstddef>
#include <ranges>

#include "graph/composites.hpp"
#include "graph/recorder.hpp"
#include "graph/subgraph.hpp"

namespace stanc::eval::direct {

using namespace native;

namespace {

using Top = AdjointStack::Top;
using Partial = AdjointStack::Partial;
constexpr std::int32_t kPartialBytes = sizeof(Partial);

void add_term_to(const Variable& target, Fragment& fragment) {
  if (fragment.term.is(0)) return;
  const Recorder recorder(fragment.graph);
  Transfer transfer{{nullptr, 0.0, target.cell}, fragment.graph.add_input(), false, target.is_active};
  fragment.loads.push_back(transfer);
  transfer.value += std::exchange(fragment.term, 0.0);
  fragment.stores.push_back(transfer);
}

std::optional<Real> simplify(Op op, Reals x) {
  const Graph& graph = current_recorder->graph;
  if (op == Op::Abs && graph.holds(x[0], Op::Neg)) return abs(graph.operands(x[0].node())[0]);
  return spell_out(op, x);
}

/// Copies the fragment with its composite functions spelt out, and renames `others` to suit.
Fragment spelt_out(const Fragment& original, std::span<Real* const> others) {
  const Graph& graph = original.graph;
  Fragment fragment{Graph(0),    original.loads,          original.stores, original.bounds,
                    {},          original.unchecked_ints, original.term,   original.decision,
                    original.row};
  const Recorder recorder(fragment.graph, simplify);
  Subgraph copies(graph);
  const auto rename = [&](Real& x) { x = copies(x); };
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Input) copies.set(Real::of_node(id), fragment.graph.add_input());
    copies.copy_node(id);
    const Real copy = copies(Real::of_node(id));
    if (copy.is_constant()) continue;
    Domain& checks = fragment.graph[copy.node()].checks;
    checks = checks | graph[id].checks;
    if (original.ints.contains(id)) fragment.ints.insert(copy.node());
  }
  for (auto* const transfers : {&fragment.loads, &fragment.stores}) {
    for (Transfer& transfer : *transfers) rename(transfer.value), rename(transfer.location.anchor);
  }
  for (Bound& bound : fragment.bounds) rename(bound.index), rename(bound.size);
  std::ranges::for_each(fragment.unchecked_ints, rename);
  for (Real* const x : {&fragment.term, &fragment.decision, &fragment.row}) rename(*x);
  for (Real* const x : others) rename(*x);
  return fragment;
}

class ScalarCode {
 public:
  ScalarCode(Assembler& out, const Registers& registers, Routine& routine, Fragment& fragment)
      : out_(out),
        registers_(registers),
        extends_latest_(fragment.extends_latest),
        pushed_(find_pushed(fragment)),
        slopes_(find_slopes(fragment, pushed_)),
        fragment_(spelt_out(fragment, derivative_nodes())),
        code_(out, registers, fragment_, roots(), &routine) {}

  DetoursTaken emit(const Detours& detours, const std::optional<Jump>& jump) {
    if (!pushed_.empty()) {
      const Word next = out_.load_word({registers_.top, offsetof(Top, next)});
      out_.jump_if(Relation::Below, next, out_.load_word({registers_.top, offsetof(Top, limit)}), false,
                   detours.if_full);
    }
    const std::vector<NodeId> draws = fragment_.blocks();
    const auto end = static_cast<NodeId>(fragment_.graph.size());
    // An index that comes of a draw has it made early.
    const std::vector<bool> addresses = fragment_.address_nodes();
    const bool draws_first = std::ranges::any_of(draws, [&](NodeId draw) { return addresses[draw]; });
    const NodeId first_draw = draws.empty() ? end : draws_first ? 0 : draws.front();
    DetoursTaken taken{false, !pushed_.empty(),
                       !draws.empty() && (draws_first || has_checks(first_draw, end))};
    if (taken.if_failed_after_draw) emit_rng_copy(out_, registers_, false);
    code_.test_bounds(draws_first ? detours.if_failed_after_draw : detours.if_failed);
    test_checks(0, first_draw, detours.if_failed);
    code_.draw_up_to(end);
    test_checks(first_draw, end, detours.if_failed_after_draw);
    // Nothing that draws is differentiated.
    taken.if_failed =
        test_slopes(detours.if_failed) || has_checks(0, first_draw) || !fragment_.bounds.empty();

    if (extends_latest_) {
      extend_latest();
      return taken;
    }
    std::vector<std::pair<Memory, Stored>> stores;
    for (const Transfer& store : fragment_.stores)
      stores.emplace_back(code_.memory(store.location), prepare(store));
    if (jump) code_.prepare_jump(fragment_.decision);
    const std::vector<Word> boxes = push();
    for (const auto& [memory, stored] : stores) {
      if (const auto* number = std::get_if<Float>(&stored)) {
        out_.store(memory, *number);
      } else {
        out_.store(memory, std::holds_alternative<Word>(stored) ? std::get<Word>(stored)
                                                                : boxes[std::get<std::size_t>(stored)]);
      }
    }
    if (jump) code_.jump_if(fragment_.decision, jump->when, jump->to);
    return taken;
  }

 private:
  /// A value, or its place among those that are pushed.
  using Stored = std::variant<Word, Float, std::size_t>;

  /// The active results, but for mere copies.
  static std::vector<Real> find_pushed(const Fragment& fragment) {
    const std::vector<bool> active = fragment.active_nodes();
    std::vector<Real> pushed;
    for (const Transfer& store : fragment.stores) {
      const Real x = store.value;
      if (store.is_active && !x.is_constant() && active[x.node()] && !fragment.graph.holds(x, Op::Input) &&
          std::ranges::find(pushed, x.bits(), &Real::bits) == pushed.end()) {
        pushed.push_back(x);
      }
    }
    return pushed;
  }

  std::vector<Real*> derivative_nodes() {
    std::vector<Real*> nodes;
    for (Real& x : pushed_) nodes.push_back(&x);
    for (std::vector<Slope>& own : slopes_) {
      for (Slope& slope : own) nodes.insert(nodes.end(), {&slope.input, &slope.value});
    }
    return nodes;
  }

  std::vector<Real> roots() const {
    std::vector<Real> values = fragment_.unchecked_ints;
    values.push_back(fragment_.decision);
    for (const Transfer& store : fragment_.stores) values.push_back(store.value);
    for (const std::vector<Slope>& own : slopes_) {
      for (const Slope& slope : own) values.push_back(slope.value);
    }
    return values;
  }

  bool has_checks(NodeId first, NodeId end) const {
    const auto is_within = [&](Real x) { return x.node() >= first && x.node() < end; };
    return std::ranges::any_of(fragment_.unchecked_ints, is_within) ||
           std::ranges::any_of(std::views::iota(first, end),
                               [&](NodeId id) { return fragment_.graph[id].checks != Domain::Any; });
  }

  void test_checks(NodeId first, NodeId end, Label if_failed) {
    for (NodeId id = first; id < end; ++id) {
      if (fragment_.graph[id].checks != Domain::Any) code_.check(id, if_failed);
    }
    for (const Real x : fragment_.unchecked_ints) {
      if (x.node() >= first && x.node() < end) code_.check_int(x, if_failed);
    }
  }

  /// A NaN may be zero times infinity, which in a derivative is zero. The stack's sweep knows that, so only a
  /// slope that is itself a product needs the interpreter. Returns whether there is one.
  bool test_slopes(Label if_failed) {
    std::optional<Float> total;
    for (const std::vector<Slope>& own : slopes_) {
      for (const auto [input, slope] : own) {
        code_.stack_variable(input.node());
        if (slope.is_constant()) continue;
        const Float value = code_.number(slope);
        if (!fragment_.graph.holds(slope, Op::Input))
          total = total ? out_.compute(BinaryOp::Add, *total, value) : value;
      }
    }
    if (total) out_.jump_if(Relation::Equal, *total, *total, false, if_failed);
    return total.has_value();
  }

  Stored prepare(const Transfer& store) {
    const Real x = store.value;
    if (store.is_word()) return code_.word(x);
    if (fragment_.graph.holds(x, Op::Input)) {
      // A copy goes as a word, which keeps a variable of the stack, and reaches a later load sooner.
      const Transfer& load = fragment_.load_of(x.node());
      if (!load.is_word() && (store.is_active || !load.is_active))
        return out_.load_word(code_.memory(load.location));
    }
    const Float value = code_.number(x);
    const auto place =
        static_cast<std::size_t>(std::ranges::find(pushed_, x.bits(), &Real::bits) - pushed_.begin());
    if (!store.is_active || place == pushed_.size() || slopes_[place].empty()) return value;
    return place;
  }

  void store_partial(Memory at, const Slope& slope, bool is_first) {
    Word operand = code_.stack_variable(slope.input.node());
    // Only the low 32 bits are stored.
    if (is_first)
      operand =
          out_.compute(WordOp::Or, operand, std::int64_t{static_cast<std::int32_t>(AdjointStack::kFirst)});
    out_.store(at, code_.number(slope.value));
    out_.store_half({at.base, at.offset + std::int32_t{offsetof(Partial, operand)}}, operand);
  }

  void extend_latest() {
    const Real total = fragment_.graph.operands(pushed_.front().node()).front();
    const Word next = out_.load_word({registers_.top, offsetof(Top, next)});
    std::int32_t offset = 0;
    for (const Slope& slope : slopes_.front()) {
      if (slope.input.bits() != total.bits())
        store_partial({next, std::exchange(offset, offset + kPartialBytes)}, slope, false);
    }
    out_.store({registers_.top, offsetof(Top, next)}, out_.compute(WordOp::Add, next, std::int64_t{offset}));
    const Float sum = code_.number(pushed_.front());
    out_.store(
        {out_.load_word({registers_.top, offsetof(Top, values)}), 0, code_.stack_variable(total.node())},
        sum);
  }

  /// Returns the bits of each new variable's Real.
  std::vector<Word> push() {
    std::vector<Word> boxes(pushed_.size());
    if (pushed_.empty()) return boxes;
    const Word top = registers_.top;
    const Word values = out_.load_word({top, offsetof(Top, values)});
    const Word next = out_.load_word({top, offsetof(Top, next)});
    Word size = out_.load_word({top, offsetof(Top, size)});
    std::int32_t offset = 0;
    for (std::size_t k = 0; k < pushed_.size(); ++k) {
      if (slopes_[k].empty()) continue;
      for (const Slope& slope : slopes_[k])
        store_partial({next, std::exchange(offset, offset + kPartialBytes)}, slope,
                      &slope == slopes_[k].data());
      out_.store({values, 0, size}, code_.number(pushed_[k]));
      boxes[k] = out_.compute(WordOp::Or, size, static_cast<std::int64_t>(Real::of_node(0).bits()));
      size = out_.compute(WordOp::Add, size, std::int64_t{1});
    }
    out_.store({top, offsetof(Top, size)}, size);
    out_.store({top, offsetof(Top, next)}, out_.compute(WordOp::Add, next, std::int64_t{offset}));
    return boxes;
  }

  Assembler& out_;
  const Registers& registers_;
  bool extends_latest_;
  std::vector<Real> pushed_;
  std::vector<std::vector<Slope>> slopes_;
  Fragment fragment_;
  NodeCode code_;
};

}  // namespace

DetoursTaken emit_scalar_code(Assembler& out, const Registers& registers, Routine& routine,
                              Fragment& fragment, const Detours& detours, const std::optional<Jump>& jump) {
  add_term_to(*routine.target, fragment);
  return ScalarCode(out, registers, routine, fragment).emit(detours, jump);
}

void emit_rng_copy(Assembler& out, const Registers& registers, bool restores) {
  for (std::int64_t k = 0; k < std::int64_t{sizeof(Rng) / sizeof(Cell)}; ++k) {
    const Memory own = cell_at(registers.rng, k);
    const Memory copy = cell_at(registers.scratch, std::int64_t{kMaxPrimitiveArity} + k);
    out.store(restores ? own : copy, out.load_word(restores ? copy : own));
  }
}

}  // namespace stanc::eval::direct
