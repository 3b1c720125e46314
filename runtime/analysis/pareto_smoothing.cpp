#include "analysis/pareto_smoothing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace stanc {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct GeneralisedPareto {
  double shape;
  double scale;

  double quantile(double probability) const {
    return scale * std::expm1(-shape * std::log1p(-probability)) / shape;
  }
};

/// Zhang and Stephens (2009): the posterior mean of theta = -shape / scale over a grid, under the profile
/// likelihood. `excesses` must be in rising order.
GeneralisedPareto fit_tail(std::span<const double> excesses) {
  const auto count = static_cast<double>(excesses.size());
  const auto shape_at = [&](double theta) {
    double sum = 0;
    for (const double excess : excesses) sum += std::log1p(-theta * excess);
    return sum / count;
  };
  const std::size_t points = 30 + static_cast<std::size_t>(std::sqrt(count));
  const double quartile = excesses[(excesses.size() + 2) / 4 - 1];
  std::vector<double> thetas(points);
  std::vector<double> log_likelihoods(points);
  for (std::size_t k = 0; k < points; ++k) {
    thetas[k] = 1 / excesses.back() + (1 - std::sqrt(points / (k + 0.5))) / (3 * quartile);
    const double shape = shape_at(thetas[k]);
    log_likelihoods[k] = count * (std::log(-thetas[k] / shape) - shape - 1);
  }
  const double total = log_total(log_likelihoods);
  double theta = 0;
  for (std::size_t k = 0; k < points; ++k) theta += thetas[k] * std::exp(log_likelihoods[k] - total);
  const double shape = shape_at(theta);
  // A prior worth ten draws pulls the shape towards 0.5.
  return {(count * shape + 10 * 0.5) / (count + 10), -shape / theta};
}

/// The largest ratio must be 1.
double smooth_tail(std::span<double> log_ratios, std::size_t length) {
  std::vector<std::pair<double, std::size_t>> ranked(log_ratios.size());
  for (std::size_t k = 0; k < ranked.size(); ++k) ranked[k] = {log_ratios[k], k};
  const auto below_tail = ranked.end() - length - 1;
  std::nth_element(ranked.begin(), below_tail, ranked.end());
  const auto tail = std::span(ranked).last(length);
  std::sort(tail.begin(), tail.end());
  if (tail.front().first == tail.back().first) return -kInfinity;

  const double cutoff = std::exp(below_tail->first);
  std::vector<double> excesses;
  for (const auto& [log_ratio, position] : tail) excesses.push_back(std::exp(log_ratio) - cutoff);
  const GeneralisedPareto fit = fit_tail(excesses);
  if (!std::isfinite(fit.shape)) return kInfinity;
  for (std::size_t k = 0; k < length; ++k) {
    log_ratios[tail[k].second] = std::min(std::log(cutoff + fit.quantile((k + 0.5) / length)), 0.0);
  }
  return fit.shape;
}

}  // namespace

double log_total(std::span<const double> values) {
  const double largest = std::ranges::max(values);
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double value : values) sum += std::exp(value - largest);
  return largest + std::log(sum);
}

double pareto_smooth(std::span<double> log_ratios, double efficiency) {
  constexpr std::size_t kShortestTail = 5;
  const auto divide_by = [&](double log_divisor) {
    for (double& log_ratio : log_ratios) log_ratio -= log_divisor;
  };
  const auto count = static_cast<double>(log_ratios.size());
  const auto length =
      static_cast<std::size_t>(std::ceil(std::min(0.2 * count, 3 * std::sqrt(count / efficiency))));
  divide_by(std::ranges::max(log_ratios));
  const double shape = length < kShortestTail ? kInfinity : smooth_tail(log_ratios, length);
  divide_by(log_total(log_ratios));
  return shape;
}

double reliable_pareto_k(std::size_t draws) {
  return std::min(1 - 1 / std::log10(static_cast<double>(draws)), 0.7);
}

}  // namespace stanc
