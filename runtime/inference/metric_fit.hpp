// Metrics that minimise the Fisher divergence between the whitened posterior and a standard normal
// (Seyboldt, Carlson and Carpenter 2026). The inverse mass matrix S solves S Cov(gradient) S = Cov(position),
// which is exact for a Gaussian as soon as the draws span the space.
#pragma once

#include <cstddef>

#include "inference/metric.hpp"
#include "inference/window.hpp"

namespace stanc {

/// A diagonal metric from at least two draws. No scale differs from the previous metric's by more than the
/// factor `largest_change`. If `widen`, coordinates that are far from Gaussian get the spread of their draws.
Metric fit_diagonal(const Window& draws, const Metric& previous, double largest_change, bool widen);

/// Counted costs in nanoseconds, so that a seed gives the same choice on any run.
struct DirectionBudget {
  /// Of a leapfrog step with a diagonal metric.
  double step_cost;
  /// What the fit itself may take.
  double fit_cost;
  std::size_t max_rank;
};

/// Adds to a diagonal metric the directions, if any, that lower the expected cost of an effective draw.
/// Directions come from some of the draws and their stretches from the others, so that chance patterns get
/// no stretch.
void add_directions(const Window& draws, const DirectionBudget& budget, Metric& metric);

/// Corrects each direction only in part. If a ridge is bent, a metric that fits its middle exactly allows
/// steps that are too long for its ends, where chains then stick or diverge.
void soften_directions(Metric& metric);

/// The log of the mass in the region that some draws explore is their mean log density plus their entropy.
/// The entropy is at most that of a Gaussian with their variances, and at least that of one with the inverse
/// variances of their gradients (Stam 1959). The estimate is midway, and the error covers both.
struct LogMass {
  double estimate = 0;
  double error = 0;
};

struct FitQuality {
  /// The largest standard error of a whitened coordinate's log scale.
  double scale_error;
  /// The share of a whitened gradient's variance that its position does not explain, which is 0 for a
  /// Gaussian with the right metric: the largest and the mean over coordinates.
  double most_unexplained;
  double mean_unexplained;
  /// The smallest effective size of the draws, over coordinates and the log density.
  double effective_draws;
  /// How far the log density moved between the halves of the draws, in standard deviations.
  double drift;
  LogMass mass;
  /// Of the orbits along a typical whitened coordinate: the spread of its gradient.
  double frequency = 0;
};

FitQuality assess(const Window& draws, const Metric& metric);

/// The metric with this inverse mass matrix. Throws std::invalid_argument unless that is positive definite.
Metric metric_of_covariance(Doubles covariance, std::size_t dimension);

}  // namespace stanc
