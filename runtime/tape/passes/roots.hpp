// What a tape must compute, and which nodes that takes.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "graph/graph.hpp"

namespace stanc {

struct Term {
  NodeId node;
  double weight;
};

/// constant + Σ weight × node. A term of weight zero stays, as its node may be infinite.
struct WeightedSum {
  std::vector<Term> terms;
  double constant = 0;

  void add(Real x, double weight) {
    if (x.is_constant()) {
      constant += weight * x.constant();
    } else {
      terms.push_back({x.node(), weight});
    }
  }
};

/// Besides these, every check and every block is a root.
struct Roots {
  WeightedSum target;
  std::vector<Real> outputs;
};

/// The rows of a matrix times a vector share one list of operands, which a pass need not walk for each.
class LastLongList {
 public:
  /// Whether `operands` is a long list, and the very same as the last such.
  bool repeats(Reals operands) {
    if (!is_long(operands)) return false;
    const Reals last = std::exchange(last_, operands);
    return operands.data() == last.data() && operands.size() == last.size();
  }
  static bool is_long(Reals operands) { return operands.size() > 6; }

 private:
  Reals last_;
};

/// For each node, how many roots and live nodes use it; 0 for a dead node.
std::vector<std::uint32_t> count_uses(const Graph& graph, const Roots& roots);

}  // namespace stanc
