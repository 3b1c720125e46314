#include "distributions/counts.hpp"

#include <array>
#include <vector>

#include "distributions/terms.hpp"
#include "math/saddle_point.hpp"

namespace stanc {
namespace {

/// The Poisson log mass of n at a rate of n.
Real poisson_peak(Real n) { return log_gamma_peak(n) - log(n); }

/// Independent Poisson counts, given their total.
Real multinomial_of_large_counts(Reals counts, Real total, Reals log_probabilities) {
  std::vector<Real> terms{-poisson_peak(total)};
  for (std::size_t k = 0; k < counts.size(); ++k) {
    const Real log_rate = log(total) + log_probabilities[k];
    terms.push_back(poisson_log_mass(counts[k], exp(log_rate), log_rate));
  }
  return sum(terms);
}

}  // namespace

Real poisson_log_mass(Real n, Real rate, Real log_rate) {
  if (rate.is(kInfinity)) return -kInfinity;
  return by_count(
      n, [&] { return times_count(n, log_rate) - rate - log_factorial(n); },
      [&] { return n * log_fall(log_rate - log(n)) + poisson_peak(n); });
}

Real binomial_log_mass(Real n, Real trials, Real log_success, Real log_failure) {
  const Real failures = trials - n;
  return by_count(
      fmin(n, failures),
      [&] { return lchoose(trials, n) + times_count(n, log_success) + times_count(failures, log_failure); },
      [&] {
        return multinomial_of_large_counts(std::array{n, failures}, trials,
                                           std::array{log_success, log_failure});
      });
}

Real multinomial_log_mass(Reals counts, Reals log_probabilities) {
  const Real total = sum(counts);
  const auto plain = [&] {
    std::vector<Real> terms{log_factorial(total)};
    for (std::size_t k = 0; k < counts.size(); ++k)
      terms.push_back(times_count(counts[k], log_probabilities[k]) - log_factorial(counts[k]));
    return sum(terms);
  };
  return by_count(total, plain,
                  [&] { return multinomial_of_large_counts(counts, total, log_probabilities); });
}

Real beta_binomial_log_mass(Real n, Real trials, Real a, Real b) {
  const Real failures = trials - n;
  const auto plain = [&] {
    return log_multiset(a, n) + log_multiset(b, failures) - log_multiset(a + b, trials);
  };
  return by_count(trials, plain, [&] {
    const Real total = trials + a + b;
    return large_beta_overlap(trials, n + 1.0, failures + 1.0, a, b) + log(total / (n + a)) +
           log((total + 1.0) / (failures + b)) - log1p(trials);
  });
}

Real neg_binomial_log_mass(Real n, Real shape, Real log_odds, Real log1p_odds) {
  // The products stay apart so that each has either a constant or a shared factor.
  const auto plain = [&] {
    return log_multiset(shape, n) + times_count(n, log_odds - log1p_odds) - shape * log1p_odds;
  };
  // The kernel of a beta(shape, n) at 1 / (1 + odds), over n.
  const auto careful = [&] {
    return shape * log_fall(log1p(n / shape) - log1p_odds) +
           n * log_fall(log1p(shape / n) + (log_odds - log1p_odds)) + poisson_peak(n) +
           (log_gamma_peak(shape) - log_gamma_peak(shape + n));
  };
  return by_count(n, plain, careful);
}

}  // namespace stanc
