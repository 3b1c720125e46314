#include "distributions/random.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include <boost/random/binomial_distribution.hpp>
#include <boost/random/exponential_distribution.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/poisson_distribution.hpp>
#include <boost/random/uniform_int_distribution.hpp>

#include "math/special.hpp"

namespace stanc::random {
namespace {

bool fits_int(double x) {
  return x >= std::numeric_limits<int>::min() && x <= std::numeric_limits<int>::max();
}
bool is_count(double x) { return x >= 0 && fits_int(x) && x == std::floor(x); }

}  // namespace

/// Gamma(a) is Gamma(a + 1) U^(1/a), whose log does not underflow for a small shape.
double log_of_gamma(Rng& rng, double shape) {
  if (!(shape > 0)) return kNaN;
  if (shape >= 1) return std::log(gamma(rng, shape));
  const double log_larger = std::log(gamma(rng, shape + 1));
  return log_larger - exponential(rng) / shape;
}

double normal(Rng& rng) { return boost::random::normal_distribution<double>()(rng); }

double exponential(Rng& rng) { return boost::random::exponential_distribution<double>()(rng); }

double logistic(Rng& rng) {
  const double u = rng.uniform();
  return std::log(u / (1 - u));
}

// Marsaglia and Tsang (2000), "A simple method for generating gamma variables". It is several times as fast
// as Boost's.
double gamma(Rng& rng, double shape) {
  // Past this, the acceptance test loses more digits than the proposal, Wilson and Hilferty's, is off by.
  constexpr double kHugeShape = 1e8;
  if (!(shape > 0)) return kNaN;
  if (shape < 1) return std::exp(log_of_gamma(rng, shape));
  if (shape >= kHugeShape)
    return shape * std::pow(1 - 1 / (9 * shape) + normal(rng) / (3 * std::sqrt(shape)), 3);
  const double centre = shape - 1.0 / 3;
  const double spread = 1 / std::sqrt(9 * centre);
  while (true) {
    const double z = normal(rng);
    const double root = 1 + spread * z;
    if (root <= 0) continue;
    const double cube = root * root * root;
    const double u = rng.uniform();
    if (u < 1 - 0.0331 * (z * z) * (z * z) || std::log(u) < z * z / 2 + centre * (1 - cube + std::log(cube)))
      return centre * cube;
  }
}

double beta_log_odds(Rng& rng, double a, double b) {
  const double log_numerator = log_of_gamma(rng, a);
  return log_numerator - log_of_gamma(rng, b);
}

double beta(Rng& rng, double a, double b) { return inv_logit(beta_log_odds(rng, a, b)).constant(); }

// Rejection from a wrapped Cauchy (Best and Fisher 1979), written in tan(angle / 2), a Cauchy variate, so
// that nothing cancels at either extreme of the concentration.
double von_mises(Rng& rng, double concentration) {
  if (!(concentration >= 0 && concentration < kInfinity)) return kNaN;
  const double root = std::hypot(0.5, concentration);
  const double least_gap = 0.5 + 0.25 / (root + concentration);
  const double scale = std::sqrt(least_gap / 2 / (least_gap / 2 + concentration));
  while (true) {
    const double half_angle = std::atan(scale * std::tan(std::numbers::pi * (rng.uniform() - 0.5)));
    const double gap = least_gap + 2 * (concentration * std::pow(std::sin(half_angle), 2));
    if (rng.uniform() <= gap * std::exp(1 - gap)) return 2 * half_angle;
  }
}

double uniform_int(Rng& rng, double lowest, double highest) {
  if (!(fits_int(lowest) && fits_int(highest) && lowest <= highest)) return kNaN;
  return boost::random::uniform_int_distribution<int>(static_cast<int>(lowest),
                                                      static_cast<int>(highest))(rng);
}

double binomial(Rng& rng, double trials, double probability) {
  if (!(is_count(trials) && probability >= 0 && probability <= 1)) return kNaN;
  const boost::random::binomial_distribution<std::int64_t> distribution(static_cast<int>(trials),
                                                                        probability);
  return static_cast<double>(distribution(rng));
}

double poisson(Rng& rng, double rate) {
  if (!(rate >= 0)) return kNaN;
  if (rate >= 0x1p30) return kInfinity;
  return rate == 0 ? 0 : static_cast<double>(boost::random::poisson_distribution<std::int64_t>(rate)(rng));
}

// Inversion outwards from the mode, which takes a few standard deviations' worth of steps.
double hypergeometric(Rng& rng, double draws, double successes, double failures) {
  const double total = successes + failures;
  if (!(is_count(draws) && is_count(successes) && is_count(failures) && draws <= total)) return kNaN;
  const auto step_up = [&](double n) {
    return (successes - n) * (draws - n) / ((n + 1) * (failures - draws + n + 1));
  };
  const double lowest = std::max(0.0, draws - failures);
  const double highest = std::min(draws, successes);
  const double mode = std::clamp(std::floor((draws + 1) * (successes + 1) / (total + 2)), lowest, highest);
  double mass_above =
      exp(lchoose(successes, mode) + lchoose(failures, draws - mode) - lchoose(total, draws)).constant();
  double mass_below = mass_above;
  double remaining = rng.uniform() - mass_above;
  for (double step = 1; remaining > 0 && mass_above + mass_below > 0x1p-80; ++step) {
    mass_above = mode + step <= highest ? mass_above * step_up(mode + step - 1) : 0;
    if ((remaining -= mass_above) <= 0) return mode + step;
    mass_below = mode - step >= lowest ? mass_below / step_up(mode - step) : 0;
    if ((remaining -= mass_below) <= 0) return mode - step;
  }
  return mode;
}

}  // namespace stanc::random
