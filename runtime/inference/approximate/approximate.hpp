// Quick alternatives to sampling: the mode, and normal approximations on the unconstrained scale.
// Each throws EvaluationError, with advice, if it cannot give an answer.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/approximation_quality.hpp"
#include "inference/model.hpp"

namespace stanc {

/// Either function may be empty. Threads may call them at the same time.
struct Listener {
  /// Takes whole lines that the program printed, and returns whether it wants more.
  std::function<bool(std::string_view lines)> print = {};
  /// Hears of each step, as in ("iteration", 12).
  std::function<void(std::string_view stage, int step)> progress = {};
};

/// Takes the method's own columns, and the draw's unconstrained coordinates.
using DrawSink = std::function<void(Doubles diagnostics, Doubles point)>;

struct OptimiserSettings {
  int iterations = 10'000;
  /// How many steps L-BFGS remembers.
  int history = 10;
  /// Once a step gains less than this and the next promises no more, it measures the curvature. It has
  /// converged if a Newton step then promises less than the square root of this, or than 1e-6.
  double tolerance = 1e-12;
};

enum class OptimiserStatus : std::uint8_t {
  Running,
  Converged,
  /// No step improves, although the gradient promises it: a cliff, a kink or a density with no maximum.
  Stalled,
  OutOfIterations,
};

struct Mode {
  std::vector<double> point;
  double log_density;
  int iterations;
  OptimiserStatus status;
};

/// `start` must have a finite log density and gradient; see find_start(). `each_step`, unless empty, gets the
/// log density and the point before every step.
Mode find_mode(const Model& model, bool jacobian, Doubles start, const OptimiserSettings& settings = {},
               const Listener& listener = {}, const DrawSink& each_step = {});

/// Draws from the normal with the curvature at `mode`. The diagnostics are log_p__ and log_q__.
Quality laplace(const Model& model, bool jacobian, Doubles mode, int draws, Rng& rng, const DrawSink& sink,
                const Listener& listener = {});

struct PathfinderSettings {
  OptimiserSettings optimiser = {.iterations = 1000, .history = 6, .tolerance = 1e-6};
  /// For judging each approximation along a path.
  int elbo_draws = 25;
  int draws_per_path = 1000;
  /// How many to resample from those of all paths.
  int draws = 1000;
  int threads = 1;
  /// If false, the sink gets every path's draws as they are.
  bool resample = true;
};

/// Pathfinder (Zhang, Carpenter, Gelman and Vehtari 2022), with a path from each start that is not empty. The
/// diagnostics are lp_approx__, lp__ and path__.
Quality pathfinder(const Model& model, std::span<const std::vector<double>> starts,
                   const PathfinderSettings& settings, Rng& rng, const DrawSink& sink,
                   const Listener& listener = {});

/// One draw from one path, as a start for a chain; `start` itself if the path finds nothing usable.
std::vector<double> pathfinder_start(const Model& model, const std::vector<double>& start, Rng& rng);

struct VariationalSettings {
  bool full_rank = false;
  OptimiserSettings optimiser = {.iterations = 2000, .tolerance = 1e-5};
  /// How many fixed draws estimate the ELBO. Full rank takes at least four for each dimension.
  int elbo_draws = 200;
  int draws = 1000;
};

struct VariationalFit {
  double elbo;
  int iterations;
  OptimiserStatus status;
  Quality quality;
};

/// The normal that maximises the evidence lower bound. Fixing the draws that estimate the bound (Giordano,
/// Ingram and Broderick 2024) makes it a smooth function, so there is no step size to tune. The sink gets the
/// mean first, with zeros for the diagnostics, which are lp__ (always 0), log_p__ and log_g__.
VariationalFit variational(const Model& model, Doubles start, const VariationalSettings& settings, Rng& rng,
                           const DrawSink& sink, const Listener& listener = {});

}  // namespace stanc
