#include "analysis/power_scaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "analysis/pareto_smoothing.hpp"

namespace stanc {
namespace {

constexpr std::array kPowers = {1 / 1.01, 1.01};

/// sqrt(∫ P log2(P / M) + Q log2(Q / M) dx / ∫ P + Q dx), where P and Q are the plain and the weighted share
/// of the draws so far in `order`, and M is their mean.
double distance(std::span<const double> draws, std::span<const double> weights,
                std::span<const std::uint32_t> order) {
  const auto count = static_cast<double>(draws.size());
  double weighted = 0, divergence = 0, bound = 0;
  for (std::size_t k = 0; k + 1 < draws.size(); ++k) {
    weighted += weights[order[k]];
    const double plain = static_cast<double>(k + 1) / count, both = plain + weighted;
    const double width = std::abs(draws[order[k + 1]] - draws[order[k]]);
    divergence += width * plain * std::log2(2 * plain / both);
    if (weighted > 0) divergence += width * weighted * std::log2(2 * weighted / both);
    bound += width * both;
  }
  return bound > 0 ? std::sqrt(std::max(divergence, 0.0) / bound) : 0;
}

}  // namespace

std::vector<std::uint32_t> ascending_order(std::span<const double> draws) {
  std::vector<std::uint32_t> order(draws.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::ranges::none_of(draws, [](double x) { return std::isnan(x); }))
    std::ranges::sort(order, {}, [&](std::uint32_t k) { return draws[k]; });
  return order;
}

PowerScaling::PowerScaling(std::span<const double> log_part)
    : pareto_k_(-std::numeric_limits<double>::infinity()) {
  for (std::size_t side = 0; side < kPowers.size(); ++side) {
    std::vector<double>& weights = weights_[side];
    for (const double value : log_part) weights.push_back((kPowers[side] - 1) * value);
    pareto_k_ = std::max(pareto_k_, pareto_smooth(weights));
    for (double& weight : weights) weight = std::exp(weight);
  }
}

double PowerScaling::sensitivity(std::span<const double> draws, std::span<const std::uint32_t> order) const {
  if (!std::ranges::all_of(draws, [](double x) { return std::isfinite(x); }))
    return std::numeric_limits<double>::quiet_NaN();
  const std::vector<std::uint32_t> descending(order.rbegin(), order.rend());
  double total = 0;
  for (const std::vector<double>& weights : weights_)
    total += std::max(distance(draws, weights, order), distance(draws, weights, descending));
  return total / (2 * std::log2(kPowers[1]));
}

}  // namespace stanc
