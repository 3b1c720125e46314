#pragma once

#include <vector>

#include "tape/passes/roots.hpp"
#include "tape/passes/sensitivity.hpp"

namespace stanc {

struct CollapsedSquares {
  /// Which of the given rows were replaced.
  std::vector<bool> replaced;
  /// What stands for them: a constant and fewer squares.
  WeightedSum sum;
};

/// Shrinks Σ weight × node², where the nodes are linear in few others and the weights have one sign. Stacking
/// the linear forms as the rows of A gives |Ax|², which is |Rx|² for A = QR; normal equations would lose
/// half the digits. `inlined` comes from find_inlined_nodes(). New nodes go to the current recording.
CollapsedSquares collapse_squares(const Graph& graph, const Roundings& roundings,
                                  const std::vector<bool>& inlined, const std::vector<Term>& rows);

}  // namespace stanc
