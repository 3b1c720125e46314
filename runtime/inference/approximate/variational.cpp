#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "graph/errors.hpp"
#include "inference/approximate/gaussian.hpp"

namespace stanc {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Each iteration takes time in proportion to the cube of this.
constexpr Index kMostFullRankDimensions = 1000;

/// The evidence lower bound, estimated from fixed pairs of draws that mirror each other. Its arguments are
/// the mean and the logs of the scales, both relative to an origin, and for full rank the factor below its
/// diagonal.
class Elbo {
 public:
  Elbo(const Objective& density, Gaussian origin, bool full_rank, Index pairs, Rng& rng)
      : density_(density),
        origin_(std::move(origin)),
        dimension_(origin_.mean.size()),
        full_rank_(full_rank),
        normals_(matched_normals(dimension_, pairs, rng)) {}

  Index argument_count() const {
    return 2 * dimension_ + (full_rank_ ? dimension_ * (dimension_ - 1) / 2 : 0);
  }

  Gaussian gaussian(const VectorXd& arguments) const {
    Gaussian gaussian{origin_.mean + origin_.scale.cwiseProduct(arguments.head(dimension_)), origin_.scale};
    const VectorXd stretch = arguments.segment(dimension_, dimension_).array().exp();
    if (!full_rank_) {
      gaussian.scale.array() *= stretch.array();
      return gaussian;
    }
    gaussian.factor = stretch.asDiagonal();
    for_each_below_diagonal(
        [&](Index row, Index column, Index at) { gaussian.factor(row, column) = arguments[at]; });
    return gaussian;
  }

  double operator()(const VectorXd& arguments, VectorXd& gradient) const {
    const Gaussian q = gaussian(arguments);
    const double share = 0.5 / normals_.cols();
    // Each column is first a pair's offset, and then the gradient with respect to it, in units of q.scale.
    MatrixXd offsets = full_rank_ ? multiply(q.factor, normals_) : normals_;
    gradient.setZero(arguments.size());
    double value = q.entropy();
    VectorXd ahead;
    VectorXd behind;
    for (Index pair = 0; pair < offsets.cols(); ++pair) {
      const VectorXd offset = q.scale.cwiseProduct(offsets.col(pair));
      value += share * density_(q.mean + offset, ahead);
      value += share * density_(q.mean - offset, behind);
      if (!std::isfinite(value)) return -std::numeric_limits<double>::infinity();
      gradient.head(dimension_) += share * origin_.scale.cwiseProduct(ahead + behind);
      offsets.col(pair) = share * q.scale.cwiseProduct(ahead - behind);
      gradient.segment(dimension_, dimension_) += offsets.col(pair).cwiseProduct(normals_.col(pair));
    }
    auto of_log_scales = gradient.segment(dimension_, dimension_).array();
    if (full_rank_) {
      of_log_scales *= q.factor.diagonal().array();
      const MatrixXd of_factor = multiply(offsets, normals_.transpose());
      for_each_below_diagonal(
          [&](Index row, Index column, Index at) { gradient[at] = of_factor(row, column); });
    }
    of_log_scales += 1;
    return value;
  }

 private:
  void for_each_below_diagonal(const auto& visit) const {
    Index at = 2 * dimension_;
    for (Index column = 0; column < dimension_; ++column) {
      for (Index row = column + 1; row < dimension_; ++row) visit(row, column, at++);
    }
  }

  const Objective& density_;
  Gaussian origin_;
  Index dimension_;
  bool full_rank_;
  MatrixXd normals_;
};

/// Narrows the origin until the model accepts all of the fixed draws.
VectorXd usable_start(const Elbo& elbo, Index dimension) {
  constexpr int kMostTries = 30;
  VectorXd arguments = VectorXd::Zero(elbo.argument_count());
  VectorXd gradient;
  for (int tries = 0; tries < kMostTries; ++tries) {
    arguments.segment(dimension, dimension).array() -= 1;
    if (std::isfinite(elbo(arguments, gradient))) return arguments;
  }
  throw EvaluationError(
      "the model rejects some draws of every normal approximation; declare bounds that match what "
      "the model allows, or use sample");
}

}  // namespace

VariationalFit variational(const Model& model, Doubles start, const VariationalSettings& settings, Rng& rng,
                           const DrawSink& sink, const Listener& listener) {
  const auto dimension = static_cast<Index>(start.size());
  if (settings.full_rank && dimension > kMostFullRankDimensions) {
    throw EvaluationError(
        fmt::format("a full-rank approximation takes at most {} parameters, and this model has {}; "
                    "try the mean-field one, or pathfinder",
                    kMostFullRankDimensions, dimension));
  }
  const Objective density = objective_of(model, true, listener);
  // One path gets close at a fraction of the cost, and full rank goes on from the mean-field answer.
  Gaussian gaussian = best_on_path(density, start, {}, rng, listener)
                          .value_or(Gaussian{to_vector(start), VectorXd::Ones(dimension)});
  VariationalFit fit{};
  for (const bool full_rank : {false, true}) {
    if (full_rank && !settings.full_rank) break;
    const Index pairs = std::max<Index>((settings.elbo_draws + 1) / 2, full_rank ? 2 * dimension : 1);
    const Elbo elbo(density, {gaussian.mean, gaussian.scale}, full_rank, pairs, rng);
    const Objective objective = std::cref(elbo);
    Lbfgs optimiser(objective, usable_start(elbo, dimension), settings.optimiser);
    optimiser.finish(listener);
    gaussian = elbo.gaussian(optimiser.current().point);
    fit = {optimiser.current().value, fit.iterations + optimiser.iterations(), optimiser.status(), {}};
  }
  sink(std::array{0.0, 0.0, 0.0}, view(gaussian.mean));
  const auto with_lp = [&](Doubles logs, Doubles point) { sink(std::array{0.0, logs[0], logs[1]}, point); };
  fit.quality = draw_and_judge(gaussian, density, settings.draws, rng, with_lp, listener);
  return fit;
}

}  // namespace stanc
