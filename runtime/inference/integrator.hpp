// Steps along a Hamiltonian trajectory. Each is reversible and keeps volume, so the posterior stays exact.
//
// A step is a leapfrog: a kick, a drift and a kick. With the weights tan(t / 2) and sin(t) in place of t / 2
// and t, those three shears rotate a standard normal's orbit exactly. The energy error then comes only from
// how far the whitened posterior is from that normal, which allows much longer steps in many dimensions.
//
// A step that meets sharp curvature may be divided into 2, 4, 8, ... (Bou-Rabee, Carpenter, Kleppe and Liu
// 2025). The number is a function of the state alone, and the step counts only if the way back would have the
// same number.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "graph/rng.hpp"
#include "inference/metric.hpp"
#include "inference/padded_vector.hpp"
#include "inference/target.hpp"

namespace stanc {

struct Stepping {
  double size;
  /// The frequency of the orbits that are followed exactly. At 0 the step is the usual leapfrog.
  double frequency = 0;
};

/// Holds only working memory between trajectories, and allocates nothing in them. It works in the metric's
/// whitened space, with the trajectory's start as the origin.
class Integrator {
 public:
  /// An energy error beyond this is a divergence.
  static constexpr double kDivergentError = 1000;

  enum class Steps : std::uint8_t { Whole, Divisible };
  enum class Outcome : std::uint8_t { Whole, Divided, Irreversible };
  enum class Direction : std::uint8_t { Backward, Forward };

  /// A state on the trajectory: the whitened displacement, followed by the momentum.
  using Phase = Pack*;

  struct End {
    Phase phase;
    /// The momentum after the next step's first kick.
    Pack* leading_momentum;
    double energy = 0;
  };

  /// Keeps a reference to `target`.
  Integrator(Target& target, const Metric& metric, Steps steps);

  void set_metric(const Metric& metric);

  /// Draws a momentum and puts both ends at `origin`, which must outlive the trajectory. Returns the energy.
  double start(const Point& origin, Stepping stepping, std::array<End, 2>& ends, Rng& rng);
  /// Moves `end` by one step, and into the memory of `phase`. After an irreversible step it is undefined.
  Outcome step(End& end, Direction direction, Phase phase);
  /// The energy after one whole step forward.
  double probe(End& end);

  /// Where the last step led. It may be swapped away.
  Point& reached() { return trial_; }
  /// Since the start.
  int gradients() const { return gradients_; }

 private:
  /// The weights of a step, with the sign of its direction.
  struct Stride {
    double kick, drift;
  };

  Stride stride(double sign, int halvings) const;
  /// Leaves the new point in trial_. The two ends may be one.
  void leapfrog(const End& from, End& to, Stride stride);
  /// A step in 2^halvings parts. Returns the range of the energy on the way.
  double leapfrog_in_parts(const End& from, End& to, double sign, int halvings);
  /// The fewest halvings below `limit` that keep the energy in bounds, and then `to` is where they lead. 0 if
  /// halving does not help, and nothing if it may at `limit`. The whole step had `whole_error`.
  std::optional<int> find_halvings(const End& from, End& to, double sign, double whole_error, int limit);
  /// Takes again the step that led to `to`, in as many parts as it needs. False if that is not reversible.
  bool divide(const End& from, End& to, double sign);
  /// Calls use(i, pack i of the whitened gradient).
  void whiten_gradient(const Point& point, const auto& use);

  Target& target_;
  Steps steps_;
  std::size_t packs_;
  PaddedVector scales_;
  Stretcher stretcher_;

  const Point* origin_ = nullptr;
  Stepping stepping_ = {0};
  /// Of a whole step forward.
  Stride whole_ = {};
  int gradients_ = 0;

  Point trial_;
  Point set_aside_;
  std::unique_ptr<Pack[]> memory_;
  Pack* spare_momentum_ = nullptr;
  /// For the way back: the momentum that leads there, and where it ends.
  Pack* returning_momentum_ = nullptr;
  End returned_{};
  std::array<Pack*, 2> scratch_{};
};

}  // namespace stanc
