#include "inference/approximate/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

namespace stanc {
namespace {

using Eigen::VectorXd;

constexpr double kUnusable = -std::numeric_limits<double>::infinity();

/// The objective along a line.
struct Probe {
  double length;
  double value;
  double slope;
};

/// The top of the parabola through both probes with the slope of `best`, kept away from the ends.
double interpolate(const Probe& best, const Probe& other) {
  const double width = other.length - best.length;
  const double rise = best.slope * width;
  const double share = rise / (2 * (rise - (other.value - best.value)));
  return best.length + width * (share > 0.1 ? std::min(share, 0.9) : 0.1);
}

/// Deep in a funnel the optimiser's steps shrink to nothing, while the density still rises along the log of
/// the scale. So each coordinate with a slope is also tried alone.
bool rises_along_an_axis(const Objective& objective, const Lbfgs::Evaluation& top) {
  constexpr double kGain = 1e-3;
  constexpr std::size_t kMostTried = 1000;
  std::vector<std::pair<double, Eigen::Index>> slopes;
  for (Eigen::Index i = 0; i < top.point.size(); ++i) {
    if (std::abs(top.gradient[i]) > 10 * kGain) slopes.emplace_back(std::abs(top.gradient[i]), i);
  }
  // The steepest slopes are those of the funnel's walls.
  std::ranges::sort(slopes);
  slopes.resize(std::min(slopes.size(), kMostTried));
  VectorXd gradient;
  return std::ranges::any_of(slopes, [&](const auto& slope) {
    VectorXd point = top.point;
    point[slope.second] += kGain / top.gradient[slope.second];
    return objective(point, gradient) > top.value + kGain / 2;
  });
}

}  // namespace

Objective objective_of(const Model& model, bool jacobian, const Listener& listener) {
  return [density = std::shared_ptr(model.log_density(jacobian)), print = listener.print](
             const VectorXd& point, VectorXd& gradient) mutable {
    gradient.resize(point.size());
    if (!point.allFinite()) return kUnusable;
    std::string printed;
    const double value =
        density->gradient(view(point), {gradient.data(), view(gradient).size()}, print ? &printed : nullptr);
    if (!printed.empty() && !print(printed)) print = nullptr;
    return std::isfinite(value) && gradient.allFinite() ? value : kUnusable;
  };
}

Lbfgs::Lbfgs(const Objective& objective, const VectorXd& start, const OptimiserSettings& settings)
    : objective_(objective),
      settings_(settings),
      current_{start, {}, 0},
      diagonal_(VectorXd::Ones(start.size())) {
  current_.value = objective_(current_.point, current_.gradient);
  direction_ = current_.gradient;
  if (current_.value == kUnusable) {
    status_ = OptimiserStatus::Stalled;
  } else if (direction_.squaredNorm() == 0) {
    status_ = OptimiserStatus::Converged;
  }
}

void Lbfgs::step() {
  // Gains below this are lost in the rounding of the value. The cap is for a value that is running away.
  const double noise = std::min(4 * std::numeric_limits<double>::epsilon() * std::abs(current_.value), 1e-5);
  const auto promised_gain = [&] { return direction_.dot(current_.gradient) / 2; };
  std::optional<Evaluation> next =
      search(direction_, history_.empty() ? 1 / std::max(1.0, direction_.stableNorm()) : 1);
  if (!next) {
    if (promised_gain() < std::max(1e-6, 1000 * noise)) {
      status_ = OptimiserStatus::Converged;
    } else if (history_.empty()) {
      status_ = OptimiserStatus::Stalled;
    } else {
      history_.clear();
      direction_ = times_inverse_hessian(current_.gradient);
    }
    return;
  }
  const double gain = next->value - current_.value;
  learn({next->point - current_.point, current_.gradient - next->gradient, 0});
  current_ = std::move(*next);
  direction_ = times_inverse_hessian(current_.gradient);
  ++iterations_;
  if (std::max(gain, promised_gain()) < settings_.tolerance + noise) {
    status_ = OptimiserStatus::Converged;
  } else if (iterations_ >= settings_.iterations) {
    status_ = OptimiserStatus::OutOfIterations;
  }
}

void Lbfgs::finish(const Listener& listener, const DrawSink& each_step) {
  while (status_ == OptimiserStatus::Running) {
    if (each_step) each_step({&current_.value, 1}, view(current_.point));
    step();
    if (listener.progress) listener.progress("iteration", iterations_);
  }
}

/// Brackets a point that meets the strong Wolfe conditions, and narrows in on it. Failing that it returns the
/// best point that it saw, if any is better than the current one.
std::optional<Lbfgs::Evaluation> Lbfgs::search(const VectorXd& direction, double length) const {
  constexpr int kMostProbes = 50;
  constexpr double kEnoughGain = 1e-4;
  constexpr double kEnoughFlattening = 0.9;
  const double first_slope = current_.gradient.dot(direction);
  Probe best{0, current_.value, first_slope};
  std::optional<Probe> bound;
  std::optional<Evaluation> found;
  for (int probes = 0; probes < kMostProbes && first_slope > 0; ++probes) {
    Evaluation trial{current_.point + length * direction, {}, 0};
    if (bound && trial.point == current_.point) break;
    trial.value = objective_(trial.point, trial.gradient);
    const Probe probe{length, trial.value, trial.gradient.dot(direction)};
    if (probe.value < current_.value + kEnoughGain * length * first_slope || probe.value <= best.value) {
      bound = probe;
    } else {
      found = std::move(trial);
      if (std::abs(probe.slope) <= kEnoughFlattening * first_slope) break;
      if (probe.slope * (bound ? bound->length - best.length : 1) < 0) bound = best;
      best = probe;
    }
    length = bound ? interpolate(best, *bound) : 4 * length;
  }
  return found;
}

void Lbfgs::learn(Secant secant) {
  secant.curvature = secant.step.dot(secant.change);
  // Gilbert and Lemaréchal (1989): rescale the diagonal to this secant, and keep the diagonal of its BFGS
  // update. With it, parameters may differ in scale by many orders of magnitude.
  const auto step = secant.step.array();
  const auto change = secant.change.array();
  const auto old = diagonal_.array();
  const double change_size = (change.square() * old).sum();
  const double step_size = (step.square() / old).sum();
  if (!(secant.curvature > 1e-12 * std::sqrt(change_size * step_size))) return;
  const VectorXd updated =
      secant.curvature /
      (change_size * (1 - step.square() / (old * step_size)).max(0) / old + change.square());
  if (updated.allFinite() && updated.minCoeff() > 0) diagonal_ = updated;
  history_.push_back(std::move(secant));
  if (std::ssize(history_) > settings_.history) history_.pop_front();
}

VectorXd Lbfgs::times_inverse_hessian(VectorXd vector) const {
  std::vector<double> weights(history_.size());
  for (std::size_t k = history_.size(); k-- > 0;) {
    weights[k] = history_[k].step.dot(vector) / history_[k].curvature;
    vector -= weights[k] * history_[k].change;
  }
  vector.array() *= diagonal_.array();
  for (std::size_t k = 0; k < history_.size(); ++k) {
    vector += (weights[k] - history_[k].change.dot(vector) / history_[k].curvature) * history_[k].step;
  }
  return vector;
}

Lbfgs::Evaluation climb(Lbfgs& optimiser, double slack, int patience) {
  std::deque<Lbfgs::Evaluation> path = {optimiser.current()};
  while (optimiser.status() == OptimiserStatus::Running && std::ssize(path) <= patience) {
    optimiser.step();
    path.push_back(optimiser.current());
    while (path.front().value < optimiser.current().value - slack) path.pop_front();
  }
  return path.front();
}

Mode find_mode(const Model& model, bool jacobian, Doubles start, const OptimiserSettings& settings,
               const Listener& listener, const DrawSink& each_step) {
  const Objective objective = objective_of(model, jacobian, listener);
  Lbfgs optimiser(objective, to_vector(start), settings);
  optimiser.finish(listener, each_step);
  OptimiserStatus status = optimiser.status();
  if (status == OptimiserStatus::Converged && rises_along_an_axis(objective, optimiser.current()))
    status = OptimiserStatus::Stalled;
  const Doubles point = view(optimiser.current().point);
  return {{point.begin(), point.end()}, optimiser.current().value, optimiser.iterations(), status};
}

}  // namespace stanc
