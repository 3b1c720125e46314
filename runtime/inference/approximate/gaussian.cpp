#include "inference/approximate/gaussian.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <Eigen/Cholesky>
#include <boost/random/normal_distribution.hpp>

#include "analysis/pareto_smoothing.hpp"
#include "graph/errors.hpp"
#include "inference/approximate/comparison.hpp"

namespace stanc {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

void fill_with_normals(double* values, Index count, Rng& rng) {
  boost::random::normal_distribution<double> normal;
  std::generate_n(values, count, [&] { return normal(rng); });
}

std::optional<MatrixXd> cholesky(const MatrixXd& matrix) {
  const Eigen::LLT<MatrixXd> decomposition(matrix);
  MatrixXd lower = decomposition.matrixL();
  if (decomposition.info() != Eigen::Success || !lower.allFinite()) return std::nullopt;
  return lower;
}

MatrixXd solve_lower(const MatrixXd& lower, MatrixXd right) {
  lower.triangularView<Eigen::Lower>().solveInPlace(right);
  return right;
}

/// Gram-Schmidt, applied twice for accuracy. It adds nothing for a vector that the basis already spans.
void extend_basis(std::vector<VectorXd>& basis, VectorXd vector) {
  const double length = vector.norm();
  for (int pass = 0; pass < 2; ++pass) {
    for (const VectorXd& known : basis) vector -= known.dot(vector) * known;
  }
  if (vector.norm() > 1e-10 * length) basis.push_back(vector.normalized());
}

}  // namespace

MatrixXd multiply(const MatrixXd& left, const MatrixXd& right) { return left * right; }

std::optional<Gaussian> Gaussian::from_precision(const VectorXd& mean, MatrixXd precision) {
  const VectorXd scale = precision.diagonal().array().rsqrt();
  precision = scale.asDiagonal() * precision * scale.asDiagonal();
  const std::optional<MatrixXd> lower = cholesky(precision);
  if (!lower) return std::nullopt;
  return Gaussian{mean, scale, solve_lower(*lower, MatrixXd::Identity(mean.size(), mean.size())).transpose()};
}

std::optional<Gaussian> Gaussian::from_optimiser(const Lbfgs& optimiser) {
  const Evaluation& here = optimiser.current();
  Gaussian gaussian{here.point + optimiser.times_inverse_hessian(here.gradient),
                    optimiser.diagonal().cwiseSqrt()};
  const VectorXd& scale = gaussian.scale;
  // In units of `scale`, the inverse Hessian differs from the identity only within the span of the secants.
  std::vector<VectorXd> basis;
  for (const Secant& secant : optimiser.history()) {
    extend_basis(basis, secant.step.cwiseQuotient(scale));
    extend_basis(basis, secant.change.cwiseProduct(scale));
  }
  if (basis.empty()) return gaussian;
  const auto rank = static_cast<Index>(basis.size());
  gaussian.basis.resize(scale.size(), rank);
  MatrixXd covariance(rank, rank);
  for (Index j = 0; j < rank; ++j) {
    gaussian.basis.col(j) = basis[j];
    const VectorXd image =
        optimiser.times_inverse_hessian(basis[j].cwiseQuotient(scale)).cwiseQuotient(scale);
    for (Index i = 0; i < rank; ++i) covariance(i, j) = basis[i].dot(image);
  }
  std::optional<MatrixXd> factor = cholesky(covariance);
  if (!factor) return std::nullopt;
  gaussian.factor = std::move(*factor);
  return gaussian;
}

double Gaussian::draw(Rng& rng, VectorXd& point) const {
  point.resize(mean.size());
  fill_with_normals(point.data(), point.size(), rng);
  const double log_density = (mean.size() - point.squaredNorm()) / 2 - entropy();
  if (basis.size() > 0) {
    const VectorXd within = basis.transpose() * point;
    const VectorXd change = factor * within - within;
    point += basis * change;
  } else if (factor.size() > 0) {
    point = factor * point;
  }
  point = mean + scale.cwiseProduct(point);
  return log_density;
}

double Gaussian::entropy() const {
  return mean.size() * (1 + std::log(2 * std::numbers::pi)) / 2 + scale.array().log().sum() +
         factor.diagonal().array().log().sum();
}

MatrixXd matched_normals(Index dimension, Index count, Rng& rng) {
  MatrixXd normals(dimension, count);
  fill_with_normals(normals.data(), normals.size(), rng);
  if (count > dimension) {
    if (const auto lower = cholesky(multiply(normals, normals.transpose()) / count))
      return solve_lower(*lower, normals);
  }
  const VectorXd scale = (normals.rowwise().squaredNorm() / count).array().rsqrt();
  return scale.asDiagonal() * normals;
}

Quality weigh(std::span<double> log_ratios) {
  const auto rejected = std::ranges::count_if(log_ratios, [](double ratio) { return !std::isfinite(ratio); });
  if (rejected == std::ssize(log_ratios)) {
    throw Rejection("the model rejects every draw of the approximation; use sample instead");
  }
  const auto [low, high] = std::ranges::minmax(log_ratios);
  const double pareto_k = pareto_smooth(log_ratios);
  // Ratios this close are as good as equal, and the shape of their tail is only that of rounding errors.
  constexpr double kNearlyExact = 0.1;
  constexpr int kEnoughDraws = 100;
  return {high - low < kNearlyExact && std::ssize(log_ratios) >= kEnoughDraws
              ? -std::numeric_limits<double>::infinity()
              : pareto_k,
          static_cast<int>(rejected)};
}

Quality draw_and_judge(const Gaussian& gaussian, const Model& model, const Objective& objective, int draws,
                       Rng& rng, const DrawSink& sink, const Listener& listener) {
  std::vector<double> log_ratios;
  VectorXd point;
  VectorXd gradient;
  for (int draw = 1; draw <= draws; ++draw) {
    const double log_q = gaussian.draw(rng, point);
    const double log_p = objective(point, gradient);
    log_ratios.push_back(log_p - log_q);
    sink(std::array{log_p, log_q}, view(point));
    if (listener.progress) listener.progress("draw", draw);
  }
  return compare_with_nuts(weigh(log_ratios), model, std::bind_front(&Gaussian::draw, &gaussian), rng,
                           listener);
}

}  // namespace stanc
