// Scalar functions beyond the graph's primitives. They check nothing and never throw: outside its domain a
// function gives NaN. Each has derivatives in every real argument.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "graph/real.hpp"

namespace stanc {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kLogPi = 1.14472988584940017414;
inline constexpr double kLogSqrtTwoPi = 0.91893853320467274178;

// Elementary functions (elementary.cpp).

Real is_nan(Real x);
Real is_inf(Real x);
Real ceil(Real x);
/// Halves go away from zero.
Real round(Real x);
Real fmod(Real x, Real y);
/// pow(), as squares, roots and products where the exponent is a small constant.
Real power(Real base, Real exponent);
Real cbrt(Real x);
/// Exact at powers of the base.
Real log2(Real x);
Real log10(Real x);
/// x 2^n, for whole n.
Real ldexp(Real x, Real n);
Real hypot(Real x, Real y);
Real tan(Real x);
Real asin(Real x);
Real acos(Real x);
Real atan(Real x);
Real atan2(Real y, Real x);
Real sinh(Real x);
Real cosh(Real x);
Real asinh(Real x);
Real acosh(Real x);
Real atanh(Real x);

// Arithmetic on the log scale (log_scale.cpp).

/// log(1 - x)
Real log1m(Real x);
/// log(1 - exp(x))
Real log1m_exp(Real x);
Real logit(Real p);
Real log_inv_logit(Real x);
Real log1m_inv_logit(Real x);
/// log(exp(a) - exp(b))
Real log_diff_exp(Real a, Real b);
/// log(inv_logit(a) - inv_logit(b))
Real log_inv_logit_diff(Real a, Real b);
/// x log(y), and 0 where both are 0. It is the constant 0 if x is.
Real lmultiply(Real x, Real y);
/// log(theta exp(a) + (1 - theta) exp(b)). A proportion that has rounded to 0 leaves the gradient finite.
Real log_mix(Real theta, Real a, Real b);
/// The same for any number of components.
Real log_mix(Reals proportions, Reals log_densities);
/// An offset to take out before exp(), of one or more terms. It has no derivative, and may ignore NaN.
Real largest_term(Reals x);
std::vector<Real> softmax(Reals x);
std::vector<Real> log_softmax(Reals x);

// The normal distribution (normal.cpp).

Real Phi(Real x);
/// Accurate in both tails, as is its derivative.
Real log_Phi(Real x);
/// log_Phi(x) + x^2 / 2 below 0, where those cancel, and log_Phi(x) above.
Real log_scaled_Phi(Real x);
/// The derivative of log_Phi.
Real log_Phi_slope(Real x);
Real inv_Phi(Real p);
/// The inverse of log_Phi.
Real inv_log_Phi(Real log_p);
Real inv_erfc(Real x);
Real owens_t(Real h, Real a);

// The gamma function's relatives (gamma.cpp).

Real tgamma(Real x);
Real trigamma(Real x);
/// Accurate for huge arguments too. Where they are moderate, three lgamma() calls are faster.
Real lbeta(Real a, Real b);
/// The log of the binomial coefficient, for real arguments.
Real lchoose(Real n, Real k);
/// The log of the multivariate gamma function.
Real lmgamma(int dimension, Real x);
/// x (x + 1) ... (x + n - 1), for whole n.
Real rising_factorial(Real x, Real n);
/// lgamma(x + n) - lgamma(x), without cancellation for large x.
Real log_rising_factorial(Real x, Real n);
/// lgamma(x + 1) - lgamma(x - n + 1)
Real log_falling_factorial(Real x, Real n);
/// digamma(x + n) - digamma(x), without cancellation for large x.
Real digamma_difference(Real x, Real n);
/// a log(a) - a - lgamma(a), the log of the peak of x^a exp(-x) / Gamma(a), and its derivative.
Real log_gamma_peak(Real a);
Real log_gamma_peak_slope(Real a);

/// The lower tail is P(Y <= y), and the upper P(Y > y).
enum class Tail : std::uint8_t { Lower, Upper };

constexpr Tail opposite(Tail tail) { return tail == Tail::Lower ? Tail::Upper : Tail::Lower; }

// Regularised incomplete gamma and beta functions (incomplete.cpp). Their log odds stay accurate where the
// functions themselves round to 1 or underflow.

/// logit(gamma_p(a, x))
Real gamma_log_odds(Real a, Real x);
Real gamma_p(Real a, Real x);
Real gamma_q(Real a, Real x);
/// logit(inc_beta(a, b, x)), where x is to 1 - x as the weights are to each other.
Real beta_log_odds(Real a, Real b, Real x_weight, Real w_weight);
Real inc_beta(Real a, Real b, Real x);
Real inv_inc_beta(Real a, Real b, Real p);

// Bessel functions (bessel.cpp). The first four take whole orders, which get no derivative.

Real bessel_first_kind(Real order, Real x);
Real bessel_second_kind(Real order, Real x);
Real modified_bessel_first_kind(Real order, Real x);
Real modified_bessel_second_kind(Real order, Real x);
Real log_modified_bessel_first_kind(Real order, Real x);
/// log(I(0, x) exp(-x))
Real log_scaled_bessel_i0(Real x);

// Lambert's W (lambert.cpp).
Real lambert_w0(Real x);
Real lambert_wm1(Real x);

}  // namespace stanc
