// Decides where rounding may change. Every pass, the kernel builder and the code generator obey the result.
#pragma once

#include <cstdint>
#include <vector>

#include "tape/passes/roots.hpp"
#include "tape/tape.hpp"

namespace stanc {

/// How a node is to be computed.
enum class Rounding : std::uint8_t {
  /// In any way that is algebraically equal: regrouped, fused, through a reciprocal, or taken apart.
  Free,
  /// By its own operation on its own operands, and a sum in its order. A library function may run in its
  /// vector form, which can differ in the last place.
  AsWritten,
  /// To the very digits that evaluation on constants gives.
  Exact,
};

class Roundings {
 public:
  /// A node that nothing was said of, such as one that a pass has added, is free.
  Rounding operator[](NodeId id) const { return id < roundings_.size() ? roundings_[id] : Rounding::Free; }
  bool is_free(NodeId id) const { return (*this)[id] == Rounding::Free; }

  /// The stricter of two requirements holds.
  void require(NodeId id, Rounding rounding) {
    if (rounding <= (*this)[id]) return;
    if (id >= roundings_.size()) roundings_.resize(id + 1, Rounding::Free);
    roundings_[id] = rounding;
  }

 private:
  std::vector<Rounding> roundings_;
};

/// A node is free only where a change in its rounding stays a rounding error of the target. Outputs are
/// computed as written, since anything may be done with them.
Roundings find_roundings(const Graph& graph, const Roots& roots,
                         OutputRounding outputs = OutputRounding::AsWritten);

}  // namespace stanc
