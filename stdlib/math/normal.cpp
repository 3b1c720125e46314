#include <cmath>

#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/owens_t.hpp>

#include "graph/primitive.hpp"
#include "math/boost_policy.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;
/// Below this, Phi is about to underflow.
constexpr double kFarTail = -37;
constexpr double kLogPhiOfFarTail = -689;

Real log_normal_density(Real x) { return -0.5 * square(x) - kLogSqrtTwoPi; }

double evaluate_log_Phi(const double* arguments) {
  const double x = arguments[0];
  if (x > 0) return std::log1p(-0.5 * std::erfc(x * kSqrtHalf));
  if (x > kFarTail) return std::log(0.5 * std::erfc(-x * kSqrtHalf));
  // Phi(x) = density(x) / -x * (1 - 1 / x^2 + 3 / x^4 - 15 / x^6 + ...)
  double series = 1;
  for (int odd = 11; odd >= 1; odd -= 2) series = 1 - odd * series / (x * x);
  return -0.5 * x * x - kLogSqrtTwoPi + std::log(series / -x);
}

/// The derivative of log_Phi. Far out, the difference of logs would cancel, and a series takes over.
Real log_Phi_slope(Real x, Real log_Phi_x) {
  const Real inverse_square = 1 / square(x);
  return select(x < -300, -x * (1 + inverse_square * (1 - 2 * inverse_square)),
                exp(log_normal_density(x) - log_Phi_x));
}

double evaluate_inv_log_Phi(const double* arguments) {
  const double log_p = arguments[0];
  if (log_p > -std::numbers::ln2) return -inv_Phi(-std::expm1(log_p)).constant();
  if (log_p > kLogPhiOfFarTail) return inv_Phi(std::exp(log_p)).constant();
  if (std::isinf(log_p)) return log_p;
  // Newton's method, from a start that is within 0.4%.
  Real x = -std::numbers::sqrt2 * std::sqrt(-log_p);
  for (int step = 0; step < 4; ++step) {
    const Real reached = log_Phi(x);
    x -= (reached - log_p) / log_Phi_slope(x, reached);
  }
  return x.constant();
}

double evaluate_inv_erfc(const double* x) {
  return std::isnan(x[0]) ? kNaN : boost::math::erfc_inv(x[0], QuietPolicy());
}

double evaluate_owens_t(const double* arguments) {
  const double h = arguments[0];
  const double a = arguments[1];
  if (std::isnan(h) || std::isnan(a)) return kNaN;
  if (-std::abs(h) < kFarTail - 2) return 0;
  if (std::isinf(a)) return std::copysign(0.5 * Phi(-std::abs(h)).constant(), a);
  return boost::math::owens_t(h, a, QuietPolicy());
}

Real owens_t_partial(std::size_t which, Reals arguments, Real /*result*/) {
  const Real h = arguments[0];
  const Real a = arguments[1];
  if (which == 0) return -0.5 * exp(log_normal_density(h)) * erf(a * h * kSqrtHalf);
  const Real stretch = 1 + square(a);
  return exp(-0.5 * square(h) * stretch) / (2 * std::numbers::pi * stretch);
}

constexpr Primitive kLogPhi{"log_Phi", evaluate_log_Phi,
                            [](std::size_t, Reals x, Real y) { return log_Phi_slope(x[0], y); }};
constexpr Primitive kInvLogPhi{"inv_log_Phi", evaluate_inv_log_Phi,
                               [](std::size_t, Reals x, Real y) { return 1 / log_Phi_slope(y, x[0]); }};
constexpr Primitive kInvErfc{"inv_erfc", evaluate_inv_erfc, [](std::size_t, Reals, Real y) {
                               return -0.5 / std::numbers::inv_sqrtpi * exp(square(y));
                             }};
constexpr Primitive kOwensT{"owens_t", evaluate_owens_t, owens_t_partial};

}  // namespace

Real Phi(Real x) { return 0.5 * erfc(-kSqrtHalf * x); }
Real log_Phi(Real x) { return call(kLogPhi, {x}); }
Real inv_Phi(Real p) { return 0.0 - std::numbers::sqrt2 * inv_erfc(2 * p); }
Real inv_log_Phi(Real log_p) { return call(kInvLogPhi, {log_p}); }
Real inv_erfc(Real x) { return call(kInvErfc, {x}); }
Real owens_t(Real h, Real a) { return call(kOwensT, {h, a}); }

}  // namespace stanc
