// Stan's warmup: dual averaging of the step size, and the covariance of the draws in windows that double.
#pragma once

#include <vector>

#include "inference/nuts.hpp"
#include "inference/sampler_settings.hpp"
#include "inference/walker.hpp"

namespace stanc {

/// Nesterov's dual averaging, as in Hoffman and Gelman (2014).
struct DualAveraging {
  double centre = 0;
  int count = 0;
  double mean_shortfall = 0;
  double mean_log_step = 0;

  static DualAveraging around(double step_size);
  /// Returns the next step size. The shortfall is the goal less the acceptance.
  double learn(double shortfall, const WindowSettings& settings);
};

/// Plain data.
struct WindowedWarmup {
  int iteration = 0;
  /// The draws from window_begin up to window_end set the next metric, and the last window ends at last_end.
  int window_begin = 0;
  int window_end = 0;
  int last_end = 0;
  DualAveraging step;
  std::vector<double> mean;
  /// Sums of products about the mean: the diagonal, or the whole matrix.
  std::vector<double> scatter;

  void begin(const SamplerSettings& settings, Walker& walker, Nuts& nuts);
  /// Runs one iteration and learns from it.
  Transition advance(const SamplerSettings& settings, Walker& walker, Nuts& nuts);

 private:
  void open_window(int begin, int length);
  void observe(Doubles position);
  Metric estimate() const;
};

}  // namespace stanc
