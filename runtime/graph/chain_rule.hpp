// One step of reverse-mode differentiation, on Real: it records on nodes and computes on constants.
#pragma once

#include <cstddef>

#include "graph/graph.hpp"

namespace stanc {

/// What operand `which` of an operation up to Op::Call receives from the operation's adjoint. With
/// `may_be_unused`, an adjoint of zero passes on zero even if the partial derivative is NaN or infinite, as
/// it can be in a branch that was not taken.
Real operand_adjoint(const Primitive& function, std::size_t which, Reals operands, Real result, Real adjoint,
                     bool may_be_unused);

/// total += term, without recording an addition of zero.
inline void accumulate(Real& total, Real term) {
  if (!term.is(0)) total = total.is(0) ? term : total + term;
}

/// a × b, without recording a factor of 1, -1 or 0. Only for derivatives, in which zero times anything is
/// zero: what has saturated no longer varies, however steep the steps before it.
Real scale(Real a, Real b);

}  // namespace stanc
