#include "discrete/summands.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace stanc::discrete {
namespace {

bool is_finite(Real x) { return std::isfinite(x.constant()); }

Real scaled(double weight, Real x) { return weight == 0 ? 0.0 : weight == 1 ? x : weight * x; }

}  // namespace

std::optional<std::vector<Summand>> linear_parts(const Graph& graph, NodeId id) {
  using Summands = std::vector<Summand>;
  const Reals x = graph.operands(id);
  const Op op = graph[id].op;
  if (op == Op::Add || op == Op::Sub) return Summands{{x[0]}, {x[1], op == Op::Add ? 1.0 : -1.0}};
  if (op == Op::Neg) return Summands{{x[0], -1}};
  if (op == Op::Mul && is_finite(x[0])) return Summands{{x[1], x[0].constant()}};
  if (op == Op::Mul && is_finite(x[1])) return Summands{{x[0], x[1].constant()}};
  if (op == Op::Div && std::isnormal(x[1].constant())) return Summands{{x[0], 1 / x[1].constant()}};
  if (op != Op::Linear) return std::nullopt;
  Summands parts;
  for (std::size_t k = 0; k < x.size(); ++k) parts.push_back({x[k], graph.coefficient(id, k)});
  return parts;
}

std::vector<Summand> Splitter::split(std::span<const Summand> sums) {
  std::vector<Pair> pairs;
  for (const auto& [node, weight] : sums) pairs.push_back({node, weight, 0});
  std::vector<Summand> terms;
  for (const Pair& pair : descend(pairs)) terms.push_back({pair.node, pair.first});
  return terms;
}

std::vector<Splitter::Pair> Splitter::descend(std::span<const Pair> sums) {
  // The latest node first, so that a shared sum is opened once, with its total weight.
  std::map<NodeId, Pair> pending;
  std::vector<Pair> leaves;
  const auto add = [&](const Pair& pair) {
    if (pair.node.is(0) || (pair.first == 0 && pair.second == 0)) return;
    if (pair.node.is_constant()) return leaves.push_back(pair);
    Pair& total = pending.try_emplace(pair.node.node(), Pair{pair.node, 0, 0}).first->second;
    total.first += pair.first;
    total.second += pair.second;
  };
  std::ranges::for_each(sums, add);
  while (!pending.empty()) {
    const Pair whole = pending.extract(std::prev(pending.end())).mapped();
    if (const Parts parts = whole.first == whole.second ? Parts() : parts_of(whole.node)) {
      for (const auto& [node, weight] : *parts) add({node, weight * whole.first, weight * whole.second});
    } else if (whole.first != 0 || whole.second != 0) {
      leaves.push_back(whole);
    }
  }
  std::ranges::reverse(leaves);
  return leaves;
}

Splitter::Parts Splitter::parts_of(Real x) {
  constexpr int kDeepestNesting = 40;
  if (scopes_.of(x) == Scopes::kNone) return std::nullopt;
  const NodeId id = x.node();
  if (const auto found = opened_.find(id); found != opened_.end()) return found->second;
  if (Parts parts = linear_parts(graph_, id)) return parts;
  const Op op = graph_[id].op;
  if ((op != Op::Select && op != Op::Mul && op != Op::Div) || depth_ == kDeepestNesting) return std::nullopt;
  ++depth_;
  Parts parts = op == Op::Select ? parts_of_choice(id) : parts_of_multiple(id);
  --depth_;
  return opened_[id] = std::move(parts);
}

/// A running total under a condition is in both arms, and comes out of the choice.
Splitter::Parts Splitter::parts_of_choice(NodeId id) {
  const Reals x = graph_.operands(id);
  const Real condition = x[0];
  const std::vector<Pair> leaves = descend(std::vector<Pair>{{x[1], 1, 0}, {x[2], 0, 1}});
  const auto is_common = [](const Pair& pair) { return pair.first == pair.second; };
  const auto is_own = [&](const Pair& pair) {
    return scopes_.of(pair.node) != Scopes::kNone && scopes_.of(pair.node) != scopes_.of(condition);
  };
  const bool gains = std::ranges::any_of(leaves, is_common) ||
                     (scopes_.has_several(Real::of_node(id)) && std::ranges::any_of(leaves, is_own));
  if (!gains) return std::nullopt;
  current_site = graph_[id].site;
  std::vector<Summand> parts;
  for (const auto& [node, first, second] : leaves) {
    if (first == second) {
      parts.push_back({node, first});
      continue;
    }
    parts.push_back({select(condition, scaled(first, node), scaled(second, node))});
    if (parts.back().node.node() == id) return std::nullopt;
    opened_.try_emplace(parts.back().node.node());
  }
  return parts;
}

Splitter::Parts Splitter::parts_of_multiple(NodeId id) {
  const bool divides = graph_[id].op == Op::Div;
  const std::array<Real, 2> x = {graph_.operands(id)[0], graph_.operands(id)[1]};
  for (std::size_t k = 0; k < (divides ? 1 : 2); ++k) {
    const Real factor = x[1 - k];
    if ((!scopes_.has_several(x[k]) && !graph_.holds(x[k], Op::Linear)) ||
        scopes_.of(factor) == scopes_.of(Real::of_node(id)))
      continue;
    std::vector<Summand> parts = split(std::vector<Summand>{{x[k]}});
    if (parts.size() < 2) continue;
    current_site = graph_[id].site;
    for (Summand& part : parts) {
      part.node = divides ? part.node / factor : part.node * factor;
      if (!part.node.is_constant()) opened_.try_emplace(part.node.node());
    }
    return parts;
  }
  return std::nullopt;
}

}  // namespace stanc::discrete
