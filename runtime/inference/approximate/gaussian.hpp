// The normal distributions that approximate a posterior, and the dense algebra behind them.
#pragma once

#include <optional>

#include "inference/approximate/lbfgs.hpp"

namespace stanc {

/// A draw is mean + scale .* (u + basis (factor - I) basis' u), for standard normal u.
struct Gaussian {
  Eigen::VectorXd mean;
  Eigen::VectorXd scale;
  /// Triangular. If it is empty, the coordinates are independent.
  Eigen::MatrixXd factor = {};
  /// Orthonormal columns. If it is empty, it stands for the identity.
  Eigen::MatrixXd basis = {};

  /// Nothing unless the symmetric matrix is positive definite.
  static std::optional<Gaussian> from_precision(const Eigen::VectorXd& mean, Eigen::MatrixXd precision);
  /// The normal whose log density is the optimiser's quadratic model; nothing if rounding has spoilt that.
  static std::optional<Gaussian> from_optimiser(const Lbfgs& optimiser);

  /// Returns the log density at the draw.
  double draw(Rng& rng, Eigen::VectorXd& point) const;
  double entropy() const;
};

/// Standard normal draws as columns, adjusted so that their second moments are exactly those of the normal:
/// all of them if there are more draws than dimensions, and otherwise the variances.
Eigen::MatrixXd matched_normals(Eigen::Index dimension, Eigen::Index count, Rng& rng);

Eigen::MatrixXd multiply(const Eigen::MatrixXd& left, const Eigen::MatrixXd& right);

/// Judges an approximation by log p - log q at its draws, and turns those into smoothed log weights that sum
/// to one. Throws Rejection if no draw has a density.
Quality weigh(std::span<double> log_ratios);

/// Passes draws to `sink` with log p and log q, and judges them.
Quality draw_and_judge(const Gaussian& gaussian, const Model& model, const Objective& objective, int draws,
                       Rng& rng, const DrawSink& sink, const Listener& listener);

/// The approximation with the highest ELBO along one path of the optimiser, if there is any.
std::optional<Gaussian> best_on_path(const Objective& objective, Doubles start,
                                     const PathfinderSettings& settings, Rng& rng, const Listener& listener);

}  // namespace stanc
