#include <algorithm>
#include <array>
#include <cmath>

#include "graph/errors.hpp"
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
  const std::uint64_t seed = rng();
  std::vector<Path> paths(starts.size());
  for_each_on_threads(settings.threads, paths.size(), [&](std::size_t k) {
    paths[k] = follow(objective_of(model, true, listener), k, starts[k], settings, Rng(seed, k), listener);
  });

  std::vector<const Candidate*> candidates;
  std::vector<double> weights;
  for (const Path& path : paths) {
    for (const Candidate& candidate : path.candidates) {
      candidates.push_back(&candidate);
      weights.push_back(candidate.log_p - candidate.log_q);
    }
  }
  const Quality quality = weigh(weights);
  double total = 0;
  for (std::size_t k = 0; k < weights.size(); ++k) {
    weights[k] = total += std::isfinite(candidates[k]->log_p) ? std::exp(weights[k]) : 0;
  }
  VectorXd point;
  for (std::ptrdiff_t draw = 0; draw < (settings.resample ? settings.draws : std::ssize(candidates));
       ++draw) {
    Candidate chosen =
        *candidates[settings.resample
                        ? std::ranges::lower_bound(weights, total * rng.uniform()) - weights.begin()
                        : draw];
    paths[chosen.path].gaussian->draw(chosen.rng, point);
    sink(std::array{chosen.log_q, chosen.log_p, chosen.path + 1.0}, view(point));
  }
  return quality;
}

std::vector<double> pathfinder_start(const Model& model, const std::vector<double>& start, Rng& rng) {
  std::vector<double> found = start;
  try {
    pathfinder(model, std::span(&start, 1), {.draws_per_path = 50, .draws = 1}, rng,
               [&](Doubles, Doubles point) { found.assign(point.begin(), point.end()); });
  } catch (const Rejection&) {
    // Warmup can still find the posterior from the random start.
  }
  return found;
}

}  // namespace stanc
