// Transitions along Hamiltonian trajectories: the multinomial no-U-turn sampler (Hoffman and Gelman 2014;
// Betancourt 2017), and trajectories of a set length for posteriors that need no search for one.
#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "inference/integrator.hpp"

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

/// Holds only working memory between calls, and allocates nothing in them.
class Nuts {
 public:
  static constexpr int kDepthLimit = 30;

  /// Keeps a reference to `target`.
  Nuts(Target& target, const Metric& metric, int max_depth, Integrator::Steps steps);

  void set_metric(const Metric& metric) { integrator_.set_metric(metric); }

  /// Moves `point` to the next draw. `max_depth` is at most the constructor's.
  Transition transition(Point& point, Stepping stepping, int max_depth, Rng& rng);
  /// The same by so many steps forward, whose end is accepted or not.
  Transition transition_by_steps(Point& point, Stepping stepping, int steps, Rng& rng);
  /// Halves or doubles the size until one step's acceptance crosses 0.8. Throws EvaluationError if steps of
  /// any size are accepted.
  double search_step_size(const Point& point, Stepping stepping, Rng& rng);

  /// Estimated nanoseconds of a leapfrog step with a diagonal metric, besides the gradient.
  static double overhead(std::size_t dimension) { return 40 + 0.6 * static_cast<double>(dimension); }

 private:
  using Phase = Integrator::Phase;
  using Direction = Integrator::Direction;

  /// Running totals over one trajectory. A state's weight is exp(weight_origin - energy).
  struct Tally {
    double initial_energy;
    double weight_origin;
    double tree_weight = 1;
    double subtree_weight = 0;
    double candidate_energy = 0;
    double acceptance_sum = 0;
    int steps = 0;
    bool divergent = false;
  };

  /// Builds 2^depth states beyond `end`. False if they diverge or turn back.
  bool build_subtree(Integrator::End& end, int depth, Direction direction, Tally& tally, Rng& rng);
  void weigh_reached(double energy, bool counts_as_accepted, Tally& tally, Rng& rng);
  /// `outer` was reached from `inner` in that direction.
  bool turns(Phase inner, Phase outer, Direction direction) const;
  /// Tests two adjacent spans together, and each with the nearest state of the other.
  bool joined_spans_turn(Phase first, Phase first_end, Phase second, Phase second_end,
                         Direction direction) const;

  Integrator integrator_;
  std::size_t packs_;
  Point candidate_;
  Point chosen_;

  std::unique_ptr<Pack[]> memory_;
  /// Backward and forward.
  std::array<Integrator::End, 2> ends_{};
  /// Even states of a subtree begin spans, and are kept by their index's count of ones. Odd states end
  /// spans, and are kept by their count of trailing ones. So each stays as long as a test needs it.
  std::array<Phase, kDepthLimit> span_starts_{};
  std::array<Phase, kDepthLimit> span_ends_{};
};

}  // namespace stanc
