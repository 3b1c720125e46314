#include "solvers/switches.hpp"

#include <algorithm>
#include <numbers>
#include <unordered_set>
#include <utility>

#include "graph/recorder.hpp"
#include "graph/subgraph.hpp"
#include "solvers/convergence.hpp"
#include "solvers/motion.hpp"
#include "solvers/steepness.hpp"

namespace stanc::solvers {
namespace {

using Kind = Level::Kind;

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

/// Records the levels, which are these nodes, without the rest of the graph.
Recording extract(const Graph& graph, Reals nodes, std::vector<Level>& levels) {
  return record(graph.input_count(), [&](Reals inputs) {
    Subgraph part(graph, inputs);
    part.copy(ancestors(graph, nodes));
    for (Level& level : levels) level.operation = part(level.operation);
    return part(nodes);
  });
}

class Survey {
 public:
  Survey(Graph& graph, std::size_t state_count)
      : graph_(graph), has_state_(state_count > 0), motions_(graph, state_count), uses_(graph.size()) {}

  Switches run(const Path& path) {
    const Reals results = path.recording.outputs, decisions = path.recording.decisions;
    const Recorder recorder(graph_);
    for (const Real x : results) send(x, {.is_live = true, .is_direct = true});
    for (const Real x : decisions) send(x, {.is_live = true});
    steers_ = ancestors(graph_, decisions);
    const Steadiness steadiness = find_steadiness(path);
    // A line may be held steady, and beyond a decision the path is unknown.
    std::vector<Real> used(results.begin(), results.end());
    used.insert(used.end(), decisions.begin(), decisions.end());
    std::vector<NodeId> tests = convergence_tests(graph_, motions_, 0, used);
    std::erase_if(tests, [&](NodeId id) { return steers_[id] || motion(Real::of_node(id)).is_steady(); });
    if (!only_choose_iterates(graph_, motions_, tests, results)) tests.clear();
    for (auto id = static_cast<NodeId>(uses_.size()); id-- > graph_.input_count();) {
      // A straight node may not run at each time, so its switch must be found even if it only feeds a check.
      if (!uses_[id].is_live && !(has_state_ && motion(Real::of_node(id)).is_straight())) continue;
      if (std::ranges::binary_search(tests, id)) continue;
      operands_.assign(graph_.operands(id).begin(), graph_.operands(id).end());
      if (!std::ranges::binary_search(path.implied, id)) note_levels(id);
      pass_on_use(id);
    }
    const std::size_t input_count = graph_.input_count();
    const std::vector<bool> needed = ancestors(graph_, nodes_);
    std::vector<bool> reads(input_count);
    for (std::size_t input = 0; input < input_count; ++input) reads[input] = steers_[input] || needed[input];
    const Character character{steadiness, is_opaque_,
                              has_state_ ? record_steepness(graph_, motions_, curves_) : nullptr};
    Recording recording = extract(graph_, nodes_, levels_);
    return {std::move(recording), std::move(levels_), std::move(reads),
            std::ranges::all_of(decisions, [&](Real x) { return motion(x).is_steady(); }), character};
  }

 private:
  Motion motion(Real x) { return motions_(x); }

  Steadiness find_steadiness(const Path& path) {
    const auto is_steady = [&](Real x) { return motion(x).is_steady(); };
    if (!std::ranges::all_of(path.lookup_ints, is_steady) ||
        !std::ranges::all_of(path.lookup_reals, [&](Real x) { return motion(x).is_straight(); })) {
      return Steadiness::None;
    }
    bool are_constants = std::ranges::all_of(path.lookup_reals, is_steady);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].checks == Domain::Any) continue;
      // A line passes a check throughout if it does at both ends.
      const Motion moves = motion(Real::of_node(id));
      if (!moves.reads_state && !moves.is_straight()) return Steadiness::None;
      are_constants &= moves.reads_state || moves.is_steady();
    }
    return are_constants ? Steadiness::Constants : Steadiness::Lines;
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
      use.is_compared |= is_comparison(op) || rounds(graph_, id);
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
    if (rounds(graph_, id)) return add(Kind::Whole, op == Op::Call ? x + 0.5 : x, node);
    if (calls(graph_, id, {"fmod"})) return add(Kind::Whole, x / operands_[1], node);
    const bool reads_state = motion(node).reads_state;
    if (op == Op::Abs && (!reads_state || uses_[id].is_compared)) return add(Kind::Sign, x, node);
    if (!reads_state) note_landmarks(id);
  }

  void note_landmarks(NodeId id) {
    const Op op = graph_[id].op;
    const Use use = uses_[id];
    const Real x = operands_[0];
    if (motion(Real::of_node(id)).degree == Motion::kCurved) curves_.push_back(Real::of_node(id));
    if (op == Op::Exp) {
      add_turn(Kind::Peak, without_shift(x));
      if (use.is_divisor) add(Kind::Ramp, x);
    } else if (op == Op::LogSumExp) {
      for (const Real term : operands_) add_turn(Kind::Peak, term);
    } else if (op == Op::InvLogit || calls(graph_, id, {"tanh", "erf", "erfc", "atan"})) {
      add(Kind::Ramp, x);
    } else if (calls(graph_, id, {"sin", "cos"})) {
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
    const Level added{.kind = kind,
                      .reads_state = moves.reads_state,
                      .is_curved = moves.degree == Motion::kCurved,
                      .is_pieced = moves.is_pieced,
                      .repeats = moves.repeats || kind == Kind::Whole || kind == Kind::Phase,
                      .steers = !operation.is_constant() && steers_[operation.node()],
                      .operation = operation};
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

  Graph& graph_;
  bool has_state_;
  Motions motions_;
  std::vector<Use> uses_;
  /// For each node, whether a decision depends on it.
  std::vector<bool> steers_;
  std::vector<Real> operands_;
  std::vector<Level> levels_;
  /// One for each level.
  std::vector<Real> nodes_;
  std::unordered_set<std::uint64_t> landmarks_;
  bool is_opaque_ = false;
  /// The nodes that are curves in the variable alone.
  std::vector<Real> curves_;
};

}  // namespace

Switches find_switches(Path path, std::size_t state_count) {
  return Survey(*path.recording.graph, state_count).run(path);
}

Switches Switches::only(const std::vector<std::size_t>& kept) const {
  std::vector<Level> kept_levels;
  std::vector<Real> nodes;
  for (const std::size_t k : kept) {
    kept_levels.push_back(levels[k]);
    nodes.push_back(recording.outputs[k]);
  }
  Recording part = extract(*recording.graph, nodes, kept_levels);
  return {std::move(part), std::move(kept_levels), reads, is_steered_steadily, character};
}

}  // namespace stanc::solvers
