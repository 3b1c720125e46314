// Observations that may be censored.
#pragma once

#include <span>
#include <vector>

namespace stanc {

/// The value lies from `lower` to `upper`, inclusive. Either may be infinite.
struct Outcome {
  double lower, upper;

  bool is_exact() const { return lower == upper; }
};

struct SurvivalPoint {
  double value;
  double share_above;
};

/// The corners of Turnbull's (1976) estimate, which is Kaplan and Meier's if only large values are censored.
std::vector<SurvivalPoint> survival_curve(std::span<const Outcome> outcomes);

/// The weight of the replicates below the outcome, and the share `uniform` of those that agree with it. That
/// is uniform under the model, for counts and censored values too. Replicates of NaN are left out.
double randomised_pit(Outcome outcome, std::span<const double> replicates,
                      std::span<const double> log_weights, double uniform);

}  // namespace stanc
