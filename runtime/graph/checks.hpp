// Argument checks and decisions. A check on a constant runs at once; on a node it becomes part of the graph,
// where failing rejects the point. The message then comes from evaluating that point again on constants.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "graph/errors.hpp"
#include "graph/real.hpp"

namespace stanc {

/// A set of conditions on a value. Each of them excludes NaN.
enum class Domain : std::uint8_t {
  Any = 0,
  NotNan = 1,
  BelowInfinity = NotNan | 2,
  AboveMinusInfinity = NotNan | 4,
  NonNegative = AboveMinusInfinity | 8,
  NonZero = NotNan | 16,
  AtMostOne = BelowInfinity | 32,
  Finite = BelowInfinity | AboveMinusInfinity,
  Positive = NonNegative | NonZero,
  NonNegativeFinite = NonNegative | Finite,
  PositiveFinite = Positive | Finite,
  Probability = NonNegative | AtMostOne,
};

constexpr Domain operator|(Domain a, Domain b) {
  return static_cast<Domain>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
/// Whether `domain` has all the conditions of `part`.
constexpr bool demands(Domain domain, Domain part) { return (domain | part) == domain; }

bool contains(Domain domain, double x);

/// Throws Rejection("<what> is -1, but must be positive") for a constant outside the domain. On a node it
/// costs no memory and the optimiser can often drop it, so prefer it to require().
void check(Real x, Domain domain, std::string_view what);
/// The same for each element; the message gives the position.
void check(Reals values, Domain domain, std::string_view what);

/// Records that `condition` must hold. Returns false if it is the constant 0, and the caller then throws a
/// Rejection in its own words: `if (!require(low < high)) throw Rejection(...)`.
[[nodiscard]] bool require(Real condition);

/// A value that steers recording: a size, a loop count, an order. A node throws NeedsValue, unless one
/// path is being traced.
double decide(Real x);
inline int decide_int(Real x) { return static_cast<int>(decide(x)); }

/// For messages: the shortest digits that identify a constant, or "?" for a node.
std::string to_string(Real x);

}  // namespace stanc
