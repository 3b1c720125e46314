// Reading and writing the part of a container that indices choose.
#pragma once

#include <span>
#include <vector>

#include "eval/frame.hpp"
#include "graph/value.hpp"

namespace stanc::eval {

/// The positions chosen along one dimension. They count from 0 and are within range, but may be nodes.
struct Axis {
  /// A single index removes its dimension.
  bool is_single = false;
  int length = 0;
  /// The positions run on from here, unless they are listed.
  Real start = 0.0;
  std::vector<Real> listed = {};

  bool is_constant() const { return start.is_constant() && all_constant(listed); }
  Real operator[](int k) const {
    if (!listed.empty()) return listed[k];
    return k == 0 ? start : Real(start.constant() + k);
  }
};

/// For the leading dimensions; the others are taken whole.
using Selection = std::span<const Axis>;

Shape selected_shape(const Shape& shape, Selection selection);
/// A view where the part is contiguous.
Value gather(const Value& container, Selection selection);
/// `container` belongs to the variable in `slot`, and `source` has the sizes of the selected part.
void scatter(Frame& frame, checked::Slot slot, Value& container, Selection selection, const Value& source);

}  // namespace stanc::eval
