// Draws by NUTS that are thinned until they are nearly independent.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "inference/model.hpp"

namespace stanc {

/// Threads may call it at the same time. May be empty.
using ReportProgress = std::function<void(std::string_view label, std::size_t done, std::size_t total)>;

struct IndependentDraws {
  /// Unconstrained.
  std::vector<std::vector<double>> points;
  /// False if the chains disagreed, or their draws stayed correlated however far they were thinned.
  bool has_mixed = true;
  bool has_diverged = false;
};

/// Four chains run side by side if the enclosing for_each_on_threads() has threads to spare. They take their
/// random numbers from `rng` alone. Throws EvaluationError if they cannot start.
IndependentDraws draw_by_nuts(const Model& model, std::size_t count, Rng& rng,
                              const ReportProgress& progress = {});

}  // namespace stanc
