#include "inference/windowed_warmup.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "graph/errors.hpp"
#include "inference/metric_fit.hpp"

namespace stanc {
namespace {

constexpr int kFewestIterationsForMetric = 20;
constexpr std::size_t kLargestDenseDimension = 5000;

}  // namespace

DualAveraging DualAveraging::around(double step_size) { return {.centre = std::log(10 * step_size)}; }

double DualAveraging::learn(double shortfall, const WindowSettings& settings) {
  ++count;
  mean_shortfall += (shortfall - mean_shortfall) / (count + settings.t0);
  const double log_step = centre - mean_shortfall * std::sqrt(count) / settings.gamma;
  mean_log_step += (log_step - mean_log_step) * std::pow(count, -settings.kappa);
  return std::exp(log_step);
}

void WindowedWarmup::begin(const SamplerSettings& settings, Walker& walker, Nuts& nuts) {
  const std::size_t dimension = walker.metric.dimension();
  if (settings.metric == MetricKind::Dense && dimension > kLargestDenseDimension) {
    throw EvaluationError(fmt::format("a dense metric allows at most {} parameters, and this model has {}",
                                      kLargestDenseDimension, dimension));
  }
  walker.step_size = nuts.search_step_size(walker.point, {walker.step_size}, walker.rng);
  step = DualAveraging::around(walker.step_size);
  if (settings.metric == MetricKind::Unit || settings.warmup < kFewestIterationsForMetric) return;

  mean.resize(dimension);
  scatter.resize(settings.metric == MetricKind::Dense ? dimension * dimension : dimension);
  WindowSettings windows = settings.windows;
  if (windows.init_buffer + windows.window + windows.term_buffer > settings.warmup) {
    windows.init_buffer = static_cast<int>(0.15 * settings.warmup);
    windows.term_buffer = static_cast<int>(0.1 * settings.warmup);
    windows.window = settings.warmup - windows.init_buffer - windows.term_buffer;
  }
  last_end = settings.warmup - windows.term_buffer;
  open_window(windows.init_buffer, windows.window);
}

void WindowedWarmup::open_window(int begin, int length) {
  window_begin = begin;
  // A window takes the rest if the next, of twice its length, would not fit.
  window_end = 3LL * length > last_end - begin ? last_end : begin + length;
  std::ranges::fill(mean, 0);
  std::ranges::fill(scatter, 0);
}

void WindowedWarmup::observe(Doubles position) {
  const double count = iteration - window_begin;
  const std::size_t dimension = mean.size();
  const bool dense = scatter.size() > dimension;
  for (std::size_t i = 0; i < dimension; ++i) {
    const double weighted = (position[i] - mean[i]) * (count - 1) / count;
    for (std::size_t j = dense ? 0 : i; j < (dense ? dimension : i + 1); ++j) {
      scatter[dense ? i * dimension + j : i] += weighted * (position[j] - mean[j]);
    }
  }
  for (std::size_t i = 0; i < dimension; ++i) mean[i] += (position[i] - mean[i]) / count;
}

Metric WindowedWarmup::estimate() const {
  // Shrunk as if by five more draws with the covariance 0.001 I.
  const double count = window_end - window_begin;
  const std::size_t dimension = mean.size();
  const bool dense = scatter.size() > dimension;
  std::vector<double> covariance = scatter;
  for (double& element : covariance) element *= count / (std::max(1.0, count - 1) * (count + 5));
  for (std::size_t i = 0; i < dimension; ++i)
    covariance[dense ? i * (dimension + 1) : i] += 0.005 / (count + 5);
  if (dense) return metric_of_covariance(covariance, dimension);
  for (double& element : covariance) element = std::sqrt(element);
  return {covariance};
}

Transition WindowedWarmup::advance(const SamplerSettings& settings, Walker& walker, Nuts& nuts) {
  const Transition transition =
      nuts.transition(walker.point, {walker.step_size}, settings.max_depth, walker.rng);
  ++iteration;
  walker.step_size = step.learn(walker.acceptance_goal - transition.acceptance, settings.windows);
  if (iteration > window_begin && iteration <= window_end) observe(walker.point.position.values());
  if (iteration == window_end) {
    walker.metric = estimate();
    nuts.set_metric(walker.metric);
    walker.step_size = nuts.search_step_size(walker.point, {walker.step_size}, walker.rng);
    step = DualAveraging::around(walker.step_size);
    open_window(window_end, 2 * (window_end - window_begin));
  }
  if (iteration == settings.warmup && step.count > 0) walker.step_size = std::exp(step.mean_log_step);
  return transition;
}

}  // namespace stanc
