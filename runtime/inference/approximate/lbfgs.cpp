#include "inference/approximate/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "inference/approximate/curvature.hpp"

namespace stanc {
namespace {

using Eigen::VectorXd;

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

/// Gains below this are lost in the rounding of the value. The cap is for a value that is running away.
double noise_of(double value) {
  return std::min(4 * std::numeric_limits<double>::epsilon() * std::abs(value), 1e-5);
}

}  // namespace

Lbfgs::Lbfgs(const Objective& objective, const VectorXd& start, const OptimiserSettings& settings)
    : objective_(objective),
      settings_(settings),
      current_(Evaluation::of(objective, start)),
      inverse_hessian_{VectorXd::Ones(start.size())},
      direction_(current_.gradient) {
  if (!current_.usable()) status_ = OptimiserStatus::Stalled;
}

void Lbfgs::step() {
  if (!exhausted_)
    quasi_newton_step();
  else
    measured_step();
}

void Lbfgs::step_to_top() {
  if (iterations_ >= next_measurement_)
    measured_step();
  else
    step();
}

void Lbfgs::quasi_newton_step() {
  std::optional<Evaluation> next =
      search(direction_, iterations_ == 0 ? 1 / std::max(1.0, direction_.stableNorm()) : 1);
  if (!next) {
    exhausted_ = true;
    return;
  }
  const double gain = next->value - current_.value;
  inverse_hessian_.learn({next->point - current_.point, current_.gradient - next->gradient});
  current_ = std::move(*next);
  count_iteration();
  const double promised_gain = direction_.dot(current_.gradient) / 2;
  exhausted_ = std::max(gain, promised_gain) < settings_.tolerance + noise_of(current_.value);
}

void Lbfgs::measured_step() {
  // A Newton step leaves about the square of what it gains.
  const double small_gain = std::max({settings_.tolerance, std::sqrt(settings_.tolerance), 1e-6});
  // A ridge this much flatter than the axes, in curvature, can hide no more than small_gain.
  constexpr double kFlattestRidge = 1e-18;
  const int most_directions =
      10 + 2 * static_cast<int>(std::min<Eigen::Index>(direction_.size(), 25)) + iterations_ / 2;
  CurvatureGauge gauge(objective_, current_);
  NewtonStep newton = gauge.newton_step(diagonal(), most_directions, kFlattestRidge * small_gain);
  const bool arrived = newton.gain < small_gain;

  std::optional<Evaluation> next = step_by_slope(newton.step);
  exhausted_ = next.has_value();
  const auto consider = [&](std::optional<Evaluation> other) {
    const bool better = other && other->value > (next ? next->value : current_.value);
    if (better) next = std::move(other);
    return better;
  };
  if (!next && !arrived) {
    consider(search(newton.step, 1));
    // Zero is the one point that needs no units. Large predictors saturate a link function almost anywhere
    // else.
    exhausted_ = consider(Evaluation::of(objective_, VectorXd::Zero(direction_.size())));
  }
  if (gauge.escape()) {
    consider(gauge.escape());
    consider(search(gauge.escape()->point - current_.point, 1));
  }
  const double before = current_.value;
  if (next) current_ = std::move(*next);
  inverse_hessian_ = std::move(newton.inverse_hessian);

  constexpr int kMostBrokenPromises = 4;
  const bool kept = current_.value - last_measured_value_ > 1e-3 * std::min(1.0, newton.gain);
  broken_promises_ = kept ? 0 : broken_promises_ + 1;
  if (arrived && !gauge.escape()) {
    status_ = OptimiserStatus::Converged;
  } else if (broken_promises_ == kMostBrokenPromises) {
    // On a very thin ridge, the gradient's rounding alone can promise a step of a hundredth of an sd.
    status_ = newton.gain < 1e-4 && !gauge.escape() ? OptimiserStatus::Converged : OptimiserStatus::Stalled;
  }
  // Measuring goes on soon only while it gains more than the steps between.
  const bool paid = current_.value - before > before - last_measured_value_;
  next_measurement_ = iterations_ + (paid ? 20 : std::max(20, iterations_ / 2));
  last_measured_value_ = current_.value;
  count_iteration();
}

void Lbfgs::count_iteration() {
  inverse_hessian_.keep_latest(settings_.history);
  direction_ = times_inverse_hessian(current_.gradient);
  if (++iterations_ >= settings_.iterations && status_ == OptimiserStatus::Running)
    status_ = OptimiserStatus::OutOfIterations;
}

/// Near the top, rounding can hide a gain from the value. A short step is good if it ends on the level.
std::optional<Evaluation> Lbfgs::step_by_slope(const VectorXd& step) const {
  constexpr double kShort = 1e-3;
  const double slope = current_.gradient.dot(step);
  if (!(slope > 0 && slope < kShort)) return std::nullopt;
  Evaluation end = Evaluation::of(objective_, current_.point + step);
  if (end.value > current_.value - kShort && std::abs(end.gradient.dot(step)) < slope / 10) return end;
  return std::nullopt;
}

void Lbfgs::finish(const Listener& listener, const DrawSink& each_step) {
  while (status_ == OptimiserStatus::Running) {
    if (each_step) each_step({&current_.value, 1}, view(current_.point));
    step_to_top();
    if (listener.progress) listener.progress("iteration", iterations_);
  }
}

/// Brackets a point that meets the strong Wolfe conditions, and narrows in on it. Failing that it returns the
/// best point that it saw, if any is better than the current one.
std::optional<Evaluation> Lbfgs::search(const VectorXd& direction, double length) const {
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

Mode find_mode(const Model& model, bool jacobian, Doubles start, const OptimiserSettings& settings,
               const Listener& listener, const DrawSink& each_step) {
  const Objective objective = objective_of(model, jacobian, listener);
  Lbfgs optimiser(objective, to_vector(start), settings);
  optimiser.finish(listener, each_step);
  const Doubles point = view(optimiser.current().point);
  return {
      {point.begin(), point.end()}, optimiser.current().value, optimiser.iterations(), optimiser.status()};
}

}  // namespace stanc
