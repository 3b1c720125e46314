#include "analysis/moment_matching.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include "analysis/pareto_smoothing.hpp"

namespace stanc {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMostMaps = 30;
/// Well below the limit, since k is higher at draws that the map was not fitted to.
constexpr double kAimedK = 0.3;
/// The fewest with which covariances are matched.
constexpr Index kDrawsPerCoordinate = 10;
constexpr Index kDrawsAtOnce = 64;

enum class Moments : std::uint8_t { Mean, Variances, Covariance };

/// x -> shift + factor x. The factor is lower triangular, or one column that stands for a diagonal.
struct AffineMap {
  VectorXd shift;
  MatrixXd factor;

  bool is_diagonal() const { return factor.cols() == 1; }
  MatrixXd times(const MatrixXd& x) const {
    if (is_diagonal()) return factor.col(0).asDiagonal() * x;
    return factor.triangularView<Eigen::Lower>() * x;
  }
  MatrixXd operator()(const MatrixXd& x) const { return times(x).colwise() + shift; }

  AffineMap after(const AffineMap& first) const {
    const bool widens = first.is_diagonal() && !is_diagonal();
    return {(*this)(first.shift), widens ? factor * first.factor.col(0).asDiagonal() : times(first.factor)};
  }
  AffineMap inverse() const {
    AffineMap back{{}, factor.cwiseInverse()};
    if (!is_diagonal())
      back.factor =
          factor.triangularView<Eigen::Lower>().solve(MatrixXd::Identity(shift.size(), shift.size()));
    back.shift = -back.times(shift);
    return back;
  }
  double log_determinant() const {
    return is_diagonal() ? factor.array().log().sum() : factor.diagonal().array().log().sum();
  }
};

/// Points from some proposal, weighed as draws of the posterior without the observation.
struct WeightedSample {
  std::vector<double> log_likelihood;
  std::vector<double> log_weights;

  /// Smooths and normalises the weights, and returns Pareto k.
  double smooth(double efficiency) {
    return std::ranges::max(log_weights) > -kInfinity ? pareto_smooth(log_weights, efficiency) : kInfinity;
  }
};

struct Proposal {
  AffineMap map;
  /// Of the mapped draws, normalised.
  VectorXd weights;
  double pareto_k;
};

/// A run of the draws.
class Half {
 public:
  Half(const MatchingProblem& problem, std::size_t first, std::size_t end)
      : problem_(problem),
        count_(static_cast<Index>(end - first)),
        dimension_(std::ssize(problem.points) / std::ssize(problem.log_densities)),
        points_(&problem.points[first * dimension_], dimension_, count_),
        log_densities_(problem.log_densities.subspan(first, count_)) {}

  AffineMap find_map() const {
    Proposal best = propose({VectorXd::Zero(dimension_), VectorXd::Ones(dimension_)});
    for (int maps = 0; maps < kMostMaps && best.pareto_k > kAimedK; ++maps) {
      if (!improve(best)) break;
    }
    return best.map;
  }

  /// The predictive density is a ratio of integrals over the posteriors with and without the observation. So
  /// each draw is added both mapped and as it is, and weighed against the mixture q(x) = p(x) + p(T^-1 x) /
  /// |T|.
  void add_mixture(const AffineMap& map, WeightedSample& sample) const {
    const double log_determinant = map.log_determinant();
    const auto add_point = [&](std::span<const double> point, double here, double at_origin) {
      add(sample, point, here - log_total(std::array{here, at_origin - log_determinant}));
    };
    for_each_mapped(map, [&](Index draw, std::span<const double> point) {
      add_point(point, problem_.log_density(point), log_densities_[draw]);
    });
    for_each_mapped(map.inverse(), [&](Index draw, std::span<const double> origin) {
      add_point({points_.col(draw).data(), origin.size()}, log_densities_[draw],
                problem_.log_density(origin));
    });
  }

 private:
  bool improve(Proposal& best) const {
    VectorXd weights = best.weights;
    const bool has_covariance = dimension_ > 1 && count_ >= kDrawsPerCoordinate * dimension_;
    if (try_map(best, weights, Moments::Mean) || try_map(best, weights, Moments::Variances) ||
        (has_covariance && try_map(best, weights, Moments::Covariance)))
      return true;
    // Moments that rest on a few draws are mostly noise. Tempered weights go half way, and rest on many more.
    weights = weights.cwiseSqrt();
    return try_map(best, weights / weights.sum(), Moments::Mean);
  }

  /// Keeps the map that matches these moments, if it lowers k.
  bool try_map(Proposal& best, const VectorXd& weights, Moments moments) const {
    const std::optional<AffineMap> target = from_standard(best.map, weights, moments);
    const std::optional<AffineMap> present =
        from_standard(best.map, VectorXd::Constant(count_, 1.0 / count_), moments);
    if (!target || !present) return false;
    Proposal next = propose(target->after(present->inverse()).after(best.map));
    if (next.pareto_k >= best.pareto_k) return false;
    best = std::move(next);
    return true;
  }

  /// The map that gives a standard normal these moments of the mapped draws. Nothing if it is singular.
  std::optional<AffineMap> from_standard(const AffineMap& map, const VectorXd& weights,
                                         Moments moments) const {
    const VectorXd mean = map(points_ * weights);
    if (moments == Moments::Mean) return AffineMap{mean, VectorXd::Ones(dimension_)};
    const bool is_diagonal = moments == Moments::Variances;
    MatrixXd squares = MatrixXd::Zero(dimension_, is_diagonal ? 1 : dimension_);
    for_each_chunk(map, [&](Index first, const MatrixXd& mapped) {
      const MatrixXd scaled =
          (mapped.colwise() - mean) * weights.segment(first, mapped.cols()).cwiseSqrt().asDiagonal();
      if (is_diagonal) {
        squares += scaled.rowwise().squaredNorm();
      } else {
        squares.noalias() += scaled * scaled.transpose();
      }
    });
    squares /= 1 - weights.squaredNorm();
    if (!squares.allFinite()) return std::nullopt;
    if (is_diagonal)
      return squares.minCoeff() > 0 ? std::optional(AffineMap{mean, squares.cwiseSqrt()}) : std::nullopt;
    const Eigen::LLT<MatrixXd> cholesky(squares);
    if (cholesky.info() != Eigen::Success) return std::nullopt;
    return AffineMap{mean, cholesky.matrixL()};
  }

  void for_each_chunk(const AffineMap& map, const std::function<void(Index, const MatrixXd&)>& visit) const {
    for (Index first = 0; first < count_; first += kDrawsAtOnce)
      visit(first, map(points_.middleCols(first, std::min(kDrawsAtOnce, count_ - first))));
  }

  void for_each_mapped(const AffineMap& map,
                       const std::function<void(Index draw, std::span<const double> point)>& visit) const {
    for_each_chunk(map, [&](Index first, const MatrixXd& mapped) {
      for (Index k = 0; k < mapped.cols(); ++k)
        visit(first + k, {mapped.col(k).data(), static_cast<std::size_t>(dimension_)});
    });
  }

  /// The map's Jacobian is the same for every draw, and so drops out of the weights.
  Proposal propose(AffineMap map) const {
    WeightedSample sample;
    for_each_mapped(map, [&](Index draw, std::span<const double> point) {
      add(sample, point, problem_.log_density(point) - log_densities_[draw]);
    });
    const double pareto_k = sample.smooth(problem_.efficiency);
    return {std::move(map), Eigen::Map<const VectorXd>(sample.log_weights.data(), count_).array().exp(),
            pareto_k};
  }

  /// `log_ratio` is that of the whole posterior to the proposal.
  void add(WeightedSample& sample, std::span<const double> point, double log_ratio) const {
    const double log_likelihood = std::isfinite(log_ratio) ? problem_.log_likelihood(point) : -kInfinity;
    const bool counts = std::isfinite(log_likelihood);
    sample.log_likelihood.push_back(counts ? log_likelihood : -kInfinity);
    sample.log_weights.push_back(counts ? log_ratio - log_likelihood : -kInfinity);
  }

  const MatchingProblem& problem_;
  Index count_;
  Index dimension_;
  Eigen::Map<const MatrixXd> points_;
  std::span<const double> log_densities_;
};

}  // namespace

std::optional<HeldOutDensity> match_moments(const MatchingProblem& problem) {
  // Fewer give a half no tail to fit.
  constexpr std::size_t kFewest = 50;
  const std::size_t count = problem.log_densities.size();
  if (problem.points.empty() || count < kFewest) return std::nullopt;
  const Half first(problem, 0, count / 2), second(problem, count / 2, count);
  WeightedSample sample;
  second.add_mixture(first.find_map(), sample);
  first.add_mixture(second.find_map(), sample);
  const double pareto_k = sample.smooth(problem.efficiency);
  if (pareto_k == kInfinity) return std::nullopt;
  // Each draw is there twice.
  return weighted_density(sample.log_likelihood, sample.log_weights, problem.efficiency / 2, pareto_k,
                          Estimator::MomentMatching);
}

}  // namespace stanc
