// Standard random variates, from which the distributions build theirs. Each returns promptly for any
// arguments, with NaN for invalid ones.
#pragma once

#include <algorithm>
#include <cmath>

#include "distributions/ziggurat.hpp"
#include "graph/rng.hpp"

namespace stanc::random {

inline double uniform(Rng& rng, double lower, double upper) {
  const double u = rng.uniform();
  const double width = upper - lower;
  // Bounds whose distance overflows differ in sign, so their weighted sum does not.
  if (std::isinf(width)) [[unlikely]]
    return (1 - u) * lower + u * upper;
  return std::min(lower + u * width, upper);
}

double logistic(Rng& rng);
double gamma(Rng& rng, double shape);
double log_of_gamma(Rng& rng, double shape);
/// log(x / (1 - x)) for a beta variate x. It keeps its digits where x itself rounds to 0 or 1.
double beta_log_odds(Rng& rng, double a, double b);
double beta(Rng& rng, double a, double b);
/// An angle between -pi and pi, centred on 0.
double von_mises(Rng& rng, double concentration);

inline double bernoulli(Rng& rng, double probability) {
  return static_cast<int>(rng.uniform() < probability);
}
inline double bernoulli_logit(Rng& rng, double log_odds) {
  const double u = rng.uniform();
  return static_cast<int>(u < (1 - u) * std::exp(log_odds));
}
/// Both ends are included.
double uniform_int(Rng& rng, double lowest, double highest);
double binomial(Rng& rng, double trials, double probability);
/// Infinity from a rate of 2^30 on, where the draw might not fit an int.
double poisson(Rng& rng, double rate);
double hypergeometric(Rng& rng, double draws, double successes, double failures);

}  // namespace stanc::random
