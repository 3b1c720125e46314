// How the nodes of a solver's function vary with the solver's variable, between switches (see switches.hpp).
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace stanc::solvers {

struct Motion {
  static constexpr int kCurved = 2;
  /// 0 for a constant and 1 for a line.
  int degree = 0;
  bool reads_state = false;
  bool repeats = false;
  /// It depends on a switch, so its degree holds only piece by piece.
  bool is_pieced = false;
  /// It may change where no search is sure to stop: it depends on an equality, or on a switch on a curve.
  bool is_erratic = false;

  /// Certain to be constant from one cut to the next.
  bool is_steady() const { return degree == 0 && !reads_state && !is_erratic; }
};

/// The graph's inputs are the variable, `state_count` states, and parameters. It may grow.
class Motions {
 public:
  Motions(const Graph& graph, std::size_t state_count) : graph_(graph), state_count_(state_count) {}

  /// A region that reads no state counts as a switch. Only a trace can show whether it is one.
  Motion operator()(Real x);

 private:
  Motion find(NodeId id) const;
  bool is_erratic(NodeId id) const;
  Motion known(Real x) const { return x.is_constant() ? Motion{} : motions_[x.node()]; }

  const Graph& graph_;
  std::size_t state_count_;
  std::vector<Motion> motions_;
};

/// Whether the node applies a primitive that is no Op of its own, and has one of these names.
bool calls(const Graph& graph, NodeId id, std::initializer_list<std::string_view> names);
bool rounds(const Graph& graph, NodeId id);
bool is_region(const Graph& graph, NodeId id);

}  // namespace stanc::solvers
