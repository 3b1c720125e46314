// Continuous distributions on an interval or the circle.
#include <cmath>
#include <numbers>

#include "distributions/elementwise.hpp"
#include "distributions/random.hpp"
#include "distributions/tail_integrals.hpp"
#include "distributions/terms.hpp"

namespace stanc {
namespace {

using std::numbers::pi;

constexpr Variate kProportion{Domain::Probability, Domain::Probability, [] { return Support{0.0, 1.0}; }};
constexpr Parameter kMeanProportion{"the mean", Domain::Positive, "reals", "reals"};
constexpr Parameter kUpperBound{"the upper bound", Domain::Finite};

/// `total` is a + b, which a beta regression shares between its rows.
Real beta_density(Real y, Real a, Real b, Real total) {
  const Real powers = times_exponent(a - 1.0, log(y)) + times_exponent(b - 1.0, log1m(y));
  if (y.is(0) || y.is(1)) return powers - lbeta(a, b);
  return weighted(plain_weight(total), lgamma(total) - lgamma(a) - lgamma(b) + powers) +
         large_beta_density(total, a, b, y);
}

Real beta_density_ratio(Real reference, Real y, Real a, Real b) {
  const Real of_complements = select(y < 0.5 * (1.0 + reference), log1p((reference - y) / (1.0 - reference)),
                                     log1m(y) - log1m(reference));
  return (a - 1.0) * log_ratio_for(kLargeShape, y, reference) + (b - 1.0) * of_complements;
}

constexpr Distribution kTable[] = {
    {.name = "uniform",
     .variate = {Domain::NotNan, Domain::NotNan,
                 [](Real lower, Real upper) {
                   return Support{lower, upper};
                 }},
     .parameter_slots = {{{"the lower bound", Domain::Finite}, kUpperBound}},
     .check_parameters = [](Real lower, Real upper) { check_above(upper, lower, kUpperBound.name); },
     .log_density =
         [](Real y, Real lower, Real upper) {
           return zero_unless(logical_and(y >= lower, y <= upper), -log(upper - lower));
         },
     .log_tail = [](Tail tail, Real y, Real lower,
                    Real upper) { return tail_from_odds(tail, log((y - lower) / (upper - y))); },
     .sample = [](Rng& rng, double lower, double upper) { return random::uniform(rng, lower, upper); }},

    {.name = "beta",
     .variate = kProportion,
     .parameter_slots = {kFirstShape, kSecondShape},
     .log_density = [](Real y, Real a, Real b) { return beta_density(y, a, b, a + b); },
     .log_density_ratio = [](Real from, Real y, Real a, Real b) { return beta_density_ratio(from, y, a, b); },
     .log_tail = [](Tail tail, Real y, Real a, Real b) { return beta_tail(tail, a, b, y, 1.0 - y); },
     .sample = [](Rng& rng, double a, double b) { return random::beta(rng, a, b); }},

    {.name = "beta_proportion",
     .variate = kProportion,
     .parameter_slots = {kMeanProportion, {"the precision", Domain::PositiveFinite, kIntsOrReals}},
     .check_parameters = [](Real mu) { check_below(mu, 1.0, kMeanProportion.name); },
     .log_density = [](Real y, Real mu,
                       Real kappa) { return beta_density(y, mu * kappa, (1.0 - mu) * kappa, kappa); },
     .log_density_ratio =
         [](Real from, Real y, Real mu, Real kappa) {
           return beta_density_ratio(from, y, mu * kappa, (1.0 - mu) * kappa);
         },
     .log_tail = [](Tail tail, Real y, Real mu,
                    Real kappa) { return beta_tail(tail, mu * kappa, (1.0 - mu) * kappa, y, 1.0 - y); },
     .sample = [](Rng& rng, double mu,
                  double kappa) { return random::beta(rng, mu * kappa, (1 - mu) * kappa); },
     .offers_cdf = false},

    // The density is periodic, the distribution function runs from -pi to pi, and draws lie within pi of the
    // location modulo 2 pi.
    {.name = "von_mises",
     .variate = {Domain::Finite, Domain::Finite,
                 [] {
                   return Support{-pi, pi};
                 }},
     .parameter_slots = {kLocation, {"the concentration", Domain::NonNegativeFinite}},
     .log_density =
         [](Real y, Real mu, Real kappa) {
           return -2.0 * kappa * square(sin(0.5 * (y - mu))) -
                  (log_scaled_bessel_i0(kappa) + 2 * kLogSqrtTwoPi);
         },
     .log_tail =
         [](Tail tail, Real y, Real mu, Real kappa) {
           check_at_least(y, -pi, kVariateName);
           check_at_most(y, pi, kVariateName);
           const Real centre = fmod(mu, 2 * pi);
           const Real log_below = log_von_mises_arc(-pi - centre, y - centre, kappa);
           return tail_from_odds(tail, log_below - log_von_mises_arc(y - centre, pi - centre, kappa));
         },
     .sample =
         [](Rng& rng, double mu, double kappa) {
           return mu - 2 * pi * std::floor(mu / (2 * pi)) + random::von_mises(rng, kappa);
         }},
};

}  // namespace

std::span<const Distribution> bounded_distributions() { return kTable; }

}  // namespace stanc
