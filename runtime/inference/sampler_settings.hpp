// The choices that decide a chain's draws.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "inference/metric.hpp"

namespace stanc {

enum class MetricKind : std::uint8_t {
  /// Diagonal plus low rank by Fisher divergence, with the rank that promises the cheapest effective draws.
  Automatic,
  /// Stan's three metrics, with its windows and its dual averaging.
  Diagonal,
  Dense,
  Unit,
};

/// Stan's names for the constants of its warmup.
struct WindowSettings {
  int init_buffer = 75;
  int term_buffer = 50;
  int window = 25;
  double gamma = 0.05;
  double kappa = 0.75;
  double t0 = 10;
};

struct SamplerSettings {
  static constexpr int kDefaultWarmup = 1000;
  static constexpr double kDefaultAcceptance = 0.8;

  int warmup = kDefaultWarmup;
  int draws = 1000;
  int max_depth = 10;
  MetricKind metric = MetricKind::Automatic;
  /// The mean acceptance that the step size is tuned to; by default kDefaultAcceptance. Unless it is below
  /// that, the automatic warmup raises it for a posterior that needs more.
  std::optional<double> adapt_delta = {};
  /// If false, warmup tunes nothing.
  bool adapt = true;
  double initial_step_size = 1;
  /// Each step size is multiplied by a factor from 1 - jitter to 1 + jitter.
  double step_size_jitter = 0;
  std::optional<Metric> initial_metric = {};

  // For MetricKind::Automatic alone.
  /// Whether warmup ends as soon as its tuning has settled.
  bool stop_when_settled = true;
  bool non_centre = true;
  std::size_t max_rank = SIZE_MAX;

  // For the others.
  WindowSettings windows = {};
};

/// What a user asks for, through any front end.
struct SamplerOptions {
  /// An exact length.
  std::optional<int> warmup = {};
  bool save_warmup = false;
  int draws = SamplerSettings{}.draws;
  int max_depth = SamplerSettings{}.max_depth;
  MetricKind metric = MetricKind::Automatic;
  std::optional<double> adapt_delta = {};
  std::optional<int> max_rank = {};
  bool keep_centred = false;

  SamplerSettings settings() const {
    return {.warmup = warmup.value_or(SamplerSettings::kDefaultWarmup),
            .draws = draws,
            .max_depth = max_depth,
            .metric = metric,
            .adapt_delta = adapt_delta,
            // Readers of Stan CSV count on the stated number of warmup rows.
            .stop_when_settled = metric == MetricKind::Automatic && !warmup && !save_warmup,
            .non_centre = !keep_centred,
            .max_rank = max_rank ? static_cast<std::size_t>(*max_rank) : SIZE_MAX};
  }
};

}  // namespace stanc
