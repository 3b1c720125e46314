// Predictive checks and LOO-PIT, from the model block or from replicates that the program wrote.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/predictive_check.hpp"
#include "io/stan_csv.hpp"
#include "workflow/posterior_points.hpp"
#include "workflow/replicates.hpp"

namespace stanc {

struct PredictiveSettings {
  /// Draws from the prior are not meant to reproduce the data, and leave nothing out.
  bool is_prior = false;
  /// No result depends on it.
  int threads = 1;
  /// Threads may call it at the same time.
  std::function<void(std::string_view label, std::size_t done, std::size_t total)> progress = {};
};

/// One check for each observed variable. Large data get fewer replicates. Throws Underivable where censored
/// observations cannot be set beside the exact ones, and as Replicator::Drawer does.
std::vector<PredictiveCheck> check_predictions(const Replicator& replicator, const PosteriorPoints& points,
                                               const PredictiveSettings& settings);

struct WrittenReplicates {
  /// A data variable, its values in the order of Stan CSV, and the columns that replicate them.
  std::string observed;
  std::span<const double> values;
  std::span<const std::size_t> columns;
  /// Empty, or each value's log likelihood for LOO-PIT.
  std::span<const std::size_t> log_likelihood = {};
  /// If known, they show which values are censored, and give LOO-PIT where there is no `log_likelihood`.
  const factors::Factors* factors = nullptr;
  const PosteriorPoints* points = nullptr;
};

PredictiveCheck check_written_predictions(FitFiles& files, const WrittenReplicates& written,
                                          const PredictiveSettings& settings);

}  // namespace stanc
