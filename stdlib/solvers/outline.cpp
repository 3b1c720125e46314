#include "solvers/outline.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "graph/recorder.hpp"
#include "solvers/convergence.hpp"

namespace stanc::solvers {
namespace {

using Yield = StackedBlock::Yield;

/// Whether the nodes from `first` on make an iteration, and switch nowhere but in its tests.
bool only_iterates(const Graph& graph, Motions& motions, NodeId first, Reals outputs) {
  const std::vector<NodeId> tests = convergence_tests(graph, motions, first, outputs);
  for (NodeId id = first; id < graph.size() && !tests.empty(); ++id) {
    const Op op = graph[id].op;
    const bool jumps =
        op == Op::Less || op == Op::LessEqual || rounds(graph, id) || calls(graph, id, {"fmod"});
    if (jumps && !std::ranges::binary_search(tests, id) &&
        std::ranges::any_of(graph.operands(id), [&](Real x) { return motions(x).degree > 0; })) {
      return false;
    }
  }
  return !tests.empty();
}

}  // namespace

/// Gives the region's outputs their counterparts in the present trace. False if it stays closed.
bool Outline::open(NodeId node, Subgraph& path, Motions& motions) const {
  const Graph& graph = *function_.graph;
  const Real guard = graph.operands(node).front();
  const double is_taken = decide(path(guard));
  if (!guard.is_constant()) path.set(guard, is_taken);
  const StackedBlock& region = *as_region(graph, node);
  const RecordingMark mark = mark_recording();
  const std::size_t decision_count = current_recorder->decisions.size();
  const std::vector<Real> outputs = is_taken != 0
                                        ? region.follow(path(graph.operands(node).subspan(1)))
                                        : std::vector<Real>(graph.block_call(node).output_count, NAN);
  // Any other result, such as the number of passes, jumps as that number changes.
  bool yields_iterates = true;
  std::vector<Real> used;
  for (NodeId k = 0; k < outputs.size(); ++k) {
    if (!reaches_results_[node + 1 + k] || region.yield(k) == Yield::Exit) continue;
    yields_iterates &= motions(outputs[k]).degree == Motion::kCurved;
    used.push_back(outputs[k]);
  }
  if (yields_iterates &&
      only_iterates(current_recorder->graph, motions, static_cast<NodeId>(mark.node_count), used)) {
    // Further on, these passes will be too few. So it stays closed, as a solver would.
    roll_back(mark);
    current_recorder->decisions.resize(decision_count);
    path.copy_block(node);
    return false;
  }
  for (NodeId k = 0; k < outputs.size(); ++k)
    path.set(Real::of_node(node + 1 + k), region.yield(k) == Yield::Real ? outputs[k] : decide(outputs[k]));
  return true;
}

Outline::Outline(Recording function, std::size_t state_count)
    : function_(std::move(function)),
      state_count_(state_count),
      is_kept_(ancestors(*function_.graph, roots_of(*function_.graph, function_.outputs))),
      reaches_results_(ancestors(*function_.graph, function_.outputs)) {
  const Graph& graph = *function_.graph;
  Motions motion(graph, state_count);
  for (const BlockCall& call : graph.block_calls()) {
    if (!is_kept_[call.node]) continue;
    const Motion moves = motion(Real::of_node(call.node));
    if (as_region(graph, call.node) != nullptr &&
        (moves.degree > 0 || moves.is_pieced || moves.reads_state)) {
      regions_.push_back({call.node, moves.reads_state});
    } else if (call.output_count == 0) {
      is_kept_[call.node] = false;
    }
  }
}

Path Outline::follow(Doubles inputs) const {
  const Graph& graph = *function_.graph;
  std::vector<Real> ints, reals;
  bool are_open = true;
  Recording recording = trace(inputs, [&](Reals nodes) {
    Subgraph path(graph, nodes);
    Motions motions(current_recorder->graph, state_count_);
    const std::vector<Real>& decisions = current_recorder->decisions;
    auto next = static_cast<NodeId>(graph.input_count());
    for (const auto [node, reads_state] : regions_) {
      path.copy(is_kept_, next, node);
      next = node + 1;
      const std::size_t first_decision = decisions.size();
      are_open &= open(node, path, motions);
      if (reads_state) continue;
      std::ranges::copy(Reals(decisions).subspan(first_decision), std::back_inserter(ints));
      for (NodeId k = 0; k < graph.block_call(node).output_count; ++k)
        (as_region(graph, node)->yield(k) == Yield::Real ? reals : ints)
            .push_back(path(Real::of_node(next + k)));
    }
    path.copy(is_kept_, next, static_cast<NodeId>(graph.size()));
    return path(function_.outputs);
  });
  return {std::move(recording), std::move(ints), std::move(reals), are_open};
}

}  // namespace stanc::solvers
