// A recorded log density, compiled for the sampler.
#pragma once

#include <functional>
#include <memory>

#include "eval/lazy.hpp"
#include "inference/hierarchy.hpp"
#include "inference/model.hpp"
#include "tape/tape.hpp"

namespace stanc::eval {

/// Null unless several ranks share each gradient.
Ranks* team_of(const TapeOptions& options);

class TapeDensity {
 public:
  TapeDensity(Recording recording, const TapeOptions& options);

  /// A tape may meet an error before a rejection that comes first in the program. `replay`, unless empty,
  /// then gets the point, and throws that Rejection.
  std::unique_ptr<LogDensity> for_thread(bool jacobian, std::function<void(Doubles)> replay) const;
  /// These are as in Model. `record_again` gives the same recording as the constructor had.
  const gaussian::JointEffects* joint_effects(const std::function<Recording()>& record_again) const;
  std::size_t graph_size() const { return graph_size_; }
  const Hierarchy* hierarchy() const { return hierarchy_.members().empty() ? nullptr : &hierarchy_; }
  bool has_fixed_cost() const { return has_fixed_cost_; }

 private:
  Ranks* team_;
  bool has_fixed_cost_;
  /// Whether a team of ranks may share its direct code.
  bool has_shared_code_;
  std::size_t graph_size_;
  Hierarchy hierarchy_;
  std::unique_ptr<Lazy<std::shared_ptr<gaussian::JointEffects>>> effects_;
  Tape tape_;
};

}  // namespace stanc::eval
