#include "inference/approach.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "inference/approximate/lbfgs.hpp"

namespace stanc {
namespace {

/// The last part of the climb, which is left to the sampler, is this high for each coordinate.
constexpr double kSlack = 10;
/// The climb ends when so many steps together gain less than that.
constexpr int kPatience = 10;
constexpr int kMostSteps = 1000;

}  // namespace

void approach(Target& target, Walker& walker) {
  const std::size_t dimension = walker.metric.dimension();
  Point trial(dimension);
  const Objective objective = [&](const Eigen::VectorXd& position, Eigen::VectorXd& gradient) {
    std::ranges::copy(view(position), trial.position.data());
    target.evaluate(trial);
    gradient = to_vector(trial.gradient.values());
    const bool usable = std::isfinite(trial.log_density) && gradient.allFinite() && position.allFinite();
    return usable ? trial.log_density : -std::numeric_limits<double>::infinity();
  };
  Lbfgs climber(objective, to_vector(walker.point.position.values()), {.iterations = kMostSteps});
  const Lbfgs::Evaluation end = climb(climber, kSlack * static_cast<double>(dimension + 2), kPatience);
  walker.point.position = PaddedVector(view(end.point));
  walker.point.gradient = PaddedVector(view(end.gradient));
  walker.point.log_density = end.value;
  std::ranges::transform(view(climber.diagonal()), walker.metric.scales.begin(),
                         [](double variance) { return std::sqrt(variance); });
}

}  // namespace stanc
