// What inputs must satisfy to take the same path as a trace did. A search of a table compares one quantity
// with row after row, and only the last row that it passed and the first that it did not say anything.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace stanc::solvers {

class PathConditions {
 public:
  /// `path` was traced from `inputs`.
  PathConditions(const Recording& path, Doubles inputs);

  /// Whether a trace from these inputs would succeed, and record the same.
  bool hold_for(Doubles inputs) const;
  std::size_t weight() const { return conditions_.graph->weight(); }
  /// The path's comparisons that cannot change unless another does so first, in order. It yields them once.
  std::vector<NodeId> take_implied() { return std::move(implied_); }

 private:
  Recording record_conditions(const Recording& path, Doubles inputs);

  std::vector<NodeId> implied_;
  /// Of the conditions' outputs.
  std::vector<double> values_;
  Recording conditions_;
};

}  // namespace stanc::solvers
