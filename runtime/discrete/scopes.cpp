#include "discrete/scopes.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "graph/subgraph.hpp"

namespace stanc::discrete {

Scopes::Id Scopes::intern(Scope scope) {
  if (ints_.combinations(scope) > kLargestTable) return kWide;
  const auto [entry, is_new] = ids_.try_emplace(scope, scopes_.size());
  if (is_new) scopes_.push_back(std::move(scope));
  return entry->second;
}

Scopes::Id Scopes::join(Id a, Id b) {
  if (a == b || b == kNone || a == kWide) return a;
  if (a == kNone || b == kWide) return b;
  Scope both;
  std::ranges::set_union(scopes_[a], scopes_[b], std::back_inserter(both));
  return intern(std::move(both));
}

Scopes::Id Scopes::of(Real x) {
  if (x.is_constant()) return kNone;
  for (auto id = static_cast<NodeId>(of_nodes_.size()); id <= x.node(); ++id) {
    Id scope = kNone;
    if (ints_.has(id) && ints_.bounds[id - ints_.first].size() > 1) scope = intern({id - ints_.first});
    for (const Real operand : graph_.operands(id)) scope = join(scope, of(operand));
    of_nodes_.push_back(scope);
  }
  return of_nodes_[x.node()];
}

const Scope& Scopes::members(Real x) {
  const Id scope = of(x);
  if (scope == kWide) refuse(x.node());
  return scopes_[scope];
}

void Scopes::refuse(NodeId wide) {
  const std::vector<bool> is_read = ancestors(graph_, std::vector{Real::of_node(wide)});
  TooManyValues refusal{{}, graph_[wide].site};
  for (Int each = 0; each < ints_.bounds.size(); ++each) {
    if (is_read[ints_.first + each]) refusal.scope.push_back(each);
  }
  throw refusal;
}

}  // namespace stanc::discrete
