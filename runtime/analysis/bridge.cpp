#include "analysis/bridge.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <boost/math/tools/toms748_solve.hpp>

#include "analysis/convergence.hpp"
#include "analysis/pareto_smoothing.hpp"

namespace stanc {
namespace {

/// The log of the chance that each draw came from the other end, if the two were pooled and the odds were
/// even at the log ratio `even`. `sign` is 1 for the first end, and -1 for the second.
std::vector<double> log_chances(const BridgeEnd& end, double sign, double even) {
  std::vector<double> chances;
  chances.reserve(end.log_ratios.size());
  for (const double log_ratio : end.log_ratios) {
    const double odds = sign * (log_ratio - even);
    chances.push_back(-std::max(odds, 0.0) - std::log1p(std::exp(-std::abs(odds))));
  }
  return chances;
}

double relative_variance_of_mean(std::span<const double> logs, std::size_t chains) {
  const double total = log_total(logs);
  double squares = 0;
  for (const double value : logs) squares += std::pow(std::exp(value - total) - 1.0 / logs.size(), 2);
  return squares / relative_efficiency(logs, chains);
}

}  // namespace

BridgeEstimate bridge(const BridgeEnd& first, const BridgeEnd& second) {
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (std::ranges::none_of(second.log_ratios, is_finite)) return {-INFINITY, NAN};
  if (std::ranges::none_of(first.log_ratios, is_finite)) return {INFINITY, NAN};
  double least = INFINITY, most = -INFINITY;
  for (const BridgeEnd* end : {&first, &second}) {
    for (const double log_ratio : end->log_ratios) {
      if (!is_finite(log_ratio)) continue;
      least = std::min(least, log_ratio);
      most = std::max(most, log_ratio);
    }
  }
  // At the estimate, as many draws of each end would be taken for the other's (Bennett 1976). Unlike the
  // usual iteration, a bracket finds it even where the ends hardly overlap.
  const auto imbalance = [&](double even) {
    return log_total(log_chances(first, 1, even)) - log_total(log_chances(second, -1, even));
  };
  constexpr double kMargin = 50;
  std::uintmax_t steps = 500;
  const auto is_narrow = [](double low, double high) { return high - low < 1e-10 * (1 + std::abs(low)); };
  const auto [low, high] =
      boost::math::tools::toms748_solve(imbalance, least - kMargin - 1e-9 * std::abs(least),
                                        most + kMargin + 1e-9 * std::abs(most), is_narrow, steps);
  const double even = std::midpoint(low, high);
  const double variance = relative_variance_of_mean(log_chances(first, 1, even), first.chains) +
                          relative_variance_of_mean(log_chances(second, -1, even), second.chains);
  return {even + std::log(first.log_ratios.size()) - std::log(second.log_ratios.size()), std::sqrt(variance)};
}

}  // namespace stanc
