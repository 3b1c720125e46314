#include "solvers/switches.hpp"

#include <algorithm>
#include <numbers>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "graph/recorder.hpp"

namespace stanc::solvers {
namespace {

using Kind = Level::Kind;

/// How a node varies between switches.
struct Motion {
  static constexpr int kCurved = 2;
  /// 0 for a constant and 1 for a line.
  int degree = 0;
  bool reads_state = false;
  bool repeats = false;
};

/// The ways in which a node reaches the results.
struct Use {
  bool is_live = false;
  /// Not only as part of an exponent, whose own peaks are looked for.
  bool is_direct = false;
  /// Through a function that can turn a gentle rise into a narrow pulse.
  bool is_sharpened = false;
  bool is_divisor = false;
  bool is_compared = false;
};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

class Survey {
 public:
  Survey(Graph& graph, std::size_t state_count)
      : graph_(graph), state_count_(state_count), uses_(graph.size()) {}

  Switches run(Reals results, Reals decisions) {
    const Recorder recorder(graph_);
    for (const Real x : results) send(x, {.is_live = true, .is_direct = true});
    for (const Real x : decisions) send(x, {.is_live = true});
    for (auto id = static_cast<NodeId>(uses_.size()); id-- > graph_.input_count();) {
      if (!uses_[id].is_live) continue;
      operands_.assign(graph_.operands(id).begin(), graph_.operands(id).end());
      note_levels(id);
      pass_on_use(id);
    }
    std::vector<bool> reads = ancestors(decisions);
    const std::vector<bool> needed = ancestors(nodes_);
    reads.resize(graph_.input_count());
    for (std::size_t input = 0; input < reads.size(); ++input) reads[input] = reads[input] || needed[input];
    Recording recording = record(graph_.input_count(), [&](Reals inputs) { return extract(needed, inputs); });
    return {std::move(recording), std::move(levels_), std::move(reads), is_opaque_, has_curve_};
  }

 private:
  /// Of a primitive that is no Op of its own.
  std::string_view name(NodeId id) const {
    return graph_[id].op == Op::Call ? graph_.primitive(id).name : "";
  }

  bool rounds(NodeId id) const {
    return graph_[id].op == Op::Floor || graph_[id].op == Op::Trunc || name(id) == "round";
  }

  Motion motion(Real x) {
    if (x.is_constant()) return {};
    while (motions_.size() <= x.node()) motions_.push_back(find_motion(static_cast<NodeId>(motions_.size())));
    return motions_[x.node()];
  }

  Motion find_motion(NodeId id) {
    const Op op = graph_[id].op;
    if (op == Op::Input)
      return id == 0 ? Motion{1} : id <= state_count_ ? Motion{Motion::kCurved, true} : Motion{};
    const Reals operands = graph_.operands(id);
    Motion result;
    for (const Real operand : operands) {
      const Motion each = motion(operand);
      result = {std::max(result.degree, each.degree), result.reads_state || each.reads_state,
                result.repeats || each.repeats};
    }
    if (result.degree == 0) return result;
    result.repeats |= rounds(id) || is_one_of(name(id), {"fmod", "sin", "cos"});
    const auto degree = [&](std::size_t k) { return motion(operands[k]).degree; };
    const bool keeps_degree = op == Op::Add || op == Op::Sub || op == Op::Neg || op == Op::Linear ||
                              op == Op::Abs || ((op == Op::Div || name(id) == "fmod") && degree(1) == 0);
    if (is_comparison(op) || rounds(id)) {
      result.degree = 0;
    } else if (op == Op::Select) {
      result.degree = std::max(degree(1), degree(2));
    } else if (op == Op::Mul) {
      result.degree = std::min(degree(0) + degree(1), Motion::kCurved);
    } else if (!keeps_degree) {
      result.degree = Motion::kCurved;
    }
    return result;
  }

  void send(Real x, Use use) {
    if (x.is_constant()) return;
    Use& all = uses_[x.node()];
    all = {true, all.is_direct || use.is_direct, all.is_sharpened || use.is_sharpened,
           all.is_divisor || use.is_divisor, all.is_compared || use.is_compared};
  }

  /// Whether a select takes the smaller or the larger of its arms, as fmin and fmax do, and so cannot jump.
  bool selects_extreme(Real condition, Real a, Real b) const {
    const auto same = [](Real x, Real y) { return x.bits() == y.bits(); };
    if (condition.is_constant()) return false;
    const Op op = graph_[condition.node()].op;
    const Reals parts = graph_.operands(condition.node());
    if (op == Op::Select) {
      const bool or_is_nan =
          parts[1].is(1) && graph_.holds(parts[2], Op::NotEqual) &&
          std::ranges::all_of(graph_.operands(parts[2].node()), [&](Real x) { return same(x, b); });
      return or_is_nan && selects_extreme(parts[0], a, b);
    }
    return (op == Op::Less || op == Op::LessEqual) &&
           ((same(parts[0], a) && same(parts[1], b)) || (same(parts[0], b) && same(parts[1], a)));
  }

  void pass_on_use(NodeId id) {
    const Op op = graph_[id].op;
    for (std::size_t k = 0; k < operands_.size(); ++k) {
      // Error control finds a kink in the state, and sensitivities do not jump at one.
      if (op == Op::Select && k == 0 && motion(operands_[0]).reads_state && !uses_[id].is_compared &&
          selects_extreme(operands_[0], operands_[1], operands_[2])) {
        continue;
      }
      const bool divides = (op == Op::Div && k == 1) || (op == Op::Pow && k == 0);
      Use use = uses_[id];
      use.is_direct &= op != Op::Exp;
      use.is_compared |= is_comparison(op) || rounds(id);
      use.is_divisor |= divides;
      use.is_sharpened |= divides || (op >= Op::Abs && op != Op::Select && op != Op::Linear);
      send(operands_[k], use);
    }
  }

  void note_levels(NodeId id) {
    if (std::ranges::all_of(operands_, [&](Real x) { return motion(x).degree == 0; })) return;
    const Op op = graph_[id].op;
    const Real node = Real::of_node(id), x = operands_[0];
    if (op == Op::Less) return add(Kind::Sign, operands_[1] - x, node);
    if (op == Op::LessEqual) return add(Kind::Sign, x - operands_[1], node);
    if (rounds(id)) return add(Kind::Whole, op == Op::Call ? x + 0.5 : x, node);
    if (name(id) == "fmod") return add(Kind::Whole, x / operands_[1], node);
    const bool reads_state = motion(node).reads_state;
    if (op == Op::Abs && (!reads_state || uses_[id].is_compared)) return add(Kind::Sign, x, node);
    if (!reads_state) note_landmarks(id);
  }

  void note_landmarks(NodeId id) {
    const Op op = graph_[id].op;
    const Use use = uses_[id];
    const Real x = operands_[0];
    has_curve_ |= motion(Real::of_node(id)).degree == Motion::kCurved;
    if (op == Op::Exp) {
      add_turn(Kind::Peak, without_shift(x));
      if (use.is_divisor) add(Kind::Ramp, x);
    } else if (op == Op::LogSumExp) {
      for (const Real term : operands_) add_turn(Kind::Peak, term);
    } else if (op == Op::InvLogit || is_one_of(name(id), {"tanh", "erf", "erfc", "atan"})) {
      add(Kind::Ramp, x);
    } else if (is_one_of(name(id), {"sin", "cos"})) {
      if (use.is_sharpened) add(Kind::Phase, x * (2 * std::numbers::inv_pi));
    } else if (op == Op::Square || (op == Op::Mul && x.bits() == operands_[1].bits())) {
      if (use.is_direct && use.is_sharpened) add(Kind::Zero, x);
    } else if (use.is_direct && (op == Op::Pow || op == Op::Log1pExp || op == Op::Call)) {
      for (const Real argument : operands_) add(op == Op::Log1pExp ? Kind::Ramp : Kind::Zero, argument);
    } else if (use.is_direct && op == Op::Block) {
      is_opaque_ = true;
    }
  }

  /// log_sum_exp takes its largest term from each exponent, which flattens that term's peak.
  Real without_shift(Real exponent) const {
    if (!graph_.holds(exponent, Op::Sub)) return exponent;
    const Reals parts = graph_.operands(exponent.node());
    const Real shift = graph_.holds(parts[1], Op::Neg) ? graph_.operands(parts[1].node())[0] : parts[1];
    return graph_.holds(shift, Op::Larger) ? parts[0] : exponent;
  }

  /// False for a level that is constant, or known already.
  bool add_alone(Kind kind, Real level, Real operation) {
    const Motion moves = motion(level);
    if (moves.degree == 0) return false;
    const Level added{kind, moves.reads_state, moves.degree == Motion::kCurved,
                      moves.repeats || kind == Kind::Whole || kind == Kind::Phase, operation};
    if (!added.is_switch() &&
        !landmarks_.insert(std::uint64_t{level.node()} << 8 | static_cast<int>(kind)).second)
      return false;
    levels_.push_back(added);
    nodes_.push_back(level);
    return true;
  }

  /// A level that crosses and crosses back turns in between, so that is a landmark too.
  void add(Kind kind, Real level, Real operation = 0.0) {
    if (add_alone(kind, level, operation)) add_turn(Kind::Zero, level);
  }

  void add_turn(Kind kind, Real x) {
    if (motion(x).degree < Motion::kCurved || motion(x).reads_state) return;
    Real slope = 0.0;
    try {
      slope = differentiate(x, std::vector{Real::of_node(0)})[0];
    } catch (const EvaluationError&) {
      is_opaque_ = true;
    }
    add_alone(kind, slope, 0.0);
  }

  std::vector<bool> ancestors(Reals nodes) const {
    std::vector<bool> marks(graph_.size());
    const auto mark = [&](Reals all) {
      for (const Real x : all) {
        if (!x.is_constant()) marks[x.node()] = true;
      }
    };
    mark(nodes);
    for (auto id = static_cast<NodeId>(marks.size()); id-- > 0;) {
      if (marks[id]) mark(graph_.operands(id));
    }
    return marks;
  }

  /// Records the levels afresh, without the rest of the function.
  std::vector<Real> extract(const std::vector<bool>& needed, Reals inputs) {
    std::vector<Real> copies(inputs.begin(), inputs.end());
    copies.resize(needed.size());
    const auto copy_of = [&](Real x) { return x.is_constant() ? x : copies[x.node()]; };
    for (auto id = static_cast<NodeId>(inputs.size()); id < needed.size(); ++id) {
      if (!needed[id] || graph_[id].op == Op::Output) continue;
      operands_.clear();
      for (const Real x : graph_.operands(id)) operands_.push_back(copy_of(x));
      if (graph_[id].op != Op::Block) {
        copies[id] = reapply(graph_, id, operands_);
        continue;
      }
      const BlockCall& call = graph_.block_call(id);
      const NodeId block = current_recorder->graph.add_block(call.block, operands_, call.output_count);
      for (NodeId k = 1; k <= call.output_count; ++k) copies[id + k] = Real::of_node(block + k);
    }
    for (Level& level : levels_) level.operation = copy_of(level.operation);
    std::ranges::transform(nodes_, nodes_.begin(), copy_of);
    return nodes_;
  }

  Graph& graph_;
  std::size_t state_count_;
  std::vector<Use> uses_;
  std::vector<Motion> motions_;
  std::vector<Real> operands_;
  std::vector<Level> levels_;
  /// One for each level.
  std::vector<Real> nodes_;
  std::unordered_set<std::uint64_t> landmarks_;
  bool is_opaque_ = false;
  bool has_curve_ = false;
};

}  // namespace

Switches find_switches(Recording function, std::size_t state_count) {
  return Survey(*function.graph, state_count).run(function.outputs, function.decisions);
}

}  // namespace stanc::solvers
