// Importance weighted moment matching (Paananen, Piironen, Bürkner and Vehtari 2021): where leaving out an
// observation moves the posterior too far for importance sampling, an affine map takes the draws after it.
//
// A map flatters the draws that it was fitted to: their k is too low, and their estimate too good. So unlike
// in the paper, each half of the draws gets the map of the other.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "analysis/loo.hpp"

namespace stanc {

/// Of a point in unconstrained coordinates.
using PointFunction = std::function<double(std::span<const double> point)>;

struct MatchingProblem {
  /// The posterior's draws, one after another.
  std::span<const double> points;
  /// At each of them.
  std::span<const double> log_densities;
  /// With the Jacobian. Minus infinity where there is no density.
  PointFunction log_density;
  /// Of what is left out. It is called only where there is a density.
  PointFunction log_likelihood;
  /// The likelihood's ESS over the number of draws.
  double efficiency;
};

/// Nothing if no Pareto k can be fitted. Besides a few numbers for each draw, its memory is that of a
/// covariance matrix, where there are enough draws to estimate one.
std::optional<HeldOutDensity> match_moments(const MatchingProblem& problem);

}  // namespace stanc
