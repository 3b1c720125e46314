#include "solvers/steady_part.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/subgraph.hpp"
#include "solvers/motion.hpp"

namespace stanc::solvers {
namespace {

/// Fewer nodes than this take less time than a second tape.
constexpr std::size_t kLeastNodes = 32;
/// In doubles.
constexpr std::size_t kMostRecalled = 1 << 20;

struct Partition {
  /// The straight nodes that steady ones depend on may be among the rest too.
  std::vector<Real> steady;
  std::vector<bool> is_steady, is_rest;
  /// Of those that depend on a switch.
  std::size_t weight = 0;
};

/// The one other effect that a solver's function can have is to fail, which it need do only once.
bool shows_each_call(const BlockCall& call) {
  return call.block->has_effects() && (call.output_count > 0 || call.block->name() == "print");
}

enum class Reads : bool { TimeAlone, ParametersToo };

Partition partition(const Recording& function, Motions& motion, Reads reads) {
  const Graph& graph = *function.graph;
  const std::vector<Real> roots = roots_of(graph, function.outputs);
  const std::vector<bool> is_live = ancestors(graph, roots);
  Partition parts{{}, std::vector<bool>(graph.size()), {}};
  const auto add = [&](Real x) {
    parts.steady.push_back(x);
    parts.is_steady[x.node()] = true;
    if (motion(x).is_pieced) parts.weight += graph.holds(x, Op::Block) ? kLeastNodes : 1;
  };
  std::vector<Real> chosen_lines;
  // Prints, any inputs that it must not read, and what follows from those.
  std::vector<bool> is_barred(graph.size());
  std::fill_n(is_barred.begin() + 1, graph.input_count() - 1, reads == Reads::TimeAlone);
  for (auto id = static_cast<NodeId>(graph.input_count()); id < graph.size(); ++id) {
    const Op op = graph[id].op;
    const Real node = Real::of_node(id);
    is_barred[id] = (op == Op::Block && shows_each_call(graph.block_call(id))) ||
                    std::ranges::any_of(graph.operands(id),
                                        [&](Real x) { return !x.is_constant() && is_barred[x.node()]; });
    if (!is_live[id] || is_barred[id] || !motion(node).is_straight()) continue;
    if (motion(node).degree == 0 || op == Op::Output) {
      add(node);
    } else if (op == Op::Select) {
      chosen_lines.push_back(node);
    }
  }
  // As a search that was unrolled has. Any other line costs less than its second run would.
  if (2 * chosen_lines.size() >= kLeastNodes) std::ranges::for_each(chosen_lines, add);
  parts.is_rest = ancestors(graph, roots, parts.is_steady);
  return parts;
}

/// The steady nodes that the rest reads or returns.
std::vector<Real> handed_over(const Recording& function, const Partition& parts) {
  std::vector<bool> is_wanted = parts.is_steady;
  std::vector<Real> handed;
  const auto want = [&](Reals all) {
    for (const Real x : all) {
      if (x.is_constant() || !is_wanted[x.node()]) continue;
      is_wanted[x.node()] = false;
      handed.push_back(x);
    }
  };
  for (NodeId id = 0; id < parts.is_rest.size(); ++id) {
    if (parts.is_rest[id]) want(function.graph->operands(id));
  }
  want(function.outputs);
  return handed;
}

}  // namespace

std::optional<SteadyPart> SteadyPart::take_from(Recording& function, std::size_t state_count,
                                                const std::vector<bool>& surveyed) {
  const Graph& graph = *function.graph;
  Motions motion(graph, state_count, &surveyed);
  const Partition all = partition(function, motion, Reads::ParametersToo);
  if (all.weight < kLeastNodes) return std::nullopt;
  const Partition of_time = partition(function, motion, Reads::TimeAlone);
  const bool reads_time_alone = all.weight < of_time.weight + kLeastNodes;
  const Partition& parts = reads_time_alone ? of_time : all;
  std::vector<Real> handed = handed_over(function, parts);
  const auto lines = std::ranges::stable_partition(handed, [&](Real x) { return motion(x).degree == 0; });
  const bool has_own_lines = std::ranges::any_of(
      parts.steady, [&](Real x) { return motion(x).degree > 0 && graph.holds(x, Op::Select); });

  Recording steady = record(graph.input_count(), [&](Reals inputs) {
    Subgraph part(graph, inputs);
    part.copy_with_checks(ancestors(graph, parts.steady));
    return part(handed);
  });
  function = record(graph.input_count() + handed.size(), [&](Reals inputs) {
    Subgraph rest(graph, inputs);
    for (std::size_t k = 0; k < handed.size(); ++k) rest.set(handed[k], inputs[graph.input_count() + k]);
    rest.copy_with_checks(parts.is_rest);
    return rest(function.outputs);
  });
  return SteadyPart(std::move(steady), lines.size(), has_own_lines, reads_time_alone);
}

// The rest may round or compare the outputs, so they must be exact.
SteadyPart::SteadyPart(Recording recording, std::size_t line_count, bool has_own_lines, bool reads_time_alone)
    : tape_(std::move(recording), TapeMode::Values, {.output_rounding = OutputRounding::Exact}),
      workspace_(tape_),
      line_count_(line_count),
      has_own_lines_(has_own_lines),
      reads_time_alone_(reads_time_alone),
      slopes_(line_count) {}

void SteadyPart::hold(double first, double last, Steadiness steadiness) {
  first_ = first;
  last_ = last;
  steadiness_ = steadiness == Steadiness::Constants && has_own_lines_ ? Steadiness::Lines : steadiness;
  time_ = NAN;
  has_constants_ = false;
}

bool SteadyPart::run(MutableDoubles values, double time) {
  const double own_time = std::exchange(values[0], time);
  if (!workspace_.forward(values.first(tape_.input_count()), values.subspan(tape_.input_count()))) {
    time_ = NAN;
    return false;
  }
  values[0] = own_time;
  return true;
}

bool SteadyPart::recall_or_run(MutableDoubles values, double time) {
  const MutableDoubles outputs = values.subspan(tape_.input_count());
  const std::size_t width = 1 + outputs.size();
  if (next_row_ > 0 && time < rows_[next_row_ - width]) next_row_ = 0;
  if (!reads_time_alone_ || next_row_ + width > kMostRecalled) return run(values, time);
  if (next_row_ == rows_.size()) rows_.resize(next_row_ + width, NAN);
  const MutableDoubles row = MutableDoubles(rows_).subspan(next_row_, width);
  if (row[0] == time) {
    std::ranges::copy(row.subspan(1), outputs.begin());
  } else {
    if (!run(values, time)) return false;
    row[0] = time;
    std::ranges::copy(outputs, row.begin() + 1);
  }
  next_row_ += width;
  return true;
}

/// They are clear of the switches, and yet so near that a line which ends at zero keeps its sign.
bool SteadyPart::set_anchors(MutableDoubles values) {
  const double inset = 0x1p-30 * (last_ - first_);
  early_.time = first_ + inset;
  late_.time = last_ - inset;
  const MutableDoubles lines = values.last(line_count_);
  for (Anchor* anchor : {&early_, &late_}) {
    if (!recall_or_run(values, anchor->time)) return false;
    anchor->lines.assign(lines.begin(), lines.end());
  }
  for (std::size_t k = 0; k < line_count_; ++k) {
    const double early = early_.lines[k], late = late_.lines[k];
    slopes_[k] = early == late ? 0 : (late - early) / (late_.time - early_.time);
  }
  return true;
}

bool SteadyPart::move_to(MutableDoubles values) {
  const double time = values[0];
  if (steadiness_ == Steadiness::Constants)
    return has_constants_ = recall_or_run(values, std::midpoint(first_, last_));
  if (steadiness_ == Steadiness::None) {
    if (!run(values, time)) return false;
  } else {
    if (std::isnan(time_) && !set_anchors(values)) return false;
    const Anchor& nearer = time - early_.time < late_.time - time ? early_ : late_;
    const MutableDoubles lines = values.last(line_count_);
    for (std::size_t k = 0; k < line_count_; ++k)
      lines[k] = nearer.lines[k] + slopes_[k] * (time - nearer.time);
  }
  time_ = time;
  return true;
}

}  // namespace stanc::solvers
