#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "graph/errors.hpp"
#include "inference/approximate/gaussian.hpp"

namespace stanc {
namespace {

using Eigen::VectorXd;

/// Each dense matrix then takes 200 MB.
constexpr std::size_t kMostDimensions = 5000;

/// A column of the negative Hessian, by central differences of the gradient. The step settles at about a
/// thousandth of the coordinate's conditional sd, whatever its units. Nothing if the density does not curve
/// down.
std::optional<VectorXd> curvature_along(const Objective& objective, VectorXd point, Eigen::Index coordinate) {
  constexpr int kMostTries = 12;
  const double centre = point[coordinate];
  double step = 1e-4 * std::max(1.0, std::abs(centre));
  VectorXd above;
  VectorXd below;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const double high = point[coordinate] = centre + step;
    const double value_above = objective(point, above);
    const double low = point[coordinate] = centre - step;
    if (!std::isfinite(value_above + objective(point, below))) {
      step /= 100;
      continue;
    }
    VectorXd column = (below - above) / (high - low);
    if (!(column[coordinate] > 0)) break;
    const double wanted = 1e-3 / std::sqrt(column[coordinate]);
    if (step < 10 * wanted && step > wanted / 100) return column;
    step = std::clamp(wanted, step / 1000, step * 1000);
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
  const VectorXd mean = to_vector(mode);
  Eigen::MatrixXd precision(mean.size(), mean.size());
  for (Eigen::Index j = 0; j < mean.size(); ++j) {
    const std::optional<VectorXd> column = curvature_along(objective, mean, j);
    if (!column) {
      throw EvaluationError(
          fmt::format("the density has no smooth peak in {}, so no normal approximates it; give that "
                      "parameter a proper prior, or use sample",
                      model.parameter_at(j)));
    }
    precision.col(j) = *column;
    for (Eigen::Index i = 0; i < j; ++i)
      precision(i, j) = precision(j, i) = (precision(i, j) + precision(j, i)) / 2;
    if (listener.progress) listener.progress("Hessian column", static_cast<int>(j + 1));
  }
  const std::optional<Gaussian> gaussian = Gaussian::from_precision(mean, std::move(precision));
  if (!gaussian) {
    throw EvaluationError(
        "the density has a ridge or a saddle where its peak should be, so no normal approximates it; "
        "look for parameters that the data cannot tell apart, or use sample");
  }
  return draw_and_judge(*gaussian, objective, draws, rng, sink, listener);
}

}  // namespace stanc
