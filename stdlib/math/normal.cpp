#include <array>
#include <cmath>

#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/owens_t.hpp>

#include "graph/boost_policy.hpp"
#include "graph/pack_math.hpp"
#include "graph/primitive.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using packs::Pack;

constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;
/// Below this, Phi is about to underflow.
constexpr double kFarTail = -37;
constexpr double kLogPhiOfFarTail = -689;

Real log_normal_density(Real x) { return -0.5 * square(x) - kLogSqrtTwoPi; }

/// Phi(-t) exp(t^2 / 2) for t >= 0. It is u = 4 / (4 + t) times a Chebyshev fit in 2 u - 1.
Pack scaled_tail(Pack t) {
  constexpr std::array kFit = {
      0.18882128260393785,    0.15197416049297302,    0.09678435018555673,     0.04663046448991294,
      0.01509914372258702,    0.0018850472417491558,  -0.0008699230891126944,  -0.0004077046156947422,
      3.333605188788428e-05,  5.777374668713712e-05,  -4.769171283300536e-07,  -8.78624703290086e-06,
      1.7864506480482754e-07, 1.480322355528757e-06,  -1.5622854202251649e-07, -2.560592247141351e-07,
      6.617114031617589e-08,  3.979109847948726e-08,  -1.9686736076177096e-08, -4.3547812948647285e-09,
      4.012985628570631e-09,  1.0443709631083569e-10, -4.214620484319719e-10,  3.7341198774887576e-11};
  const Pack u = 4 / (4 + t);
  return u * packs::polynomial(2 * u - 1, kFit);
}

Pack log_scaled_Phi_of_pack(Pack x) {
  const packs::Mask is_upper = x > 0;
  const Pack scaled = scaled_tail(packs::abs(x));
  if (!packs::any(is_upper)) return packs::log(scaled);
  const Pack tail = scaled * packs::exp(is_upper ? -0.5 * x * x : Pack{});
  const Pack rest = 1 - tail;
  // Above 0, the second term restores what rounding 1 - tail lost.
  return packs::log(is_upper ? rest : scaled) + (is_upper ? (1 - rest) - tail : Pack{});
}

Pack log_Phi_of_pack(Pack x) { return log_scaled_Phi_of_pack(x) + (x > 0 ? Pack{} : -0.5 * x * x); }

/// Far out its two terms would cancel, and a series takes over.
Real log_scaled_Phi_slope(std::size_t /*which*/, Reals arguments, Real result) {
  const Real x = arguments[0];
  const Real inverse = 1 / x;
  const Real log_ratio = select(x > 0, -0.5 * square(x), 0) - kLogSqrtTwoPi - result;
  return select(x < -300, inverse * (square(inverse) * (2 - 10 * square(inverse)) - 1),
                exp(log_ratio) + select(x > 0, 0, x));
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

constexpr Primitive kLogPhi{"log_Phi", packs::one_lane<log_Phi_of_pack>,
                            [](std::size_t, Reals x, Real y) { return log_Phi_slope(x[0], y); },
                            packs::unary_lanes<log_Phi_of_pack>};
constexpr Primitive kLogScaledPhi{"log_scaled_Phi", packs::one_lane<log_scaled_Phi_of_pack>,
                                  log_scaled_Phi_slope, packs::unary_lanes<log_scaled_Phi_of_pack>};
constexpr Primitive kInvLogPhi{"inv_log_Phi", evaluate_inv_log_Phi,
                               [](std::size_t, Reals x, Real y) { return 1 / log_Phi_slope(y, x[0]); }};
constexpr Primitive kInvErfc{"inv_erfc", evaluate_inv_erfc, [](std::size_t, Reals, Real y) {
                               return -0.5 / std::numbers::inv_sqrtpi * exp(square(y));
                             }};
constexpr Primitive kOwensT{"owens_t", evaluate_owens_t, owens_t_partial};

}  // namespace

Real Phi(Real x) { return 0.5 * erfc(-kSqrtHalf * x); }
Real log_Phi(Real x) { return call(kLogPhi, {x}); }
Real log_scaled_Phi(Real x) { return call(kLogScaledPhi, {x}); }
Real log_Phi_slope(Real x) { return log_Phi_slope(x, log_Phi(x)); }
Real inv_Phi(Real p) { return 0.0 - std::numbers::sqrt2 * inv_erfc(2 * p); }
Real inv_log_Phi(Real log_p) { return call(kInvLogPhi, {log_p}); }
Real inv_erfc(Real x) { return call(kInvErfc, {x}); }
Real owens_t(Real h, Real a) { return call(kOwensT, {h, a}); }

}  // namespace stanc
