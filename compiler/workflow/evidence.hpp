// The marginal likelihood of a fit's data, and Bayes factors.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/bridge_sampling.hpp"
#include "analysis/diagnostics.hpp"
#include "workflow/posterior_points.hpp"
#include "workflow/priors/prior_mass.hpp"

namespace stanc {

struct Evidence {
  /// The integral of the program's density over that of its prior.
  LogIntegral log_evidence = {};
  priors::PriorMass prior = {};
  /// "y (100), z (20)"
  std::string observed = {};
  /// What it is a density of, ascending.
  std::vector<double> values = {};
  /// What had to be assumed, and what makes the estimate doubtful.
  std::vector<Finding> problems = {};
  bool has_converged = true;
};

/// Throws as bridge_sample() does.
Evidence estimate_evidence(const factors::Factors& factors, const priors::PriorMass& prior,
                           const PosteriorPoints& points, const BridgeSettings& settings);

std::string format_table(const Evidence& evidence);
std::string format_json(const Evidence& evidence);

struct NamedEvidence {
  std::string name;
  Evidence evidence;
};

/// The highest first. Throws std::invalid_argument unless all are of the same data.
std::vector<NamedEvidence> rank_by_evidence(std::vector<NamedEvidence> fits);
std::string format_table(std::span<const NamedEvidence> ranked);
std::string format_json(std::span<const NamedEvidence> ranked);

}  // namespace stanc
