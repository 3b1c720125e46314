// How the nodes of a solver's function vary with the solver's variable, between switches (see switches.hpp).
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "graph/stacked_block.hpp"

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

  /// Certain to be a line, or a constant, from one cut to the next.
  bool is_straight() const { return degree < kCurved && !reads_state && !is_erratic; }
  bool is_steady() const { return degree == 0 && is_straight(); }
};

/// The graph's inputs are the variable, `state_count` states, and parameters. It may grow.
class Motions {
 public:
  /// With `surveyed`, it is a function whose paths a finder follows. Then a switch that is not marked is
  /// erratic, and a region that reads no state is assumed to yield constant ints and straight reals.
  Motions(const Graph& graph, std::size_t state_count, const std::vector<bool>* surveyed = nullptr)
      : graph_(graph), state_count_(state_count), surveyed_(surveyed) {}

  Motion operator()(Real x);

 private:
  Motion find(NodeId id) const;
  Motion of_operands(NodeId id) const;
  bool is_erratic(NodeId id) const;
  Motion known(Real x) const { return x.is_constant() ? Motion{} : motions_[x.node()]; }

  const Graph& graph_;
  std::size_t state_count_;
  const std::vector<bool>* surveyed_;
  std::vector<Motion> motions_;
};

/// Whether the node applies a primitive that is no Op of its own, and has one of these names.
bool calls(const Graph& graph, NodeId id, std::initializer_list<std::string_view> names);
bool rounds(const Graph& graph, NodeId id);
/// Null for any other node.
const StackedBlock* as_region(const Graph& graph, NodeId id);

}  // namespace stanc::solvers
