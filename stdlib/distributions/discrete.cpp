// Distributions of whole numbers whose parameters are scalars.
#include <cmath>

#include "distributions/elementwise.hpp"
#include "distributions/random.hpp"
#include "distributions/tail_integrals.hpp"
#include "distributions/terms.hpp"

namespace stanc {
namespace {

constexpr Variate whole_variate(Domain in_density, Spread<Support, Real> support,
                                std::string_view types = "ints") {
  return {in_density, Domain::Any, support, true, types};
}

constexpr auto kUpToTrials = [](Real trials) { return Support{0.0, trials}; };
constexpr Variate kBinary = whole_variate(Domain::Probability, [] { return Support{0.0, 1.0}; });
constexpr Variate kCount = whole_variate(Domain::NonNegative, [] { return Support{0.0}; });

constexpr Parameter kProbability{"the probability", Domain::Probability};
constexpr Parameter kTrials{"the number of trials", Domain::NonNegative, "ints", "ints"};
constexpr Parameter kPrecision{"the precision", Domain::PositiveFinite};
constexpr Parameter kHighest{"the upper bound", Domain::Any, "ints", "ints"};
constexpr Parameter kDraws{"the number of draws", Domain::NonNegative, "int", "int"};

Real log_factorial(Real n) { return lgamma(n + 1.0); }

/// The log of the coefficient of a negative binomial, "n + shape - 1 choose n".
Real log_multiset(Real shape, Real n) { return log_rising_factorial(shape, n) - log_factorial(n); }

/// A negative binomial whose mean is shape * odds, given log(odds) and log(1 + odds). The products stay apart
/// so that each has either a constant or a shared factor.
Real neg_binomial_density(Real n, Real shape, Real log_odds, Real log1p_odds) {
  return log_multiset(shape, n) + n * (log_odds - log1p_odds) - shape * log1p_odds;
}

/// The beta's argument is whichever of p and 1 - p is smaller, and so keeps its digits.
Real neg_binomial_tail(Tail tail, Real n, Real shape, Real odds) {
  return select(odds > 1.0, beta_tail(tail, shape, n + 1.0, 1.0 / (1.0 + odds)),
                beta_tail(opposite(tail), n + 1.0, shape, odds / (1.0 + odds)));
}

double neg_binomial_draw(Rng& rng, double shape, double odds) {
  return random::poisson(rng, random::gamma(rng, shape) * odds);
}

/// A tail of a count that is at most n exactly when a beta(a, b) variate exceeds a beta(c, d) one.
Real beta_mixture_tail(Tail tail, Real a, Real b, Real c, Real d) {
  return tail == Tail::Lower ? log_beta_exceeds(a, b, c, d) : log_beta_exceeds(c, d, a, b);
}

constexpr Distribution kTable[] = {
    {.name = "bernoulli",
     .variate = kBinary,
     .parameter_slots = {kProbability},
     .log_density =
         [](Real n, Real theta) {
           if (n.is_constant()) return n.is(1) ? log(theta) : log1m(theta);
           return select(n, log(theta), log1m(theta));
         },
     .log_tail = [](Tail tail, Real /*n*/,
                    Real theta) { return tail == Tail::Lower ? log1m(theta) : log(theta); },
     .cdf = [](Real /*n*/, Real theta) { return 1.0 - theta; },
     .sample = [](Rng& rng, double theta) { return rng.uniform() < theta ? 1.0 : 0.0; }},

    {.name = "bernoulli_logit",
     .variate = kBinary,
     .parameter_slots = {{{"the log odds", Domain::NotNan}}},
     .log_density = [](Real n, Real alpha) { return -log1p_exp((1.0 - 2.0 * n) * alpha); },
     .sample = [](Rng& rng, double alpha) { return random::logistic(rng) < alpha ? 1.0 : 0.0; }},

    {.name = "binomial",
     .variate = whole_variate(Domain::NonNegative, kUpToTrials),
     .parameter_slots = {kTrials, kProbability},
     .log_density =
         [](Real n, Real trials, Real theta) {
           check_at_most(n, trials, kVariateName);
           return lchoose(trials, n) + times_count(n, log(theta)) + times_count(trials - n, log1m(theta));
         },
     .log_tail = [](Tail tail, Real n, Real trials,
                    Real theta) { return beta_tail(opposite(tail), n + 1.0, trials - n, theta); },
     .sample = [](Rng& rng, double trials, double theta) { return random::binomial(rng, trials, theta); }},

    {.name = "binomial_logit",
     .variate = whole_variate(Domain::NonNegative, kUpToTrials),
     .parameter_slots = {kTrials, {"the log odds", Domain::Finite}},
     .log_density =
         [](Real n, Real trials, Real alpha) {
           check_at_most(n, trials, kVariateName);
           return lchoose(trials, n) + n * alpha - trials * log1p_exp(alpha);
         }},

    {.name = "beta_binomial",
     .variate = whole_variate(Domain::Any, kUpToTrials),
     .parameter_slots = {kTrials, kFirstShape, kSecondShape},
     .log_density =
         [](Real n, Real trials, Real a, Real b) {
           return zero_unless(logical_and(n >= 0.0, n <= trials),
                              log_multiset(a, n) + log_multiset(b, trials - n) - log_multiset(a + b, trials));
         },
     .log_tail = [](Tail tail, Real n, Real trials, Real a,
                    Real b) { return beta_mixture_tail(tail, n + 1.0, trials - n, a, b); },
     .sample = [](Rng& rng, double trials, double a,
                  double b) { return random::binomial(rng, trials, random::beta(rng, a, b)); }},

    {.name = "hypergeometric",
     .variate = whole_variate(
         Domain::NonNegative,
         [](Real draws, Real a, Real b) {
           return Support{fmax(0.0, draws - b), fmin(draws, a)};
         },
         "int"),
     .parameter_slots = {kDraws,
                         {"the number of successes", Domain::NonNegative, "int", "int"},
                         {"the number of failures", Domain::NonNegative, "int", "int"}},
     .check_parameters = [](Real draws, Real a, Real b) { check_at_most(draws, a + b, kDraws.name); },
     .log_density =
         [](Real n, Real draws, Real a, Real b) {
           check_at_least(n, draws - b, kVariateName);
           check_at_most(n, fmin(draws, a), kVariateName);
           return lchoose(a, n) + lchoose(b, draws - n) - lchoose(a + b, draws);
         },
     .sample = [](Rng& rng, double draws, double a,
                  double b) { return random::hypergeometric(rng, draws, a, b); }},

    {.name = "discrete_range",
     .variate = whole_variate(Domain::Any,
                              [](Real lower, Real upper) {
                                return Support{lower, upper};
                              }),
     .parameter_slots = {{{"the lower bound", Domain::Any, "ints", "ints"}, kHighest}},
     .check_parameters = [](Real lower, Real upper) { check_at_least(upper, lower, kHighest.name); },
     .log_density =
         [](Real n, Real lower, Real upper) {
           return zero_unless(logical_and(n >= lower, n <= upper), -log1p(upper - lower));
         },
     .log_tail =
         [](Tail tail, Real n, Real lower, Real upper) {
           return log((tail == Tail::Lower ? n - lower + 1.0 : upper - n) / (upper - lower + 1.0));
         },
     .sample = [](Rng& rng, double lower, double upper) { return random::uniform_int(rng, lower, upper); }},

    {.name = "poisson",
     .variate = kCount,
     .parameter_slots = {{{"the rate", Domain::NonNegative}}},
     .log_density =
         [](Real n, Real lambda) {
           return lambda.is(kInfinity) ? -kInfinity : times_count(n, log(lambda)) - lambda - log_factorial(n);
         },
     .log_tail = [](Tail tail, Real n, Real lambda) { return gamma_tail(opposite(tail), n + 1.0, lambda); },
     .sample = [](Rng& rng, double lambda) { return random::poisson(rng, lambda); }},

    {.name = "poisson_log",
     .variate = kCount,
     .parameter_slots = {{{"the log rate", Domain::NotNan}}},
     .log_density =
         [](Real n, Real alpha) {
           return alpha.is(kInfinity) ? -kInfinity : times_count(n, alpha) - exp(alpha) - log_factorial(n);
         },
     .sample = [](Rng& rng, double alpha) { return random::poisson(rng, std::exp(alpha)); }},

    {.name = "neg_binomial",
     .variate = kCount,
     .parameter_slots = {kShape, kInverseScale},
     .log_density = [](Real n, Real alpha,
                       Real beta) { return neg_binomial_density(n, alpha, -log(beta), log1p(1.0 / beta)); },
     .log_tail = [](Tail tail, Real n, Real alpha,
                    Real beta) { return neg_binomial_tail(tail, n, alpha, 1.0 / beta); },
     .sample = [](Rng& rng, double alpha, double beta) { return neg_binomial_draw(rng, alpha, 1 / beta); }},

    {.name = "neg_binomial_2",
     .variate = kCount,
     .parameter_slots = {{{"the mean", Domain::PositiveFinite}, kPrecision}},
     .log_density =
         [](Real n, Real mu, Real phi) {
           return neg_binomial_density(n, phi, log(mu) - log(phi), log1p(mu / phi));
         },
     .log_tail = [](Tail tail, Real n, Real mu,
                    Real phi) { return neg_binomial_tail(tail, n, phi, mu / phi); },
     .sample = [](Rng& rng, double mu, double phi) { return neg_binomial_draw(rng, phi, mu / phi); }},

    {.name = "neg_binomial_2_log",
     .variate = kCount,
     .parameter_slots = {{{"the log mean", Domain::Finite}, kPrecision}},
     .log_density =
         [](Real n, Real eta, Real phi) {
           const Real log_odds = eta - log(phi);
           return neg_binomial_density(n, phi, log_odds, log1p_exp(log_odds));
         },
     .sample = [](Rng& rng, double eta,
                  double phi) { return neg_binomial_draw(rng, phi, std::exp(eta) / phi); }},

    {.name = "beta_neg_binomial",
     .variate = kCount,
     .parameter_slots = {{{"the number of successes", Domain::PositiveFinite}, kFirstShape, kSecondShape}},
     .log_density =
         [](Real n, Real r, Real a, Real b) {
           return log_multiset(r, n) + log_rising_factorial(a, r) + log_rising_factorial(b, n) -
                  log_rising_factorial(a + b, n + r);
         },
     .log_tail = [](Tail tail, Real n, Real r, Real a,
                    Real b) { return beta_mixture_tail(tail, n + 1.0, r, b, a); },
     .sample =
         [](Rng& rng, double r, double a, double b) {
           return neg_binomial_draw(rng, r, std::exp(random::beta_log_odds(rng, b, a)));
         }},

    {.name = "yule_simon",
     .variate = whole_variate(Domain::Positive, [] { return Support{1.0}; }),
     .parameter_slots = {kShape},
     .log_density = [](Real n, Real alpha) { return log(alpha) + lbeta(n, alpha + 1.0); },
     .log_tail = [](Tail tail, Real n,
                    Real alpha) { return tail_from(tail, Tail::Upper, log(n) + lbeta(n, alpha + 1.0)); },
     .sample =
         [](Rng& rng, double alpha) {
           return 1 + neg_binomial_draw(rng, 1, std::expm1(random::exponential(rng) / alpha));
         }},
};

}  // namespace

std::span<const Distribution> discrete_distributions() { return kTable; }

}  // namespace stanc
