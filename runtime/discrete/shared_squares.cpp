#include "discrete/shared_squares.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

#include "graph/recorder.hpp"
#include "tape/passes/collapse_squares.hpp"

namespace stanc::discrete {
namespace {

constexpr std::size_t kFewestRows = 16;

struct Group {
  Real scale;
  std::vector<Term> rows = {};
  std::vector<std::size_t> clauses = {};
};

/// Whether no value of the ints makes it infinite, where the reals are finite. One that does is impossible,
/// and mixing the rows would turn its log weight into NaN.
bool is_polynomial(const Graph& graph, Scopes& scopes, Real x, int depth = 0) {
  constexpr int kDeepest = 4;
  if (x.is_constant()) return std::isfinite(x.constant());
  if (scopes.of(x) == Scopes::kNone || graph.holds(x, Op::Input)) return true;
  constexpr std::array kOps = {Op::Add, Op::Sub, Op::Mul, Op::Neg, Op::Square, Op::Linear};
  return depth < kDeepest && std::ranges::contains(kOps, graph[x.node()].op) &&
         std::ranges::all_of(graph.operands(x.node()),
                             [&](Real each) { return is_polynomial(graph, scopes, each, depth + 1); });
}

std::vector<Group> find_groups(const Graph& graph, Scopes& scopes, std::span<const Clause> clauses) {
  std::map<std::tuple<Scopes::Id, std::uint64_t, bool>, Group> groups;
  for (const auto& [index, clause] : std::views::enumerate(clauses)) {
    if (clause.kind != Clause::Kind::Term || !graph.holds(clause.node, Op::Square)) continue;
    const Scopes::Id scope = scopes.of(clause.node);
    if (scope == Scopes::kWide || !scopes.has_several(clause.node)) continue;
    Real residual = graph.operands(clause.node.node())[0], scale = 1.0;
    if (graph.holds(residual, Op::Div) && scopes.of(graph.operands(residual.node())[1]) == Scopes::kNone) {
      scale = graph.operands(residual.node())[1];
      residual = graph.operands(residual.node())[0];
    }
    Group& group = groups.try_emplace({scope, scale.bits(), clause.weight < 0}, scale).first->second;
    group.rows.push_back({residual.node(), clause.weight});
    group.clauses.push_back(index);
  }
  std::erase_if(groups, [](const auto& entry) { return entry.second.rows.size() < kFewestRows; });
  return {std::from_range, groups | std::views::values | std::views::as_rvalue};
}

}  // namespace

void shrink_shared_squares(const Graph& graph, Real target, Scopes& scopes, std::vector<Clause>& clauses) {
  const std::vector<Group> groups = find_groups(graph, scopes, clauses);
  if (groups.empty()) return;
  Roots roots;
  roots.target.add(target, 1);
  const Roundings roundings = find_roundings(graph, roots);
  std::vector<bool> is_replaced(clauses.size());
  std::vector<Clause> kept;
  for (const Group& group : groups) {
    current_site = graph[clauses[group.clauses.front()].node.node()].site;
    const CollapsedSquares fewer = collapse_squares(graph, roundings, {}, group.rows);
    const auto is_safe = [&](Term term) { return is_polynomial(graph, scopes, Real::of_node(term.node)); };
    if (fewer.sum.terms.empty() || !std::ranges::all_of(fewer.sum.terms, is_safe)) continue;
    for (const auto [clause, is_gone] : std::views::zip(group.clauses, fewer.replaced))
      is_replaced[clause] = is_gone;
    for (const Term& term : fewer.sum.terms) {
      const Real residual = graph.operands(term.node)[0];
      kept.push_back({Clause::Kind::Term, square(residual / group.scale), term.weight});
    }
    if (fewer.sum.constant != 0)
      kept.push_back({Clause::Kind::Term, square(1.0 / group.scale), fewer.sum.constant});
  }
  for (const auto& [clause, is_gone] : std::views::zip(clauses, is_replaced)) {
    if (!is_gone) kept.push_back(clause);
  }
  clauses = std::move(kept);
}

}  // namespace stanc::discrete
