#include <algorithm>
#include <array>
#include <cmath>

#include "graph/errors.hpp"
#include "inference/approximate/comparison.hpp"
#include "inference/approximate/gaussian.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

using Eigen::VectorXd;

/// How many draws have a density, and then the ELBO over those; more is better. Every approximation on a path
/// gets the same random numbers, so that noise does not choose among them.
std::pair<int, double> merit_of(const Gaussian& gaussian, const Objective& objective, int draws, Rng rng) {
  int usable = 0;
  double sum = 0;
  VectorXd point;
  VectorXd gradient;
  for (int draw = 0; draw < draws; ++draw) {
    const double log_q = gaussian.draw(rng, point);
    const double log_ratio = objective(point, gradient) - log_q;
    if (!std::isfinite(log_ratio)) continue;
    ++usable;
    sum += log_ratio;
  }
  return {usable, sum / std::max(usable, 1)};
}

/// A draw is kept as the state of its generator, so that memory does not grow with the dimension.
struct Candidate {
  std::size_t path;
  Rng rng;
  double log_q;
  double log_p;
};

struct Path {
  std::optional<Gaussian> gaussian;
  std::vector<Candidate> candidates = {};
};

Path follow(const Objective& objective, std::size_t index, Doubles start, const PathfinderSettings& settings,
            Rng rng, const Listener& listener) {
  Path path{best_on_path(objective, start, settings, rng, listener)};
  VectorXd point;
  VectorXd gradient;
  for (int draw = 1; path.gaussian && draw <= settings.draws_per_path; ++draw) {
    const Rng before = rng;
    const double log_q = path.gaussian->draw(rng, point);
    path.candidates.push_back({index, before, log_q, objective(point, gradient)});
    if (listener.progress) listener.progress("draw", draw);
  }
  return path;
}

/// The draws of all paths, with their importance weights.
class Pool {
 public:
  Pool(const Model& model, std::span<const std::vector<double>> starts, const PathfinderSettings& settings,
       Rng& rng, const Listener& listener)
      : paths_(starts.size()) {
    const std::uint64_t seed = rng();
    for_each_on_threads(settings.threads, paths_.size(), [&](std::size_t k) {
      if (starts[k].empty()) return;
      paths_[k] = follow(objective_of(model, true, listener), k, starts[k], settings, Rng(seed, k), listener);
    });
    std::vector<double> log_weights;
    for (const Path& path : paths_) {
      for (const Candidate& candidate : path.candidates) {
        candidates_.push_back(&candidate);
        log_weights.push_back(candidate.log_p - candidate.log_q);
      }
    }
    quality_ = weigh(log_weights);
    double total = 0;
    for (std::size_t k = 0; k < log_weights.size(); ++k) {
      total += std::isfinite(candidates_[k]->log_p) ? std::exp(log_weights[k]) : 0;
      cumulative_weights_.push_back(total);
    }
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  const Quality& quality() const { return quality_; }
  std::size_t size() const { return candidates_.size(); }

  std::size_t choose_by_weight(Rng& rng) const {
    return std::ranges::lower_bound(cumulative_weights_, cumulative_weights_.back() * rng.uniform()) -
           cumulative_weights_.begin();
  }

  const Candidate& recall(std::size_t index, VectorXd& point) const {
    const Candidate& candidate = *candidates_[index];
    Rng rng = candidate.rng;
    paths_[candidate.path].gaussian->draw(rng, point);
    return candidate;
  }

 private:
  std::vector<Path> paths_;
  std::vector<const Candidate*> candidates_;
  std::vector<double> cumulative_weights_;
  Quality quality_;
};

}  // namespace

std::optional<Gaussian> best_on_path(const Objective& objective, Doubles start,
                                     const PathfinderSettings& settings, Rng& rng, const Listener& listener) {
  const Rng common(rng());
  Lbfgs optimiser(objective, to_vector(start), settings.optimiser);
  std::optional<Gaussian> best;
  std::pair<int, double> best_merit = {1, -std::numeric_limits<double>::infinity()};
  int next_judged = 0;
  do {
    if (optimiser.status() == OptimiserStatus::Running) optimiser.step_to_top();
    if (listener.progress) listener.progress("iteration", optimiser.iterations());
    if (optimiser.status() == OptimiserStatus::Running && optimiser.iterations() < next_judged) continue;
    // Late iterations differ little, and judging one costs many times as much as making it.
    next_judged = optimiser.iterations() + 1 + optimiser.iterations() / 20;
    std::optional<Gaussian> gaussian = Gaussian::from_optimiser(optimiser);
    if (!gaussian) continue;
    if (const auto merit = merit_of(*gaussian, objective, settings.elbo_draws, common); merit > best_merit) {
      best_merit = merit;
      best = std::move(gaussian);
    }
  } while (optimiser.status() == OptimiserStatus::Running);
  return best;
}

Quality pathfinder(const Model& model, std::span<const std::vector<double>> starts,
                   const PathfinderSettings& settings, Rng& rng, const DrawSink& sink,
                   const Listener& listener) {
  const Pool pool(model, starts, settings, rng, listener);
  VectorXd point;
  const std::size_t draws = settings.resample ? settings.draws : pool.size();
  for (std::size_t draw = 0; draw < draws; ++draw) {
    const Candidate& chosen = pool.recall(settings.resample ? pool.choose_by_weight(rng) : draw, point);
    sink(std::array{chosen.log_q, chosen.log_p, chosen.path + 1.0}, view(point));
  }
  const PointSource like_those = [&](Rng& source, VectorXd& drawn) {
    pool.recall(settings.resample ? pool.choose_by_weight(source) : source() % pool.size(), drawn);
  };
  Quality quality;
  with_threads(settings.threads,
               [&] { quality = compare_with_nuts(pool.quality(), model, like_those, rng, listener); });
  return quality;
}

std::vector<double> pathfinder_start(const Model& model, const std::vector<double>& start, Rng& rng) {
  try {
    const Pool pool(model, std::span(&start, 1), {.draws_per_path = 50}, rng, {});
    VectorXd point;
    pool.recall(pool.choose_by_weight(rng), point);
    return {point.begin(), point.end()};
  } catch (const Rejection&) {
    // Warmup can still find the posterior from the random start.
    return start;
  }
}

}  // namespace stanc
