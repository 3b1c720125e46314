#include "inference/climb.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numbers>

namespace stanc {
namespace {

/// The approach ends when so many steps together gain less than the roughness.
constexpr std::size_t kPatience = 10;
constexpr int kMostSteps = 1000;

struct Station {
  Evaluation at;
  Eigen::VectorXd variances;
  double log_mass;
};

}  // namespace

double rough_log_mass(const Lbfgs& climber) {
  return climber.current().value + 0.5 * (2 * std::numbers::pi * climber.diagonal().array()).log().sum();
}

double roughness(std::size_t dimension) { return 10 * static_cast<double>(dimension + 2); }

Objective objective_of(Target& target, std::size_t dimension) {
  return [&target, trial = Point(dimension)](const Eigen::VectorXd& position,
                                             Eigen::VectorXd& gradient) mutable {
    std::ranges::copy(view(position), trial.position.data());
    target.evaluate(trial);
    gradient = to_vector(trial.gradient.values());
    const bool usable = std::isfinite(trial.log_density) && gradient.allFinite() && position.allFinite();
    return usable ? trial.log_density : kUnusable;
  };
}

void approach(Target& target, Walker& walker) {
  const std::size_t dimension = walker.metric.dimension();
  const Objective objective = objective_of(target, dimension);
  Lbfgs climber(objective, to_vector(walker.point.position.values()), {.iterations = kMostSteps});
  // From the first station that is about as heavy as any later one.
  std::deque<Station> path;
  while (climber.status() == OptimiserStatus::Running && path.size() <= kPatience) {
    // A point is weighed with what the step from it showed of the curvature.
    Evaluation at = climber.current();
    climber.step();
    const double log_mass = rough_log_mass(climber) - (climber.current().value - at.value);
    path.push_back({std::move(at), climber.diagonal(), log_mass});
    while (path.front().log_mass < log_mass - roughness(dimension)) path.pop_front();
  }
  if (path.empty()) return;
  if (rough_log_mass(climber) > path.back().log_mass + roughness(dimension))
    path = {{climber.current(), climber.diagonal(), rough_log_mass(climber)}};

  const Evaluation& end = path.front().at;
  walker.point.position = PaddedVector(view(end.point));
  walker.point.gradient = PaddedVector(view(end.gradient));
  walker.point.log_density = end.value;
  std::ranges::transform(view(std::ranges::max_element(path, {}, &Station::log_mass)->variances),
                         walker.metric.scales.begin(), [](double variance) { return std::sqrt(variance); });
}

}  // namespace stanc
