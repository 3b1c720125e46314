// Intervals that hold a node's value wherever nothing overflows or underflows. Unlike the ranges of the
// tape's passes, they also vouch that it is finite and not NaN.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "discrete/ints.hpp"
#include "graph/graph.hpp"

namespace stanc::discrete {

struct Interval {
  double low, high;
};
/// Nothing if the value may be infinite or NaN.
using Known = std::optional<Interval>;

Known interval_of(double constant);
/// Of an operation up to Op::Linear.
Known interval_of(const Graph& graph, NodeId id, std::span<const Known> operands);
bool lies_in(Domain domain, const Known& interval);

/// Whether it is a block that takes the choice which its first input names.
bool is_pick(const Graph& graph, NodeId id);

/// For all values of the inputs. It keeps references, and the graph may go on growing.
class Intervals {
 public:
  Intervals(const Graph& graph, const Ints& ints) : graph_(graph), ints_(ints) {}

  Known operator()(Real x) { return x.is_constant() ? interval_of(x.constant()) : facts(x.node()).interval; }
  /// Whether it depends on a continuous input.
  bool reads_reals(Real x) { return !x.is_constant() && facts(x.node()).reads_reals; }

 private:
  struct Facts {
    Known interval;
    bool reads_ints = false, reads_reals = false;
  };

  const Facts& facts(NodeId id);
  Facts find(NodeId id);

  const Graph& graph_;
  const Ints& ints_;
  std::vector<Facts> facts_;
  std::vector<Known> operands_;
};

}  // namespace stanc::discrete
