#include "eval/direct/node_code.hpp"

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>

namespace stanc::eval::direct {

using namespace native;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool is_small_whole(double x) { return std::abs(x) <= 0x1p31 && x == std::floor(x); }

Relation relation_of(Op op) {
  if (op == Op::Less) return Relation::Less;
  if (op == Op::LessEqual) return Relation::LessEqual;
  return op == Op::Equal ? Relation::Equal : Relation::NotEqual;
}

/// These take their argument in a register.
const void* library_function(Op op) {
  using Unary = double (*)(double);
  if (op == Op::Exp) return reinterpret_cast<const void*>(static_cast<Unary>(std::exp));
  return op == Op::Log ? reinterpret_cast<const void*>(static_cast<Unary>(std::log)) : nullptr;
}

}  // namespace

NodeCode::NodeCode(Assembler& out, const Registers& registers, const Fragment& fragment,
                   std::vector<Real> roots, Routine* routine)
    : out_(out),
      registers_(registers),
      fragment_(fragment),
      graph_(fragment.graph),
      routine_(routine),
      is_whole_(graph_.size()),
      is_steady_(graph_.size()),
      numbers_(graph_.size()),
      words_(graph_.size()),
      draws_(fragment.blocks()) {
  for (const Bound& bound : fragment.bounds) roots.push_back(bound.index);
  for (const auto* transfers : {&fragment.loads, &fragment.stores}) {
    for (const Transfer& transfer : *transfers) roots.push_back(transfer.location.anchor);
  }
  arms_ = find_arms(graph_, roots);
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Op op = graph_[id].op;
    const auto is_steady = [&](Real x) { return x.is_constant() || is_steady_[x.node()]; };
    is_steady_[id] = op == Op::Input ? fragment.load_of(id).is_steady
                                     : op != Op::Block && std::ranges::all_of(graph_.operands(id), is_steady);
    const bool keeps_whole = op == Op::Add || op == Op::Sub || op == Op::Mul;
    is_whole_[id] = op == Op::Input
                        ? fragment.load_of(id).is_int
                        : is_int(Real::of_node(id)) || op == Op::Trunc ||
                              (keeps_whole &&
                               std::ranges::all_of(graph_.operands(id), [&](Real x) { return is_whole(x); }));
  }
}

/// Whether it is known to fit 32 bits, or else to fail a check.
bool NodeCode::is_int(Real x) const {
  if (x.is_constant()) return is_small_whole(x.constant());
  const Op op = graph_[x.node()].op;
  return op == Op::Input ? fragment_.load_of(x.node()).is_int : fragment_.ints.contains(x.node());
}

/// An int that is not in a container, where it would be a double.
bool NodeCode::is_word(Real x) const {
  return graph_.holds(x, Op::Input) ? fragment_.load_of(x.node()).is_word() : is_int(x);
}

bool NodeCode::is_whole(Real x) const {
  return x.is_constant() ? is_small_whole(x.constant()) : is_whole_[x.node()];
}

void NodeCode::set_row(Word row) {
  if (!fragment_.row.is_constant()) words_[fragment_.row.node()] = row;
}

void NodeCode::test_bounds(Label if_outside) {
  for (const auto [index, shift, size] : fragment_.bounds) {
    const Word position = shift == 0 ? word(index) : out_.compute(WordOp::Add, word(index), shift);
    out_.jump_if(Relation::Below, position, word_or_constant(size), false, if_outside);
  }
}

WordOrConstant NodeCode::word_or_constant(Real x) {
  if (x.is_constant()) return static_cast<std::int64_t>(x.constant());
  return word(x);
}

Word NodeCode::word(Real x) {
  if (x.is_constant()) return out_.word(static_cast<std::int64_t>(x.constant()));
  if (!words_[x.node()]) words_[x.node()] = compute_word(x.node());
  return *words_[x.node()];
}

Float NodeCode::number(Real x) {
  if (x.is_constant()) return out_.number(x.constant());
  if (!numbers_[x.node()]) numbers_[x.node()] = compute_number(x.node());
  return *numbers_[x.node()];
}

Word NodeCode::compute_word(NodeId id) {
  const Op op = graph_[id].op;
  const Reals x = graph_.operands(id);
  if (op == Op::Input && fragment_.load_of(id).is_word())
    return out_.load_word(memory(fragment_.load_of(id).location));
  if ((op == Op::Add || op == Op::Sub || op == Op::Mul) && is_whole(x[0]) && is_whole(x[1])) {
    if (op != Op::Mul && x[1].is(0)) return word(x[0]);
    const std::size_t first = op != Op::Sub && x[0].is_constant() ? 1 : 0;
    const Word left = word(x[first]);
    return out_.compute(op == Op::Add   ? WordOp::Add
                        : op == Op::Sub ? WordOp::Sub
                                        : WordOp::Mul,
                        left, word_or_constant(x[1 - first]));
  }
  if (op == Op::Trunc && graph_.holds(x[0], Op::Div)) {
    const Reals parts = graph_.operands(x[0].node());
    if (is_int(parts[0]) && is_int(parts[1]) && parts[1].constant() > 0)
      return quotient(word(parts[0]), static_cast<std::int64_t>(parts[1].constant()));
  }
  return out_.to_word(number(Real::of_node(id)));
}

Word NodeCode::quotient(Word dividend, std::int64_t divisor) {
  const Word result = out_.word(0);
  const Label is_large = out_.new_label(), done = out_.new_label();
  // Below 2^31, a product with the rounded-up reciprocal is exact (Granlund and Montgomery 1994).
  const int shift = 31 + static_cast<int>(std::bit_width(static_cast<std::uint64_t>(divisor - 1)));
  const std::int64_t reciprocal = ((std::int64_t{1} << shift) + divisor - 1) / divisor;
  out_.jump_if(Relation::Below, dividend, std::int64_t{std::numeric_limits<int>::max()}, false, is_large);
  out_.move(result, out_.compute(WordOp::ShiftRight, out_.compute(WordOp::Mul, dividend, reciprocal),
                                 std::int64_t{shift}));
  out_.jump(done);
  out_.place(is_large);
  out_.move(result, out_.compute(WordOp::Divide, dividend, divisor));
  out_.place(done);
  return result;
}

Float NodeCode::compute_number(NodeId id) {
  const Real node = Real::of_node(id);
  const Reals x = graph_.operands(id);
  const auto binary = [&](BinaryOp op, Real a, Real b) {
    const Float left = number(a);
    return out_.compute(op, left, number(b));
  };
  const Op op = graph_[id].op;
  if ((op == Op::Add || op == Op::Sub) && is_int(node) && is_whole(x[0]) && is_whole(x[1]))
    return out_.to_float(word(node));
  switch (op) {
    case Op::Input:
      return fragment_.load_of(id).is_word() ? out_.to_float(word(node)) : load(fragment_.load_of(id));
    case Op::Add:
      return binary(BinaryOp::Add, x[0], x[1]);
    case Op::Sub:
      return binary(BinaryOp::Sub, x[0], x[1]);
    case Op::Mul:
    case Op::Square:
      return binary(BinaryOp::Mul, x.front(), x.back());
    case Op::Div:
      return divide(x[0], x[1]);
    case Op::Larger:
      return binary(BinaryOp::Larger, x[0], x[1]);
    case Op::Neg:
      return out_.compute(UnaryOp::Neg, number(x[0]));
    case Op::Abs:
      return out_.compute(UnaryOp::Abs, number(x[0]));
    case Op::Sqrt:
      return out_.compute(UnaryOp::Sqrt, number(x[0]));
    case Op::Floor:
      return out_.compute(UnaryOp::Floor, number(x[0]));
    case Op::Trunc:
      return out_.compute(UnaryOp::Trunc, number(x[0]));
    case Op::Linear:
      return add_up(id);
    case Op::Output:
      draw_up_to(id);
      return number(x[0]);
    default:
      if (op != Op::Select && !is_comparison(op)) return call(id);
  }
  const auto [relation, a, b, holds] = as_comparison(op == Op::Select ? x[0] : node);
  const Float left = number(a), right = number(b);
  const Float if_true = number(op == Op::Select ? x[1] : 1.0),
              if_false = number(op == Op::Select ? x[2] : 0.0);
  return out_.select(relation, left, right, holds ? if_true : if_false, holds ? if_false : if_true);
}

Float NodeCode::divide(Real dividend, Real divisor) {
  int exponent = 0;
  const bool is_exact =
      std::frexp(divisor.constant(), &exponent) == 0.5 && std::isnormal(1 / divisor.constant());
  const Float left = number(dividend);
  return out_.compute(is_exact ? BinaryOp::Mul : BinaryOp::Div, left,
                      number(is_exact ? 1 / divisor.constant() : divisor));
}

Float NodeCode::add_up(NodeId linear) {
  const Reals terms = graph_.operands(linear);
  Float total = out_.number(0);
  for (std::size_t k = 0; k < terms.size(); ++k) {
    Float term = number(terms[k]);
    if (!graph_.is_plain_sum(linear))
      term = out_.compute(BinaryOp::Mul, term, out_.number(graph_.coefficient(linear, k)));
    total = out_.compute(BinaryOp::Add, total, term);
  }
  return total;
}

Float NodeCode::load(const Transfer& load) {
  const Memory from = memory(load.location);
  const Float value = out_.load_float(from);
  if (!load.is_active) return value;
  const auto node_tag = static_cast<std::int64_t>(Real::of_node(0).bits() >> 32);
  const Word variable = out_.word(AdjointStack::kNowhere);
  const Label done = out_.new_label();
  out_.jump_if(Relation::Equal, out_.load_half({from.base, from.offset + 4, from.index}), node_tag, false,
               done);
  out_.move(variable, out_.load_half(from));
  const Word values = out_.load_word({registers_.top, offsetof(AdjointStack::Top, values)});
  out_.move(value, out_.load_float({values, 0, variable}));
  out_.place(done);
  stack_variables_.emplace(load.value.node(), variable);
  return value;
}

Word NodeCode::stack_variable(NodeId load) {
  number(Real::of_node(load));
  return stack_variables_.at(load);
}

Word NodeCode::base_of(const Variable& container) {
  auto base = bases_.find(&container);
  if (base != bases_.end()) return base->second;
  const Word address = container.fixed
                           ? out_.word(std::bit_cast<std::int64_t>(container.fixed->reals().data()))
                           : out_.load_word(cell_at(registers_.cells, container.cell));
  return bases_.emplace(&container, address).first->second;
}

Memory NodeCode::memory(const Location& location) {
  if (location.container == nullptr) return cell_at(registers_.cells, location.offset);
  Memory result = cell_at(base_of(*location.container), location.offset);
  if (!location.anchor.is_constant()) result.index = word(location.anchor);
  return result;
}

Word NodeCode::anchor_address(const Location& location) {
  const Memory start = memory(location);
  if (!start.index) return start.base;
  return out_.compute(WordOp::Add, start.base,
                      out_.compute(WordOp::Mul, *start.index, std::int64_t{sizeof(Real)}));
}

Float NodeCode::within(const std::vector<Arm>& arms, const auto& emit) {
  if (arms.empty()) return emit();
  // What is first computed after a jump would be missing at its label.
  for (const Arm& arm : arms) prepare_jump(Real::of_node(arm.condition));
  const Float result = out_.number(0);
  const Label skip = out_.new_label();
  for (const auto [condition, is_true] : arms) jump_if(Real::of_node(condition), !is_true, skip);
  out_.move(result, emit());
  out_.place(skip);
  return result;
}

/// Keeps the last argument and its result, which takes the log of a scale out of a loop in all but name.
Float NodeCode::call_unless_repeated(NodeId id, Float argument, const auto& emit) {
  const Memory last_argument = cell_at(registers_.cells, routine_->cell_count++);
  const double zero = 0;
  routine_->initial_cells.emplace_back(routine_->cell_count,
                                       std::bit_cast<Cell>(graph_.primitive(id).evaluate(&zero)));
  const Memory last_result = cell_at(registers_.cells, routine_->cell_count++);
  const Label done = out_.new_label();
  const Word before = out_.load_word(last_argument);
  out_.store(last_argument, argument);
  out_.jump_if(Relation::Equal, out_.load_word(last_argument), before, true, done);
  out_.store(last_result, emit());
  out_.place(done);
  return out_.load_float(last_result);
}

Float NodeCode::call(NodeId id) {
  std::vector<Float> arguments;
  for (const Real operand : graph_.operands(id)) arguments.push_back(number(operand));
  const auto emit = [&] {
    if (const void* function = library_function(graph_[id].op))
      return out_.call_for_float(function, {}, arguments);
    for (int k = 0; k < std::ssize(arguments); ++k) out_.store(cell_at(registers_.scratch, k), arguments[k]);
    return out_.call_for_float(reinterpret_cast<const void*>(graph_.primitive(id).evaluate),
                               {&registers_.scratch, 1}, {});
  };
  const bool may_repeat = routine_ != nullptr && is_steady_[id] && arguments.size() == 1;
  return within(arms_[id],
                [&] { return may_repeat ? call_unless_repeated(id, arguments.front(), emit) : emit(); });
}

void NodeCode::draw_up_to(NodeId last) {
  while (draws_made_ < draws_.size() && draws_[draws_made_] <= last) {
    const NodeId id = draws_[draws_made_++];
    const Real guard = graph_.operands(id).front();
    std::vector<Float> arguments;
    for (const Real operand : graph_.operands(id).subspan(1)) arguments.push_back(number(operand));
    if (guard.is(0)) {
      numbers_[id] = out_.number(0);
      continue;
    }
    numbers_[id] =
        within(guard.is_constant() ? std::vector<Arm>() : std::vector<Arm>{{guard.node(), true}}, [&] {
          for (int k = 0; k < std::ssize(arguments); ++k)
            out_.store(cell_at(registers_.scratch, k), arguments[k]);
          return out_.call_for_float(reinterpret_cast<const void*>(graph_.block_call(id).block->sampler()),
                                     std::array{registers_.scratch, registers_.rng}, {});
        });
  }
}

NodeCode::Comparison NodeCode::as_comparison(Real condition) const {
  const Op op = graph_[condition.node()].op;
  if (!is_comparison(op)) return {Relation::NotEqual, condition, 0.0, true};
  const Reals x = graph_.operands(condition.node());
  if (op < Op::Equal || !x[1].is(0) || !is_comparison(graph_[x[0].node()].op))
    return {relation_of(op), x[0], x[1], true};
  Comparison inner = as_comparison(x[0]);
  inner.holds = inner.holds == (op == Op::NotEqual);
  return inner;
}

void NodeCode::prepare_jump(Real condition) {
  if (condition.is_constant()) return;
  const Comparison comparison = as_comparison(condition);
  const bool compares_words = is_word(comparison.a) && is_word(comparison.b);
  for (const Real x : {comparison.a, comparison.b}) {
    if (!x.is_constant()) compares_words ? void(word(x)) : void(number(x));
  }
}

void NodeCode::jump_if(Real condition, bool when, Label to) {
  if (condition.is_constant()) return condition.is(0) != when ? out_.jump(to) : void();
  prepare_jump(condition);
  const auto [relation, a, b, holds] = as_comparison(condition);
  if (is_word(a) && is_word(b)) {
    out_.jump_if(relation, word(a), word_or_constant(b), when == holds, to);
  } else {
    out_.jump_if(relation, number(a), number(b), when == holds, to);
  }
}

void NodeCode::check_int(Real x, Label if_failed) {
  const Reals parts = graph_.operands(x.node());
  const bool is_quotient = graph_.holds(x, Op::Add) && parts[1].is(0) && graph_.holds(parts[0], Op::Trunc) &&
                           graph_.holds(graph_.operands(parts[0].node())[0], Op::Div);
  if (is_quotient) {
    const Reals terms = graph_.operands(graph_.operands(parts[0].node())[0].node());
    if (is_int(terms[0]) && terms[1].constant() >= 1) return;
  }
  const Word shifted = out_.compute(WordOp::Sub, word(x), std::int64_t{std::numeric_limits<int>::min()});
  out_.jump_if(Relation::Equal, out_.compute(WordOp::ShiftRight, shifted, std::int64_t{32}), std::int64_t{0},
               false, if_failed);
}

void NodeCode::check(NodeId id, Label if_failed) {
  const Real x = Real::of_node(id);
  const Domain domain = graph_[id].checks;
  const auto demand = [&](Relation relation, Real a, Real b) {
    out_.jump_if(relation, number(a), number(b), false, if_failed);
  };
  const bool is_finite = is_int(x) || is_comparison(graph_[id].op);
  if (demands(domain, Domain::NonZero) && (is_finite || !demands(domain, Domain::NonNegative)))
    jump_if(x, false, if_failed);
  if (demands(domain, Domain::NonNegative)) {
    demand(demands(domain, Domain::NonZero) ? Relation::Less : Relation::LessEqual, 0.0, x);
  } else if (demands(domain, Domain::AboveMinusInfinity) && !is_finite) {
    demand(Relation::Less, -kInfinity, x);
  } else if (!demands(domain, Domain::BelowInfinity) && !is_finite) {
    demand(Relation::Equal, x, x);
  }
  if (demands(domain, Domain::AtMostOne)) {
    demand(Relation::LessEqual, x, 1.0);
  } else if (demands(domain, Domain::BelowInfinity) && !is_finite) {
    demand(Relation::Less, x, kInfinity);
  }
}

}  // namespace stanc::eval::direct
