// Pieces of formulas that several distributions share.
#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "distributions/distribution.hpp"
#include "distributions/large_shapes.hpp"

namespace stanc {

/// Rejects unless `holds`, with "<name> is 3, but must be <relation> 2".
inline void check_relation(Real holds, std::string_view name, Real x, std::string_view relation, Real bound) {
  if (require(holds)) return;
  throw Rejection(std::string(name) + " is " + to_string(x) + ", but must be " + std::string(relation) + " " +
                  to_string(bound));
}

inline void check_at_least(Real x, Real bound, std::string_view name) {
  check_relation(x >= bound, name, x, "at least", bound);
}
inline void check_at_most(Real x, Real bound, std::string_view name) {
  check_relation(x <= bound, name, x, "at most", bound);
}
inline void check_above(Real x, Real bound, std::string_view name) {
  check_relation(x > bound, name, x, "greater than", bound);
}
inline void check_below(Real x, Real bound, std::string_view name) {
  check_relation(x < bound, name, x, "less than", bound);
}

/// `log_density` where `in_support` holds; elsewhere the density is zero.
inline Real zero_unless(Real in_support, Real log_density) {
  return select(in_support, log_density, -kInfinity);
}

/// The log of x^count, given log x, with 0^0 = 1.
inline Real times_count(Real count, Real log_x) { return select(equal(count, 0.0), 0.0, count * log_x); }

/// The same for a real exponent. That keeps its derivative at 0, so the case is set apart only for constants.
inline Real times_exponent(Real exponent, Real log_x) {
  return exponent.is(0) || log_x.is(-kInfinity) ? times_count(exponent, log_x) : exponent * log_x;
}

/// The log of one tail's probability, from that of the `known` tail.
inline Real tail_from(Tail wanted, Tail known, Real log_known) {
  return wanted == known ? log_known : log1m_exp(log_known);
}

/// A tail of a distribution whose upper tail is exp(-exp(log_hazard)).
inline Real extreme_value_tail(Tail tail, Real log_hazard) {
  constexpr double kLogEpsilon = -37;  // Below it, 1 - exp(-h) rounds to h.
  const Real log_upper = -exp(log_hazard);
  return tail == Tail::Upper ? log_upper : select(log_hazard < kLogEpsilon, log_hazard, log1m_exp(log_upper));
}

/// For a distribution symmetric about 0, the point whose lower tail equals the given tail at z.
inline Real mirrored(Tail tail, Real z) { return tail == Tail::Lower ? z : -z; }

inline Real normal_tail(Tail tail, Real z) { return log_Phi(mirrored(tail, z)); }

/// The log of a tail's probability, from the log odds of the lower one.
inline Real tail_from_odds(Tail tail, Real log_odds) { return log_inv_logit(mirrored(tail, log_odds)); }

inline Real gamma_tail(Tail tail, Real shape, Real x) {
  // As for a Poisson count that is truncated at 0.
  if (shape.is(1)) return tail_from(tail, Tail::Upper, -x);
  return tail_from_odds(tail, gamma_log_odds(shape, x));
}

/// The variate x is to 1 - x as the weights are to each other.
inline Real beta_tail(Tail tail, Real a, Real b, Real x_weight, Real w_weight) {
  return tail_from_odds(tail, beta_log_odds(a, b, x_weight, w_weight));
}

}  // namespace stanc
