#include "distributions/tail_integrals.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "distributions/large_shapes.hpp"
#include "graph/pack_math.hpp"
#include "graph/primitive.hpp"
#include "math/dual.hpp"
#include "math/gauss_rule.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

/// Mills' ratio at x, Phi(-x) over the density, is (1 - u s) / x with u = 1 / x^2. This is the series for s.
Real mills_series(Real u, int terms) {
  Real series = 1.0;
  for (int k = terms; k > 1; --k) series = 1.0 - (2.0 * k - 1) * u * series;
  return series;
}

/// The log of Mills' ratio, and its derivative.
struct Mills {
  explicit Mills(Real x) {
    // From here on the closed form's terms cancel, and this many terms of the series are exact.
    constexpr double kFar = 12;
    constexpr int kTerms = 14;
    const Real u = 1.0 / square(x);
    const Real series = mills_series(u, kTerms);
    const Real rest = 1.0 - u * series;
    log_ratio = select(x > kFar, log(rest / x), log_Phi(-x) + 0.5 * square(x) + kLogSqrtTwoPi);
    slope = select(x > kFar, -series / (x * rest), x - log_Phi_slope(-x));
  }

  Real log_ratio, slope;
};

/// The skew-normal's lower tail at -h, for h and shape from 0 up, is the integral from the shape to infinity
/// of exp(-h^2 (1 + x^2) / 2) / (pi (1 + x^2)). This is its log.
double skew_normal_light_tail(double h, double shape) {
  const double exponent = 0.5 * (h * h + (h * shape) * (h * shape));
  if (!(exponent < kInfinity)) return std::isnan(exponent) ? kNaN : -kInfinity;
  // The integral runs over x - shape, up to where the exponent has fallen far enough.
  const double reach = std::sqrt(2 * kNegligibleFall) / h;
  const double end = reach / (std::hypot(1.0, shape / reach) + shape / reach);
  // Pieces that grow geometrically stay clear of the poles at +-i. What lies past the last is below rounding.
  constexpr double kGrowth = 8;
  constexpr int kMaxPieces = 19;
  const auto integrand = [&](packs::Pack step) {
    return packs::exp(-0.5 * h * step * h * (step + 2 * shape)) / (1 + (shape + step) * (shape + step));
  };
  double integral = 0;
  double from = 0;
  for (int piece = 0; piece < kMaxPieces && from < end; ++piece) {
    const double to = std::min(end, std::max(2.0, kGrowth * (shape + from)) - shape);
    integral += gauss_rule_in_packs(integrand, from, to);
    from = to;
  }
  return std::log(integral) - exponent - kLogPi;
}

/// Reflections reduce every case to the light tail, without cancellation.
double skew_normal_cdf(double z, double shape) {
  if (z > 1 || (shape < 0 && z <= 0 && z > -1)) return log1m_exp(skew_normal_cdf(-z, -shape)).constant();
  const Real light = skew_normal_light_tail(std::abs(z), std::abs(shape));
  if (z > 0 && shape < 0) return log1m_exp(light).constant();
  if (z > 0) return log_sum_exp(std::log(std::erf(z / sqrt2)), light).constant();
  // The light tail is at most half of twice Phi, whatever rounding says far out.
  return (shape < 0 ? log_diff_exp(ln2 + log_Phi(z), fmin(light, log_Phi(z))) : light).constant();
}

Real skew_normal_partial(std::size_t which, Reals x, Real result) {
  // Past this the logs of the density and the tail cancel, but their slopes agree to eight digits.
  constexpr double kFarOut = -1e8;
  const Real z = x[0];
  const Real shape = x[1];
  const Real skewing_slope = log_Phi_slope(shape * z);
  const Real log_density = ln2 - kLogSqrtTwoPi - 0.5 * square(z) + log_Phi(shape * z);
  const Real in_z = select(result < kFarOut, shape * skewing_slope - z, exp(log_density - result));
  return which == 0 ? in_z : -in_z * skewing_slope / (1.0 + square(shape));
}

constexpr Primitive kSkewNormalCdf{
    "log_skew_normal_cdf", [](const double* x) { return skew_normal_cdf(x[0], x[1]); }, skew_normal_partial};

/// 1 - cos(angle), without cancellation.
double versine(double angle) { return 2 * std::pow(std::sin(angle / 2), 2); }

/// How far past `near` the exponent -concentration versine(t) has fallen by kNegligibleFall.
double von_mises_reach(double near, double concentration) {
  const double fall = kNegligibleFall / concentration;
  // The step is the difference of two half angles' arcsines, which the formula for its sine keeps exact.
  const double sine = std::sin(near / 2);
  const double far_square = sine * sine + fall / 2;
  if (!(far_square < 1)) return pi;
  const double divisor = std::sqrt(far_square) * std::cos(near / 2) + sine * std::sqrt(1 - far_square);
  return 2 * std::asin(std::min(1.0, fall / 2 / divisor));
}

/// The integral of exp(-concentration versine(t)), as its integrand's value at `highest` times `scaled`.
struct Arc {
  /// It is taken between multiples of pi, where the integrand is monotone.
  explicit Arc(const double* arguments) : concentration(arguments[2]) {
    const double turns = 2 * pi * std::round(std::midpoint(arguments[0], arguments[1]) / (2 * pi));
    ends = {arguments[0] - turns, arguments[1] - turns};
    if (!(ends[0] <= ends[1] && concentration >= 0)) return;
    highest = std::clamp(0.0, ends[0], ends[1]);
    scaled = 0;
    for (int half_turn = -2; half_turn < 2; ++half_turn) {
      const double start = std::max(ends[0], half_turn * pi);
      const double stop = std::min(ends[1], (half_turn + 1) * pi);
      if (start >= stop) continue;
      const double near = half_turn % 2 == 0 ? start : stop;
      const double distance = std::abs(std::remainder(near, 2 * pi));
      const auto integrand = [&](double step) { return fall(distance, step); };
      const double length = std::min(stop - start, von_mises_reach(distance, concentration));
      scaled = scaled + height(near) * gauss_rule(integrand, 0, length);
    }
  }

  /// The integrand at from + step over that at `from`.
  Dual fall(double from, double step) const {
    return exp(-Dual(concentration, 1) * std::max(0.0, 2 * std::sin(from + step / 2) * std::sin(step / 2)));
  }
  Dual height(double t) const { return fall(highest, t - highest); }
  /// Its slope is in the concentration.
  Dual log_integral() const { return log(scaled) - Dual(concentration, 1) * versine(highest); }

  double concentration;
  std::array<double, 2> ends;
  double highest = kNaN;
  Dual scaled = kNaN;
};

Real von_mises_arc_partial(std::size_t which, Reals x, Real result);

/// The derivative of the integral's log in one end of the arc.
template <std::size_t kEnd>
constexpr Primitive kVonMisesEndSlope{
    "log_von_mises_arc_slope",
    [](const double* x) {
      const Arc arc(x);
      return (kEnd == 0 ? -1 : 1) * arc.height(arc.ends[kEnd]).value / arc.scaled.value;
    },
    [](std::size_t which, Reals x, Real slope) {
      const Real of_integrand = which == 2 ? cos(x[kEnd]) - 1.0 : which == kEnd ? -x[2] * sin(x[kEnd]) : 0.0;
      return slope * (of_integrand - von_mises_arc_partial(which, x, kNaN));
    }};

Real von_mises_arc_partial(std::size_t which, Reals x, Real /*result*/) {
  static constexpr Primitive kInConcentration{"log_von_mises_arc_concentration_partial",
                                              [](const double* at) { return Arc(at).log_integral().slope; }};
  return call(which == 0 ? kVonMisesEndSlope<0> : which == 1 ? kVonMisesEndSlope<1> : kInConcentration, x);
}

constexpr Primitive kVonMisesArc{
    "log_von_mises_arc", [](const double* x) { return Arc(x).log_integral().value; }, von_mises_arc_partial};

}  // namespace

Real log_normal_interval(Real lower, Real upper) {
  const Real is_high = lower > 0.0;
  const Real with = log_Phi(select(is_high, -lower, upper));
  return log_diff_exp(with, log_Phi(select(is_high, -upper, lower)));
}

Real log_exp_mod_normal_excess(Real z, Real rate) {
  const Real gap = rate - z;
  return log_scaled_Phi(-gap) + select(first_form_below(gap, 0), rate * (0.5 * rate - z), -0.5 * square(z));
}

// The excess is to Phi(z) as Mills' ratio at rate - z is to that at -z.
Real log_exp_mod_normal_cdf(Real z, Real rate) {
  const Real gap = rate - z;
  const Real over_short_step = rate * Mills(0.5 * rate - z).slope;
  const Real on_the_left = Mills(gap).log_ratio - Mills(-z).log_ratio;
  const Real on_the_right = rate * (0.5 * rate - z) + (log_Phi(-gap) - log_Phi(z));
  const Real is_short = rate < 1e-4 * fmax(-z, 1.0);
  return log_Phi(z) +
         log1m_exp(select(is_short, over_short_step, select(gap > 0.0, on_the_left, on_the_right)));
}

Real log_skew_normal_cdf(Real z, Real shape) { return call(kSkewNormalCdf, {z, shape}); }

Real log_von_mises_arc(Real from, Real to, Real concentration) {
  return call(kVonMisesArc, {from, to, concentration});
}

}  // namespace stanc
