// How to add a scalar function that cannot be written as a formula on Real.
#pragma once

#include <cstddef>
#include <initializer_list>

#include "graph/real.hpp"

namespace stanc {

inline constexpr std::size_t kMaxPrimitiveArity = 10;

/// A pure function of a few scalars. Define it with static storage: graphs and tapes point to it.
struct Primitive {
  const char* name;
  /// Never throws, and returns promptly for any input: NaN outside the domain.
  double (*evaluate)(const double* arguments);
  /// The partial derivative in argument `which`, as a formula that may call other primitives. It is asked
  /// for only where that argument varies. Null makes differentiation an error.
  Real (*partial)(std::size_t which, Reals arguments, Real result) = nullptr;
  /// Optional: the same as `evaluate` on `count` lanes; arguments[k] points to argument k's lanes.
  void (*evaluate_lanes)(const double* const* arguments, double* results, std::size_t count) = nullptr;
};

Real call(const Primitive& function, Reals arguments);
inline Real call(const Primitive& function, std::initializer_list<Real> arguments) {
  return call(function, Reals(arguments.begin(), arguments.size()));
}

}  // namespace stanc
