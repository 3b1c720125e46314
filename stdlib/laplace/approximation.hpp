// The normal approximation to the latent vector at its mode, and the marginal likelihood that follows.
#pragma once

#include <cstddef>
#include <vector>

#include "laplace/likelihood.hpp"
#include "laplace/newton_system.hpp"

namespace stanc::laplace {

/// The defaults are Stan's.
struct Controls {
  /// On the gradient's norm, in the metric of the approximation's covariance.
  double tolerance = 1.49012e-8;
  int max_steps = 500;
  int max_halvings = 1000;
};

/// A block's inputs begin with a guess and the packed lower triangle of K, and end with the likelihood's
/// parameters.
class Approximation {
 public:
  Approximation(Likelihood likelihood, int size, Controls controls, bool covariance_varies);

  std::size_t size() const { return theta_.size(); }
  /// Rough nanoseconds for fit() and add_gradient().
  double cost() const;
  bool has_effects() const { return likelihood_.has_effects(); }
  /// Throws Rejection if no mode is found.
  void fit(Doubles inputs, Effects effects);

  // These follow fit().

  double log_marginal() const { return log_marginal_; }
  /// Adds `weight` times the gradient of log_marginal().
  void add_gradient(double weight, MutableDoubles input_adjoints);
  /// Turns standard normal variates into a draw of theta.
  void draw(MutableDoubles variates);

 private:
  /// l(theta) - theta' K^-1 theta / 2
  double objective() const;
  void start(Doubles guess);
  /// Returns the squared norm of the objective's gradient, which is twice the gain that the step promises.
  double choose_step();
  void search_line(double promise);
  /// Fills `inverse_`.
  void invert_system();
  void add_covariance_gradient(double weight, Doubles u, MutableDoubles triangle);

  Likelihood likelihood_;
  NewtonSystem system_;
  Controls controls_;
  bool covariance_varies_;
  double log_marginal_ = 0;
  /// theta = K a. Stepping in both saves inverting K.
  std::vector<double> theta_, a_;
  std::vector<double> theta_step_, a_step_, last_theta_, last_a_;
  /// The columns of (I + W K)^-1, and of that times W.
  std::vector<double> inverse_, precision_;
  std::vector<double> curvature_weights_;
};

}  // namespace stanc::laplace
