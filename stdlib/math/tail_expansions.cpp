// Series and continued fractions from DLMF 8.7, 8.9 and 8.17. Near the mean they need a few times the square
// root of the shape in terms, so at large shapes the density is integrated instead.
#include "math/tail_expansions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/pack_math.hpp"
#include "math/gauss_rule.hpp"
#include "math/saddle_point.hpp"

namespace stanc {
namespace {

using packs::Pack;

/// Several times what any expansion needs within its region.
constexpr int kMaxTerms = 5000;
/// Below this, nearly all the mass lies next to 0, and the upper tail needs the digits of the lower one's
/// log.
constexpr double kTinyShape = 0.1;
/// From this on, the density is nearly normal over all of an integral's range.
constexpr double kNearlyNormalShape = 500;

/// Past the shape by this much, the fraction for the upper tail of the gamma converges quickly.
constexpr double kUpperGap = 2;

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)) by Lentz's method, where `term(n)` is the pair a(n), b(n).
/// Here and in a series, lanes that are not wanted need not converge.
template <class Number>
Number continued_fraction(ConditionOf<Number> is_wanted, Number first, const auto& term) {
  Number result = first;
  Number numerator_ratio = first;
  Number denominator_ratio = Number();
  for (int n = 1; n < kMaxTerms && packs::any(is_wanted); ++n) {
    const auto [a, b] = term(n);
    numerator_ratio = b + a / numerator_ratio;
    denominator_ratio = 1 / (b + a * denominator_ratio);
    const Number factor = numerator_ratio * denominator_ratio;
    result = choose(is_wanted, result * factor, result);
    is_wanted = is_wanted && !is_negligible(factor - 1, Number() + 4);
  }
  return result;
}

/// The sum from n = 1 of weigh(n, factor(1) ... factor(n)).
template <class Number = Dual>
Number series(ConditionOf<Number> is_wanted, const auto& factor, const auto& weigh) {
  Number product = Number() + 1;
  Number total = Number();
  // A test costs more than a term.
  constexpr int kTermsToATest = 4;
  for (int n = 1; n < kMaxTerms && packs::any(is_wanted);) {
    Number term = Number();
#pragma GCC unroll 4
    for (int k = 0; k < kTermsToATest; ++k, ++n) {
      product = product * factor(n);
      term = weigh(n, product);
      total = total + term;
    }
    is_wanted = is_wanted && !is_negligible(term, total);
  }
  return total;
}

// Each of these ratios is that of a tail to the kernel.

template <class Number>
Number upper_gamma_ratio(ConditionOf<Number> is_wanted, Number a, ValueOf<Number> x) {
  const Number gap = a - x;
  return 1 / continued_fraction(is_wanted, 1 - gap,
                                [&](double n) { return std::pair(n * (a - n), 2 * n + 1 - gap); });
}

template <class Number>
Number lower_gamma_ratio(ConditionOf<Number> is_wanted, Number a, ValueOf<Number> x) {
  const auto factor = [&](double n) { return x / (a + n); };
  return (1 + series<Number>(is_wanted, factor, [](double, Number product) { return product; })) / a;
}

// The even part of DLMF 8.17.22, in which x near 1 cancels nothing (DiDonato and Morris 1992).
template <class Number>
Number lower_beta_ratio(const BetaArguments<Number>& at) {
  Number next_inverse = 1 / (at.a + 1);
  const Number first = at.a * next_inverse * (at.gap + 1);
  const auto term = [&](double n) {
    const auto& [a, b, x, w, gap] = at;
    const Number inverse = std::exchange(next_inverse, 1 / (a + (2 * n + 1)));
    const Number shared = n * (b - n) * x * inverse;
    return std::pair(shared * (a + (n - 1)) * ((a + b + (n - 1)) * x * inverse),
                     n + shared + (a + n) * next_inverse * (gap + (1 + n * (1 + w))));
  };
  return 1 / continued_fraction(!ConditionOf<Number>{}, first, term);
}

template <class Number>
ConditionOf<Number> suits_lower_fraction(const BetaArguments<Number>& at) {
  return at.gap.value + 0.5 * (at.w - at.x) > 0;
}

template <class Number>
BetaArguments<Number> reflected_unless(ConditionOf<Number> stays, const BetaArguments<Number>& at) {
  return {choose(stays, at.a, at.b), choose(stays, at.b, at.a), stays ? at.x : at.w, stays ? at.w : at.x,
          choose(stays, at.gap, -at.gap)};
}

template <class Number>
Number log_beta_kernel(const BetaArguments<Number>& at) {
  const Number total = at.a + at.b;
  return log_gamma_kernel(at.a, total.value * at.x, -at.gap.value) +
         log_gamma_kernel(at.b, total.value * at.w, at.gap.value) -
         log_gamma_kernel(total, total.value, ValueOf<Number>{});
}

Dual log_rising(Dual x, Dual n) {
  const double in_x = x.slope == 0 ? 0 : x.slope * digamma_difference(x.value, n.value).constant();
  const double in_n = n.slope == 0 ? 0 : n.slope * digamma(x.value + n.value).constant();
  return {log_rising_factorial(x.value, n.value).constant(), in_x + in_n};
}

/// The integral of exp(slope s + bend(s)) from 0 in the direction in which it falls, where bend(s) is near
/// -curvature s^2 / 2.
template <class Bend>
Dual integrate_outwards(Dual slope, double curvature, const Bend& bend) {
  const double rate = std::abs(slope.value);
  const double length =
      2 * kNegligibleFall / (rate + std::hypot(rate, std::sqrt(2 * kNegligibleFall) * std::sqrt(curvature)));
  const auto integrand = [&](double s) { return exp(slope * s + bend(s)); };
  return slope.value > 0 ? gauss_rule(integrand, -length, 0) : gauss_rule(integrand, 0, length);
}

TailExpansion from_ratio(Tail tail, Dual log_kernel, Dual ratio) {
  const Dual log_ratio = log(ratio);
  return {tail, log_kernel + log_ratio, log_ratio.value};
}

/// The log odds of the lower tail, from the ratio of whichever tail was expanded.
PackDual log_odds_from_ratio(packs::Mask is_lower, PackDual log_kernel, PackDual ratio) {
  const PackDual log_tail = log_kernel + PackDual(packs::log(ratio.value), ratio.slope / ratio.value);
  const Pack rest = -packs::expm1(log_tail.value);
  const PackDual log_odds(log_tail.value - packs::log(rest), log_tail.slope / rest);
  return choose(is_lower, log_odds, -log_odds);
}

packs::Mask is_moderate_size(Pack x) { return x > 1e-100 && x < 1e100; }
packs::Mask is_ordinary_shape(Pack a) { return a >= kTinyShape && a < kNearlyNormalShape; }

Dual log_lower_beta_at_tiny_shape(const BetaArguments<Dual>& at) {
  const Dual rest = series(
      true, [&](double n) { return (n - at.b) * (at.x / n); },
      [&](double n, Dual product) { return product / (at.a + n); });
  return at.a * std::log(at.x) + log_rising(at.b, at.a) - log_rising(1, at.a) + log1p(at.a * rest);
}

// A step of s in the log odds multiplies the kernel by exp(a s) / (1 + x expm1(s))^(a + b).
Dual beta_ratio_by_quadrature(const BetaArguments<Dual>& given) {
  const BetaArguments<Dual> at = reflected_unless(given.x <= given.w, given);
  const Dual total = at.a + at.b;
  return integrate_outwards(at.gap, total.value * at.x * at.w, [&](double s) {
    const double growth = std::expm1(s);
    return total * (at.x * log1p_less_linear(growth) - log1p_less_linear(at.x * growth));
  });
}

}  // namespace

Dual GammaPoint::log_kernel() const { return log_gamma_kernel(a, x, x - a.value); }

TailExpansion GammaPoint::expand() const {
  const Dual gap = a - x;
  if (a.value >= kNearlyNormalShape && std::abs(gap.value) < 0.25 * a.value) {
    // In s = log(t / x), the kernel at t is exp(a s - x expm1(s)) times that at x.
    const Dual ratio =
        integrate_outwards(gap, x, [&](double s) { return x * log1p_less_linear(std::expm1(s)); });
    return from_ratio(gap.value > 0 ? Tail::Lower : Tail::Upper, log_kernel(), ratio);
  }
  if (-gap.value > kUpperGap) return from_ratio(Tail::Upper, log_kernel(), upper_gamma_ratio(true, a, x));
  if (a.value < kTinyShape) {
    const Dual rest = series(
        true, [&](double n) { return -x / n; }, [&](double n, Dual product) { return product / (a + n); });
    const Dual log_lower = a * std::log(x) - log_rising(1, a) + log1p(a * rest);
    return {Tail::Lower, log_lower, log_lower.value - log_kernel().value};
  }
  return from_ratio(Tail::Lower, log_kernel(), lower_gamma_ratio(true, a, x));
}

BetaPoint::BetaPoint(Dual a, Dual b, double x_weight, double w_weight) {
  // A power of two scales exactly, and keeps the products below from overflowing.
  const int exponent = std::ilogb(std::max(x_weight, w_weight)) + 1;
  const double x = std::scalbn(x_weight, -exponent);
  const double w = std::scalbn(w_weight, -exponent);
  // Near the mean the products cancel, so their roundings are restored.
  const double product = b.value * x;
  const double difference = std::fma(a.value, w, -product) - std::fma(b.value, x, -product);
  at_ = {a, b, x / (x + w), w / (x + w), {}};
  at_.gap = {difference / (x + w), a.slope * at_.w - b.slope * at_.x};
}

Dual BetaPoint::log_kernel() const { return log_beta_kernel(at_); }

TailExpansion BetaPoint::expand() const {
  const double smaller_shape = std::min(at_.a.value, at_.b.value);
  // Three standard deviations out, the fraction is short at any shape.
  if (smaller_shape >= kNearlyNormalShape && std::abs(at_.gap.value) < 3 * std::sqrt(smaller_shape))
    return from_ratio(at_.gap.value > 0 ? Tail::Lower : Tail::Upper, log_kernel(),
                      beta_ratio_by_quadrature(at_));
  const Tail tail = suits_lower_fraction(at_) ? Tail::Lower : Tail::Upper;
  const BetaArguments<Dual> lower = reflected_unless(tail == Tail::Lower, at_);
  if (lower.a.value >= kTinyShape) return from_ratio(tail, log_kernel(), lower_beta_ratio(lower));
  const Dual log_probability = log_lower_beta_at_tiny_shape(lower);
  return {tail, log_probability, log_probability.value - log_kernel().value};
}

packs::Mask GammaPoints::are_ordinary(Pack a, Pack x) { return is_ordinary_shape(a) && is_moderate_size(x); }

PackDual GammaPoints::log_kernel() const { return log_gamma_kernel(a, x, x - a.value); }

PackDual GammaPoints::lower_log_odds() const {
  const packs::Mask is_lower = x - a.value <= kUpperGap;
  const auto ratio = [&](auto shape) {
    return choose(is_lower, lower_gamma_ratio(is_lower, shape, x), upper_gamma_ratio(!is_lower, shape, x));
  };
  return log_odds_from_ratio(is_lower, log_kernel(), packs::any(a.slope != 0) ? ratio(a) : ratio(a.value));
}

packs::Mask BetaPoints::are_ordinary(Pack a, Pack b, Pack x_weight, Pack w_weight) {
  return is_ordinary_shape(packs::min(a, b)) && a + b < 1e15 && is_moderate_size(x_weight) &&
         is_moderate_size(w_weight);
}

BetaPoints::BetaPoints(PackDual a, PackDual b, Pack x_weight, Pack w_weight) {
  const Pack x = x_weight / (x_weight + w_weight), w = w_weight / (x_weight + w_weight);
  at_ = {a, b, x, w, a * w - b * x};
}

PackDual BetaPoints::log_kernel() const { return log_beta_kernel(at_); }

PackDual BetaPoints::lower_log_odds() const {
  const packs::Mask is_lower = suits_lower_fraction(at_);
  const BetaArguments<PackDual> lower = reflected_unless(is_lower, at_);
  const BetaArguments<Pack> values{lower.a.value, lower.b.value, lower.x, lower.w, lower.gap.value};
  const bool has_slope = packs::any(at_.a.slope != 0 || at_.b.slope != 0);
  return log_odds_from_ratio(is_lower, log_kernel(),
                             has_slope ? lower_beta_ratio(lower) : lower_beta_ratio(values));
}

}  // namespace stanc
