#include "eval/tape_density.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/graph.hpp"
#include "inference/gaussian/joint_effects.hpp"
#include "runs/shared_density.hpp"

namespace stanc::eval {
namespace {

class TapeLogDensity : public LogDensity {
 public:
  TapeLogDensity(const Tape& tape, std::function<void(Doubles)> replay)
      : workspace_(tape), cost_(tape.cost()), replay_(std::move(replay)) {}

  double gradient(Doubles point, MutableDoubles gradient, std::string* printed) override {
    try {
      return workspace_.gradient(point, gradient, {nullptr, printed});
    } catch (const EvaluationError&) {
      try {
        if (replay_) replay_(point);
      } catch (const Rejection&) {
        return -HUGE_VAL;
      }
      throw;
    }
  }
  double cost() const override { return cost_; }

 private:
  Workspace workspace_;
  double cost_;
  std::function<void(Doubles)> replay_;
};

/// Solvers and direct code run the program's own code, and so are among those that cannot be merged.
bool is_mergeable(const BlockCall& call) { return call.block->mergeable(); }
bool is_direct_code(const BlockCall& call) {
  return call.block->hides_control_flow() && call.block->has_effects();
}

}  // namespace

Ranks* team_of(const TapeOptions& options) {
  return options.ranks != nullptr && options.ranks->size() > 1 ? options.ranks : nullptr;
}

TapeDensity::TapeDensity(Recording recording, const TapeOptions& options)
    : team_(team_of(options)),
      has_fixed_cost_(std::ranges::all_of(recording.graph->block_calls(), is_mergeable)),
      has_shared_code_(std::ranges::any_of(recording.graph->block_calls(), is_direct_code)),
      graph_size_(recording.graph->weight()),
      hierarchy_(recording),
      effects_(std::make_unique<Lazy<std::shared_ptr<gaussian::JointEffects>>>()),
      tape_(std::move(recording), TapeMode::LogDensity, options) {}

const gaussian::JointEffects* TapeDensity::joint_effects(
    const std::function<Recording()>& record_again) const {
  if (graph_size_ > gaussian::JointEffects::kMostNodes) return nullptr;
  return effects_
      ->get([&] { return gaussian::JointEffects::find(record_again(), hierarchy(), tape_.cost()); })
      .get();
}

std::unique_ptr<LogDensity> TapeDensity::for_thread(bool jacobian,
                                                    std::function<void(Doubles)> replay) const {
  auto own = std::make_unique<TapeLogDensity>(tape_, std::move(replay));
  const bool is_shared = team_ != nullptr && (tape_.is_shared_by_ranks() || has_shared_code_);
  if (!is_shared || team_->rank() > 0) return own;
  return lead(*team_, std::move(own), jacobian);
}

}  // namespace stanc::eval
