// Measuring curvature by differences of the gradient, whatever the units of the coordinates.
//
// The bend of a step is its dot product with the fall in the gradient along it. For a normal's log density
// that is the step's squared length in sds, so it has no units. Each difference is taken over a step that has
// been adjusted to a small, fixed bend.
#pragma once

#include <optional>
#include <vector>

#include "inference/approximate/inverse_hessian.hpp"
#include "inference/approximate/objective.hpp"

namespace stanc {

/// The step to the top of the quadratic that has the measured curvature.
struct NewtonStep {
  Eigen::VectorXd step;
  /// What it gains on that quadratic: half the squared Newton decrement. Infinite if nothing could be
  /// measured.
  double gain;
  InverseHessian inverse_hessian;
};

class CurvatureGauge {
 public:
  struct Reading {
    /// The secant's step is this multiple of the direction, but for rounding.
    double length;
    Secant secant;

    /// False along a ridge, at a saddle, and where the function is flat up to a wall.
    bool curves_down() const;
  };

  /// Keeps references to both. `here` must be usable.
  CurvatureGauge(const Objective& objective, const Evaluation& here) : objective_(objective), here_(here) {}

  /// The direction's length is a first guess at an sd along it. Nothing if no step along it is usable.
  std::optional<Reading> along(const Eigen::VectorXd& direction);
  /// Whether a shorter step finds about the same curvature, as it does not on a ridge that turns.
  bool is_quadratic(const Reading& reading);

  /// Measures each coordinate's scale from a guess at its variance, and then at most `most_directions`
  /// conjugate directions. It stops sooner once the gradient that is left, in those scales, has a squared
  /// length below `negligible`. The number of gradients does not grow with the dimension.
  NewtonStep newton_step(const Eigen::VectorXd& variances, int most_directions, double negligible);

  /// The highest point tried that is above `here` and rising more steeply, as beside a saddle or a plateau.
  const std::optional<Evaluation>& escape() const { return escape_; }

 private:
  struct Ends {
    Evaluation ahead;
    Evaluation behind;
  };
  struct Axis;

  Ends try_step(const Eigen::VectorXd& step);
  std::optional<Secant> secant_over(const Eigen::VectorXd& step);
  Eigen::VectorXd conditional_variances(Eigen::VectorXd guesses);
  /// Steps along all of `axes` at once, and returns the groups of those that need another try.
  std::vector<std::vector<Axis>> try_axes(std::vector<Axis> axes, bool may_split, Eigen::VectorXd& variances);

  const Objective& objective_;
  const Evaluation& here_;
  std::optional<Evaluation> escape_;
  /// Whether a rise ended at a wall or at the limits of rounding, with no curvature to measure.
  bool blocked_ = false;
};

}  // namespace stanc
