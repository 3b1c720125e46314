// Gaussian dynamic linear models.
#include <fmt/core.h>

#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "graph/checks.hpp"
#include "math/special.hpp"
#include "multivariate/multivariate.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// A covariance argument of a dynamic linear model, which may be singular. A vector is a diagonal.
RealMatrix checked_covariance(const Value& value, int size, std::string_view name) {
  const RealMatrix given(value);
  require_size(given.rows(), fmt::format("the size of {}", name), size, "the size that F gives it");
  check(given.reals(), Domain::Finite, name);
  if (value.kind() == Kind::Vector) {
    check(given.reals(), Domain::NonNegative, name);
    return tabulate(size, size, [&](int i, int j) { return i == j ? given[i] : Real(0.0); });
  }
  require_square(given, name);
  const Real slack = kConstraintTolerance * (1.0 + sum_over(size, [&](int i) { return given(i, i); }));
  cholesky_factor(given + slack * identity(size), name);
  return given;
}

/// The Kalman filter for y[t] ~ N(F' x[t], V), x[t] ~ N(G x[t - 1], W) and x[0] ~ N(m0, C0).
Value dynamic_linear_log_density(const Call& call) {
  const RealMatrix y(call[0]);
  const RealMatrix design = transposed(RealMatrix(call[1]));
  const RealMatrix evolution(call[2]);
  const int states = design.cols();
  require_size(design.rows(), "the column size of F", y.rows(), "the variate's row size");
  require_square(evolution, "G");
  require_size(evolution.rows(), "the size of G", states, "the row size of F");
  require_size(call[5].size(), "the size of m0", states, "the row size of F");
  check(y.reals(), Domain::Finite, "the variate");
  check(call[1].reals(), Domain::Finite, "F");
  check(evolution.reals(), Domain::Finite, "G");
  check(call[5].reals(), Domain::Finite, "m0");
  const RealMatrix observation_noise = checked_covariance(call[3], y.rows(), "V");
  const RealMatrix state_noise = checked_covariance(call[4], states, "W");
  RealMatrix mean(call[5]);
  RealMatrix covariance = checked_covariance(call[6], states, "C0");
  return sum_over(y.cols(), [&](int t) {
    mean = evolution * mean;
    covariance = mirrored(evolution * covariance * transposed(evolution) + state_noise);
    const RealMatrix cross = design * covariance;
    const RealMatrix factor = cholesky_factor(mirrored(cross * transposed(design) + observation_noise),
                                              "the forecast's covariance");
    const RealMatrix z = solve_lower(factor, submatrix(y, 0, t, y.rows(), 1) - design * mean);
    const RealMatrix gain = transposed(solve_lower(factor, cross));
    mean = mean + gain * z;
    covariance = mirrored(covariance - times_own_transpose(gain));
    return -0.5 * (sum_of_squares(z.reals()) + log_determinant_from_factor(factor)) -
           y.rows() * kLogSqrtTwoPi;
  });
}

}  // namespace

void add_dynamic_linear_models(Registry& registry) {
  registry.add("gaussian_dlm_obs_lpdf",
               "matrix, matrix, matrix, vector|matrix, matrix, vector, matrix => real",
               dynamic_linear_log_density);
}

}  // namespace stanc
