// Distributions of covariance and correlation matrices.
#include <numbers>
#include <string>

#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "distributions/terms.hpp"
#include "multivariate/arguments.hpp"
#include "multivariate/multivariate.hpp"
#include "registry/registry.hpp"
#include "transforms/maps.hpp"

namespace stanc {
namespace {

constexpr std::string_view kVariate = "the variate";

/// The last two arguments of a Wishart or inverse Wishart function.
struct WishartParameters {
  WishartParameters(const Call& call, MatrixForm form)
      : nu(call[call.size() - 2].scalar()),
        scale(factor_of(call.arguments.back(), form, "the scale matrix")) {
    check(nu, Domain::Finite, "the degrees of freedom");
    check_above(nu, scale.rows() - 1, "the degrees of freedom");
  }

  Real nu;
  /// A Cholesky factor.
  RealMatrix scale;
};

/// nu log(det(A) / sqrt(2)^size) - sum(A .* A) / 2 - lmgamma(size, nu / 2) for a lower triangular A, whose
/// squared diagonal elements are nearly chi-square variates. This is the form for large nu.
Real log_bartlett_kernel(const RealMatrix& a, Real nu) {
  const Real half_nu = 0.5 * nu;
  return sum_over(a.rows(), [&](int i) {
    return large_gamma_kernel(half_nu, 0.5 * square(a(i, i))) +
           log_rising_factorial(half_nu - 0.5 * i, 0.5 * i) -
           0.5 * (i * kLogPi + sum_of_squares(a.row(i).first(i)));
  });
}

Real wishart_log_density(const Call& call, MatrixForm form, bool inverse) {
  const RealMatrix variate = factor_of(call[0], form, kVariate);
  const auto [nu, scale] = WishartParameters(call, form);
  const int size = scale.rows();
  require_size(variate.rows(), "the size of the variate", size, "the size of the scale matrix");
  const RealMatrix whitened = inverse ? solve_lower(variate, scale) : solve_lower(scale, variate);
  const Real log_variate = log_determinant_from_factor(variate);
  const Real log_ratio = log_variate - log_determinant_from_factor(scale);
  const Real plain_kernel = 0.5 * nu * ((inverse ? -log_ratio : log_ratio) - size * std::numbers::ln2) -
                            0.5 * sum_of_squares(whitened.reals()) - lmgamma(size, 0.5 * nu);
  const Real log_density = select(plain_weight(0.5 * nu), plain_kernel, log_bartlett_kernel(whitened, nu)) -
                           0.5 * (size + 1) * log_variate;
  if (form == MatrixForm::Whole) return log_density;
  // The Jacobian of L -> L L'.
  return log_density +
         sum_over(size, [&](int i) { return std::numbers::ln2 + (size - i) * log(variate(i, i)); });
}

/// Bartlett's decomposition: A A' is a standard Wishart matrix if A is lower triangular with normal elements
/// and chi variates on its diagonal. With their degrees of freedom in reverse order, so is A' A.
Value draw_wishart(const Call& call, MatrixForm form, bool inverse) {
  const WishartParameters parameters(call, form);
  const int size = parameters.scale.rows();
  const RealMatrix bartlett = tabulate(size, size, [&](int i, int j) -> Real {
    if (j != i) return j < i ? draw_standard_normal() : 0.0;
    const Real freedom = parameters.nu - (inverse ? size - 1 - i : i);
    return std::numbers::sqrt2 * exp(0.5 * draw_log_gamma(0.5 * freedom));
  });
  const RealMatrix factor =
      transposed(upper_triangle(inverse ? solve_lower_transposed(bartlett, transposed(parameters.scale))
                                        : transposed(parameters.scale * bartlett)));
  return (form == MatrixForm::Whole ? times_own_transpose(factor) : factor).as();
}

Real checked_shape(const Value& eta) {
  check(eta.scalar(), Domain::PositiveFinite, "the shape");
  return eta.scalar();
}

/// Minus the log of the integral of det(R)^(eta - 1) (Lewandowski, Kurowicka and Joe 2009).
Real lkj_log_normaliser(int size, Real eta) {
  if (size < 2) return 0.0;
  return sum_over(size - 1, [&](int k) {
    return log_rising_factorial(eta + 0.5 * k, 0.5 * (size - 1 - k)) - 0.5 * (k + 1) * kLogPi;
  });
}

Real lkj_log_density(const RealMatrix& correlations, Real eta) {
  const RealMatrix factor = cholesky_factor(correlations, kVariate);
  require_unit_diagonal(correlations, kVariate);
  return lkj_log_normaliser(factor.rows(), eta) +
         times_exponent(eta - 1.0, log_determinant_from_factor(factor));
}

Value lkj_factor_log_density(const Call& call) {
  const RealMatrix factor(call[0]);
  const Real eta = checked_shape(call[1]);
  require_square(factor, kVariate);
  require_lower_triangular(factor, kVariate);
  const int size = factor.rows();
  return lkj_log_normaliser(size, eta) + sum_over(size, [&](int i) {
           return i == 0 ? Real(0.0) : times_exponent(2.0 * eta + (size - i - 3), log(factor(i, i)));
         });
}

/// The density of the correlations times a lognormal one for each standard deviation.
Value lkj_covariance_log_density(const Call& call) {
  const RealMatrix y(call[0]);
  const Reals locations = call[1].reals();
  const Reals scales = call[2].reals();
  require_symmetric(y, kVariate);
  require_size(locations.size(), "the size of the location", y.rows(), "the size of the variate");
  require_size(scales.size(), "the size of the scale", y.rows(), "the size of the variate");
  check(y.reals(), Domain::Finite, kVariate);
  check(locations, Domain::Finite, "the location");
  check(scales, Domain::PositiveFinite, "the scale");
  const Real deviations = sum_over(y.rows(), [&](int i) {
    const Real log_deviation = 0.5 * log(y(i, i));
    return -0.5 * square((log_deviation - locations[i]) / scales[i]) - log(scales[i]) - log_deviation -
           kLogSqrtTwoPi;
  });
  const RealMatrix correlations =
      tabulate_symmetric(y.rows(), [&](int i, int j) { return y(i, j) / (sqrt(y(i, i)) * sqrt(y(j, j))); });
  return deviations + lkj_log_density(correlations, checked_shape(call[3]));
}

/// The canonical partial correlations are independent, with symmetric beta distributions on (-1, 1).
RealMatrix draw_lkj_factor(const Call& call) {
  const int size = decide_int(call[0].scalar());
  const Real eta = checked_shape(call[1]);
  return correlation_factor(tabulate(size, size, [&](int i, int j) -> Real {
    if (j >= i) return 0.0;
    const Real shape = eta + 0.5 * (size - 2 - j);
    const Real first = draw_log_gamma(shape);
    return 0.5 * (first - draw_log_gamma(shape));
  }));
}

void add_wishart(Registry& registry, const std::string& name, MatrixForm form, bool inverse) {
  registry.add(name + "_lpdf", "matrix, real, matrix => real",
               [=](const Call& call) -> Value { return wishart_log_density(call, form, inverse); });
  registry.add(name + "_rng", "real, matrix => matrix",
               [=](const Call& call) { return draw_wishart(call, form, inverse); });
}

}  // namespace

void add_matrix_distributions(Registry& registry) {
  add_wishart(registry, "wishart", MatrixForm::Whole, false);
  add_wishart(registry, "wishart_cholesky", MatrixForm::CholeskyFactor, false);
  add_wishart(registry, "inv_wishart", MatrixForm::Whole, true);
  add_wishart(registry, "inv_wishart_cholesky", MatrixForm::CholeskyFactor, true);
  registry.add("lkj_corr_lpdf", "matrix, real => real", [](const Call& call) -> Value {
    return lkj_log_density(RealMatrix(call[0]), checked_shape(call[1]));
  });
  registry.add("lkj_corr_cholesky_lpdf", "matrix, real => real", lkj_factor_log_density);
  registry.add("lkj_cov_lpdf", "matrix, vector, vector, real => real", lkj_covariance_log_density);
  registry.add("lkj_corr_rng", "int, real => matrix",
               [](const Call& call) { return correlation_matrix(draw_lkj_factor(call)).as(); });
  registry.add("lkj_corr_cholesky_rng", "int, real => matrix",
               [](const Call& call) { return draw_lkj_factor(call).as(); });
}

}  // namespace stanc
