// The parameters whose prior has a location and a scale, with a scale that depends on other parameters.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "graph/recording.hpp"

namespace stanc {

/// Immutable. It keeps its own copy of the few nodes that compute those locations and scales.
class Hierarchy {
 public:
  struct Member {
    std::size_t coordinate;
    /// Members with the same scale or matrix of scales have the same group, counted from 0.
    std::size_t group;
  };
  /// Receives a member's index, location and scale, and returns the value of its coordinate.
  using Visitor = std::function<Real(std::size_t member, Real location, Real scale)>;

  /// Finds the members among the priors noted in a log density, to whose graph it may add nodes. It leaves
  /// out a parameter that its own prior depends on, and one whose prior needs a solver or direct code.
  explicit Hierarchy(Recording& log_density);

  /// Each one's prior depends only on earlier members and on coordinates that are not members.
  const std::vector<Member>& members() const { return members_; }
  std::size_t group_count() const { return group_count_; }
  /// Whether the prior of a member depends on another.
  bool is_nested() const { return is_nested_; }

  /// Visits the members in order, and returns `coordinates` with the visitor's values in their places. Like
  /// any formula it folds on constants and records on nodes.
  std::vector<Real> descend(Reals coordinates, const Visitor& visit) const;

 private:
  struct Prior {
    Real location;
    Real scale;
    /// The nodes before this one compute both.
    std::size_t node_end;
  };

  std::shared_ptr<Graph> graph_;
  std::vector<Member> members_;
  std::vector<Prior> priors_;
  std::size_t group_count_ = 0;
  bool is_nested_ = false;
};

}  // namespace stanc
