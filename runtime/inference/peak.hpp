// Telling a start that leads to a negligible mode from one that leads to a rival.
#pragma once

#include <optional>
#include <vector>

#include "inference/model.hpp"

namespace stanc {

struct Peak {
  double height;
  /// Laplace's estimate, up to a constant, from the diagonal that L-BFGS learned.
  double log_mass;
  /// The first point of the climb that is on this peak's slopes, yet likely to be outside the bulk.
  std::vector<double> foot;
  /// False if the climb stalled or was still rising, as it does in a funnel.
  bool reached = true;

  /// Whether it is both so much lower and so much lighter that rough estimates leave no doubt.
  bool is_negligible_beside(const Peak& other) const;
};

/// Where a short climb from `start` ends. Nothing if the program fails on the way.
std::optional<Peak> find_peak(const Model& model, Doubles start);

}  // namespace stanc
