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
/// For each coordinate, to match covariances.
constexpr Index kFewestDraws = 10;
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

/// Mapped draws, as a sample of the posterior without the observation.
struct Proposal {
  AffineMap map;
  std::vector<double> log_likelihood;
  /// Smoothed and normalised.
  std::vector<double> log_weights;
  double pareto_k = kInfinity;
};

class Matcher {
 public:
  explicit Matcher(const MatchingProblem& problem)
      : problem_(problem),
        count_(std::ssize(problem.log_densities)),
        dimension_(std::ssize(problem.points) / count_),
        points_(problem.points.data(), dimension_, count_) {}

  std::optional<HeldOutDensity> run() const {
    Proposal best = propose({VectorXd::Zero(dimension_), VectorXd::Ones(dimension_)});
    if (best.log_weights.empty()) return std::nullopt;
    int maps = 0;
    while (maps < kMostMaps && best.pareto_k > reliable_pareto_k(count_) && improve(best)) ++maps;
    return maps > 0 ? estimate_from_halves(best) : std::nullopt;
  }

 private:
  bool improve(Proposal& best) const {
    VectorXd weights = Eigen::Map<const VectorXd>(best.log_weights.data(), count_).array().exp();
    const bool has_covariance = dimension_ > 1 && count_ >= kFewestDraws * dimension_;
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
    Proposal proposal{std::move(map), std::vector<double>(count_), std::vector<double>(count_)};
    for_each_mapped(proposal.map, [&](Index draw, std::span<const double> point) {
      note_ratio(proposal, draw, point, problem_.log_density(point) - problem_.log_densities[draw]);
    });
    smooth(proposal);
    return proposal;
  }

  /// `log_ratio` is that of the whole posterior to the proposal.
  void note_ratio(Proposal& proposal, Index draw, std::span<const double> point, double log_ratio) const {
    const double log_likelihood = std::isfinite(log_ratio) ? problem_.log_likelihood(point) : -kInfinity;
    proposal.log_likelihood[draw] = std::isfinite(log_likelihood) ? log_likelihood : -kInfinity;
    proposal.log_weights[draw] = std::isfinite(log_likelihood) ? log_ratio - log_likelihood : -kInfinity;
  }

  /// Leaves no weights if no draw has a density.
  void smooth(Proposal& proposal) const {
    if (std::ranges::max(proposal.log_weights) == -kInfinity) return proposal.log_weights.clear();
    proposal.pareto_k = pareto_smooth(proposal.log_weights, problem_.efficiency);
  }

  /// The predictive density is a ratio of integrals over the posteriors with and without the observation. So
  /// every other draw stays where it is, and all are weighed against the mixture of both proposals:
  /// q(x) = p(x) + p(T^-1 x) / |T|.
  std::optional<HeldOutDensity> estimate_from_halves(const Proposal& best) const {
    Proposal mixture{best.map, std::vector<double>(count_), std::vector<double>(count_)};
    const double log_determinant = best.map.log_determinant();
    const auto note = [&](Index draw, std::span<const double> point, double here, double at_origin) {
      note_ratio(mixture, draw, point, here - log_total(std::array{here, at_origin - log_determinant}));
    };
    for_each_mapped(best.map, [&](Index draw, std::span<const double> point) {
      if (draw % 2 == 0) note(draw, point, problem_.log_density(point), problem_.log_densities[draw]);
    });
    for_each_mapped(best.map.inverse(), [&](Index draw, std::span<const double> origin) {
      if (draw % 2 == 0) return;
      note(draw, problem_.points.subspan(draw * dimension_, dimension_), problem_.log_densities[draw],
           problem_.log_density(origin));
    });
    smooth(mixture);
    if (mixture.log_weights.empty()) return std::nullopt;
    return weighted_density(mixture.log_likelihood, mixture.log_weights, problem_.efficiency, best.pareto_k,
                            Estimator::MomentMatching);
  }

  const MatchingProblem& problem_;
  Index count_;
  Index dimension_;
  Eigen::Map<const MatrixXd> points_;
};

}  // namespace

std::optional<HeldOutDensity> match_moments(const MatchingProblem& problem) {
  return problem.points.empty() ? std::nullopt : Matcher(problem).run();
}

}  // namespace stanc
