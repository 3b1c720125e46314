// An estimate of the negative Hessian's inverse: a diagonal, with a BFGS update for each of a few secants.
#pragma once

#include <cstddef>
#include <deque>

#include <Eigen/Core>

namespace stanc {

/// A step, and the fall in the gradient along it.
struct Secant {
  Eigen::VectorXd step;
  Eigen::VectorXd change;
  /// Their dot product.
  double curvature = step.dot(change);
};

struct InverseHessian {
  Eigen::VectorXd diagonal;
  /// Their curvatures are positive.
  std::deque<Secant> history = {};

  Eigen::VectorXd times(Eigen::VectorXd vector) const;
  /// Refits the diagonal to the secant and adds it, unless the function does not curve down along it.
  void learn(Secant secant);
  void keep_latest(std::ptrdiff_t count);
};

}  // namespace stanc
