// Pieces of formulas that several distributions share.
#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "distributions/distribution.hpp"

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

inline Real gamma_tail(Tail tail, Real shape, Real x) {
  return tail == Tail::Lower ? log_gamma_p(shape, x) : log_gamma_q(shape, x);
}

inline Real beta_tail(Tail tail, Real a, Real b, Real x) {
  return tail == Tail::Lower ? log_inc_beta(a, b, x) : log1m_inc_beta(a, b, x);
}

}  // namespace stanc
