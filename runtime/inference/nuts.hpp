// The multinomial no-U-turn sampler (Hoffman and Gelman 2014; Betancourt 2017).
#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "graph/rng.hpp"
#include "inference/metric.hpp"
#include "inference/padded_vector.hpp"
#include "inference/target.hpp"

namespace stanc {

/// What one iteration did, as Stan's diagnostic columns describe it.
struct Transition {
  double acceptance = 0;
  double step_size = 0;
  int depth = 0;
  int leapfrogs = 0;
  bool divergent = false;
  double energy = 0;
  /// False if the iteration stayed at its start.
  bool moved = false;
};

/// Holds only working memory between calls, and allocates nothing in them. It integrates in the metric's
/// whitened space, with the trajectory's start as the origin.
class Nuts {
 public:
  static constexpr int kDepthLimit = 30;

  /// Keeps a reference to `target`.
  Nuts(Target& target, const Metric& metric, int max_depth);

  void set_metric(const Metric& metric);

  /// Moves `point` to the next draw. `max_depth` is at most the constructor's.
  Transition transition(Point& point, double step_size, int max_depth, Rng& rng);
  /// Halves or doubles `step_size` until one leapfrog step's acceptance crosses 0.8. Throws EvaluationError
  /// if steps of any size are accepted.
  double search_step_size(const Point& point, double step_size, Rng& rng);

  /// Estimated nanoseconds of a leapfrog step with a diagonal metric, besides the gradient.
  static double overhead(std::size_t dimension) { return 40 + 0.6 * dimension; }

 private:
  /// A state on the trajectory: the whitened displacement, followed by the momentum.
  using Phase = Pack*;

  struct End {
    Phase phase;
    /// The momentum half a step further out.
    Pack* leading_momentum;
  };

  /// Running totals over one trajectory. A state's weight is exp(weight_origin - energy).
  struct Tally {
    double initial_energy;
    double weight_origin;
    double tree_weight = 1;
    double subtree_weight = 0;
    double candidate_energy = 0;
    double acceptance_sum = 0;
    int leapfrogs = 0;
    bool divergent = false;
  };

  /// Draws a momentum, puts both ends at `origin` and returns the energy.
  double start(const Point& origin, double step_size, Rng& rng);
  /// Steps from `from` to `to`, leaves the new point in trial_ and returns its energy.
  double leapfrog(const Point& origin, Phase from, Phase to, Pack* leading_momentum, double step);
  /// Calls use(i, pack i of the whitened gradient).
  void whiten_gradient(const Point& point, const auto& use);
  /// Builds 2^depth states beyond `end`. False if they diverge or turn back.
  bool build_subtree(const Point& origin, const End& end, int depth, double step, Tally& tally, Rng& rng);
  void weigh_trial(double energy, Tally& tally, Rng& rng);
  /// `outer` was reached from `inner` with steps of the sign of `step`.
  bool turns(Phase inner, Phase outer, double step) const;
  /// Tests two adjacent spans together, and each with the nearest state of the other.
  bool joined_spans_turn(Phase first, Phase first_end, Phase second, Phase second_end, double step) const;

  Target& target_;
  std::size_t packs_;
  PaddedVector scales_;
  Stretcher stretcher_;

  Point trial_;
  Point candidate_;
  Point chosen_;

  std::unique_ptr<Pack[]> memory_;
  std::array<End, 2> ends_{};
  std::array<Pack*, 2> scratch_{};
  /// Even states of a subtree begin spans, and are kept by their index's count of ones. Odd states end
  /// spans, and are kept by their count of trailing ones. So each stays as long as a test needs it.
  std::array<Phase, kDepthLimit> span_starts_{};
  std::array<Phase, kDepthLimit> span_ends_{};
};

}  // namespace stanc
