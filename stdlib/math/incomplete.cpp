// The regularised incomplete gamma and beta functions. Boost.Math gives the values. It lacks their logs where
// they underflow and their derivatives in the shapes: both come from the expansions in DLMF 8.7, 8.9
// and 8.17.
#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>

#include "graph/boost_policy.hpp"
#include "graph/primitive.hpp"
#include "math/dual.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

/// An expansion needs a few times the square root of the shape, so this serves shapes up to 1e10.
constexpr int kMaxTerms = 1'000'000;

/// The log of whichever tail converges quickly, which is never much the larger.
struct Expansion {
  Tail tail;
  Dual log_probability;
};

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)) by Lentz's method, where `term(n)` is the pair a(n), b(n).
template <class Term>
Dual continued_fraction(Dual first, Term term) {
  Dual result = first;
  Dual numerator_ratio = first;
  Dual denominator_ratio = 0;
  bool was_settled = false;
  for (int n = 1; n < kMaxTerms; ++n) {
    const auto [a, b] = term(n);
    numerator_ratio = b + a / numerator_ratio;
    denominator_ratio = 1 / (b + a * denominator_ratio);
    const Dual factor = numerator_ratio * denominator_ratio;
    result = result * factor;
    // Even and odd steps can differ greatly in size, so both must have settled.
    const bool is_settled = is_negligible(factor - 1, 4);
    if (is_settled && was_settled) return result;
    was_settled = is_settled;
  }
  return kNaN;
}

/// Arguments: a, x.
struct Gamma {
  static constexpr std::size_t kShapes = 1;
  static constexpr const char* kName = "incomplete_gamma";
  static constexpr double kLargestVariate = kInfinity;

  static double probability(Tail tail, const double* arguments) {
    const double a = arguments[0];
    const double x = arguments[1];
    if (!(a > 0 && x >= 0)) return kNaN;
    if (x == 0 || std::isinf(x) || std::isinf(a)) return (x < a) == (tail == Tail::Upper);
    // Here the lower tail underflows, and Boost overflows on the way to it.
    if (a > 170 && x < 1) return tail == Tail::Upper;
    return tail == Tail::Lower ? boost::math::gamma_p(a, x, QuietPolicy())
                               : boost::math::gamma_q(a, x, QuietPolicy());
  }

  static Real log_density(Reals arguments) {
    return lmultiply(arguments[0] - 1, arguments[1]) - arguments[1] - lgamma(arguments[0]);
  }

  static Expansion expand(const double* arguments, std::size_t /*differentiated*/) {
    const Dual a(arguments[0], 1);
    const double x = arguments[1];
    const Dual log_power = a * std::log(x) - x;
    if (x > a.value + 1) {
      const auto term = [&](double n) { return std::pair(n * (a - n), x + 2 * n + 1 - a); };
      return {Tail::Upper, log_power - lgamma(a) - log(continued_fraction(x + 1 - a, term))};
    }
    Dual term = 1;
    Dual series = 1;
    for (int n = 1; n < kMaxTerms; ++n) {
      term = term * x / (a + n);
      series = series + term;
      if (is_negligible(term, series)) return {Tail::Lower, log_power - lgamma(a + 1) + log(series)};
    }
    return {Tail::Lower, {kNaN, kNaN}};
  }
};

/// Arguments: a, b, x.
struct Beta {
  static constexpr std::size_t kShapes = 2;
  static constexpr const char* kName = "incomplete_beta";
  static constexpr double kLargestVariate = 1;

  /// Boost's time grows with the smaller shape, and for the inverse with both, without a limit of its own.
  static constexpr double kMaxShape = 1e15;

  static bool accepts(double a, double b, double x) {
    return a >= 0 && b >= 0 && std::isfinite(a + b) && std::min(a, b) < kMaxShape && x >= 0 && x <= 1;
  }

  static double probability(Tail tail, const double* arguments) {
    const double a = arguments[0];
    const double b = arguments[1];
    const double x = arguments[2];
    if (!accepts(a, b, x)) return kNaN;
    return tail == Tail::Lower ? boost::math::ibeta(a, b, x, QuietPolicy())
                               : boost::math::ibetac(a, b, x, QuietPolicy());
  }

  static Real log_density(Reals arguments) {
    const Real a = arguments[0];
    const Real b = arguments[1];
    const Real x = arguments[2];
    return lmultiply(a - 1, x) + select(logical_or(b - 1, x - 1), (b - 1) * log1m(x), 0) - lbeta(a, b);
  }

  static Expansion expand(const double* arguments, std::size_t differentiated) {
    Dual a(arguments[0], differentiated == 0);
    Dual b(arguments[1], differentiated == 1);
    double x = arguments[2];
    const Dual log_beta(lbeta(a.value, b.value).constant(), (lgamma(a) + lgamma(b) - lgamma(a + b)).slope);
    const Dual log_front = a * std::log(x) + b * std::log1p(-x) - log_beta;
    const Tail tail = x < (a.value + 1) / (a.value + b.value + 2) ? Tail::Lower : Tail::Upper;
    if (tail == Tail::Upper) {
      std::swap(a, b);
      x = 1 - x;
    }
    const auto term = [&](int n) {
      const int m = n / 2;
      const Dual numerator = n % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m);
      return std::pair(numerator * x / ((a + (n - 1)) * (a + n)), Dual(1));
    };
    return {tail, log_front - log(a * continued_fraction(1, term))};
  }
};

/// One tail of a family as primitives: the probability, its log, and the log's derivatives in the shapes.
template <class Family, Tail kTail>
class TailFunctions {
 public:
  static Real probability(std::initializer_list<Real> arguments) { return call(kProbability, arguments); }
  static Real log_probability(std::initializer_list<Real> arguments) {
    return call(kLogProbability, arguments);
  }

  static Real partial(std::size_t which, Reals arguments, Real result) {
    if (which == Family::kShapes) return kDirection * exp(Family::log_density(arguments));
    return result * log_shape_partial(which, arguments);
  }

 private:
  static constexpr double kDirection = kTail == Tail::Lower ? 1 : -1;

  static bool is_at_an_end(const double* arguments) {
    return arguments[Family::kShapes] == 0 || arguments[Family::kShapes] == Family::kLargestVariate;
  }

  static double evaluate(const double* arguments) { return Family::probability(kTail, arguments); }

  static double evaluate_log(const double* arguments) {
    constexpr double kNearUnderflow = 1e-250;
    const double p = evaluate(arguments);
    if (p > 0.5) return std::log1p(-Family::probability(opposite(kTail), arguments));
    if (!(p < kNearUnderflow) || is_at_an_end(arguments)) return std::log(p);
    const Expansion expansion = Family::expand(arguments, 0);
    return expansion.tail == kTail ? expansion.log_probability.value : std::log(p);
  }

  template <std::size_t kShape>
  static double evaluate_log_shape_partial(const double* arguments) {
    if (is_at_an_end(arguments)) return 0;
    const auto [tail, log_p] = Family::expand(arguments, kShape);
    if (std::isnan(log_p.value)) return kNaN;
    return tail == kTail ? log_p.slope : -log_p.slope * std::exp(log_p.value) / evaluate(arguments);
  }

  static Real log_shape_partial(std::size_t which, Reals arguments) {
    static constexpr Primitive kPartials[] = {{"first_shape_partial", evaluate_log_shape_partial<0>},
                                              {"second_shape_partial", evaluate_log_shape_partial<1>}};
    return call(kPartials[which], arguments);
  }

  static Real log_partial(std::size_t which, Reals arguments, Real result) {
    if (which == Family::kShapes) return kDirection * exp(Family::log_density(arguments) - result);
    return log_shape_partial(which, arguments);
  }

  static constexpr Primitive kProbability{Family::kName, evaluate, partial};
  static constexpr Primitive kLogProbability{Family::kName, evaluate_log, log_partial};
};

using LowerGamma = TailFunctions<Gamma, Tail::Lower>;
using UpperGamma = TailFunctions<Gamma, Tail::Upper>;
using LowerBeta = TailFunctions<Beta, Tail::Lower>;
using UpperBeta = TailFunctions<Beta, Tail::Upper>;

double evaluate_inv_inc_beta(const double* x) {
  if (!Beta::accepts(x[0], x[1], x[2]) || x[0] + x[1] > Beta::kMaxShape) return kNaN;
  try {
    return boost::math::ibeta_inv(x[0], x[1], x[2], QuietPolicy());
  } catch (const std::exception&) {  // Boost's root finders ignore the policy.
    return kNaN;
  }
}

/// By implicit differentiation of inc_beta(a, b, x) = p.
Real inv_inc_beta_partial(std::size_t which, Reals arguments, Real x) {
  const Real at_root[] = {arguments[0], arguments[1], x};
  const Real p = arguments[2];
  return (which == 2 ? 1 : -LowerBeta::partial(which, at_root, p)) / LowerBeta::partial(2, at_root, p);
}

constexpr Primitive kInvIncBeta{"inv_inc_beta", evaluate_inv_inc_beta, inv_inc_beta_partial};

}  // namespace

Real gamma_p(Real a, Real x) { return LowerGamma::probability({a, x}); }
Real gamma_q(Real a, Real x) { return UpperGamma::probability({a, x}); }
Real log_gamma_p(Real a, Real x) { return LowerGamma::log_probability({a, x}); }
Real log_gamma_q(Real a, Real x) { return UpperGamma::log_probability({a, x}); }
Real inc_beta(Real a, Real b, Real x) { return LowerBeta::probability({a, b, x}); }
Real log_inc_beta(Real a, Real b, Real x) { return LowerBeta::log_probability({a, b, x}); }
Real log1m_inc_beta(Real a, Real b, Real x) { return UpperBeta::log_probability({a, b, x}); }
Real inv_inc_beta(Real a, Real b, Real p) { return call(kInvIncBeta, {a, b, p}); }

}  // namespace stanc
