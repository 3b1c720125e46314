// Continuous distributions that are bounded below.
#include <cmath>

#include "distributions/elementwise.hpp"
#include "distributions/random.hpp"
#include "distributions/terms.hpp"
#include "graph/recording.hpp"

namespace stanc {
namespace {

/// A variate from 0 up, which the density checks against `domain`.
constexpr Variate positive_variate(Domain domain) {
  return {domain, Domain::NonNegative, [] { return Support{0.0}; }};
}

constexpr Variate above_first_parameter(Domain in_tails) {
  return {Domain::NotNan, in_tails, [](Real lowest) { return Support{lowest}; }};
}

/// A gamma density's log, for `sign` 1 and x = rate * y; an inverse gamma's, for -1 and x = rate / y. Each
/// term has its own weight, so that the optimiser can still sum each over the data.
Real gamma_terms(Real y, Real shape, Real rate, Real x, double sign) {
  const Real weight = y.is(0) ? 1.0 : plain_weight(shape);
  const Real plain_shape = weighted(weight, shape);
  return plain_shape * log(rate) - weighted(weight, lgamma(shape)) +
         times_exponent(sign * plain_shape - 1.0, log(y)) - weighted(weight, x) +
         (y.is(0) ? 0.0 : large_gamma_kernel(shape, x));
}

Real gamma_density(Real y, Real shape, Real rate) { return gamma_terms(y, shape, rate, rate * y, 1); }

Real inv_gamma_density(Real y, Real shape, Real scale) {
  return zero_unless(y > 0.0, gamma_terms(y, shape, scale, scale / y, -1));
}

Real inv_gamma_tail(Tail tail, Real y, Real shape, Real scale) {
  return gamma_tail(opposite(tail), shape, scale / y);
}

/// log((y / scale)^shape). The log of data folds, which leaves an exp() where the plain form has a pow().
Real log_scaled_power(Real y, Real shape, Real scale) { return shape * log_ratio_for(shape, y, scale); }

constexpr Distribution kTable[] = {
    {.name = "exponential",
     .variate = positive_variate(Domain::NonNegative),
     .parameter_slots = {kInverseScale},
     .log_density = [](Real y, Real beta) { return log(beta) - beta * y; },
     .log_tail = [](Tail tail, Real y, Real beta) { return tail_from(tail, Tail::Upper, -(beta * y)); },
     .sample = [](Rng& rng, double beta) { return random::exponential(rng) / beta; }},

    {.name = "gamma",
     .variate = positive_variate(Domain::PositiveFinite),
     .parameter_slots = {kShape, kInverseScale},
     .log_density = [](Real y, Real alpha, Real beta) { return gamma_density(y, alpha, beta); },
     .log_density_ratio =
         [](Real from, Real y, Real alpha, Real beta) {
           return (alpha - 1.0) * log_ratio_for(kLargeShape, y, from) - beta * (y - from);
         },
     .log_tail = [](Tail tail, Real y, Real alpha, Real beta) { return gamma_tail(tail, alpha, beta * y); },
     .sample = [](Rng& rng, double alpha, double beta) { return random::gamma(rng, alpha) / beta; }},

    {.name = "chi_square",
     .variate = positive_variate(Domain::NonNegative),
     .parameter_slots = {kDegreesOfFreedom},
     .log_density = [](Real y,
                       Real nu) { return zero_unless(y < kInfinity, gamma_density(y, 0.5 * nu, 0.5)); },
     .log_tail = [](Tail tail, Real y, Real nu) { return gamma_tail(tail, 0.5 * nu, 0.5 * y); },
     .sample = [](Rng& rng, double nu) { return 2 * random::gamma(rng, 0.5 * nu); }},

    {.name = "inv_gamma",
     .variate = positive_variate(Domain::NotNan),
     .parameter_slots = {kShape, kScale},
     .log_density = [](Real y, Real alpha, Real beta) { return inv_gamma_density(y, alpha, beta); },
     .log_density_ratio =
         [](Real from, Real y, Real alpha, Real beta) {
           return beta * ((y - from) / from / y) - (alpha + 1.0) * log_ratio_for(kLargeShape, y, from);
         },
     .log_tail = [](Tail tail, Real y, Real alpha,
                    Real beta) { return inv_gamma_tail(tail, y, alpha, beta); },
     .sample = [](Rng& rng, double alpha, double beta) { return beta / random::gamma(rng, alpha); }},

    {.name = "inv_chi_square",
     .variate = positive_variate(Domain::NotNan),
     .parameter_slots = {kDegreesOfFreedom},
     .log_density = [](Real y, Real nu) { return inv_gamma_density(y, 0.5 * nu, 0.5); },
     .log_tail = [](Tail tail, Real y, Real nu) { return inv_gamma_tail(tail, y, 0.5 * nu, 0.5); },
     .sample = [](Rng& rng, double nu) { return 0.5 / random::gamma(rng, 0.5 * nu); }},

    {.name = "scaled_inv_chi_square",
     .variate = positive_variate(Domain::NotNan),
     .parameter_slots = {kDegreesOfFreedom, kScale},
     .log_density = [](Real y, Real nu,
                       Real s) { return inv_gamma_density(y, 0.5 * nu, 0.5 * nu * square(s)); },
     .log_tail = [](Tail tail, Real y, Real nu,
                    Real s) { return inv_gamma_tail(tail, y, 0.5 * nu, 0.5 * nu * square(s)); },
     .sample = [](Rng& rng, double nu, double s) { return 0.5 * nu * s * s / random::gamma(rng, 0.5 * nu); }},

    {.name = "lognormal",
     .variate = positive_variate(Domain::NonNegative),
     .parameter_slots = {kLocation, kScale},
     .log_density =
         [](Real y, Real mu, Real sigma) {
           const Real log_y = log(y);
           if (!y.is_constant()) note_location_scale(log_y, mu, sigma);
           return zero_unless(y > 0.0,
                              -0.5 * square((log_y - mu) / sigma) - log(sigma) - (log_y + kLogSqrtTwoPi));
         },
     .log_tail = [](Tail tail, Real y, Real mu,
                    Real sigma) { return normal_tail(tail, (log(y) - mu) / sigma); },
     .sample = [](Rng& rng, double mu, double sigma) { return std::exp(mu + sigma * random::normal(rng)); }},

    {.name = "weibull",
     .variate = positive_variate(Domain::Finite),
     .parameter_slots = {kShape, kScale},
     .log_density =
         [](Real y, Real alpha, Real sigma) {
           const Real log_hazard = log_scaled_power(y, alpha, sigma);
           const Real at_zero = times_exponent(alpha - 1.0, -kInfinity) - log(sigma);
           return select(y > 0.0, log(alpha) - log(y) + log_hazard - exp(log_hazard),
                         zero_unless(y >= 0.0, at_zero));
         },
     .log_tail = [](Tail tail, Real y, Real alpha,
                    Real sigma) { return extreme_value_tail(tail, log_scaled_power(y, alpha, sigma)); },
     .sample = [](Rng& rng, double alpha,
                  double sigma) { return sigma * std::pow(random::exponential(rng), 1 / alpha); }},

    {.name = "frechet",
     .variate = positive_variate(Domain::Positive),
     .parameter_slots = {kShape, kScale},
     .log_density =
         [](Real y, Real alpha, Real sigma) {
           const Real log_power = -log_scaled_power(y, alpha, sigma);
           return log(alpha) - log(y) + log_power - exp(log_power);
         },
     .log_tail =
         [](Tail tail, Real y, Real alpha, Real sigma) {
           return extreme_value_tail(opposite(tail), -log_scaled_power(y, alpha, sigma));
         },
     .sample = [](Rng& rng, double alpha,
                  double sigma) { return sigma * std::pow(random::exponential(rng), -1 / alpha); }},

    {.name = "rayleigh",
     .variate = positive_variate(Domain::Positive),
     .parameter_slots = {{{kScale.name, Domain::Positive}}},
     .log_density =
         [](Real y, Real sigma) {
           return zero_unless(y < kInfinity, log(y) - 2.0 * log(sigma) - 0.5 * square(y / sigma));
         },
     .log_tail = [](Tail tail, Real y,
                    Real sigma) { return tail_from(tail, Tail::Upper, -0.5 * square(y / sigma)); },
     .sample = [](Rng& rng, double sigma) { return sigma * std::sqrt(2 * random::exponential(rng)); }},

    {.name = "loglogistic",
     .variate = positive_variate(Domain::PositiveFinite),
     .parameter_slots = {kScale, kShape},
     .log_density =
         [](Real y, Real alpha, Real beta) {
           const Real log_odds = log_scaled_power(y, beta, alpha);
           return log(beta) - log(y) + log_odds - 2.0 * log1p_exp(log_odds);
         },
     .log_tail = [](Tail tail, Real y, Real alpha,
                    Real beta) { return tail_from_odds(tail, log_scaled_power(y, beta, alpha)); },
     .sample = [](Rng& rng, double alpha,
                  double beta) { return alpha * std::exp(random::logistic(rng) / beta); },
     .offers_log_tails = false},

    {.name = "pareto",
     .variate = above_first_parameter(Domain::NonNegative),
     .parameter_slots = {kScale, kShape},
     .log_density =
         [](Real y, Real y_min, Real alpha) {
           return zero_unless(y >= y_min, log(alpha) + alpha * log(y_min) - (alpha + 1.0) * log(y));
         },
     .log_tail = [](Tail tail, Real y, Real y_min,
                    Real alpha) { return tail_from(tail, Tail::Upper, alpha * log(y_min / y)); },
     .sample = [](Rng& rng, double y_min,
                  double alpha) { return y_min * std::exp(random::exponential(rng) / alpha); }},

    {.name = "pareto_type_2",
     .variate = above_first_parameter(Domain::NotNan),
     .parameter_slots = {kLocation, kScale, kShape},
     .log_density =
         [](Real y, Real mu, Real lambda, Real alpha) {
           check_at_least(y, mu, kVariateName);
           return log(alpha) - log(lambda) - (alpha + 1.0) * log1p((y - mu) / lambda);
         },
     .log_tail =
         [](Tail tail, Real y, Real mu, Real lambda, Real alpha) {
           check_at_least(y, mu, kVariateName);
           return tail_from(tail, Tail::Upper, -alpha * log1p((y - mu) / lambda));
         },
     .sample = [](Rng& rng, double mu, double lambda,
                  double alpha) { return mu + lambda * std::expm1(random::exponential(rng) / alpha); }},
};

}  // namespace

std::span<const Distribution> positive_distributions() { return kTable; }

}  // namespace stanc
