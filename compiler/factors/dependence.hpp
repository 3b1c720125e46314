// What each node of a trace depends on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "factors/trace.hpp"

namespace stanc::factors {

/// For each node, own(node, join of its operands' results), where a constant gives T{}.
template <class T>
std::vector<T> propagate(const Graph& graph, const auto& join, const auto& own) {
  std::vector<T> results(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    T joined{};
    for (const Real x : graph.operands(id)) {
      if (!x.is_constant()) joined = join(joined, results[x.node()]);
    }
    results[id] = own(id, joined);
  }
  return results;
}

/// Marks the nodes that depend on parameters.
std::vector<bool> varying_nodes(const Trace& trace);

/// The lowest and the highest of the inputs that a node reads, among some variables of the data.
struct Reads {
  NodeId lowest = UINT32_MAX;
  NodeId highest = 0;
  /// Through direct code, which does not show the elements.
  bool is_hidden = false;

  bool any() const { return is_hidden || lowest <= highest; }
  friend Reads operator|(const Reads& a, const Reads& b) {
    return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest), a.is_hidden || b.is_hidden};
  }
};

class DataReads {
 public:
  /// `counts` has a flag for each of trace.data.
  DataReads(const Trace& trace, const std::vector<bool>& counts);

  Reads operator()(Real x) const { return x.is_constant() ? Reads{} : reads_[x.node()]; }
  Reads operator()(Reals all) const;

 private:
  std::vector<Reads> reads_;
};

}  // namespace stanc::factors
