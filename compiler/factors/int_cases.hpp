// Lets a trace follow sizes, slices and loops that depend on int parameters, one value at a time.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "discrete/intervals.hpp"
#include "factors/known_values.hpp"

namespace stanc::factors {

/// It keeps references, and the graph may go on growing.
class IntCases {
 public:
  IntCases(const Graph& graph, const discrete::Ints& ints)
      : graph_(graph), ints_(ints), intervals_(graph, ints) {}

  /// The constant that the node is in the present cases and at the `known` data, or else the node.
  Real resolve(Real x, KnownValues& known);
  /// These two are as in eval::Observer. The second is for the latest node that was not resolved.
  std::optional<discrete::IntBounds> bounds_of(Real x);
  bool for_each_case(const std::function<void(Real condition)>& visit);

 private:
  std::optional<NodeId> free_int_in(Real x) const;

  const Graph& graph_;
  const discrete::Ints& ints_;
  discrete::Intervals intervals_;
  /// By input.
  std::map<NodeId, double> fixed_;
  Real unresolved_ = 0.0;
};

}  // namespace stanc::factors
