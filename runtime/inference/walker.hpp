#pragma once

#include "graph/rng.hpp"
#include "inference/centring.hpp"
#include "inference/metric.hpp"
#include "inference/nuts.hpp"
#include "inference/pace.hpp"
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
  Pace pace = {};
  Rng rng;

  /// One transition, with steps of at most about that size.
  Transition move(Nuts& nuts, double size, int max_depth);
  /// Moves itself and the target into the coordinates of another centring. Returns whether it has other
  /// members.
  bool recentre(Centring other, Target& target);
  /// Counted nanoseconds.
  double step_cost(const Target& target) const;
};

}  // namespace stanc
