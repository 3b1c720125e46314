#include "laplace/approximation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "algebra/real_matrix.hpp"
#include "graph/checks.hpp"

namespace stanc::laplace {
namespace {

/// A step that promises less than this is taken whole, since rounding may hide its gain.
constexpr double kSmallPromise = 1e-5;
/// Below this, a promise that has stopped falling is rounding error, whatever the tolerance.
constexpr double kNegligiblePromise = 1e-14;
constexpr double kSufficientGain = 1e-4;
constexpr const char* kNotAMode =
    "the solver stopped where the density of the latent vector is not at a maximum; try another initial "
    "guess";

double inner(Doubles x, Doubles y) { return std::transform_reduce(x.begin(), x.end(), y.begin(), 0.0); }

void add_scaled(MutableDoubles result, double factor, Doubles x) {
  for (std::size_t k = 0; k < x.size(); ++k) result[k] += factor * x[k];
}

}  // namespace

Approximation::Approximation(Likelihood likelihood, int size, Controls controls, bool covariance_varies)
    : likelihood_(std::move(likelihood)),
      system_(size),
      controls_(controls),
      covariance_varies_(covariance_varies),
      theta_(size),
      a_(size),
      theta_step_(size),
      a_step_(size) {}

double Approximation::cost() const {
  constexpr double kUsualSteps = 8;
  const auto n = static_cast<double>(size());
  return kUsualSteps * likelihood_.cost() + (0.5 * n + 60) * n * n;
}

double Approximation::objective() const { return likelihood_.value() - inner(a_, theta_) / 2; }

void Approximation::fit(Doubles inputs, Effects effects) {
  likelihood_.begin(inputs, effects);
  system_.set_covariance(inputs.subspan(size(), triangle_size(static_cast<int>(size()))));
  start(inputs.first(size()));
  double last_promise = std::numeric_limits<double>::infinity();
  for (int steps = 0;; ++steps) {
    const bool is_concave = system_.factorise(likelihood_.entries(), likelihood_.curvature());
    // Elsewhere Newton's step may lead downhill.
    if (!is_concave && !system_.factorise_positive_part(likelihood_.entries(), likelihood_.curvature()))
      throw Rejection("the likelihood's curvature is too large at a point that the solver tried");
    const double promise = choose_step();
    if (std::sqrt(promise) <= controls_.tolerance ||
        (promise < kNegligiblePromise && promise >= last_promise)) {
      if (!is_concave) throw Rejection(kNotAMode);
      log_marginal_ = objective() - system_.log_determinant() / 2;
      // Theta says nothing of a's part in the null space of K, which the gradient needs.
      add_scaled(a_, 1, a_step_);
      return;
    }
    if (steps == controls_.max_steps) {
      throw Rejection(fmt::format(
          "no mode was found in {} steps: the gradient's norm is still {:g}, above the tolerance of {:g}",
          steps, std::sqrt(promise), controls_.tolerance));
    }
    search_line(promise);
    last_promise = promise;
  }
}

void Approximation::start(Doubles guess) {
  for (const double element : guess) check(element, Domain::Finite, "the initial guess");
  std::ranges::copy(guess, a_.begin());
  if (inner(guess, guess) > 0) system_.divide_by_covariance(a_);
  system_.multiply_by_covariance(a_, theta_);
  if (!likelihood_.evaluate(theta_)) likelihood_.fail();
}

double Approximation::choose_step() {
  std::ranges::transform(likelihood_.gradient(), a_, a_step_.begin(), std::minus());
  system_.solve(a_step_);
  system_.multiply_by_covariance(a_step_, theta_step_);
  double promise = 0;
  for (std::size_t k = 0; k < size(); ++k) promise += (likelihood_.gradient()[k] - a_[k]) * theta_step_[k];
  return std::abs(promise);
}

void Approximation::search_line(double promise) {
  const double last_objective = objective();
  last_theta_ = theta_;
  last_a_ = a_;
  for (int halvings = 0;; ++halvings) {
    const double fraction = std::ldexp(1.0, -halvings);
    theta_ = last_theta_;
    a_ = last_a_;
    add_scaled(theta_, fraction, theta_step_);
    add_scaled(a_, fraction, a_step_);
    if (halvings > 0 && (theta_ == last_theta_ || fraction == 0))
      throw Rejection("no mode was found: no step raises the density of the latent vector");
    const bool is_last = halvings == controls_.max_halvings;
    if (!likelihood_.evaluate(theta_)) {
      if (is_last) likelihood_.fail();
    } else if (is_last || promise < kSmallPromise ||
               objective() - last_objective >= kSufficientGain * fraction * promise) {
      return;
    }
  }
}

void Approximation::invert_system() {
  inverse_.assign(size() * size(), 0.0);
  for (std::size_t col = 0; col < size(); ++col) {
    const MutableDoubles column = MutableDoubles(inverse_).subspan(col * size(), size());
    column[col] = 1;
    system_.solve(column);
  }
}

// The marginal is the objective minus log|I + W K| / 2, and only the second term moves with the mode. If s is
// its derivative by theta and u = (I + W K)^-1 s, the implicit function theorem for theta = K g(theta) adds
// u' (dK a + K dg) to the explicit derivatives (Margossian 2023, arXiv:2306.14976).
void Approximation::add_gradient(double weight, MutableDoubles input_adjoints) {
  invert_system();
  curvature_weights_.clear();
  for (const auto [row, col] : likelihood_.entries()) {
    const double covariance = inner(system_.covariance_row(row), Doubles(inverse_).subspan(col * size()));
    curvature_weights_.push_back(row == col ? -covariance / 2 : -covariance);
  }
  const Doubles through_curvature = likelihood_.pull_back(0, {}, curvature_weights_);
  const MutableDoubles parameter_adjoints = input_adjoints.last(through_curvature.size() - size());
  add_scaled(parameter_adjoints, weight, through_curvature.subspan(size()));

  std::ranges::copy(through_curvature.first(size()), a_step_.begin());
  system_.solve(a_step_);
  system_.multiply_by_covariance(a_step_, theta_step_);
  add_scaled(parameter_adjoints, weight, likelihood_.pull_back(1, theta_step_, {}).subspan(size()));
  if (covariance_varies_) add_covariance_gradient(weight, a_step_, input_adjoints.subspan(size()));
}

// The derivative by K is (a a' - (I + W K)^-1 W) / 2 + u a'.
void Approximation::add_covariance_gradient(double weight, Doubles u, MutableDoubles triangle) {
  const std::size_t n = size();
  precision_.assign(n * n, 0.0);
  const auto add_column = [&](std::size_t to, double factor, std::size_t from) {
    add_scaled(MutableDoubles(precision_).subspan(to * n), factor, Doubles(inverse_).subspan(from * n, n));
  };
  const double* curvature = likelihood_.curvature().data();
  for (const auto [row, col] : likelihood_.entries()) {
    add_column(row, *curvature, col);
    if (row != col) add_column(col, *curvature, row);
    ++curvature;
  }
  double* adjoint = triangle.data();
  for (std::size_t col = 0; col < n; ++col) {
    for (std::size_t row = col; row < n; ++row) {
      const double both_sides =
          a_[row] * a_[col] - precision_[col * n + row] + u[row] * a_[col] + u[col] * a_[row];
      *adjoint++ += weight * (row == col ? both_sides / 2 : both_sides);
    }
  }
}

void Approximation::draw(MutableDoubles variates) {
  if (!system_.factorise_whitened(likelihood_.entries(), likelihood_.curvature())) throw Rejection(kNotAMode);
  system_.correlate(variates);
  add_scaled(variates, 1, theta_);
}

}  // namespace stanc::laplace
