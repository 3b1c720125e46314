// Which arms of its selects each node of a fragment serves. Scalar code skips a costly node whose arm is not
// taken, and no derivative leaves such an arm.
#pragma once

#include <compare>
#include <vector>

#include "eval/direct/fragment.hpp"

namespace stanc::eval::direct {

struct Arm {
  NodeId condition;
  bool is_true;

  friend auto operator<=>(const Arm&, const Arm&) = default;
};

/// For each node, in order, arms that are all taken wherever its value matters. None for a load. The values
/// of `roots` and of the checked nodes always matter.
std::vector<std::vector<Arm>> find_arms(const Graph& graph, Reals roots);

struct Slope {
  /// An active load.
  NodeId input;
  Real value;
};

/// The partial derivatives of each output, as further nodes.
std::vector<std::vector<Slope>> find_slopes(Fragment& fragment, Reals outputs);

}  // namespace stanc::eval::direct
