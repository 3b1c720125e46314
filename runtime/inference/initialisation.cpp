#include "inference/initialisation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "graph/errors.hpp"
#include "inference/approximate/approximate.hpp"
#include "inference/data_fault.hpp"
#include "io/data_set.hpp"

namespace stanc {
namespace {

constexpr int kTriesAtOtherRadii = 900;
constexpr std::array kOtherRadii = {0.5, 4.0, 8.0, 0.1, 16.0, 32.0, 1e-4, 1e-12};
/// Below this log density, rounding and overflow would rule the first trajectories.
constexpr double kHopeless = -1e8;
/// Halving a start gains less than this factor unless its errors compound.
constexpr double kCompounding = 100;
constexpr int kRescueTries = 300;
constexpr double kNoDensity = -std::numeric_limits<double>::infinity();

class StartSearch {
 public:
  StartSearch(const Model& model, LogDensity& density, const InitSettings& settings, Rng& rng,
              std::string* printed)
      : model_(model),
        density_(density),
        settings_(settings),
        rng_(rng),
        printed_(printed),
        gradient_(model.dimension()) {}

  std::vector<double> run() {
    const double radius = settings_.radius.value_or(InitSettings::kDefaultRadius);
    const bool determined = radius == 0 || values_are_complete();
    const bool free = !determined && !settings_.radius;
    const int tries = determined ? 1 : settings_.tries + (free ? kTriesAtOtherRadii : 0);
    std::vector<double> point(model_.dimension());
    std::optional<std::vector<double>> example;
    for (int attempt = 0; attempt < tries; ++attempt) {
      const double reach = attempt < settings_.tries ? radius : kOtherRadii[attempt % kOtherRadii.size()];
      for (double& coordinate : point) coordinate = uniform(reach);
      if (!impose_values(point)) continue;
      const double log_density = evaluate(point);
      if (log_density > kNoDensity) return free ? rescue(point, log_density) : point;
      if (!example) example = point;
      // One failure's printing shows what is wrong.
      printed_ = nullptr;
    }
    if (!example) throw EvaluationError(values_problem_);
    const std::string reason = model_.explain_rejection(*example);
    if (reason.ends_with(kDataFault)) throw EvaluationError(reason);
    if (determined)
      throw EvaluationError(fmt::format("cannot start from the initial values given:\n{}", reason));
    throw EvaluationError(fmt::format(
        "none of {} random initial points has a finite log density and gradient. At the first:\n{}\n"
        "Declare bounds that match what the model allows, or give initial values with --init.",
        tries, reason));
  }

 private:
  double uniform(double radius) { return radius * (2 * rng_.uniform() - 1); }

  bool values_are_complete() const {
    return std::ranges::all_of(model_.parameter_names(), [&](const std::string& name) {
      return settings_.values && settings_.values->contains(name);
    });
  }

  /// It may fail for some points only, if a given value's bound depends on a random one.
  bool impose_values(std::vector<double>& point) {
    try {
      if (settings_.values) model_.unconstrain(*settings_.values, point);
      return true;
    } catch (const EvaluationError& error) {
      if (values_problem_.empty()) values_problem_ = error.what();
      return false;
    }
  }

  double evaluate(Doubles point) {
    const double log_density = density_.gradient(point, gradient_, printed_);
    const auto is_finite = [](double value) { return std::isfinite(value); };
    const bool usable = is_finite(log_density) && std::ranges::all_of(gradient_, is_finite) &&
                        std::ranges::all_of(point, is_finite);
    return usable ? log_density : kNoDensity;
  }

  /// Takes random steps uphill, of many sizes, just until the point is no longer hopeless. Chains stay apart,
  /// as they would not if it climbed to a mode.
  std::vector<double> rescue(std::vector<double> point, double log_density) {
    printed_ = nullptr;
    std::vector<double> slopes = gradient_;
    // Errors that compound over many coordinates, as in a large Cholesky factor, shrink much faster than
    // they.
    while (log_density < kHopeless) {
      std::vector<double> nearer = point;
      for (double& coordinate : nearer) coordinate /= 2;
      const double there = impose_values(nearer) ? evaluate(nearer) : kNoDensity;
      if (there < log_density / kCompounding) break;
      log_density = there;
      point = std::move(nearer);
      slopes = gradient_;
    }
    for (int attempt = 0; attempt < kRescueTries && log_density < kHopeless; ++attempt) {
      const double reach = std::ldexp(1.0, attempt % 4 - 1);
      std::vector<double> trial = point;
      for (std::size_t i = 0; i < trial.size(); ++i) trial[i] += std::copysign(uniform(reach), slopes[i]);
      if (!impose_values(trial)) continue;
      if (const double there = evaluate(trial); there > log_density) {
        log_density = there;
        point = std::move(trial);
        slopes = gradient_;
      }
    }
    return point;
  }

  const Model& model_;
  LogDensity& density_;
  const InitSettings& settings_;
  Rng& rng_;
  std::string* printed_;
  std::vector<double> gradient_;
  std::string values_problem_;
};

}  // namespace

std::vector<double> find_start(const Model& model, LogDensity& density, const InitSettings& settings,
                               Rng& rng, std::string* printed) {
  const std::vector<double> start = StartSearch(model, density, settings, rng, printed).run();
  return settings.pathfinder ? pathfinder_start(model, start, rng) : start;
}

std::vector<std::vector<double>> find_starts(const Model& model, const std::vector<InitSettings>& settings,
                                             Rng& rng, const std::function<void(std::string_view)>& print) {
  const std::unique_ptr<LogDensity> density = model.log_density(true);
  std::vector<std::vector<double>> points;
  std::string printed;
  try {
    for (const InitSettings& each : settings)
      points.push_back(find_start(model, *density, each, rng, &printed));
  } catch (const std::exception&) {
    print(printed);
    throw;
  }
  return points;
}

}  // namespace stanc
