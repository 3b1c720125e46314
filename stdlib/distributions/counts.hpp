// The log masses of counts, from the logs of their rates and probabilities, for counts of any size.
#pragma once

#include "distributions/large_shapes.hpp"
#include "math/special.hpp"

namespace stanc {

/// plain() for a moderate count, and careful() for one at which the plain formula's terms would cancel.
template <class Plain, class Careful>
Real by_count(Real count, const Plain& plain, const Careful& careful) {
  if (count.is_constant()) return is_moderate(count) ? plain() : careful();
  const Real if_moderate = plain();
  return select(count < kLargeShape, if_moderate, careful());
}

inline Real log_factorial(Real n) { return lgamma(n + 1.0); }

/// The log of the coefficient of a negative binomial, "n + shape - 1 choose n".
inline Real log_multiset(Real shape, Real n) { return log_rising_factorial(shape, n) - log_factorial(n); }

Real poisson_log_mass(Real n, Real rate, Real log_rate);
Real binomial_log_mass(Real n, Real trials, Real log_success, Real log_failure);
/// The probabilities must sum to 1.
Real multinomial_log_mass(Reals counts, Reals log_probabilities);
Real beta_binomial_log_mass(Real n, Real trials, Real a, Real b);
/// The mean is shape * odds. This takes log(odds) and log(1 + odds).
Real neg_binomial_log_mass(Real n, Real shape, Real log_odds, Real log1p_odds);

}  // namespace stanc
