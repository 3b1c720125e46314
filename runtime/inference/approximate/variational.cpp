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
/// the mean, the logs of the scales, and for full rank the factor below its diagonal, all in the coordinates
/// in which an origin is standard normal.
class Elbo {
 public:
  /// It has full rank if `origin` has a factor, which is lower triangular.
  Elbo(const Objective& density, Gaussian origin, Index pairs, Rng& rng)
      : density_(density),
        origin_(std::move(origin)),
        dimension_(origin_.mean.size()),
        full_rank_(origin_.factor.size() > 0),
        normals_(matched_normals(dimension_, pairs, rng)) {}

  const Gaussian& origin() const { return origin_; }
  void move_origin(const VectorXd& arguments) { origin_ = gaussian(arguments); }

  Index argument_count() const {
    return 2 * dimension_ + (full_rank_ ? dimension_ * (dimension_ - 1) / 2 : 0);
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
    }
    auto of_log_scales = gradient.segment(dimension_, dimension_).array();
    if (full_rank_) {
      const MatrixXd to_origin = origin_.factor.transpose();
      gradient.head(dimension_) = multiply(to_origin, gradient.head(dimension_));
      const MatrixXd of_factor = multiply(to_origin, multiply(offsets, normals_.transpose()));
      of_log_scales = of_factor.diagonal().array() * arguments.segment(dimension_, dimension_).array().exp();
      for_each_below_diagonal(
          [&](Index row, Index column, Index at) { gradient[at] = of_factor(row, column); });
    } else {
      of_log_scales = offsets.cwiseProduct(normals_).rowwise().sum();
    }
    of_log_scales += 1;
    return value;
  }

 private:
  Gaussian gaussian(const VectorXd& arguments) const {
    const VectorXd shift = arguments.head(dimension_);
    const VectorXd stretch = arguments.segment(dimension_, dimension_).array().exp();
    if (!full_rank_)
      return {origin_.mean + origin_.scale.cwiseProduct(shift), origin_.scale.cwiseProduct(stretch)};
    MatrixXd factor = stretch.asDiagonal();
    for_each_below_diagonal([&](Index row, Index column, Index at) { factor(row, column) = arguments[at]; });
    return {origin_.mean + origin_.scale.cwiseProduct(multiply(origin_.factor, shift)), origin_.scale,
            multiply(origin_.factor, factor)};
  }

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

/// Moves the origin to the top. The further a full-rank normal is from its origin, the worse its arguments
/// are conditioned, so the origin follows it at ever longer intervals.
void maximise(Elbo& elbo, const VariationalSettings& settings, VariationalFit& fit,
              const Listener& listener) {
  const Objective objective = std::cref(elbo);
  elbo.move_origin(usable_start(elbo, elbo.origin().mean.size()));
  int left = settings.optimiser.iterations;
  OptimiserSettings stretch = settings.optimiser;
  stretch.iterations = elbo.origin().factor.size() > 0 ? 20 : left;
  do {
    stretch.iterations = std::min(stretch.iterations, left);
    Lbfgs optimiser(objective, VectorXd::Zero(elbo.argument_count()), stretch);
    optimiser.finish(listener);
    elbo.move_origin(optimiser.current().point);
    fit = {optimiser.current().value, fit.iterations + optimiser.iterations(), optimiser.status(), {}};
    left -= optimiser.iterations();
    stretch.iterations += std::min(stretch.iterations, left) / 4;
  } while (fit.status == OptimiserStatus::OutOfIterations && left > 0);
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
    Gaussian origin{gaussian.mean, gaussian.scale};
    if (full_rank) origin.factor.setIdentity(dimension, dimension);
    Elbo elbo(density, std::move(origin), pairs, rng);
    maximise(elbo, settings, fit, listener);
    gaussian = elbo.origin();
  }
  sink(std::array{0.0, 0.0, 0.0}, view(gaussian.mean));
  const auto with_lp = [&](Doubles logs, Doubles point) { sink(std::array{0.0, logs[0], logs[1]}, point); };
  fit.quality = draw_and_judge(gaussian, model, density, settings.draws, rng, with_lp, listener);
  return fit;
}

}  // namespace stanc
