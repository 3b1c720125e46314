#include "solvers/convergence.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace stanc::solvers {
namespace {

constexpr double kLargestTolerance = 1e-6;

bool is_tiny(Real x) { return x.constant() > 0 && x.constant() <= kLargestTolerance; }

/// An absolute one, or a relative one.
bool is_tolerance(const Graph& graph, Real x) {
  return is_tiny(x) || (graph.holds(x, Op::Mul) && std::ranges::any_of(graph.operands(x.node()), is_tiny));
}

bool tests_tolerance(const Graph& graph, NodeId id) {
  return (graph[id].op == Op::Less || graph[id].op == Op::LessEqual) &&
         std::ranges::any_of(graph.operands(id), [&](Real x) { return is_tolerance(graph, x); });
}

/// Whether the node makes a new curve, and does not only choose, shift or scale one.
bool bends(const Graph& graph, Motions& motions, NodeId id) {
  const Op op = graph[id].op;
  if (motions(Real::of_node(id)).degree != Motion::kCurved || op == Op::Select || op == Op::Neg ||
      op == Op::Abs)
    return false;
  const auto moves = [&](Real x) { return motions(x).degree > 0; };
  if (op == Op::Div) return moves(graph.operands(id)[1]);
  return (op > Op::Mul && op != Op::Linear) || std::ranges::count_if(graph.operands(id), moves) > 1;
}

/// From node `first` on: those that bend, and that reach the results other than through a test.
std::vector<bool> find_iterates(const Graph& graph, Motions& motions, NodeId first, Reals results) {
  std::vector<bool> marks(graph.size());
  const auto mark = [&](Reals all) {
    for (const Real x : all) {
      if (!x.is_constant()) marks[x.node()] = true;
    }
  };
  mark(results);
  for (auto id = static_cast<NodeId>(graph.size()); id-- > first;) {
    if (marks[id] && !tests_tolerance(graph, id)) mark(graph.operands(id));
    marks[id] = marks[id] && bends(graph, motions, id);
  }
  return marks;
}

/// Whether `test` reads an iterate that was recorded after `after`, and that `previous` reads too.
bool builds_on(const Graph& graph, const std::vector<bool>& is_iterate, NodeId test, NodeId previous,
               NodeId after) {
  constexpr unsigned kByTest = 1, kByPrevious = 2;
  std::vector<unsigned> readers(test + 1 - after);
  readers[test - after] = kByTest;
  readers[previous - after] = kByPrevious;
  for (NodeId id = test; id > after; --id) {
    const unsigned read_by = readers[id - after];
    if (read_by == (kByTest | kByPrevious) && is_iterate[id]) return true;
    for (const Real x : graph.operands(id)) {
      // A pass that was unrolled depends on the test before it.
      if (!x.is_constant() && x.node() > after && x.node() != previous) readers[x.node() - after] |= read_by;
    }
  }
  return false;
}

}  // namespace

std::vector<NodeId> convergence_tests(const Graph& graph, Motions& motions, NodeId first, Reals results) {
  std::map<Site, std::vector<NodeId>> tests;
  for (NodeId id = first; id < graph.size(); ++id) {
    if (tests_tolerance(graph, id)) tests[graph[id].site].push_back(id);
  }
  if (tests.empty()) return {};
  const std::vector<bool> is_iterate = find_iterates(graph, motions, first, results);
  std::vector<NodeId> found;
  for (const auto& [site, ids] : tests) {
    for (std::size_t k = 2; k < ids.size(); ++k) {
      if (!builds_on(graph, is_iterate, ids[k], ids[k - 1], ids[k - 2])) continue;
      found.insert(found.end(), {ids[k - 2], ids[k - 1], ids[k]});
    }
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

bool only_choose_iterates(const Graph& graph, Motions& motions, const std::vector<NodeId>& tests,
                          Reals results) {
  if (tests.empty()) return true;
  std::vector<bool> jumps(graph.size());
  const auto is_jump = [&](Real x) { return !x.is_constant() && jumps[x.node()]; };
  const auto moves = [&](Real x) { return motions(x).degree > 0; };
  for (NodeId id = tests.front(); id < graph.size(); ++id) {
    const Reals operands = graph.operands(id);
    const bool chooses = graph[id].op == Op::Select && moves(operands[1]) && moves(operands[2]);
    jumps[id] = std::ranges::binary_search(tests, id) ||
                std::ranges::any_of(operands.subspan(chooses ? 1 : 0), is_jump);
  }
  return std::ranges::none_of(results, is_jump);
}

}  // namespace stanc::solvers
