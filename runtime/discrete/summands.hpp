// Takes a log density apart into terms that each read as few ints as may be.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "discrete/scopes.hpp"

namespace stanc::discrete {

struct Summand {
  Real node;
  double weight = 1;
};

/// Nothing unless the node is a sum or a constant multiple.
std::optional<std::vector<Summand>> linear_parts(const Graph& graph, NodeId id);

/// Besides sums, it opens a multiple of a sum and a choice between sums. That records new nodes.
class Splitter {
 public:
  Splitter(const Graph& graph, Scopes& scopes) : graph_(graph), scopes_(scopes) {}

  /// What reads no int stays whole.
  std::vector<Summand> split(std::span<const Summand> sums);

 private:
  using Parts = std::optional<std::vector<Summand>>;
  /// A node's weights in two sums.
  struct Pair {
    Real node;
    double first, second;
  };

  /// Opens the nodes whose weights differ.
  std::vector<Pair> descend(std::span<const Pair> sums);
  Parts parts_of(Real x);
  Parts parts_of_choice(NodeId id);
  Parts parts_of_multiple(NodeId id);

  const Graph& graph_;
  Scopes& scopes_;
  /// Of choices and multiples, and of the terms that they gave, which stay whole.
  std::unordered_map<NodeId, Parts> opened_;
  int depth_ = 0;
};

}  // namespace stanc::discrete
