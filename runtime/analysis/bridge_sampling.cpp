#include "analysis/bridge_sampling.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <optional>
#include <stdexcept>

#include <Eigen/Cholesky>
#include <boost/random/normal_distribution.hpp>
#include <fmt/core.h>

#include "analysis/convergence.hpp"
#include "analysis/pareto_smoothing.hpp"
#include "graph/errors.hpp"
#include "graph/rng.hpp"
#include "inference/window.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::size_t kFewestDraws = 100;
/// Draws of the normal cost no sampling, so it gets more.
constexpr std::size_t kProposalsToADraw = 3;
constexpr std::size_t kFewestProposals = 10'000;
constexpr Index kMostCorrelated = 1500;

/// The factor of a correlation matrix that is moved this share of the way to the identity.
std::optional<MatrixXd> shrunk_factor(MatrixXd correlations, double share) {
  correlations *= 1 - share;
  correlations.diagonal().array() += share;
  const Eigen::LLT<MatrixXd> cholesky(correlations);
  return cholesky.info() == Eigen::Success ? std::optional<MatrixXd>(cholesky.matrixL()) : std::nullopt;
}

MatrixXd mean_square(const Eigen::Ref<const MatrixXd>& draws) {
  return draws * draws.transpose() / static_cast<double>(draws.cols());
}

/// Many noisy correlations are worse than none, so they shrink by the share that best predicts held-out
/// draws.
double choose_shrinkage(const MatrixXd& standardised) {
  const Index held = standardised.cols() / 4;
  const MatrixXd correlations = mean_square(standardised.leftCols(standardised.cols() - held));
  double best = 1, least_loss = kInfinity;
  for (const double share : {1.0, 0.9, 0.7, 0.4, 0.15, 0.03, 3e-3, 1e-4, 1e-10}) {
    const std::optional<MatrixXd> factor = shrunk_factor(correlations, share);
    if (!factor) break;
    const MatrixXd whitened = factor->triangularView<Eigen::Lower>().solve(standardised.rightCols(held));
    const double loss =
        factor->diagonal().array().log().sum() + whitened.squaredNorm() / (2 * static_cast<double>(held));
    if (loss >= least_loss) continue;
    least_loss = loss;
    best = share;
  }
  return best;
}

class Proposal {
 public:
  /// A draw in each column.
  explicit Proposal(MatrixXd draws) : mean_(draws.rowwise().mean()) {
    draws.colwise() -= mean_;
    scale_ = draws.rowwise().norm() / std::sqrt(draws.cols() - 1);
    if (!(scale_.minCoeff() > 0)) throw std::invalid_argument("a parameter has the same value in every draw");
    log_peak_ = -scale_.array().log().sum() - 0.5 * std::log(2 * std::numbers::pi) * mean_.size();
    if (mean_.size() > kMostCorrelated) return;
    draws.array().colwise() /= scale_.array();
    const double share = choose_shrinkage(draws);
    if (share < 1) factor_ = shrunk_factor(mean_square(draws), share);
    if (factor_) log_peak_ -= factor_->diagonal().array().log().sum();
  }

  const VectorXd& mean() const { return mean_; }

  /// These two return the log density.
  double draw_offset(Rng rng, VectorXd& offset) const {
    for (double& element : offset) element = boost::random::normal_distribution()(rng);
    const double log_density = log_peak_ - offset.squaredNorm() / 2;
    if (factor_) offset = factor_->triangularView<Eigen::Lower>() * offset;
    offset.array() *= scale_.array();
    return log_density;
  }
  double offset_of(Doubles point, VectorXd& offset) const {
    offset = Eigen::Map<const VectorXd>(point.data(), mean_.size()) - mean_;
    MatrixXd whitened = offset.cwiseQuotient(scale_);
    if (factor_) factor_->triangularView<Eigen::Lower>().solveInPlace(whitened);
    return log_peak_ - whitened.squaredNorm() / 2;
  }

 private:
  VectorXd mean_, scale_;
  std::optional<MatrixXd> factor_;
  double log_peak_ = 0;
};

/// The log of the symmetric density over the normal, at each offset from the mean that `offset_at` gives.
std::vector<double> log_ratios(const Model& model, const VectorXd& mean, std::size_t count,
                               const BridgeSettings& settings,
                               const std::function<double(std::size_t, VectorXd&)>& offset_at) {
  std::vector<double> ratios(count);
  std::atomic<std::size_t> next = 0;
  for_each_on_threads(settings.threads, settings.threads, [&](std::size_t) {
    const std::unique_ptr<LogDensity> density = model.log_density(true);
    VectorXd offset(mean.size()), point(mean.size());
    std::vector<double> gradient(mean.size());
    const auto log_density = [&](double side) {
      point = mean + side * offset;
      const double value = density->gradient({point.data(), gradient.size()}, gradient, nullptr);
      return std::isfinite(value) ? value : -kInfinity;
    };
    for (std::size_t k = 0; (k = next++) < count;) {
      const double normal = offset_at(k, offset);
      const std::array sides = {log_density(1), log_density(-1)};
      ratios[k] =
          std::ranges::max(sides) == -kInfinity ? -kInfinity : log_total(sides) - std::numbers::ln2 - normal;
      if (settings.progress) settings.progress("bridge sampling", k + 1, count);
    }
  });
  return ratios;
}

/// The variance of the mean over its square.
double relative_variance(std::span<const double> terms, double effective_size) {
  Moments moments;
  for (const double term : terms) moments.add(term);
  return moments.variance() / (moments.mean() * moments.mean() * effective_size);
}

double effective_size(std::vector<double> values, std::size_t chains) {
  const auto count = static_cast<double>(values.size());
  return std::fmin(effective_sample_size(values, chains), count);
}

/// At the integral, the chance of mistaking a draw for a proposal balances the opposite mistake.
LogIntegral solve_bridge(std::span<const double> at_draws, std::span<const double> at_proposals,
                         std::size_t chains) {
  const double draws = effective_size({at_draws.begin(), at_draws.end()}, chains);
  const auto proposals = static_cast<double>(at_proposals.size());
  const double log_odds = std::log(draws / proposals);
  std::vector<double> as_proposal(at_draws.size()), as_draw(at_proposals.size());
  const auto excess = [&](double log_integral) {
    const double shift = log_integral - log_odds;
    std::ranges::transform(at_draws, as_proposal.begin(),
                           [&](double x) { return 1 / (1 + std::exp(x - shift)); });
    std::ranges::transform(at_proposals, as_draw.begin(),
                           [&](double x) { return 1 / (1 + std::exp(shift - x)); });
    return std::accumulate(as_draw.begin(), as_draw.end(), 0.0) -
           std::accumulate(as_proposal.begin(), as_proposal.end(), 0.0) * draws /
               static_cast<double>(at_draws.size());
  };
  // The excess falls as the integral grows. Bisection cannot stall, as the usual iteration does with little
  // overlap.
  constexpr double kReach = 200;
  double low = std::ranges::min(at_draws) - kReach, high = std::ranges::max(at_draws) + kReach;
  for (int halving = 0; halving < 64; ++halving)
    (excess(std::midpoint(low, high)) > 0 ? low : high) = std::midpoint(low, high);
  const double overlap = std::accumulate(as_draw.begin(), as_draw.end(), 0.0);
  if (!(overlap >= 2)) {
    throw std::runtime_error(
        "the posterior is too far from normal for bridge sampling with this many draws. Sample again with "
        "many "
        "more --draws, and write hierarchical parameters in non-centred form");
  }
  return {low, std::sqrt(relative_variance(as_draw, proposals) +
                         relative_variance(as_proposal, effective_size(as_proposal, chains)))};
}

}  // namespace

LogIntegral bridge_sample(const Model& model, Doubles points, std::size_t chains,
                          const BridgeSettings& settings) {
  const std::size_t dimension = model.dimension();
  if (dimension == 0) return {model.log_density(true)->gradient({}, {}, nullptr), 0};
  const std::size_t length = points.size() / dimension / chains, half = length / 2;
  if (length < kFewestDraws) {
    throw std::invalid_argument(
        fmt::format("bridge sampling needs {} draws of each chain, but there are {}", kFewestDraws, length));
  }
  const auto point_at = [&](std::size_t k, std::size_t skipped) {
    return points.subspan((k / half * length + skipped + k % half) * dimension, dimension);
  };
  MatrixXd first_halves(dimension, chains * half);
  for (std::size_t k = 0; k < chains * half; ++k)
    std::ranges::copy(point_at(k, 0), first_halves.data() + k * dimension);
  const Proposal proposal(std::move(first_halves));

  const std::vector<double> at_draws = log_ratios(
      model, proposal.mean(), chains * half, settings,
      [&](std::size_t k, VectorXd& offset) { return proposal.offset_of(point_at(k, half), offset); });
  if (std::ranges::min(at_draws) == -kInfinity)
    throw EvaluationError("as rounded in the files, a draw has no density. Sample again with more --digits");
  // These streams are apart from the chains', which count up from 0.
  constexpr std::uint64_t kFirstStream = 0xB21D'0000'0000'0000;
  const std::vector<double> at_proposals =
      log_ratios(model, proposal.mean(), std::max(kFewestProposals, kProposalsToADraw * at_draws.size()),
                 settings, [&](std::size_t k, VectorXd& offset) {
                   return proposal.draw_offset(Rng(settings.seed, kFirstStream + k), offset);
                 });
  return solve_bridge(at_draws, at_proposals, chains);
}

}  // namespace stanc
