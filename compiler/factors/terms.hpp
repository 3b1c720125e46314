// Takes a sum apart into weighted terms.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "factors/trace.hpp"

namespace stanc::factors {

struct Term {
  Real node;
  double weight;
  /// The sum or marker that it is an operand of. Equal terms are one node, so only this tells where it is
  /// from.
  NodeId parent = 0;
  /// The increment that it is a part of. Under a branch on parameters there is none, and this is its own
  /// node.
  NodeId increment = 0;
  bool is_jacobian = false;
  /// The innermost row that it was taken out of, if any.
  const DensityRow* enclosing = nullptr;
};

/// Opens sums, multiples and markers for as long as `opens` allows. Terms of weight 0 are left out.
std::vector<Term> split_terms(const Trace& trace, std::span<const Term> sums,
                              const std::function<bool(NodeId)>& opens);

}  // namespace stanc::factors
