// Whether to non-centre all effects together. That makes each step dearer, so a short run decides.
#pragma once

#include <optional>

#include "inference/walker.hpp"

namespace stanc {

struct JointTrial {
  /// Counted nanoseconds for an effective draw, with a margin.
  double cost;
  double leapfrogs_per_iteration;
  Walker walker;
  /// In the model's coordinates.
  Window draws;
};

/// Counted nanoseconds for an effective draw, in a chain like the one that made these.
double effective_cost(const Target& target, const Walker& walker, const Window& draws,
                      double leapfrogs_per_iteration);

/// For a walker whose centring is joint, if that takes fewer nanoseconds than `allowance`.
void refit_parabolas(Walker& walker, const Window& draws, double allowance, Target& target);

/// Nothing if it could not be expected to beat `present_cost` by enough to pay for itself. After a trial,
/// `target` and `nuts` are set for its walker. `has_lost` says whether an earlier one was in vain.
std::optional<JointTrial> try_joint_centring(const Walker& walker, const Window& draws, double present_cost,
                                             bool has_lost, Nuts& nuts, Target& target, int max_depth);

}  // namespace stanc
