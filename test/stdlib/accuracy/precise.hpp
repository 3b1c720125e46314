// Special functions in 57 digits, which leaves room for plain formulas to cancel. They share no code with the
// library. Their branches test doubles, so a step of 1e-20 in an argument changes their errors smoothly.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include <boost/math/quadrature/gauss.hpp>
#include <boost/multiprecision/cpp_bin_float.hpp>

namespace stanc::precise {

using Number = boost::multiprecision::number<
    boost::multiprecision::cpp_bin_float<191, boost::multiprecision::digit_base_2>,
    boost::multiprecision::et_off>;
using N = const Number&;

inline const Number kNoAnswer = std::numeric_limits<Number>::quiet_NaN();
inline const Number kEndless = std::numeric_limits<Number>::infinity();
inline const Number kPi = 4 * atan(Number(1));

inline double rounded(N x) { return x.convert_to<double>(); }
inline Number squared(N x) { return x * x; }

/// Arguments of 1e30 would overflow even this type's exponent.
inline Number power_of_e(N x) {
  if (std::isnan(rounded(x))) return x;
  return rounded(x) < -1e6 ? Number(0) : rounded(x) > 1e6 ? kEndless : exp(x);
}

inline Number ln1p_of_tiny(N x) { return x - x * x * (0.5 - x * (1 - 0.75 * x) / 3); }

/// One correction of the log in doubles, which is several times faster than Boost's series.
inline Number ln(N x) {
  if (!(x > 0 && x < kEndless)) return x == 0 ? -kEndless : x > 0 ? x : kNoAnswer;
  int exponent = 0;
  const double mantissa = rounded(frexp(x, &exponent));
  const Number guess =
      std::abs(exponent) < 1000 ? std::log(rounded(x)) : std::log(mantissa) + exponent * M_LN2;
  return guess + ln1p_of_tiny(x * exp(-guess) - 1);
}

inline Number ln1p(N x) { return std::abs(rounded(x)) < 1e-12 ? ln1p_of_tiny(x) : ln(1 + x); }
inline Number softplus(N x) { return x > 0 ? x + ln1p(power_of_e(-x)) : ln1p(power_of_e(x)); }
inline Number ln_sum(N a, N b) { return a < b ? ln_sum(b, a) : a + softplus(b - a); }

/// log(1 - exp(x))
inline Number ln_complement(N x) {
  return rounded(x) > -1e-14 ? ln(-x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4)))) : ln1p(-power_of_e(x));
}
inline Number log_odds(N log_p) { return log_p - ln_complement(log_p); }

inline const Number kLn2 = ln(2);
inline const Number kLnPi = ln(kPi);
inline const Number kLnRootTwoPi = (kLn2 + kLnPi) / 2;

/// Stirling's series, from 100 on.
inline Number ln_gamma(Number x) {
  constexpr std::pair<double, double> kBernoulli[] = {
      {1, 6}, {-1, 30},     {1, 42},      {-1, 30},       {5, 66},       {-691, 2730},
      {7, 6}, {-3617, 510}, {43867, 798}, {-174611, 330}, {854513, 138}, {-236364091, 2730}};
  if (!(x > 0)) return kNoAnswer;
  Number skipped = 1;
  for (; x < 100.25; x += 1) skipped *= x;
  Number total = (x - 0.5) * ln(x) - x + kLnRootTwoPi - ln(skipped);
  Number power = x;
  const Number step = 1 / (x * x);
  int order = 0;
  for (const auto& [numerator, denominator] : kBernoulli) {
    order += 2;
    total += numerator * (power *= step) / static_cast<int>(denominator * order * (order - 1));
  }
  return total;
}

inline Number ln_beta(N a, N b) { return ln_gamma(a) + ln_gamma(b) - ln_gamma(a + b); }
inline Number ln_choose(N n, N k) { return ln_gamma(n + 1) - ln_gamma(k + 1) - ln_gamma(n - k + 1); }

using Function = std::function<Number(N)>;

/// The log of the integral of exp(f) over `length` from `start`, up or down, where f falls all the way or
/// nearly so. Each piece is short enough for 15 points to give about 13 digits.
inline Number ln_integral(const Function& f, N start, int direction, N length = kEndless) {
  using Rule = boost::math::quadrature::gauss<double, 15>;
  const Number top = f(start);
  if (!(std::abs(rounded(top)) < 1e35)) return kNoAnswer;
  const auto height = [&](N distance) { return f(start + direction * distance) - top; };
  Number total = 0;
  Number reached = 0;
  double level = 0;
  for (double widest = 2; level > -36 && reached < length; widest = std::min(2.0, 2 * widest)) {
    Number width = std::min(Number(widest), length - reached);
    double next = rounded(height(reached + width));
    for (; level - next > 11; next = rounded(height(reached + width)))
      width = widest = rounded(width) * std::clamp(std::sqrt(6 / (level - next)), 1e-3, 0.5);
    const Number radius = width / 2;
    for (std::size_t k = 0; k < Rule::abscissa().size(); ++k) {
      for (const int side : {1, -1}) {
        if (k > 0 || side > 0)
          total += radius * Rule::weights()[k] *
                   power_of_e(height(reached + radius + radius * (side * Rule::abscissa()[k])));
      }
    }
    reached = width == length - reached ? length : reached + width;
    level = next;
  }
  return top + ln(total);
}

/// 1 + ratio(1) + ratio(1) ratio(2) + ...
inline Number series(const std::function<Number(int)>& ratio) {
  Number term = 1;
  Number total = 1;
  for (int n = 1; term > 1e-55 * total; ++n) total += term *= ratio(n);
  return total;
}

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)), where term(n) is the pair a(n), b(n).
inline Number fraction(N first, const std::function<std::pair<Number, Number>(int)>& term, double tolerance) {
  Number result = first;
  Number upper = first;
  Number lower = 0;
  for (int n = 1, settled = 0; settled < 2; ++n) {
    if (n > 20'000) return kNoAnswer;
    const auto [a, b] = term(n);
    upper = b + a / upper;
    lower = 1 / (b + a * lower);
    result *= upper * lower;
    settled = abs(upper * lower - 1) < tolerance ? settled + 1 : 0;
  }
  return result;
}

/// Gamma(a, x) over x^a exp(-x) (DLMF 8.9.2).
inline Number upper_gamma_ratio(N a, N x) {
  return 1 / fraction(
                 x + 1 - a, [&](int n) { return std::pair(n * (a - n), x + (2 * n + 1) - a); }, 1e-54);
}

/// The log odds of the lower tail.
inline Number gamma_odds(N a, N x) {
  const Number ln_kernel = a * ln(x) - x - ln_gamma(a);
  const double shape = rounded(a);
  const double excess = rounded(x) - shape;
  if (shape > 300 && excess > -0.5 * shape && excess < 8 * std::sqrt(shape)) {
    const int direction = excess < 0 ? -1 : 1;
    const auto f = [&](N s) { return a * s - x * (power_of_e(s) - 1); };
    return -direction * log_odds(ln_kernel + ln_integral(f, 0, direction));
  }
  if (excess > 15) return -log_odds(ln_kernel + ln(upper_gamma_ratio(a, x)));
  return log_odds(ln_kernel + ln(series([&](int n) { return x / (a + n); }) / a));
}

/// The same for the beta distribution at x = 1 - w.
inline Number beta_odds(N a, N b, N x, N w) {
  if (rounded(x) > rounded(w)) return -beta_odds(b, a, w, x);
  const Number ln_kernel = a * ln(x) + b * ln1p(-x) - ln_beta(a, b);
  const double excess = rounded(a + b) * rounded(x) - rounded(a);
  const double smaller = rounded(std::min(a, b));
  if (smaller > 300 && std::abs(excess) < 8 * std::sqrt(smaller)) {
    const int direction = excess < 0 ? -1 : 1;
    const auto f = [&](N s) { return a * s - (a + b) * ln(w + x * power_of_e(s)); };
    return -direction * log_odds(ln_kernel + ln_integral(f, 0, direction));
  }
  if (rounded(a) < 1000 && excess < 15)
    return log_odds(ln_kernel + ln(series([&](int n) { return (a + b + (n - 1)) * x / (a + n); }) / a));
  // DLMF 8.17.22
  const auto by_fraction = [&](N p, N q, N y) {
    const auto term = [&](int n) {
      const int m = n / 2;
      const Number numerator = n % 2 == 0 ? m * (q - m) : -(p + m) * (p + q + m);
      return std::pair(numerator * y / ((p + (n - 1)) * (p + n)), Number(1));
    };
    return log_odds(ln_kernel - ln(p * fraction(1, term, 1e-38)));
  };
  return excess < 0 ? by_fraction(a, b, x) : -by_fraction(b, a, w);
}

inline Number ln_normal_density(N z) { return -z * z / 2 - kLnRootTwoPi; }

/// The log of Phi(-x) over the density.
inline Number ln_mills(N x) {
  if (rounded(x) > 5.5) return ln(x / 2 * upper_gamma_ratio(0.5, x * x / 2));
  if (rounded(x) < -5.5) return ln_complement(ln_mills(-x) + ln_normal_density(x)) - ln_normal_density(x);
  return ln(power_of_e(-ln_normal_density(x)) / 2 - x * series([&](int n) { return x * x / (2 * n + 1); }));
}

inline Number ln_Phi(N z) { return z > 1 ? ln_complement(ln_Phi(-z)) : ln_mills(-z) + ln_normal_density(z); }
inline Number normal_odds(N z) { return z > 0 ? -log_odds(ln_Phi(-z)) : log_odds(ln_Phi(z)); }

/// The log of Owen's integral from `from` to `to`, taken over asinh(x).
inline Number ln_owen(N h, N from, N to) {
  const auto asinh_of = [](N x) { return ln(x + sqrt(1 + x * x)); };
  const auto f = [&](N s) {
    const Number growth = power_of_e(s);
    const Number cosh = (growth + 1 / growth) / 2;
    return -squared(h * cosh) / 2 - ln(cosh);
  };
  return ln_integral(f, asinh_of(from), 1, asinh_of(to) - asinh_of(from)) - 2 * kLnRootTwoPi;
}

/// DLMF 10.25.2, or 10.32.2 over the log odds of (1 - t) / 2.
inline Number ln_bessel_i(N order, N x) {
  if (rounded(x * x / (order + 1)) < 1e3 || rounded(x) < 300)
    return order * ln(x / 2) - ln_gamma(order + 1) +
           ln(series([&](int k) { return x * x / (4 * k * (order + k)); }));
  const Number power = order + 0.5;
  const auto f = [&](N s) {
    const Number odds = power_of_e(s);
    return x * (1 - odds) / (1 + odds) + power * (s + 2 * kLn2 - 2 * ln(1 + odds));
  };
  const Number mode = ln(power / (x + sqrt(x * x + power * power)));
  return order * ln(x / 2) - kLnPi / 2 - ln_gamma(power) - kLn2 +
         ln_sum(ln_integral(f, mode, 1), ln_integral(f, mode, -1));
}

}  // namespace stanc::precise
