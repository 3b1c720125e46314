#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "graph/errors.hpp"
#include "inference/approximate/curvature.hpp"
#include "inference/approximate/gaussian.hpp"

namespace stanc {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Each dense matrix then takes 200 MB.
constexpr std::size_t kMostDimensions = 5000;

MatrixXd symmetrised(const MatrixXd& matrix) { return (matrix + matrix.transpose()) / 2; }

/// The negative Hessian, a coordinate at a time.
MatrixXd precision_along_axes(const Model& model, const Objective& objective, const Evaluation& mode,
                              const Listener& listener) {
  CurvatureGauge gauge(objective, mode);
  const Index dimension = mode.point.size();
  MatrixXd precision(dimension, dimension);
  // Neighbours tend to have like scales.
  double sd = 1;
  for (Index j = 0; j < dimension; ++j) {
    const auto reading = mode.usable() ? gauge.along(sd * VectorXd::Unit(dimension, j)) : std::nullopt;
    if (!reading || !reading->curves_down()) {
      throw EvaluationError(
          fmt::format("the density has no smooth peak in {}, so no normal approximates it; give that "
                      "parameter a proper prior, or use sample",
                      model.parameter_at(j)));
    }
    precision.col(j) = reading->secant.change / reading->secant.step[j];
    sd = 1 / std::sqrt(precision(j, j));
    if (listener.progress) listener.progress("Hessian column", static_cast<int>(j + 1));
  }
  return symmetrised(precision);
}

/// The negative Hessian in the coordinates in which `gaussian` is standard normal.
std::optional<MatrixXd> precision_within(const Gaussian& gaussian, CurvatureGauge gauge) {
  MatrixXd changes(gaussian.factor.rows(), gaussian.factor.cols());
  for (Index j = 0; j < changes.cols(); ++j) {
    const auto reading = gauge.along(gaussian.scale.cwiseProduct(gaussian.factor.col(j)));
    if (!reading || !reading->curves_down() || !gauge.is_quadratic(*reading)) return std::nullopt;
    changes.col(j) = gaussian.scale.cwiseProduct(reading->secant.change) / reading->length;
  }
  return symmetrised(multiply(gaussian.factor.transpose(), changes));
}

/// How many times its conditional sd the normal reaches along any column of its factor.
double elongation(const Gaussian& gaussian) { return gaussian.factor.diagonal().maxCoeff(); }

/// The errors of differences may have made a long normal's precision indefinite. This one is shorter, but
/// lies the same way.
std::optional<Gaussian> roughly_from_precision(const VectorXd& mean, const MatrixXd& precision) {
  for (const double damping : {0.0, 1e-9, 1e-6, 1e-4}) {
    MatrixXd damped = precision;
    damped.diagonal() *= 1 + damping;
    if (auto gaussian = Gaussian::from_precision(mean, std::move(damped))) return gaussian;
  }
  return std::nullopt;
}

/// Steps along the axes say little about the length of a long, thin normal. So it is measured again along its
/// own directions, until it looks round in them.
std::optional<Gaussian> normal_at(const Model& model, const Objective& objective, const Evaluation& mode,
                                  const Listener& listener) {
  constexpr double kRound = 30;
  /// Anything longer cannot be told from a ridge in double precision.
  constexpr double kLongest = 1e11;
  auto gaussian = roughly_from_precision(mode.point, precision_along_axes(model, objective, mode, listener));
  if (!gaussian || elongation(*gaussian) < kRound) return gaussian;
  constexpr int kMostPasses = 6;
  for (int pass = 0; pass < kMostPasses && elongation(*gaussian) < kLongest; ++pass) {
    const std::optional<MatrixXd> precision = precision_within(*gaussian, {objective, mode});
    const auto within = precision ? roughly_from_precision(mode.point, *precision) : std::nullopt;
    if (!within) break;
    gaussian->factor = multiply(gaussian->factor, within->scale.asDiagonal() * within->factor);
    if (elongation(*within) < kRound && elongation(*gaussian) < kLongest) return gaussian;
  }
  return std::nullopt;
}

}  // namespace

Quality laplace(const Model& model, bool jacobian, Doubles mode, int draws, Rng& rng, const DrawSink& sink,
                const Listener& listener) {
  if (mode.size() > kMostDimensions) {
    throw EvaluationError(fmt::format(
        "the Laplace approximation takes at most {} parameters, and this model has {}; try pathfinder",
        kMostDimensions, mode.size()));
  }
  const Objective objective = objective_of(model, jacobian, listener);
  const std::optional<Gaussian> gaussian =
      normal_at(model, objective, Evaluation::of(objective, to_vector(mode)), listener);
  if (!gaussian) {
    throw EvaluationError(
        "the density has a ridge or a saddle where its peak should be, so no normal approximates it; "
        "look for parameters that the data cannot tell apart, or use sample");
  }
  return draw_and_judge(*gaussian, model, objective, draws, rng, sink, listener);
}

}  // namespace stanc
