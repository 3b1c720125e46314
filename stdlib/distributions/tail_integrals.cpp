#include "distributions/tail_integrals.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <boost/math/quadrature/gauss.hpp>

#include "graph/primitive.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

/// An integrand is cut off where it has fallen by exp(-kNegligible). Thirty points integrate that much decay,
/// whether exponential or Gaussian, to rounding.
constexpr double kNegligible = 40;
using Quadrature = boost::math::quadrature::gauss<double, 30>;

/// The standard normal density at z, over exp(log_denominator).
Real normal_density_over(Real z, Real log_denominator) {
  return exp(-0.5 * square(z) - kLogSqrtTwoPi - log_denominator);
}

double normal_interval(double lower, double upper) {
  if (lower + upper > 0) return normal_interval(-upper, -lower);
  constexpr double kFarTail = -30;  // erfc() underflows not far beyond.
  if (upper < kFarTail) return log_diff_exp(log_Phi(upper), log_Phi(lower)).constant();
  return std::log(0.5 * (std::erfc(-upper / sqrt2) - std::erfc(-lower / sqrt2)));
}

constexpr Primitive kNormalInterval{"log_normal_interval",
                                    [](const double* x) { return normal_interval(x[0], x[1]); },
                                    [](std::size_t which, Reals x, Real result) {
                                      const Real slope = normal_density_over(x[which], result);
                                      return which == 0 ? -slope : slope;
                                    }};

/// The skew-normal's lower tail at -h, for h and shape from 0 up, is the integral from the shape to infinity
/// of exp(-h^2 (1 + x^2) / 2) / (pi (1 + x^2)). This is its log.
double skew_normal_light_tail(double h, double shape) {
  const double exponent = 0.5 * (h * h + (h * shape) * (h * shape));
  if (!(exponent < kInfinity)) return std::isnan(exponent) ? kNaN : -kInfinity;
  const double end = std::hypot(shape, std::sqrt(2 * kNegligible) / h);
  // Pieces that grow geometrically stay clear of the poles at +-i. What lies past the last is below rounding.
  constexpr double kGrowth = 8;
  constexpr int kMaxPieces = 19;
  const auto integrand = [&](double x) {
    return std::exp(-0.5 * h * (x - shape) * h * (x + shape)) / (1 + x * x);
  };
  double integral = 0;
  double from = shape;
  for (int piece = 0; piece < kMaxPieces && from < end; ++piece) {
    const double to = std::min(end, std::max(2.0, kGrowth * from));
    integral += Quadrature::integrate(integrand, from, to);
    from = to;
  }
  return std::log(integral) - exponent - kLogPi;
}

/// Reflections reduce every case to the light tail, without cancellation.
double skew_normal_cdf(double z, double shape) {
  const Real light = skew_normal_light_tail(std::abs(z), std::abs(shape));
  if (z > 0 && shape < 0) return log1m_exp(light).constant();
  if (z > 0) return log_sum_exp(std::log(std::erf(z / sqrt2)), light).constant();
  return (shape < 0 ? log_diff_exp(ln2 + log_Phi(z), light) : light).constant();
}

constexpr Primitive kSkewNormalCdf{"log_skew_normal_cdf",
                                   [](const double* x) { return skew_normal_cdf(x[0], x[1]); },
                                   [](std::size_t which, Reals x, Real result) {
                                     const Real z = x[0];
                                     const Real shape = x[1];
                                     if (which == 0)
                                       return 2.0 * normal_density_over(z, result - log_Phi(shape * z));
                                     const Real stretch = 1.0 + square(shape);
                                     return -exp(-0.5 * square(z) * stretch - result) / (pi * stretch);
                                   }};

/// 1 - cos(angle), without cancellation.
double versine(double angle) { return 2 * std::pow(std::sin(angle / 2), 2); }

/// The log of the integral of versine(t)^Power exp(-concentration versine(t)), taken between multiples of pi,
/// where the exponential is monotone.
template <int Power>
double von_mises_moment(const double* arguments) {
  const double from = std::remainder(arguments[0], 2 * pi);
  const double to = from + (arguments[1] - arguments[0]);
  const double concentration = arguments[2];
  if (!(from <= to && concentration >= 0)) return kNaN;
  Real total = -kInfinity;
  for (int half_turn = -1; half_turn <= 2; ++half_turn) {
    const double start = std::max(from, half_turn * pi);
    const double stop = std::min(to, (half_turn + 1) * pi);
    if (start >= stop) continue;
    const double peak = half_turn <= 0 ? 0 : 2 * pi;
    const auto [near, far] = std::minmax({std::abs(start - peak), std::abs(stop - peak)});
    const double least = versine(near);
    const double cutoff = 2 * std::asin(std::sqrt(std::min(1.0, (least + kNegligible / concentration) / 2)));
    const auto integrand = [&](double t) {
      const double depth = versine(t);
      return std::pow(depth, Power) * std::exp(concentration * (least - depth));
    };
    const double integral = Quadrature::integrate(integrand, near, std::min(far, std::max(near, cutoff)));
    total = log_sum_exp(total, std::log(integral) - concentration * least);
  }
  return total.constant();
}

constexpr Primitive kVonMisesMoment{"log_von_mises_moment", von_mises_moment<1>};
constexpr Primitive kVonMisesArc{"log_von_mises_arc", von_mises_moment<0>,
                                 [](std::size_t which, Reals x, Real result) {
                                   if (which == 2) return -exp(call(kVonMisesMoment, x) - result);
                                   const Real slope = exp(-2.0 * x[2] * square(sin(0.5 * x[which])) - result);
                                   return which == 0 ? -slope : slope;
                                 }};

/// The log of a probability, and its derivative in a chosen direction.
struct LogProbability {
  double value;
  double slope;
};

using Shapes = std::array<double, 4>;

/// Raising b or c by one lowers P(X > Y) by h / b or h / c, where h = B(a + c, b + d) / (B(a, b) B(c, d))
/// (Cook 2005, Exact calculation of beta inequalities). Raising both for ever takes it to 0, so it is the sum
/// of those steps. They are all positive, and in the end shrink fourfold.
LogProbability beta_exceeds_series(const Shapes& shapes, const Shapes& direction) {
  auto [a, b, c, d] = shapes;
  const auto [da, db, dc, dd] = direction;
  const auto lbeta_slope = [](double x, double y, double dx, double dy) {
    return dx == 0 && dy == 0 ? 0
                              : (dx * digamma(x) + dy * digamma(y) - (dx + dy) * digamma(x + y)).constant();
  };
  const double log_first = (lbeta(a + c, b + d) - lbeta(a, b) - lbeta(c, d)).constant();
  double h = 1;
  double h_slope =
      lbeta_slope(a + c, b + d, da + dc, db + dd) - lbeta_slope(a, b, da, db) - lbeta_slope(c, d, dc, dd);
  double total = 0;
  double total_slope = 0;
  // Raises `shape`, which is paired with `partner` in its own beta function and added to `addend` in the
  // joint one.
  const auto step = [&](double& shape, double d_shape, double partner, double d_partner, double addend,
                        double d_addend) {
    const double term = h / shape;
    const double term_slope = h_slope - d_shape / shape;
    total += term;
    total_slope += term * term_slope;
    const double all = a + b + c + d;
    h = term * (shape + partner) * ((shape + addend) / all);
    h_slope = term_slope + (d_shape + d_partner) / (shape + partner) +
              (d_shape + d_addend) / (shape + addend) - (da + db + dc + dd) / all;
    shape += 1;
    return term;
  };
  constexpr int kMaxSteps = 1'000'000;
  for (int steps = 0; steps < kMaxSteps; ++steps) {
    const double first = step(b, db, a, da, d, dd);
    const double second = step(c, dc, d, dd, a, da);
    if (!(first + second > 1e-17 * total)) return {log_first + std::log(total), total_slope / total};
  }
  return {kNaN, kNaN};
}

/// The series is short on the side where X has the smaller mean.
LogProbability beta_exceeds(const double* x, const Shapes& direction) {
  if (!std::all_of(x, x + 4, [](double shape) { return shape > 0; })) return {kNaN, kNaN};
  if (x[0] * x[3] <= x[1] * x[2]) return beta_exceeds_series({x[0], x[1], x[2], x[3]}, direction);
  const LogProbability other =
      beta_exceeds_series({x[2], x[3], x[0], x[1]}, {direction[2], direction[3], direction[0], direction[1]});
  return {log1m_exp(other.value).constant(), -other.slope / std::expm1(-other.value)};
}

/// Takes the four shapes, and the position of the one that varies.
constexpr Primitive kBetaExceedsSlope{"log_beta_exceeds_slope", [](const double* x) {
                                        Shapes direction{};
                                        for (int k = 0; k < 4; ++k) direction[k] = x[4] == k ? 1 : 0;
                                        return beta_exceeds(x, direction).slope;
                                      }};
constexpr Primitive kBetaExceeds{
    "log_beta_exceeds", [](const double* x) { return beta_exceeds(x, {}).value; },
    [](std::size_t which, Reals x, Real /*result*/) {
      return call(kBetaExceedsSlope, {x[0], x[1], x[2], x[3], static_cast<double>(which)});
    }};

}  // namespace

Real log_normal_interval(Real lower, Real upper) { return call(kNormalInterval, {lower, upper}); }

Real log_skew_normal_cdf(Real z, Real shape) { return call(kSkewNormalCdf, {z, shape}); }

Real log_von_mises_arc(Real from, Real to, Real concentration) {
  return call(kVonMisesArc, {from, to, concentration});
}

Real log_beta_exceeds(Real a, Real b, Real c, Real d) { return call(kBetaExceeds, {a, b, c, d}); }

}  // namespace stanc
