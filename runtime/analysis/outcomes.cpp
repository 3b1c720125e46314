#include "analysis/outcomes.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>

namespace stanc {
namespace {

/// The estimate has mass only where a lower end is followed at once by an upper end.
std::vector<Outcome> innermost_intervals(std::span<const Outcome> outcomes) {
  std::vector<std::pair<double, bool>> ends;
  for (const Outcome& outcome : outcomes) {
    ends.emplace_back(outcome.lower, false);
    ends.emplace_back(outcome.upper, true);
  }
  std::ranges::sort(ends);
  std::vector<Outcome> intervals;
  for (std::size_t k = 1; k < ends.size(); ++k) {
    if (!ends[k - 1].second && ends[k].second) intervals.push_back({ends[k - 1].first, ends[k].first});
  }
  return intervals;
}

}  // namespace

std::vector<SurvivalPoint> survival_curve(std::span<const Outcome> outcomes) {
  const std::vector<Outcome> intervals = innermost_intervals(outcomes);
  std::vector<std::pair<std::size_t, std::size_t>> covered;
  for (const Outcome& outcome : outcomes) {
    covered.emplace_back(
        std::ranges::lower_bound(intervals, outcome.lower, {}, &Outcome::lower) - intervals.begin(),
        std::ranges::upper_bound(intervals, outcome.upper, {}, &Outcome::upper) - intervals.begin());
  }
  // By EM: each outcome shares its mass among the intervals that it covers, in proportion to theirs.
  std::vector<double> below(intervals.size() + 1);
  for (std::size_t k = 1; k < below.size(); ++k) below[k] = 1.0 * k / intervals.size();
  double change = 1;
  for (int iteration = 0; iteration < 20'000 && change > 1e-9; ++iteration) {
    std::vector<double> growth(below.size());
    for (const auto& [first, end] : covered) {
      const double share = 1 / (below[end] - below[first]) / outcomes.size();
      growth[first] += share;
      growth[end] -= share;
    }
    std::partial_sum(growth.begin(), growth.end(), growth.begin());
    std::vector<double> next(below.size());
    change = 0;
    for (std::size_t k = 1; k < below.size(); ++k) {
      next[k] = next[k - 1] + (below[k] - below[k - 1]) * growth[k - 1];
      change = std::max(change, std::abs(next[k] - below[k]));
    }
    below = std::move(next);
  }
  std::vector<SurvivalPoint> curve;
  for (std::size_t k = 0; k < intervals.size(); ++k) {
    curve.push_back({intervals[k].lower, 1 - below[k]});
    curve.push_back({intervals[k].upper, std::max(0.0, 1 - below[k + 1])});
  }
  std::erase_if(curve, [](const SurvivalPoint& point) { return !std::isfinite(point.value); });
  return curve;
}

double randomised_pit(Outcome outcome, std::span<const double> replicates,
                      std::span<const double> log_weights, double uniform) {
  double below = 0;
  double total = 0;
  for (std::size_t draw = 0; draw < replicates.size(); ++draw) {
    const double value = replicates[draw];
    if (std::isnan(value)) continue;
    const double weight = std::exp(log_weights[draw]);
    total += weight;
    below += weight * (value < outcome.lower ? 1 : value <= outcome.upper ? uniform : 0);
  }
  // The outcome counts as one more replicate, without which few replicates could not give a uniform value.
  const double own = total / replicates.size();
  return (below + own * uniform) / (total + own);
}

}  // namespace stanc
