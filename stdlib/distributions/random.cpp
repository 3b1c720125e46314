#include "distributions/random.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include <boost/random/binomial_distribution.hpp>
#include <boost/random/poisson_distribution.hpp>

#include "math/special.hpp"

namespace stanc::random {
namespace {

bool fits_int(double x) {
  return x >= std::numeric_limits<int>::min() && x <= std::numeric_limits<int>::max();
}
bool is_count(double x) { return x >= 0 && fits_int(x) && x == std::floor(x); }

/// Below this mean, inversion is faster than setting up a rejection sampler.
constexpr double kLargestInvertedMean = 20;
/// At such means, the counts from here on have a probability below 1e-22 together.
constexpr int kInvertedCounts = 80;

constexpr auto kReciprocals = [] {
  std::array<double, kInvertedCounts> reciprocals{};
  for (int k = 0; k < kInvertedCounts; ++k) reciprocals[k] = 1.0 / (k + 1);
  return reciprocals;
}();

/// Inverts the distribution whose mass at k + 1 is that at k times growth(k) / (k + 1). Counts are passed
/// several at a time, since a branch on each would be mispredicted once in every draw.
double invert_from_zero(Rng& rng, double mean, const auto& mass_at_zero, const auto& growth) {
  constexpr int kStride = 8;
  while (true) {
    const double u = rng.uniform();
    // The mass at zero is at least 1 - mean, so rare events seldom need it.
    if (mean < 0.25 && u < 1 - mean) return 0;
    double mass = mass_at_zero();
    double total = 0;
    int count = 0;
    for (int first = 0; first < kInvertedCounts; first += kStride) {
#pragma GCC unroll 8
      for (int k = 0; k < kStride; ++k) {
        total += mass;
        count += static_cast<int>(total < u);
        mass *= growth(static_cast<double>(first) + k) * kReciprocals[first + k];
      }
      if (total >= u) return count;
    }
    // Rounding has left the total of all masses short of u.
  }
}

/// (1 - p)^n. Repeated squaring is faster, but multiplies the rounding error of 1 - p by n.
double chance_of_none(int n, double p) {
  constexpr int kBits = 6;
  if (n >= 1 << kBits) return std::exp(n * log1m(p).constant());
  double power = 1;
  double square = 1 - p;
#pragma GCC unroll 6
  for (int bit = 0; bit < kBits; ++bit, square *= square) power *= std::array{1.0, square}[n >> bit & 1];
  return power;
}

// Out of line, so that inversion does not pay for their stack frames.
[[gnu::noinline]] double binomial_by_rejection(Rng& rng, int trials, double probability) {
  return static_cast<double>(boost::random::binomial_distribution<std::int64_t>(trials, probability)(rng));
}
[[gnu::noinline]] double poisson_by_rejection(Rng& rng, double rate) {
  return static_cast<double>(boost::random::poisson_distribution<std::int64_t>(rate)(rng));
}

}  // namespace

/// Gamma(a) is Gamma(a + 1) U^(1/a), whose log does not underflow for a small shape.
double log_of_gamma(Rng& rng, double shape) {
  if (!(shape > 0)) return kNaN;
  if (shape >= 1) return std::log(gamma(rng, shape));
  const double log_larger = std::log(gamma(rng, shape + 1));
  return log_larger - exponential(rng) / shape;
}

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

// Lemire (2019), "Fast random integer generation in an interval".
double uniform_int(Rng& rng, double lowest, double highest) {
  if (!(fits_int(lowest) && fits_int(highest) && lowest <= highest)) return kNaN;
  constexpr std::uint64_t kWords = std::uint64_t{1} << 32;
  const std::int64_t first = static_cast<int>(lowest);
  const auto choices = static_cast<std::uint64_t>(static_cast<int>(highest) - first + 1);
  while (true) {
    const std::uint64_t product = (rng() >> 32) * choices;
    const std::uint64_t fraction = product % kWords;
    if (fraction >= choices || fraction >= kWords % choices)
      return static_cast<double>(first + static_cast<std::int64_t>(product / kWords));
  }
}

double binomial(Rng& rng, double trials, double probability) {
  if (!(is_count(trials) && probability >= 0 && probability <= 1)) return kNaN;
  const double rarer = std::min(probability, 1 - probability);
  if (trials * rarer >= kLargestInvertedMean)
    return binomial_by_rejection(rng, static_cast<int>(trials), probability);
  const double odds = rarer / (1 - rarer);
  const double count = invert_from_zero(
      rng, trials * rarer, [&] { return chance_of_none(static_cast<int>(trials), rarer); },
      [&](double k) { return (trials - k) * odds; });
  return probability > 0.5 ? trials - count : count;
}

double poisson(Rng& rng, double rate) {
  if (!(rate >= 0)) return kNaN;
  if (rate < kLargestInvertedMean)
    return invert_from_zero(
        rng, rate, [&] { return std::exp(-rate); }, [&](double) { return rate; });
  return rate < 0x1p30 ? poisson_by_rejection(rng, rate) : kInfinity;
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
