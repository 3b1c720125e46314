// Limited-memory BFGS, climbing a function one step at a time.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include <Eigen/Core>

#include "inference/approximate/approximate.hpp"

namespace stanc {

/// Returns the value and fills in the gradient. Minus infinity marks a point that cannot be used.
using Objective = std::function<double(const Eigen::VectorXd& point, Eigen::VectorXd& gradient)>;

/// The model's log density, for one thread.
Objective objective_of(const Model& model, bool jacobian, const Listener& listener);

inline Eigen::VectorXd to_vector(Doubles values) {
  return Eigen::Map<const Eigen::VectorXd>(values.data(), static_cast<Eigen::Index>(values.size()));
}
inline Doubles view(const Eigen::VectorXd& vector) {
  return {vector.data(), static_cast<std::size_t>(vector.size())};
}

class Lbfgs {
 public:
  struct Evaluation {
    Eigen::VectorXd point;
    Eigen::VectorXd gradient;
    double value;
  };

  /// A step, and the fall in the gradient along it.
  struct Secant {
    Eigen::VectorXd step;
    Eigen::VectorXd change;
    /// Their dot product, which is positive.
    double curvature;
  };

  /// Keeps a reference to `objective`, which must be usable at `start`.
  Lbfgs(const Objective& objective, const Eigen::VectorXd& start, const OptimiserSettings& settings);

  /// Call it while status() is Running.
  void step();
  /// Steps until it is not.
  void finish(const Listener& listener, const DrawSink& each_step = {});

  OptimiserStatus status() const { return status_; }
  int iterations() const { return iterations_; }
  const Evaluation& current() const { return current_; }

  /// The estimate of the negative Hessian's inverse is diagonal(), updated by each of history().
  const Eigen::VectorXd& diagonal() const { return diagonal_; }
  const std::deque<Secant>& history() const { return history_; }
  Eigen::VectorXd times_inverse_hessian(Eigen::VectorXd vector) const;

 private:
  std::optional<Evaluation> search(const Eigen::VectorXd& direction, double length) const;
  void learn(Secant secant);

  const Objective& objective_;
  OptimiserSettings settings_;
  Evaluation current_;
  Eigen::VectorXd diagonal_;
  std::deque<Secant> history_;
  /// The step to the top of the quadratic model.
  Eigen::VectorXd direction_;
  int iterations_ = 0;
  OptimiserStatus status_ = OptimiserStatus::Running;
};

/// Steps until the optimiser stops, or until `patience` steps together gain less than `slack`. Returns the
/// first point on the way that is within `slack` of the last.
Lbfgs::Evaluation climb(Lbfgs& optimiser, double slack, int patience);

}  // namespace stanc
