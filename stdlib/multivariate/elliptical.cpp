// Distributions whose density depends on a Mahalanobis distance.
#include <algorithm>
#include <cmath>
#include <string>

#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "graph/checks.hpp"
#include "graph/recording.hpp"
#include "math/special.hpp"
#include "multivariate/arguments.hpp"
#include "multivariate/multivariate.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

constexpr std::string_view kScaleMatrix = "the covariance matrix";

void check_locations(const Vectors& locations, const RealMatrix& factor) {
  if (locations.count() > 0) {
    require_size(locations.length(), "the size of the location", factor.rows(), "the size of the matrix");
  }
  check(locations.reals(), Domain::Finite, "the location");
}

/// A column for each variate.
RealMatrix checked_residuals(const Vectors& variates, const Vectors& locations, const RealMatrix& factor) {
  const int count = count_pairs(variates, locations);
  check_locations(locations, factor);
  check(variates.reals(), Domain::NotNan, "the variate");
  return tabulate(factor.rows(), count, [&](int i, int k) { return variates[k][i] - locations[k][i]; });
}

/// Columns whose outer products have the same sum as the residuals'. Many data about one location reduce to
/// the triangular factor of their scatter and the residual of their mean.
RealMatrix equivalent_residuals(const Value& variates, const Vectors& locations, const RealMatrix& factor) {
  const Vectors y(variates);
  const int size = y.length();
  const auto is_finite = [](Real x) { return std::isfinite(x.constant()); };
  if (locations.is_array() || y.count() <= size + 1 || !std::ranges::all_of(y.reals(), is_finite)) {
    return checked_residuals(y, locations, factor);
  }
  const RealMatrix by_element = transposed(RealMatrix(variates));
  const double count = y.count();
  const Value mean =
      tabulate(size, 1, [&](int i, int) { return sum(by_element.row(i)) / count; }).as(Kind::Vector);
  const RealMatrix centred =
      tabulate(y.count(), size, [&](int k, int i) { return y[k][i] - mean.reals()[i]; });
  return side_by_side(transposed(thin_qr(centred).r),
                      std::sqrt(count) * checked_residuals(Vectors(mean), locations, factor));
}

Real normal_log_density(int count, int size, Real log_determinant, Real squared_distance) {
  if (count == 0) return 0.0;
  return -0.5 * squared_distance - 0.5 * count * log_determinant - kLogSqrtTwoPi * count * size;
}

Real multi_normal(const Call& call, MatrixForm form) {
  const RealMatrix factor = factor_of(call[2], form, kScaleMatrix);
  const Vectors locations(call[1]);
  const RealMatrix z = solve_lower(factor, equivalent_residuals(call[0], locations, factor));
  note_vector_prior(call[0].reals(), locations.reals(), factor.reals(), VectorPrior::Form::Covariance);
  return normal_log_density(count_pairs(Vectors(call[0]), locations), factor.rows(),
                            log_determinant_from_factor(factor), sum_of_squares(z.reals()));
}

Value multi_normal_precision(const Call& call) {
  const RealMatrix factor = factor_of(call[2], MatrixForm::Whole, "the precision matrix");
  const Vectors locations(call[1]);
  const RealMatrix z = transposed(factor) * equivalent_residuals(call[0], locations, factor);
  note_vector_prior(call[0].reals(), locations.reals(), factor.reals(), VectorPrior::Form::Precision);
  return normal_log_density(count_pairs(Vectors(call[0]), locations), factor.rows(),
                            -log_determinant_from_factor(factor), sum_of_squares(z.reals()));
}

Real checked_degrees_of_freedom(const Value& value) {
  check(value.scalar(), Domain::PositiveFinite, "the degrees of freedom");
  return value.scalar();
}

Real multi_student_t(const Call& call, MatrixForm form) {
  const Real nu = checked_degrees_of_freedom(call[1]);
  const RealMatrix factor = factor_of(call[3], form, "the scale matrix");
  const RealMatrix z =
      transposed(solve_lower(factor, checked_residuals(Vectors(call[0]), Vectors(call[2]), factor)));
  if (z.rows() == 0) return 0.0;
  note_vector_prior(call[0].reals(), call[2].reals(), factor.reals(), VectorPrior::Form::Covariance);
  const double half_size = 0.5 * z.cols();
  const Real normaliser = log_rising_factorial(0.5 * nu, half_size) - half_size * (log(nu) + kLogPi) -
                          0.5 * log_determinant_from_factor(factor);
  const Real tails = sum_over(z.rows(), [&](int k) { return log1p(sum_of_squares(z.row(k)) / nu); });
  return z.rows() * normaliser - (0.5 * nu + half_size) * tails;
}

/// Row i of the variate is normal, with the kernel matrix over the weight w[i] as its covariance.
Real multi_gp(const Call& call, MatrixForm form) {
  const RealMatrix y(call[0]);
  const RealMatrix factor = factor_of(call[1], form, "the kernel matrix");
  const Reals weights = call[2].reals();
  require_size(y.rows(), "the variate's row size", weights.size(), "the number of weights");
  require_size(y.cols(), "the variate's column size", factor.rows(), "the size of the kernel matrix");
  check(y.reals(), Domain::Finite, "the variate");
  check(weights, Domain::PositiveFinite, "the weights");
  const RealMatrix z = transposed(solve_lower(factor, transposed(y)));
  const Real distance = sum_over(y.rows(), [&](int i) { return weights[i] * sum_of_squares(z.row(i)); });
  return normal_log_density(y.rows(), y.cols(), log_determinant_from_factor(factor), distance) +
         0.5 * y.cols() * sum_over(y.rows(), [&](int i) { return log(weights[i]); });
}

/// Each draw is its location plus stretch() * factor * z, for a standard normal z.
template <class Stretch>
Value draw_vectors(const Value& location, const RealMatrix& factor, const Stretch& stretch) {
  const Vectors locations(location);
  check_locations(locations, factor);
  const RealMatrix noise =
      factor * tabulate(factor.rows(), locations.count(), [](int, int) { return draw_standard_normal(); });
  std::vector<Real> draws;
  for (int k = 0; k < locations.count(); ++k) {
    const Real scale = stretch();
    for (int i = 0; i < factor.rows(); ++i) draws.push_back(locations[k][i] + scale * noise(i, k));
  }
  return {Kind::Vector, location.shape(), std::move(draws)};
}

void add_form(Registry& registry, const std::string& suffix, MatrixForm form) {
  registry.add("multi_normal" + suffix + "_lpdf", "vectors, vectors, matrix => real",
               [=](const Call& call) -> Value { return multi_normal(call, form); });
  registry.add("multi_student_t" + suffix + "_lpdf", "vectors, real, vectors, matrix => real",
               [=](const Call& call) -> Value { return multi_student_t(call, form); });
  registry.add("multi_gp" + suffix + "_lpdf", "matrix, matrix, vector => real",
               [=](const Call& call) -> Value { return multi_gp(call, form); });
  registry.add(
      "multi_normal" + suffix + "_rng",
      "vector|row_vector, matrix => vector; array[] vector|array[] row_vector, matrix => array[] vector",
      [=](const Call& call) {
        return draw_vectors(call[0], factor_of(call[1], form, kScaleMatrix), [] { return Real(1.0); });
      });
  registry.add("multi_student_t" + suffix + "_rng",
               "real, vector|row_vector, matrix => vector;"
               "real, array[] vector|array[] row_vector, matrix => array[] vector",
               [=](const Call& call) {
                 const Real shape = 0.5 * checked_degrees_of_freedom(call[0]);
                 return draw_vectors(call[1], factor_of(call[2], form, "the scale matrix"),
                                     [&] { return sqrt(shape) * exp(-0.5 * draw_log_gamma(shape)); });
               });
}

}  // namespace

void add_elliptical_distributions(Registry& registry) {
  add_form(registry, "", MatrixForm::Whole);
  add_form(registry, "_cholesky", MatrixForm::CholeskyFactor);
  registry.add("multi_normal_prec_lpdf", "vectors, vectors, matrix => real", multi_normal_precision);
}

}  // namespace stanc
