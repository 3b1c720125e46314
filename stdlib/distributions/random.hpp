// Standard random variates, from which the distributions build theirs. Each returns promptly for any
// arguments, with NaN for invalid ones.
#pragma once

#include "graph/rng.hpp"

namespace stanc::random {

double normal(Rng& rng);
double exponential(Rng& rng);
double logistic(Rng& rng);
double gamma(Rng& rng, double shape);
double log_of_gamma(Rng& rng, double shape);
/// log(x / (1 - x)) for a beta variate x. It keeps its digits where x itself rounds to 0 or 1.
double beta_log_odds(Rng& rng, double a, double b);
double beta(Rng& rng, double a, double b);
/// An angle between -pi and pi, centred on 0.
double von_mises(Rng& rng, double concentration);

/// Both ends are included.
double uniform_int(Rng& rng, double lowest, double highest);
double binomial(Rng& rng, double trials, double probability);
/// Infinity from a rate of 2^30 on, where the draw might not fit an int.
double poisson(Rng& rng, double rate);
double hypergeometric(Rng& rng, double draws, double successes, double failures);

}  // namespace stanc::random
