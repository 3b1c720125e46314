#include "inference/approximate/inverse_hessian.hpp"

#include <cmath>
#include <vector>

namespace stanc {

using Eigen::VectorXd;

VectorXd InverseHessian::times(VectorXd vector) const {
  std::vector<double> weights(history.size());
  for (std::size_t k = history.size(); k-- > 0;) {
    weights[k] = history[k].step.dot(vector) / history[k].curvature;
    vector -= weights[k] * history[k].change;
  }
  vector.array() *= diagonal.array();
  for (std::size_t k = 0; k < history.size(); ++k) {
    vector += (weights[k] - history[k].change.dot(vector) / history[k].curvature) * history[k].step;
  }
  return vector;
}

void InverseHessian::learn(Secant secant) {
  // Gilbert and Lemaréchal (1989): rescale the diagonal to this secant, and keep the diagonal of its BFGS
  // update. With it, parameters may differ in scale by many orders of magnitude.
  const auto step = secant.step.array();
  const auto change = secant.change.array();
  const auto old = diagonal.array();
  const double change_size = (change.square() * old).sum();
  const double step_size = (step.square() / old).sum();
  if (!(secant.curvature > 1e-12 * std::sqrt(change_size * step_size))) return;
  const VectorXd updated =
      secant.curvature /
      (change_size * (1 - step.square() / (old * step_size)).max(0) / old + change.square());
  if (updated.allFinite() && updated.minCoeff() > 0) diagonal = updated;
  history.push_back(std::move(secant));
}

void InverseHessian::keep_latest(std::ptrdiff_t count) {
  while (std::ssize(history) > count) history.pop_front();
}

}  // namespace stanc
