// Continuous distributions on the whole real line.
#include <cmath>
#include <numbers>

#include "distributions/random.hpp"
#include "distributions/tail_integrals.hpp"
#include "distributions/terms.hpp"
#include "graph/recording.hpp"

namespace stanc {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

constexpr Variate kAnyReal{Domain::NotNan, Domain::NotNan};
constexpr Variate kFiniteReal{Domain::Finite, Domain::NotNan};
constexpr Parameter kScaleOrInfinity{kScale.name, Domain::Positive};

/// (y - location) / scale in a density, noted for automatic non-centring.
Real standardised(Real y, Real location, Real scale) {
  if (!y.is_constant()) note_location_scale(y, location, scale);
  return (y - location) / scale;
}

/// `log_density`, whose formula has no value at an infinite constant `y`.
Real zero_at_infinity(Real y, Real log_density) {
  return std::isinf(y.constant()) ? -kInfinity : log_density;
}

/// A tail of a distribution symmetric about 0, from the log of its lower tail at points up to 0.
template <class LeftTail>
Real symmetric_tail(Tail tail, Real z, const LeftTail& left_tail) {
  const Real is_left = z < 0.0;
  const Real log_smaller = left_tail(select(is_left, z, -z));
  return select(is_left, tail_from(tail, Tail::Lower, log_smaller),
                tail_from(tail, Tail::Upper, log_smaller));
}

Real student_log_peak(Real nu) { return log_rising_factorial(0.5 * nu, 0.5) - 0.5 * (log(nu) + kLogPi); }

/// nu / (nu + t^2) is beta(nu / 2, 1 / 2). That is not invertible at t = 0, so there the Taylor series
/// serves.
Real student_left_tail(Real t, Real nu) {
  const Real bend = square(t) * (1.0 + 1.0 / nu);
  const Real near_centre = log1p(2.0 * exp(student_log_peak(nu)) * t * (1.0 - bend / 6.0));
  return select(bend < 1e-8, near_centre, beta_tail(Tail::Lower, 0.5 * nu, 0.5, nu, square(t))) - ln2;
}

double skewed_laplace(Rng& rng, double tau) {
  const double distance = 0.5 * random::exponential(rng);
  return rng.uniform() < tau ? -distance / (1 - tau) : distance / tau;
}

constexpr Distribution kTable[] = {
    {.name = "normal",
     .variate = kAnyReal,
     .parameter_slots = {kLocation, kScaleOrInfinity},
     .log_density =
         [](Real y, Real mu, Real sigma) {
           return -0.5 * square(standardised(y, mu, sigma)) - (log(sigma) + kLogSqrtTwoPi);
         },
     .log_tail = [](Tail tail, Real y, Real mu, Real sigma) { return normal_tail(tail, (y - mu) / sigma); },
     .cdf = [](Real y, Real mu, Real sigma) { return Phi((y - mu) / sigma); },
     .sample = [](Rng& rng, double mu, double sigma) { return mu + sigma * random::normal(rng); },
     .is_symmetric = true},

    {.name = "std_normal",
     .variate = kAnyReal,
     .log_density = [](Real y) { return -0.5 * square(y) - kLogSqrtTwoPi; },
     .log_tail = [](Tail tail, Real y) { return normal_tail(tail, y); },
     .cdf = [](Real y) { return Phi(y); },
     .sample = [](Rng& rng) { return random::normal(rng); }},

    {.name = "student_t",
     .variate = kAnyReal,
     .parameter_slots = {kDegreesOfFreedom, kLocation, kScale},
     .log_density =
         [](Real y, Real nu, Real mu, Real sigma) {
           const Real log_peak = student_log_peak(nu) - log(sigma);
           return log_peak - 0.5 * (nu + 1.0) * log1p(square(standardised(y, mu, sigma)) / nu);
         },
     .log_tail =
         [](Tail tail, Real y, Real nu, Real mu, Real sigma) {
           return symmetric_tail(tail, (y - mu) / sigma, [nu](Real t) { return student_left_tail(t, nu); });
         },
     .sample =
         [](Rng& rng, double nu, double mu, double sigma) {
           const double z = random::normal(rng);
           return mu + sigma * z * std::sqrt(0.5 * nu / random::gamma(rng, 0.5 * nu));
         }},

    {.name = "cauchy",
     .variate = kAnyReal,
     .parameter_slots = {kLocation, kScale},
     .log_density =
         [](Real y, Real mu, Real sigma) {
           return -(log(sigma) + kLogPi) - log1p(square(standardised(y, mu, sigma)));
         },
     .log_tail =
         [](Tail tail, Real y, Real mu, Real sigma) {
           return symmetric_tail(tail, (y - mu) / sigma, [](Real z) { return log(atan2(1.0, -z)) - kLogPi; });
         },
     .sample = [](Rng& rng, double mu,
                  double sigma) { return mu + sigma * std::tan(pi * (rng.uniform() - 0.5)); }},

    {.name = "double_exponential",
     .variate = kFiniteReal,
     .parameter_slots = {kLocation, kScale},
     .log_density = [](Real y, Real mu,
                       Real sigma) { return -(log(sigma) + ln2) - abs(standardised(y, mu, sigma)); },
     .log_tail =
         [](Tail tail, Real y, Real mu, Real sigma) {
           return symmetric_tail(tail, (y - mu) / sigma, [](Real z) { return z - ln2; });
         },
     .sample = [](Rng& rng, double mu, double sigma) { return mu + sigma * skewed_laplace(rng, 0.5); }},

    {.name = "logistic",
     .variate = kFiniteReal,
     .parameter_slots = {kLocation, kScale},
     .log_density =
         [](Real y, Real mu, Real sigma) {
           const Real z = standardised(y, mu, sigma);
           return z - 2.0 * log1p_exp(z) - log(sigma);
         },
     .log_tail = [](Tail tail, Real y, Real mu,
                    Real sigma) { return tail_from_odds(tail, (y - mu) / sigma); },
     .cdf = [](Real y, Real mu, Real sigma) { return inv_logit((y - mu) / sigma); },
     .sample = [](Rng& rng, double mu, double sigma) { return mu + sigma * random::logistic(rng); },
     .is_symmetric = true},

    {.name = "gumbel",
     .variate = kAnyReal,
     .parameter_slots = {kLocation, kScaleOrInfinity},
     .log_density =
         [](Real y, Real mu, Real beta) {
           const Real z = standardised(y, mu, beta);
           return zero_at_infinity(y, -log(beta) - z - exp(-z));
         },
     .log_tail = [](Tail tail, Real y, Real mu,
                    Real beta) { return extreme_value_tail(opposite(tail), (mu - y) / beta); },
     .sample = [](Rng& rng, double mu,
                  double beta) { return mu - beta * std::log(-std::log(rng.uniform())); }},

    {.name = "skew_normal",
     .variate = kAnyReal,
     .parameter_slots = {kLocation, kScaleOrInfinity, {kShape.name, Domain::Finite}},
     .log_density =
         [](Real y, Real xi, Real omega, Real alpha) {
           const Real z = standardised(y, xi, omega);
           return zero_at_infinity(
               y, log_Phi(alpha * z) - 0.5 * square(z) - (log(omega) + (kLogSqrtTwoPi - ln2)));
         },
     .log_tail =
         [](Tail tail, Real y, Real xi, Real omega, Real alpha) {
           return log_skew_normal_cdf(mirrored(tail, (y - xi) / omega), mirrored(tail, alpha));
         },
     .sample =
         [](Rng& rng, double xi, double omega, double alpha) {
           const double z = random::normal(rng);
           return xi + omega * (random::normal(rng) < alpha * z ? z : -z);
         }},

    {.name = "exp_mod_normal",
     .variate = kAnyReal,
     .parameter_slots = {kLocation, kScale, kInverseScale},
     .log_density =
         [](Real y, Real mu, Real sigma, Real lambda) {
           return zero_at_infinity(y,
                                   log(lambda) + log_exp_mod_normal_excess((y - mu) / sigma, lambda * sigma));
         },
     .log_tail =
         [](Tail tail, Real y, Real mu, Real sigma, Real lambda) {
           const Real z = (y - mu) / sigma;
           return tail == Tail::Lower
                      ? log_exp_mod_normal_cdf(z, lambda * sigma)
                      : log_sum_exp(log_Phi(-z), log_exp_mod_normal_excess(z, lambda * sigma));
         },
     .sample =
         [](Rng& rng, double mu, double sigma, double lambda) {
           const double z = random::normal(rng);
           return mu + sigma * z + random::exponential(rng) / lambda;
         }},

    {.name = "skew_double_exponential",
     .variate = kAnyReal,
     .parameter_slots = {kLocation, kScale, {"the skewness", Domain::Probability}},
     .log_density =
         [](Real y, Real mu, Real sigma, Real tau) {
           const Real z = standardised(y, mu, sigma);
           return ln2 + log(tau) + log1m(tau) - log(sigma) - 2.0 * z * (tau - (z < 0.0));
         },
     .log_tail =
         [](Tail tail, Real y, Real mu, Real sigma, Real tau) {
           const Real z = (y - mu) / sigma;
           return select(z < 0.0, tail_from(tail, Tail::Lower, log(tau) + 2.0 * (1.0 - tau) * z),
                         tail_from(tail, Tail::Upper, log1m(tau) - 2.0 * tau * z));
         },
     .sample = [](Rng& rng, double mu, double sigma,
                  double tau) { return mu + sigma * skewed_laplace(rng, tau); }},
};

}  // namespace

std::span<const Distribution> unbounded_distributions() { return kTable; }

}  // namespace stanc
