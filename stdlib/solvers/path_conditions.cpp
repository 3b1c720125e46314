#include "solvers/path_conditions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "graph/errors.hpp"
#include "graph/plain_evaluator.hpp"
#include "graph/subgraph.hpp"

namespace stanc::solvers {
namespace {

/// Constants nearer than this, in relative terms, may switch at one cut.
constexpr double kLeastGap = 1e-9;

/// The nodes whose values fix every decision: comparisons where those suffice, and else the decision itself.
std::vector<NodeId> deciding_nodes(const Graph& graph, Reals decisions) {
  std::vector<bool> is_logic(graph.size()), is_needed(graph.size());
  const auto is_fixed = [&](Real x) { return x.is_constant() || is_logic[x.node()]; };
  for (auto id = static_cast<NodeId>(graph.input_count()); id < graph.size(); ++id)
    is_logic[id] = is_comparison(graph[id].op) ||
                   (is_instruction(graph[id].op) && std::ranges::all_of(graph.operands(id), is_fixed));
  for (const Real decision : decisions) is_needed[decision.node()] = true;
  std::vector<NodeId> nodes;
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    if (!is_needed[id]) continue;
    if (!is_logic[id] || !std::ranges::all_of(graph.operands(id), is_fixed)) {
      nodes.push_back(id);
      continue;
    }
    for (const Real x : graph.operands(id)) {
      if (!x.is_constant()) is_needed[x.node()] = true;
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

/// An ordering, with the sums and differences under it written out to a small depth. Rounding is monotone, so
/// among those that differ in one constant alone, the outcome changes at most once as that constant rises.
class Pattern {
 public:
  /// The truth of the comparison, and then operations and leaves in prefix order.
  using Words = std::array<std::uint64_t, 16>;
  struct Constant {
    std::size_t word;
    /// The constant or its negative: whichever makes the present outcome safer as it rises.
    double safety;
  };

  Pattern(const Graph& graph, NodeId comparison, bool truth) : graph_(graph) {
    words[size_++] = 2 * static_cast<std::uint64_t>(graph[comparison].op) + (truth ? 1 : 0);
    add(graph.operands(comparison)[0], truth ? -1 : 1, kDepth);
    add(graph.operands(comparison)[1], truth ? 1 : -1, kDepth);
  }

  Words words = {};
  std::vector<Constant> constants;

 private:
  static constexpr int kDepth = 2;

  void add(Real x, double sign, int depth) {
    const bool subtracts = graph_.holds(x, Op::Sub);
    if (depth > 0 && (subtracts || graph_.holds(x, Op::Add))) {
      // As no node has these numbers, they are like no leaf.
      words[size_++] = Real::of_node(~NodeId{0} - (subtracts ? 1 : 0)).bits();
      add(graph_.operands(x.node())[0], sign, depth - 1);
      add(graph_.operands(x.node())[1], subtracts ? -sign : sign, depth - 1);
      return;
    }
    if (std::isfinite(x.constant())) constants.push_back({size_, sign * x.constant()});
    words[size_++] = x.bits();
  }

  const Graph& graph_;
  std::size_t size_ = 0;
};

/// In order.
std::vector<NodeId> find_implied(const Graph& graph, const std::vector<NodeId>& nodes,
                                 PlainEvaluator& evaluator) {
  struct Member {
    NodeId comparison;
    double safety;
  };
  // By the word that differs, and the others.
  std::map<std::pair<std::size_t, Pattern::Words>, std::vector<Member>> families;
  for (const NodeId id : nodes) {
    if (graph[id].op != Op::Less && graph[id].op != Op::LessEqual) continue;
    const Pattern pattern(graph, id, evaluator.value(Real::of_node(id)) != 0);
    for (const auto [word, safety] : pattern.constants) {
      Pattern::Words others = pattern.words;
      others[word] = 0;
      families[{word, others}].push_back({id, safety});
    }
  }
  std::vector<NodeId> implied;
  for (const auto& [key, members] : families) {
    const double least = std::ranges::min(members, {}, &Member::safety).safety;
    for (const auto [comparison, safety] : members) {
      if (safety - least > kLeastGap * (1 + std::abs(least))) implied.push_back(comparison);
    }
  }
  std::ranges::sort(implied);
  return implied;
}

}  // namespace

PathConditions::PathConditions(const Recording& path, Doubles inputs)
    : conditions_(record_conditions(path, inputs)) {}

Recording PathConditions::record_conditions(const Recording& path, Doubles inputs) {
  const Graph& graph = *path.graph;
  const std::vector<NodeId> nodes = deciding_nodes(graph, path.decisions);
  PlainEvaluator evaluator(graph, inputs);
  implied_ = find_implied(graph, nodes, evaluator);
  std::vector<Real> kept;
  for (const NodeId id : nodes) {
    if (std::ranges::binary_search(implied_, id)) continue;
    kept.push_back(Real::of_node(id));
    values_.push_back(evaluator.value(kept.back()));
  }
  return record(graph.input_count(), [&](Reals counterparts) {
    Subgraph part(graph, counterparts);
    part.copy_with_checks(ancestors(graph, roots_of(graph, kept)));
    return part(kept);
  });
}

bool PathConditions::hold_for(Doubles inputs) const {
  try {
    PlainEvaluator evaluator(*conditions_.graph, inputs);
    return std::ranges::equal(conditions_.outputs, values_, {}, [&](Real x) { return evaluator.value(x); }) &&
           evaluator.passes_checks();
  } catch (const EvaluationError&) {
    return false;
  }
}

}  // namespace stanc::solvers
