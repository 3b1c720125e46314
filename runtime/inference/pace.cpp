#include "inference/pace.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>
#include <vector>

namespace stanc {
namespace {

constexpr int kMostTransitions = 32;
/// Transitions are added to a draw only while it takes less than this many nanoseconds.
constexpr double kLongestDraw = 30e6;
constexpr std::size_t kDrawsPerLag = 12;
/// With four chains of 1,000 draws that are correlated more, R-hat is often above 1.01 for some variable.
constexpr double kQuietCorrelation = 0.3;
/// A longer run must be this much more efficient.
constexpr double kWorthwhileGain = 1.05;

/// `chance` is taken off each estimate, on Fisher's scale and in standard errors.
double correlation_of(std::vector<double>& series, double chance) {
  Moments moments;
  for (const double value : series) moments.add(value);
  for (double& value : series) value -= moments.mean();
  const auto count = static_cast<double>(series.size());
  double slowest = 0;
  // A slow part under a fast one shows only at longer lags.
  for (std::size_t lag = 1; lag * kDrawsPerLag <= series.size(); lag *= 3) {
    const double products =
        std::inner_product(series.data() + lag, series.data() + series.size(), series.data(), 0.0);
    const double error = std::sqrt((1 + slowest * slowest) / (1 - slowest * slowest) / count);
    const double found = std::tanh(std::atanh(products / moments.variance() / (count - 1)) - chance * error);
    if (!(found > error)) break;
    slowest = std::max(slowest, std::pow(found, 1 / static_cast<double>(lag)));
  }
  return slowest;
}

}  // namespace

double Pace::capped(double step_size) const {
  // A standard normal's orbit turns back after half its period, which three steps should just pass.
  constexpr double kLongestAngle = 1.15;
  if (duration > 0) return std::min(step_size, 2 * duration);
  return frequency > 0 ? std::min(step_size, kLongestAngle / frequency) : step_size;
}

double slowest_correlation(const Model& model, const Window& draws) {
  std::vector<double> series = draws.log_densities;
  double slowest = correlation_of(series, 0);
  const auto all = std::views::iota(std::size_t{0}, draws.dimension);
  for (std::size_t first = 0, end = 0; first < draws.dimension; first = end) {
    const std::string name = model.parameter_at(first);
    end = std::ranges::partition_point(
              all, [&](std::size_t i) { return i <= first || model.parameter_at(i) == name; }) -
          all.begin();
    // The highest of a parameter's estimates is about so many errors above its truth.
    const double chance = std::sqrt(2 * std::log(static_cast<double>(end - first)));
    for (std::size_t i = first; i < end; ++i) {
      for (std::size_t draw = 0; draw < series.size(); ++draw) series[draw] = draws.position(draw)[i];
      slowest = std::max(slowest, correlation_of(series, chance));
    }
  }
  return slowest;
}

double choose_duration(const FitQuality& quality) {
  constexpr double kMostUnexplained = 0.7;
  // A little over a quarter of a period, since a time that is too short costs more than one too long.
  constexpr double kAngle = 1.05 * std::numbers::pi / 2;
  if (!(quality.most_unexplained < kMostUnexplained && std::isnormal(quality.frequency))) return 0;
  // A typical direction must not come near half a period, after which its square is what it was.
  constexpr double kLargestRatio = 1.35;
  if (std::sqrt((1 - quality.mean_unexplained) / (1 - quality.most_unexplained)) > kLargestRatio) return 0;
  return kAngle / quality.frequency / std::sqrt(1 - quality.most_unexplained);
}

DrawCosts DrawCosts::of(const Model& model, Effort effort) {
  // These are shared among the default number of draws, so that a longer run continues a shorter one.
  // Other columns do not count, so that generated quantities and --save leave the draws as they are.
  constexpr double kDraws = 1000, kStart = 3e6;
  constexpr double kColumn = 150, kMomentum = 5, kWarmupStepsPerCounted = 1.5;
  const double before = kStart + kWarmupStepsPerCounted * effort.steps_of_warmup * effort.step;
  return {.transition = (effort.steps_of_transition + 1) * effort.step +
                        kMomentum * static_cast<double>(model.dimension()),
          .rest = before / kDraws + kColumn * static_cast<double>(model.dimension())};
}

int choose_transitions(double correlation, DrawCosts costs) {
  // The squares, and so the tails, keep about this much even where the draws keep none.
  constexpr double kLeastCorrelation = 0.25;
  correlation = std::max(correlation, kLeastCorrelation);
  const auto efficiency = [&](int transitions) {
    const double left = std::pow(correlation, transitions);
    return (1 - left) / (1 + left) / (costs.rest + transitions * costs.transition);
  };
  int transitions = 1;
  while (transitions < kMostTransitions && (transitions + 1) * costs.transition < kLongestDraw &&
         (std::pow(correlation, transitions) > kQuietCorrelation ||
          efficiency(transitions + 1) > kWorthwhileGain * efficiency(transitions)))
    ++transitions;
  return transitions;
}

}  // namespace stanc
