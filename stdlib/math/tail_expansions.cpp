// Series and continued fractions from DLMF 8.7, 8.9 and 8.17. Near the mean they need a few times the square
// root of the shape in terms, so at large shapes the density is integrated instead.
#include "math/tail_expansions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "math/gauss_rule.hpp"
#include "math/saddle_point.hpp"

namespace stanc {
namespace {

/// Several times what any expansion needs within its region.
constexpr int kMaxTerms = 5000;
/// Below this, nearly all the mass lies next to 0, and the upper tail needs the digits of the lower one's
/// log.
constexpr double kTinyShape = 0.1;
/// From this on, the density is nearly normal over all of an integral's range.
constexpr double kNearlyNormalShape = 500;

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)) by Lentz's method, where `term(n)` is the pair a(n), b(n).
template <class Term>
Dual continued_fraction(Dual first, Term term) {
  Dual result = first;
  Dual numerator_ratio = first;
  Dual denominator_ratio = 0;
  for (int n = 1; n < kMaxTerms; ++n) {
    const auto [a, b] = term(n);
    numerator_ratio = b + a / numerator_ratio;
    denominator_ratio = 1 / (b + a * denominator_ratio);
    const Dual factor = numerator_ratio * denominator_ratio;
    result = result * factor;
    if (is_negligible(factor - 1, 4)) break;
  }
  return result;
}

/// The sum from n = 1 of weight(n) factor(1) ... factor(n).
template <class Factor, class Weight>
Dual series(Factor factor, Weight weight) {
  Dual product = 1;
  Dual total = 0;
  for (int n = 1; n < kMaxTerms; ++n) {
    product = product * factor(n);
    const Dual term = product * weight(n);
    total = total + term;
    if (is_negligible(term, total)) break;
  }
  return total;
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
  if (-gap.value > 2) {
    const auto term = [&](double n) { return std::pair(n * (a - n), 2 * n + 1 - gap); };
    return from_ratio(Tail::Upper, log_kernel(), 1 / continued_fraction(1 - gap, term));
  }
  if (a.value < kTinyShape) {
    const Dual rest = series([&](double n) { return -x / n; }, [&](double n) { return 1 / (a + n); });
    const Dual log_lower = a * std::log(x) - log_rising(1, a) + log1p(a * rest);
    return {Tail::Lower, log_lower, log_lower.value - log_kernel().value};
  }
  const Dual rest = series([&](double n) { return x / (a + n); }, [](double) { return 1.0; });
  return from_ratio(Tail::Lower, log_kernel(), (1 + rest) / a);
}

BetaPoint::BetaPoint(Dual a, Dual b, double x_weight, double w_weight) : a_(a), b_(b) {
  // A power of two scales exactly, and keeps the products below from overflowing.
  const int exponent = std::ilogb(std::max(x_weight, w_weight)) + 1;
  const double x = std::scalbn(x_weight, -exponent);
  const double w = std::scalbn(w_weight, -exponent);
  x_ = x / (x + w);
  w_ = w / (x + w);
  // Near the mean the products cancel, so their roundings are restored.
  const double product = b.value * x;
  const double difference = std::fma(a.value, w, -product) - std::fma(b.value, x, -product);
  gap_ = {difference / (x + w), a.slope * w_ - b.slope * x_};
}

BetaPoint BetaPoint::reflected() const {
  BetaPoint other = *this;
  std::swap(other.a_, other.b_);
  std::swap(other.x_, other.w_);
  other.gap_ = -gap_;
  return other;
}

Dual BetaPoint::log_kernel() const {
  const Dual total = a_ + b_;
  return log_gamma_kernel(a_, total.value * x_, -gap_.value) +
         log_gamma_kernel(b_, total.value * w_, gap_.value) - log_gamma_kernel(total, total.value, 0);
}

Dual BetaPoint::log_lower_at_tiny_shape() const {
  const Dual rest =
      series([&](double n) { return (n - b_) * (x_ / n); }, [&](double n) { return 1 / (a_ + n); });
  return a_ * std::log(x_) + log_rising(b_, a_) - log_rising(1, a_) + log1p(a_ * rest);
}

// The even part of DLMF 8.17.22, in which x near 1 cancels nothing (DiDonato and Morris 1992).
Dual BetaPoint::lower_ratio_by_fraction() const {
  Dual next_inverse = 1 / (a_ + 1);
  const Dual first = a_ * next_inverse * (gap_ + 1);
  const auto term = [&](double n) {
    const Dual inverse = std::exchange(next_inverse, 1 / (a_ + (2 * n + 1)));
    const Dual shared = n * (b_ - n) * x_ * inverse;
    return std::pair(shared * (a_ + (n - 1)) * ((a_ + b_ + (n - 1)) * x_ * inverse),
                     n + shared + (a_ + n) * next_inverse * (gap_ + (1 + n * (1 + w_))));
  };
  return 1 / continued_fraction(first, term);
}

// A step of s in the log odds multiplies the kernel by exp(a s) / (1 + x expm1(s))^(a + b).
Dual BetaPoint::ratio_by_quadrature() const {
  if (x_ > w_) return reflected().ratio_by_quadrature();
  const Dual total = a_ + b_;
  return integrate_outwards(gap_, total.value * x_ * w_, [&](double s) {
    const double growth = std::expm1(s);
    return total * (x_ * log1p_less_linear(growth) - log1p_less_linear(x_ * growth));
  });
}

TailExpansion BetaPoint::expand() const {
  const double smaller_shape = std::min(a_.value, b_.value);
  // Three standard deviations out, the fraction is short at any shape.
  if (smaller_shape >= kNearlyNormalShape && std::abs(gap_.value) < 3 * std::sqrt(smaller_shape))
    return from_ratio(gap_.value > 0 ? Tail::Lower : Tail::Upper, log_kernel(), ratio_by_quadrature());
  const Tail tail = gap_.value + 0.5 * (w_ - x_) > 0 ? Tail::Lower : Tail::Upper;
  const BetaPoint lower = tail == Tail::Lower ? *this : reflected();
  if (lower.a_.value >= kTinyShape) return from_ratio(tail, log_kernel(), lower.lower_ratio_by_fraction());
  const Dual log_probability = lower.log_lower_at_tiny_shape();
  return {tail, log_probability, log_probability.value - log_kernel().value};
}

}  // namespace stanc
