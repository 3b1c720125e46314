// Distributions of whole numbers whose parameters are scalars.
#include <cmath>

#include "distributions/beta_comparison.hpp"
#include "distributions/counts.hpp"
#include "distributions/elementwise.hpp"
#include "distributions/random.hpp"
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
constexpr Parameter kLogOdds = on_log_scale("the log odds", Domain::NotNan);
constexpr Parameter kTrials{"the number of trials", Domain::NonNegative, "ints", "ints"};
constexpr Parameter kPrecision{"the precision", Domain::PositiveFinite};
constexpr Parameter kHighest{"the upper bound", Domain::Any, "ints", "ints"};
constexpr Parameter kDraws{"the number of draws", Domain::NonNegative, "int", "int"};

/// The plain form has one exponential. It cancels for many trials, and has no value at a log odds of
/// infinity.
Real binomial_logit_density(Real n, Real trials, Real alpha) {
  const auto from_probabilities = [&] {
    return binomial_log_mass(n, trials, log_inv_logit(alpha), log1m_inv_logit(alpha));
  };
  if (alpha.is_constant() || trials.is(0)) return from_probabilities();
  const auto plain = [&] {
    // Where all succeed, the failures are counted instead.
    const Real is_full = equal(n, trials);
    const Real log_odds = select(is_full, -alpha, alpha);
    return lchoose(trials, n) + times_count(select(is_full, 0.0, n), log_odds) - trials * log1p_exp(log_odds);
  };
  return by_count(trials, plain, from_probabilities);
}

/// Two binomial counts given their sum. Any probability would do, and this one puts the sum at its mean.
Real hypergeometric_density(Real n, Real draws, Real a, Real b) {
  const auto binomial = [&](Real successes, Real trials) {
    return binomial_log_mass(successes, trials, log(draws / (a + b)), log1m(draws / (a + b)));
  };
  return binomial(n, a) + binomial(draws - n, b) - binomial(draws, a + b);
}

double neg_binomial_draw(Rng& rng, double shape, double odds) {
  return random::poisson(rng, random::gamma(rng, shape) * odds);
}

/// A tail of a count that is at most n exactly when a beta(a, b) variate exceeds a beta(c, d) one.
Real beta_mixture_tail(Tail tail, Real a, Real b, Real c, Real d) {
  return tail_from_odds(tail, beta_exceeds_log_odds(a, b, c, d));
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
     .sample = [](Rng& rng, double theta) { return random::bernoulli(rng, theta); }},

    {.name = "bernoulli_logit",
     .variate = kBinary,
     .parameter_slots = {kLogOdds},
     .log_density = [](Real n, Real alpha) { return -log1p_exp((1.0 - 2.0 * n) * alpha); },
     .sample = [](Rng& rng, double alpha) { return random::bernoulli_logit(rng, alpha); }},

    {.name = "binomial",
     .variate = whole_variate(Domain::NonNegative, kUpToTrials),
     .parameter_slots = {kTrials, kProbability},
     .log_density =
         [](Real n, Real trials, Real theta) {
           check_at_most(n, trials, kVariateName);
           return binomial_log_mass(n, trials, log(theta), log1m(theta));
         },
     .log_tail =
         [](Tail tail, Real n, Real trials, Real theta) {
           return beta_tail(opposite(tail), n + 1.0, trials - n, theta, 1.0 - theta);
         },
     .sample = [](Rng& rng, double trials, double theta) { return random::binomial(rng, trials, theta); }},

    {.name = "binomial_logit",
     .variate = whole_variate(Domain::NonNegative, kUpToTrials),
     .parameter_slots = {kTrials, kLogOdds},
     .log_density =
         [](Real n, Real trials, Real alpha) {
           check_at_most(n, trials, kVariateName);
           return binomial_logit_density(n, trials, alpha);
         }},

    {.name = "beta_binomial",
     .variate = whole_variate(Domain::Any, kUpToTrials),
     .parameter_slots = {kTrials, kFirstShape, kSecondShape},
     .log_density =
         [](Real n, Real trials, Real a, Real b) {
           return zero_unless(logical_and(n >= 0.0, n <= trials), beta_binomial_log_mass(n, trials, a, b));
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
           return hypergeometric_density(n, draws, a, b);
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
     .log_tail = [](Tail tail, Real n, Real lower,
                    Real upper) { return tail_from_odds(tail, log((n - lower + 1.0) / (upper - n))); },
     .sample = [](Rng& rng, double lower, double upper) { return random::uniform_int(rng, lower, upper); }},

    {.name = "poisson",
     .variate = kCount,
     .parameter_slots = {{{"the rate", Domain::NonNegative}}},
     .log_density = [](Real n, Real lambda) { return poisson_log_mass(n, lambda, log(lambda)); },
     .log_tail = [](Tail tail, Real n, Real lambda) { return gamma_tail(opposite(tail), n + 1.0, lambda); },
     .sample = [](Rng& rng, double lambda) { return random::poisson(rng, lambda); }},

    {.name = "poisson_log",
     .variate = kCount,
     .parameter_slots = {on_log_scale("the log rate", Domain::NotNan)},
     .log_density = [](Real n, Real alpha) { return poisson_log_mass(n, exp(alpha), alpha); },
     .sample = [](Rng& rng, double alpha) { return random::poisson(rng, std::exp(alpha)); }},

    {.name = "neg_binomial",
     .variate = kCount,
     .parameter_slots = {kShape, kInverseScale},
     .log_density = [](Real n, Real alpha,
                       Real beta) { return neg_binomial_log_mass(n, alpha, -log(beta), log1p(1.0 / beta)); },
     .log_tail = [](Tail tail, Real n, Real alpha,
                    Real beta) { return beta_tail(tail, alpha, n + 1.0, beta, 1.0); },
     .sample = [](Rng& rng, double alpha, double beta) { return neg_binomial_draw(rng, alpha, 1 / beta); }},

    {.name = "neg_binomial_2",
     .variate = kCount,
     .parameter_slots = {{{"the mean", Domain::PositiveFinite}, kPrecision}},
     .log_density =
         [](Real n, Real mu, Real phi) {
           return neg_binomial_log_mass(n, phi, log(mu) - log(phi), log1p(mu / phi));
         },
     .log_tail = [](Tail tail, Real n, Real mu, Real phi) { return beta_tail(tail, phi, n + 1.0, phi, mu); },
     .sample = [](Rng& rng, double mu, double phi) { return neg_binomial_draw(rng, phi, mu / phi); }},

    {.name = "neg_binomial_2_log",
     .variate = kCount,
     .parameter_slots = {on_log_scale("the log mean", Domain::BelowInfinity), kPrecision},
     .log_density =
         [](Real n, Real eta, Real phi) {
           const Real log_odds = eta - log(phi);
           return neg_binomial_log_mass(n, phi, log_odds, log1p_exp(log_odds));
         },
     .sample = [](Rng& rng, double eta,
                  double phi) { return neg_binomial_draw(rng, phi, std::exp(eta) / phi); }},

    {.name = "beta_neg_binomial",
     .variate = kCount,
     .parameter_slots = {{{"the number of successes", Domain::PositiveFinite}, kFirstShape, kSecondShape}},
     .log_density =
         [](Real n, Real r, Real a, Real b) {
           const Real weight = plain_weight(n + r);
           const Real plain = log_multiset(r, n) + log_rising_factorial(a, r) + log_rising_factorial(b, n) -
                              log_rising_factorial(a + b, n + r);
           const Real beside_overlap = log1p((r + a) / (n + b)) - log(n + r);
           return select(weight, plain, large_beta_overlap(n + r, n + 1.0, r, b, a) + beside_overlap);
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
     .log_tail =
         [](Tail tail, Real n, Real alpha) {
           // n B(n, alpha + 1) is symmetric in the two, and cancels least with the smaller as the step.
           const Real step = select(n < alpha, n, alpha);
           const Real log_upper = log_rising_factorial(1.0, step) -
                                  log_rising_factorial(select(n < alpha, alpha, n) + 1.0, step);
           return tail_from(tail, Tail::Upper, log_upper);
         },
     .sample =
         [](Rng& rng, double alpha) {
           return 1 + neg_binomial_draw(rng, 1, std::expm1(random::exponential(rng) / alpha));
         }},
};

}  // namespace

std::span<const Distribution> discrete_distributions() { return kTable; }

}  // namespace stanc
