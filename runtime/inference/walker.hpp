#pragma once

#include "graph/rng.hpp"
#include "inference/centring.hpp"
#include "inference/metric.hpp"
#include "inference/target.hpp"

namespace stanc {

/// Where a chain is, and how it moves: all that warmup tunes.
struct Walker {
  /// In the coordinates that `centring` gives.
  Point point;
  Centring centring;
  Metric metric;
  double step_size = 1;
  /// The mean acceptance that the step size is tuned to.
  double acceptance_goal = 0;
  Rng rng;
};

}  // namespace stanc
