// The default warmup. At ever longer intervals it refits the centring and the metric to the latest draws.
// Once the fit is precise enough it keeps them, and a last stretch settles the step size.
#pragma once

#include <optional>

#include "inference/basin.hpp"
#include "inference/metric_fit.hpp"
#include "inference/nuts.hpp"
#include "inference/sampler_settings.hpp"
#include "inference/walker.hpp"
#include "inference/window.hpp"

namespace stanc {

/// Follows the step size at which the mean acceptance meets its goal. Rejection grows as the square of the
/// step, so each iteration gives an estimate of 1 / step^2, and this is their running mean.
struct StepTuner {
  /// How many iterations the present step size counts for.
  double weight = 1;

  double learn(double step_size, const Transition& transition, double goal);
};

/// Plain data.
struct AutomaticWarmup {
  int iteration = 0;
  /// Warmup ends with this iteration. It starts as the settings' length, and falls once tuning has settled.
  int end = 0;
  /// The iteration after which to refit; 0 once the metric is final.
  int next_fit = 0;
  StepTuner step;
  /// In the model's coordinates.
  Window draws;
  /// Since the last fit.
  double leapfrogs = 0;
  int last_fitted = 0;
  bool diverged = false;
  /// How many fits in a row were precise.
  int precise_fits = 0;
  /// Another joint centring is tried only at a higher cost than this.
  double lost_trial_cost = 0;
  /// What a joint centring replaced.
  Centring former_centring;

  // What the latest fit showed, once there are draws enough.
  std::optional<Basin> basin;
  /// Whether the log density had stopped drifting.
  bool is_steady = false;
  /// Whether every coordinate had crossed the basin several times.
  bool is_mixed = false;
  /// See slowest_correlation().
  double correlation = 0;
  double leapfrogs_per_iteration = 0;

  /// Whether `basin` is as sure as it needs to be, or will get, to compare it with others.
  bool is_ready() const;
  /// Learns anew, as far as iterations are left, after the walker was put in another basin.
  void follow_move(const SamplerSettings& settings, Basin destination);

  void begin(const SamplerSettings& settings, Walker& walker, Nuts& nuts, Target& target);
  /// Runs one iteration and learns from it.
  Transition advance(const SamplerSettings& settings, Walker& walker, Nuts& nuts, Target& target);

 private:
  void refit(const SamplerSettings& settings, Walker& walker, Nuts& nuts, Target& target);
  /// Returns whether other coordinates are now changed.
  bool refit_centring(const SamplerSettings& settings, Walker& walker, Nuts& nuts, Target& target);
  /// Sets how carefully to step, and counts precise fits.
  void judge(const FitQuality& quality, const SamplerSettings& settings, Walker& walker);
  /// After the metric is final.
  void tune_last_stretch(const Transition& transition, const SamplerSettings& settings, Walker& walker,
                         const Target& target);
  bool is_settled(const SamplerSettings& settings) const;
  bool is_last_fit(const SamplerSettings& settings) const;
  void schedule_fit(const SamplerSettings& settings);
};

}  // namespace stanc
