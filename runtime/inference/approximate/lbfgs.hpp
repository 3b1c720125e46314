// Limited-memory BFGS, climbing a function one step at a time.
//
// Its estimate of the curvature knows only the directions that it has moved in, so small gains do not show
// that it has arrived. Wherever it would stop, it measures the curvature and takes a Newton step. Only a
// measurement that promises next to nothing counts as convergence.
#pragma once

#include <deque>
#include <optional>

#include "inference/approximate/inverse_hessian.hpp"
#include "inference/approximate/objective.hpp"

namespace stanc {

class Lbfgs {
 public:
  /// Keeps a reference to `objective`, which must be usable at `start`.
  Lbfgs(const Objective& objective, const Eigen::VectorXd& start, const OptimiserSettings& settings);

  /// Call it while status() is Running. It measures only where the climb would otherwise end.
  void step();
  /// The same for a climb that must reach the top: it also measures now and then, in case it is crawling.
  void step_to_top();
  /// Steps until status() is not Running.
  void finish(const Listener& listener, const DrawSink& each_step = {});

  OptimiserStatus status() const { return status_; }
  int iterations() const { return iterations_; }
  const Evaluation& current() const { return current_; }

  /// The estimate of the negative Hessian's inverse is diagonal(), updated by each of history().
  const Eigen::VectorXd& diagonal() const { return inverse_hessian_.diagonal; }
  const std::deque<Secant>& history() const { return inverse_hessian_.history; }
  Eigen::VectorXd times_inverse_hessian(Eigen::VectorXd vector) const {
    return inverse_hessian_.times(std::move(vector));
  }

 private:
  void quasi_newton_step();
  void measured_step();
  void count_iteration();
  std::optional<Evaluation> search(const Eigen::VectorXd& direction, double length) const;
  std::optional<Evaluation> step_by_slope(const Eigen::VectorXd& step) const;

  const Objective& objective_;
  OptimiserSettings settings_;
  Evaluation current_;
  InverseHessian inverse_hessian_;
  /// The step to the top of the quadratic model.
  Eigen::VectorXd direction_;
  int iterations_ = 0;
  OptimiserStatus status_ = OptimiserStatus::Running;

  /// Whether the estimate has no more to offer, so that the next step must measure.
  bool exhausted_ = false;
  /// The iteration from which step_to_top() measures in any case.
  int next_measurement_ = 100;
  double last_measured_value_ = kUnusable;
  /// How many measurements in a row promised what no step could gain.
  int broken_promises_ = 0;
};

}  // namespace stanc
