// Which ints each node of a graph depends on. An int with one value counts as a constant.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "discrete/ints.hpp"
#include "graph/graph.hpp"

namespace stanc::discrete {

/// It keeps references, and the graph may go on growing.
class Scopes {
 public:
  using Id = std::uint32_t;
  static constexpr Id kNone = 0;
  /// More than a table can hold.
  static constexpr Id kWide = 1;

  Scopes(const Graph& graph, const Ints& ints) : graph_(graph), ints_(ints), scopes_(2) {}

  Id of(Real x);
  /// Throws TooManyValues for a wide node.
  const Scope& members(Real x);
  bool has_several(Real x) { return of(x) == kWide || scopes_[of(x)].size() > 1; }

 private:
  Id intern(Scope scope);
  Id join(Id a, Id b);
  [[noreturn]] void refuse(NodeId wide);

  const Graph& graph_;
  const Ints& ints_;
  std::vector<Scope> scopes_;
  std::map<Scope, Id> ids_;
  std::vector<Id> of_nodes_;
};

}  // namespace stanc::discrete
