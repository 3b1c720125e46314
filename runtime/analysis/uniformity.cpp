#include "analysis/uniformity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include <boost/math/distributions/binomial.hpp>
#include <fmt/core.h>

namespace stanc {
namespace {

constexpr std::size_t kMostCuts = 100;

double poisson_mass(std::size_t count, double mean) {
  const auto k = static_cast<double>(count);
  return std::exp(k * std::log(mean) - mean - boost::math::lgamma(k + 1));
}

/// The first of 0 to `last` that passes a test which all later ones pass too; failing that, `last`.
std::size_t first_passing(std::size_t last, const auto& passes) {
  std::size_t first = 0;
  while (first < last) {
    const std::size_t middle = std::midpoint(first, last);
    if (passes(middle)) {
      last = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

}  // namespace

UniformityTest::UniformityTest(std::size_t count, std::size_t max_rank) : count_(count) {
  const std::size_t cuts = std::min(max_rank + 1, kMostCuts);
  for (std::size_t cut = 1; cut <= cuts; ++cut) cuts_.push_back(cut * (max_rank + 1) / cuts);
}

std::vector<double> UniformityTest::levels() const {
  std::vector<double> levels;
  for (const std::size_t cut : cuts_) levels.push_back(1.0 * cut / cuts_.back());
  return levels;
}

std::vector<std::size_t> UniformityTest::counts_below(std::span<const std::size_t> ranks) const {
  std::vector<std::size_t> counts(cuts_.size());
  for (const std::size_t rank : ranks) {
    if (rank >= cuts_.back())
      throw std::invalid_argument(
          fmt::format("the rank {} is above the maximum, {}", rank, cuts_.back() - 1));
    ++counts[std::ranges::upper_bound(cuts_, rank) - cuts_.begin()];
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

/// The chance of at most `below` ranks under the cut, or with `upper` of at least so many.
double UniformityTest::tail(std::size_t cut, std::size_t below, bool upper) const {
  const std::size_t share = upper ? cuts_.back() - cuts_[cut] : cuts_[cut];
  const boost::math::binomial counts(static_cast<double>(count_), 1.0 * share / cuts_.back());
  return cdf(counts, static_cast<double>(upper ? count_ - below : below));
}

/// The counts whose two tails both exceed `limit`.
UniformityTest::Band UniformityTest::band_with_tails(double limit) const {
  Band band;
  for (std::size_t cut = 0; cut < cuts_.size(); ++cut) {
    band.lowest.push_back(first_passing(count_, [&](std::size_t k) { return tail(cut, k, false) > limit; }));
    band.highest.push_back(
        first_passing(count_, [&](std::size_t k) { return tail(cut, k + 1, true) <= limit; }));
  }
  return band;
}

/// The counts are a Poisson process, given its total. This follows the paths that stay within the band.
double UniformityTest::chance_within(const Band& band) const {
  if (count_ == 0) return 1;
  std::vector<double> paths = {1};
  std::size_t first = 0;
  for (std::size_t cut = 0; cut < cuts_.size(); ++cut) {
    const std::size_t lowest = band.lowest[cut];
    const std::size_t highest = band.highest[cut];
    if (highest < std::max(lowest, first)) return 0;
    const double mean = 1.0 * count_ * (cuts_[cut] - (cut > 0 ? cuts_[cut - 1] : 0)) / cuts_.back();
    std::vector<double> steps;
    for (std::size_t step = 0; step <= highest - first; ++step) steps.push_back(poisson_mass(step, mean));
    std::vector<double> next(highest - lowest + 1);
    for (std::size_t from = first; from < first + paths.size(); ++from) {
      for (std::size_t to = std::max(from, lowest); to <= highest; ++to)
        next[to - lowest] += paths[from - first] * steps[to - from];
    }
    paths = std::move(next);
    first = lowest;
  }
  return paths.back() / poisson_mass(count_, static_cast<double>(count_));
}

UniformityTest::Band UniformityTest::band(double probability) const {
  // Bonferroni's tails are safe, and those of a single cut are the boldest.
  double safe = (1 - probability) / 2 / cuts_.size();
  double bold = 1 - probability;
  for (int halving = 0; halving < 16; ++halving) {
    const double middle = std::sqrt(safe * bold);
    (chance_within(band_with_tails(middle)) >= probability ? safe : bold) = middle;
  }
  return band_with_tails(safe);
}

double UniformityTest::p_value(std::span<const std::size_t> ranks) const {
  const std::vector<std::size_t> counts = counts_below(ranks);
  double smallest = 1;
  for (std::size_t cut = 0; cut < cuts_.size(); ++cut)
    smallest = std::min({smallest, tail(cut, counts[cut], false), tail(cut, counts[cut], true)});
  // Far out, rounding swamps one minus the chance within, and Bonferroni's bound is the better answer.
  const double bound = 2 * smallest * cuts_.size();
  constexpr double kRounding = 1e-8;
  return bound < kRounding ? bound : std::clamp(1 - chance_within(band_with_tails(smallest)), smallest, 1.0);
}

}  // namespace stanc
