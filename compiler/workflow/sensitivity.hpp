// Which variables depend on the prior, and where the prior and the likelihood pull apart.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/diagnostics.hpp"
#include "io/stan_csv.hpp"
#include "workflow/posterior_points.hpp"
#include "workflow/priors/top_level.hpp"

namespace stanc {

struct SensitivitySettings {
  /// The parameters whose priors are scaled; by default those at the top.
  std::vector<std::string> priors = {};
  int threads = 1;
  /// May be empty. Threads call it at the same time.
  std::function<void(std::string_view label, std::size_t done, std::size_t total)> progress = {};
};

struct Sensitivity {
  static constexpr double kThreshold = 0.05;

  struct Variable {
    /// The Stan CSV name.
    std::string column;
    double prior, likelihood;

    bool is_in_conflict() const { return prior >= kThreshold && likelihood >= kThreshold; }
    bool follows_prior() const { return prior >= kThreshold && likelihood < kThreshold; }
  };

  priors::ChosenPriors priors;
  /// "y (100), z (20)"
  std::string observed;
  std::vector<Variable> variables = {};
  /// What makes the figures doubtful.
  std::vector<Finding> problems = {};
  bool has_converged = true;
};

/// Of these columns of the files that the points came from.
Sensitivity measure_sensitivity(const factors::Factors& factors, const PosteriorPoints& points,
                                FitFiles& files, std::span<const std::size_t> columns,
                                const SensitivitySettings& settings);

/// Up to `most_rows` variables, those most sensitive to the prior among them; then what was scaled, and a
/// verdict on all.
std::string format_table(const Sensitivity& sensitivity, std::size_t most_rows);
std::string format_json(const Sensitivity& sensitivity);

}  // namespace stanc
