#include "inference/approximate/curvature.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

namespace stanc {
namespace {

using Eigen::Index;
using Eigen::VectorXd;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// A step of a hundredth of an sd is far above rounding, and short enough to see a quadratic.
constexpr double kStepInSds = 0.01;
constexpr double kBend = kStepInSds * kStepInSds;
constexpr double kLeastBend = kBend / 10;
constexpr double kMostBend = kBend * 10;

/// The search for a length of step whose bend is about kBend.
class Reach {
 public:
  explicit Reach(double sd) : length_(kStepInSds * sd) {}

  double length() const { return length_; }

  /// Takes the size of the bend at length(), and returns whether the search is over. Where the bend leaps
  /// past the range wanted, it ends just short of the leap. `slope` is the first slope times length().
  bool settles(double bend, double slope) {
    constexpr int kMostTries = 60;
    constexpr double kLargestChange = 1000;
    if ((bend >= kLeastBend && bend <= kMostBend) || ++tries_ == kMostTries) return true;
    const bool falls_short = bend < kLeastBend;
    (falls_short ? too_short_ : too_long_) = length_;
    // Steps taken along with this one can change its reading.
    if (!falls_short && too_short_ == length_) too_short_ = 0;
    // The far edge of a plateau is narrow beside the distance to it.
    const double resolution = std::abs(slope) < kLeastBend ? 1e-9 : 1;
    if (too_long_ < (1 + resolution) * too_short_) {
      length_ = too_short_;
      return falls_short;
    }
    if (too_short_ > 0 && too_long_ < kInfinity) {
      length_ = std::sqrt(too_short_) * std::sqrt(too_long_);
    } else {
      length_ *= std::clamp(std::sqrt(kBend / bend), 1 / kLargestChange, kLargestChange);
    }
    return false;
  }

 private:
  double length_;
  double too_short_ = 0;
  double too_long_ = kInfinity;
  int tries_ = 0;
};

/// The slopes along an uphill step, times its length. One is NaN where the function cannot be used.
struct Slopes {
  double behind;
  double here;
  double ahead;

  bool keeps_rising() const { return ahead > here / 2; }

  /// Both sides count if possible, as their errors cancel. But a wall behind must not hide a long rise.
  bool only_ahead_counts() const {
    const bool alike = std::abs(behind + ahead - 2 * here) <= std::abs(here - ahead);
    return !alike && keeps_rising();
  }

  double bend() const {
    const double fall = only_ahead_counts() ? here - ahead : (behind - ahead) / 2;
    return std::isnan(fall) ? kInfinity : std::abs(fall);
  }
};

}  // namespace

struct CurvatureGauge::Axis {
  Index coordinate;
  Reach reach;
};

bool CurvatureGauge::Reading::curves_down() const { return secant.curvature >= kLeastBend; }

CurvatureGauge::Ends CurvatureGauge::try_step(const VectorXd& step) {
  const auto end_at = [&](double sign) {
    Evaluation end = Evaluation::of(objective_, here_.point + sign * step);
    if (!end.usable()) {
      end.gradient.setConstant(step.size(), std::numeric_limits<double>::quiet_NaN());
    } else if (end.value > (escape_ ? escape_->value : here_.value) &&
               sign * step.dot(end.gradient) > std::abs(step.dot(here_.gradient)) + kLeastBend / 2) {
      escape_ = end;
    }
    return end;
  };
  return {end_at(1), end_at(-1)};
}

std::optional<Secant> CurvatureGauge::secant_over(const VectorXd& step) {
  const double sign = std::copysign(1, step.dot(here_.gradient));
  const auto [ahead, behind] = try_step(sign * step);
  const Slopes slopes{sign * step.dot(behind.gradient), sign * step.dot(here_.gradient),
                      sign * step.dot(ahead.gradient)};
  if (slopes.bend() == kInfinity) return std::nullopt;
  const Evaluation& from = slopes.only_ahead_counts() ? here_ : behind;
  const double share = slopes.only_ahead_counts() ? sign : sign / 2;
  return Secant{share * (ahead.point - from.point), share * (from.gradient - ahead.gradient)};
}

std::optional<CurvatureGauge::Reading> CurvatureGauge::along(const VectorXd& direction) {
  Reach reach(1);
  for (;;) {
    std::optional<Secant> secant = secant_over(reach.length() * direction);
    if (secant && !std::isfinite(secant->curvature)) secant.reset();
    if (!reach.settles(secant ? std::abs(secant->curvature) : kInfinity,
                       reach.length() * direction.dot(here_.gradient)))
      continue;
    if (!secant) return std::nullopt;
    return Reading{reach.length(), std::move(*secant)};
  }
}

bool CurvatureGauge::is_quadratic(const Reading& reading) {
  const std::optional<Secant> half = secant_over(reading.secant.step / 2);
  return half && std::abs(4 * half->curvature / reading.secant.curvature - 1) < 0.25;
}

std::vector<std::vector<CurvatureGauge::Axis>> CurvatureGauge::try_axes(std::vector<Axis> axes,
                                                                        bool may_split, VectorXd& variances) {
  VectorXd step = VectorXd::Zero(here_.point.size());
  for (const Axis& axis : axes)
    step[axis.coordinate] = std::copysign(axis.reach.length(), here_.gradient[axis.coordinate]);
  const Ends ends = try_step(step);
  const auto slopes_along = [&](Index i) {
    return Slopes{step[i] * ends.behind.gradient[i], step[i] * here_.gradient[i],
                  step[i] * ends.ahead.gradient[i]};
  };
  double worst = 0;
  for (const Axis& axis : axes) worst = std::max(worst, slopes_along(axis.coordinate).bend());

  // One wild step spoils the readings of all that were taken with it.
  constexpr double kWildBend = 1e12;
  if (may_split && axes.size() > 1 && (worst > kWildBend || !ends.ahead.usable() || !ends.behind.usable())) {
    const auto middle = axes.begin() + std::ssize(axes) / 2;
    return {{axes.begin(), middle}, {middle, axes.end()}};
  }
  std::vector<Axis> unsettled;
  VectorXd rising = VectorXd::Zero(step.size());
  for (Axis& axis : axes) {
    const Index i = axis.coordinate;
    const Slopes slopes = slopes_along(i);
    const double bend = slopes.bend();
    // Where a transform has underflowed, the way back is towards zero.
    if (slopes.here == 0 && bend == 0 && std::abs(step[i]) > 1 + std::abs(here_.point[i])) continue;
    // By Cauchy and Schwarz, a step that is too long lends another at most the geometric mean of their bends.
    const bool borrowed = worst > kMostBend && bend >= kLeastBend && bend < std::sqrt(kMostBend * worst);
    if (borrowed || !axis.reach.settles(bend, slopes.here)) {
      unsettled.push_back(axis);
      continue;
    }
    const double variance = step[i] * step[i] / std::max(bend, kLeastBend);
    if (std::isnormal(variance)) variances[i] = variance;
    // A transform that has saturated also ends at a wall, but with no slope to speak of.
    const bool sloping = std::abs(here_.gradient[i]) * (1 + std::abs(here_.point[i])) > 1e-8;
    if (sloping && (bend > kMostBend || (bend < kLeastBend && slopes.keeps_rising()))) blocked_ = true;
    if (slopes.behind < slopes.ahead) rising[i] = slopes.ahead + slopes.behind > 0 ? step[i] : -step[i];
  }
  // The losses along the other axes may have hidden an escape.
  if (axes.size() > 1 && !rising.isZero(0)) try_step(rising);
  if (unsettled.empty()) return {};
  return {std::move(unsettled)};
}

/// Coordinates beyond kGroups share their steps with others. That can put a variance out by a factor that
/// depends on correlations, but not on units.
VectorXd CurvatureGauge::conditional_variances(VectorXd guesses) {
  constexpr Index kGroups = 12;
  constexpr int kMostSplits = 16;
  constexpr int kMostSteps = 300;
  for (Index first = 0; first < std::min(kGroups, guesses.size()); ++first) {
    std::vector<std::vector<Axis>> pending(1);
    for (Index i = first; i < guesses.size(); i += kGroups)
      pending[0].push_back({i, Reach(std::sqrt(guesses[i]))});
    for (int steps = 0, splits = 0; !pending.empty() && steps < kMostSteps; ++steps) {
      auto groups = try_axes(std::move(pending.back()), splits < kMostSplits, guesses);
      pending.pop_back();
      splits += groups.size() > 1;
      std::ranges::move(groups, std::back_inserter(pending));
    }
  }
  return guesses;
}

/// On a quadratic, BFGS with exact line searches is the method of conjugate gradients, and it also recovers
/// from the errors of differences.
NewtonStep CurvatureGauge::newton_step(const VectorXd& variances, int most_directions, double negligible) {
  constexpr Index kRememberedNumbers = 20'000;
  const Index dimension = variances.size();
  const Index memory = std::clamp<Index>(kRememberedNumbers / std::max<Index>(dimension, 1), 4, 100);
  NewtonStep newton{VectorXd::Zero(dimension), 0, {conditional_variances(variances)}};
  InverseHessian& inverse = newton.inverse_hessian;
  VectorXd residual = here_.gradient;
  for (int count = 0; count < most_directions; ++count) {
    if (residual.dot(inverse.diagonal.cwiseProduct(residual)) <= negligible) break;
    VectorXd direction = inverse.times(residual);
    const double length = std::sqrt(direction.dot(residual));
    direction /= length;
    std::optional<Reading> reading = std::isnormal(length) ? along(direction) : std::nullopt;
    if (!reading) {
      blocked_ = true;
      break;
    }
    const bool concave = reading->curves_down();
    Secant& secant = reading->secant;
    if (!concave) secant.step = reading->length * direction;
    const double slope = secant.step.dot(residual);
    const double multiple = slope / std::max(std::abs(secant.curvature), kLeastBend);
    newton.step += multiple * secant.step;
    newton.gain += multiple * slope / 2;
    if (!concave) break;
    residual -= multiple * secant.change;
    inverse.history.push_back(std::move(secant));
    inverse.keep_latest(memory);
  }
  if (blocked_) newton.gain = kInfinity;
  return newton;
}

}  // namespace stanc
