// The regularised incomplete gamma and beta functions. Each is one primitive, the log odds of the lower tail,
// from which both tails and their logs follow with all their digits.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "graph/pack_math.hpp"
#include "graph/primitive.hpp"
#include "math/special.hpp"
#include "math/tail_expansions.hpp"

namespace stanc {
namespace {

using packs::Pack;

template <class T>
DualOf<T> shape(const T* arguments, std::size_t which, std::size_t differentiated) {
  return {arguments[which], packs::broadcast<T>(which == differentiated ? 1 : 0)};
}

/// Arguments: a, x.
struct Gamma {
  static constexpr std::size_t kShapes = 1;
  static constexpr std::size_t kArity = 2;
  static constexpr const char* kName = "incomplete_gamma";

  /// The log odds where there is nothing to expand.
  static std::optional<double> at_an_edge(const double* arguments) {
    const double a = arguments[0];
    const double x = arguments[1];
    if (!(a > 0 && x >= 0)) return kNaN;
    if (x == 0 || std::isinf(x) || std::isinf(a)) return x < a ? -kInfinity : kInfinity;
    return std::nullopt;
  }

  static GammaPoint point(const double* arguments, std::size_t differentiated) {
    return {shape(arguments, 0, differentiated), arguments[1]};
  }
  static GammaPoints point(const Pack* arguments, std::size_t differentiated) {
    return {shape(arguments, 0, differentiated), arguments[1]};
  }
  static packs::Mask are_ordinary(const Pack* x) { return GammaPoints::are_ordinary(x[0], x[1]); }

  static Real log_kernel_partial(std::size_t which, Reals x) {
    return which == 0 ? log(x[1]) - digamma(x[0]) : x[0] / x[1] - 1;
  }
};

/// Arguments: a, b, and weights in the ratio of x to 1 - x.
struct Beta {
  static constexpr std::size_t kShapes = 2;
  static constexpr std::size_t kArity = 4;
  static constexpr const char* kName = "incomplete_beta";

  static std::optional<double> at_an_edge(const double* arguments) {
    const double a = arguments[0];
    const double b = arguments[1];
    const double odds = arguments[2] / arguments[3];
    if (!(a >= 0 && b >= 0 && a + b > 0 && a + b < kInfinity && odds >= 0)) return kNaN;
    if (a == 0 || b == 0) return a == 0 ? kInfinity : -kInfinity;
    if (odds == 0 || std::isinf(odds)) return std::log(odds);
    return std::nullopt;
  }

  static BetaPoint point(const double* arguments, std::size_t differentiated) {
    return {shape(arguments, 0, differentiated), shape(arguments, 1, differentiated), arguments[2],
            arguments[3]};
  }
  static BetaPoints point(const Pack* arguments, std::size_t differentiated) {
    return {shape(arguments, 0, differentiated), shape(arguments, 1, differentiated), arguments[2],
            arguments[3]};
  }
  static packs::Mask are_ordinary(const Pack* x) { return BetaPoints::are_ordinary(x[0], x[1], x[2], x[3]); }

  static Real log_kernel_partial(std::size_t which, Reals x) {
    const Real weights = x[2] + x[3];
    if (which >= kShapes) return x[which - kShapes] / x[which] - (x[0] + x[1]) / weights;
    return log(x[which + kShapes] / weights) + digamma_difference(x[which], x[1 - which]);
  }
};

/// log(P / Q) for a family's tails P and Q. Where that is infinite, its derivatives count as 0.
template <class Family>
class LogOdds {
 public:
  static Real of(std::initializer_list<Real> arguments) { return call(kLogOdds, arguments); }

  static Real partial(std::size_t which, Reals arguments, Real log_odds) {
    static constexpr Primitive kInShapes[] = {
        {"first_shape_partial", evaluate_shape_partial<0>, nullptr,
         on_lanes<Family::kArity, shape_partial_of_packs<0>, evaluate_shape_partial<0>>},
        {"second_shape_partial", evaluate_shape_partial<1>, nullptr,
         on_lanes<Family::kArity, shape_partial_of_packs<1>, evaluate_shape_partial<1>>}};
    if (which < Family::kShapes) return call(kInShapes[which], arguments);
    std::array<Real, Family::kArity + 1> extended;
    *std::ranges::copy(arguments, extended.begin()).out = log_odds;
    const Real slope = call(kSlope, extended);
    return select(slope, (which == Family::kShapes ? slope : -slope) / arguments[which], 0);
  }

 private:
  static constexpr std::size_t kNoShape = Family::kShapes;
  static constexpr double kFarOut = 200;

  static Dual expand(const double* arguments, std::size_t differentiated) {
    if (const std::optional<double> edge = Family::at_an_edge(arguments)) return *edge;
    return Family::point(arguments, differentiated).expand().lower_log_odds();
  }

  static double evaluate(const double* arguments) { return expand(arguments, kNoShape).value; }

  template <std::size_t kShape>
  static double evaluate_shape_partial(const double* arguments) {
    return expand(arguments, kShape).slope;
  }

  /// The derivative in the log of the variate, or of its odds, is the kernel over P Q. This takes the log
  /// odds too, and so needs no second expansion unless they are large enough to cancel the kernel's log.
  static double evaluate_slope(const double* arguments) {
    const double size = std::abs(arguments[Family::kArity]);
    if (!std::isfinite(size)) return std::isnan(size) ? kNaN : 0;
    const auto point = Family::point(arguments, kNoShape);
    if (size > kFarOut) return std::exp(-point.expand().log_ratio);
    return std::exp(point.log_kernel().value + size) * std::pow(1 + std::exp(-size), 2);
  }

  static Pack of_packs(const Pack* x) { return Family::point(x, kNoShape).lower_log_odds().value; }

  template <std::size_t kShape>
  static Pack shape_partial_of_packs(const Pack* x) {
    return Family::point(x, kShape).lower_log_odds().slope;
  }

  static Pack slope_of_packs(const Pack* x) {
    const Pack size = packs::abs(x[Family::kArity]);
    const Pack inverse_larger = 1 + packs::exp(-size);
    return packs::exp(Family::point(x, kNoShape).log_kernel().value + size) *
           (inverse_larger * inverse_larger);
  }

  /// Ordinary points go side by side, and the others one by one.
  template <std::size_t kCount, Pack (*kOfPacks)(const Pack*), double (*kEvaluate)(const double*)>
  static void on_lanes(const double* const* arguments, double* results, std::size_t count) {
    for (std::size_t i = 0; i < count; i += packs::kWidth) {
      std::array<Pack, kCount> x;
      for (std::size_t k = 0; k < kCount; ++k)
        x[k] = packs::load_some(arguments[k] + i, count - i, arguments[k][i]);
      packs::Mask is_ordinary = Family::are_ordinary(x.data());
      if (kCount > Family::kArity) is_ordinary &= packs::abs(x.back()) <= kFarOut;
      for (Pack& each : x) each = is_ordinary ? each : 1;
      Pack y = packs::any(is_ordinary) ? kOfPacks(x.data()) : Pack{};
      for (std::size_t lane = 0; !packs::all(is_ordinary) && lane < std::min(packs::kWidth, count - i);
           ++lane) {
        std::array<double, kCount> own;
        for (std::size_t k = 0; k < kCount; ++k) own[k] = arguments[k][i + lane];
        if (is_ordinary[lane] == 0) y[lane] = kEvaluate(own.data());
      }
      packs::store_some(results + i, y, count - i);
    }
  }

  static Real slope_partial(std::size_t which, Reals arguments, Real slope) {
    return slope * (which == Family::kArity ? tanh(0.5 * arguments[which])
                                            : Family::log_kernel_partial(which, arguments));
  }

  static constexpr Primitive kSlope{Family::kName, evaluate_slope, slope_partial,
                                    on_lanes<Family::kArity + 1, slope_of_packs, evaluate_slope>};
  static constexpr Primitive kLogOdds{Family::kName, evaluate, partial,
                                      on_lanes<Family::kArity, of_packs, evaluate>};
};

/// Newton's method in s = logit(x), on the log of the smaller tail. That is concave, so only the first step
/// can overshoot.
double evaluate_inv_inc_beta(const double* arguments) {
  constexpr double kLargestLogit = 708;
  constexpr int kMaxSteps = 200;
  const double a = arguments[0];
  const double b = arguments[1];
  const double p = arguments[2];
  if (!(a > 0 && b > 0 && a + b < kInfinity && p >= 0 && p <= 1)) return kNaN;
  if (p == 0 || p == 1) return p;
  const Tail tail = p <= 0.5 ? Tail::Lower : Tail::Upper;
  const double log_goal = std::log(std::min(p, 1 - p));
  double s = std::clamp(std::log(a) - std::log(b), -kLargestLogit, kLargestLogit);
  for (int steps = 0; steps < kMaxSteps; ++steps) {
    const BetaPoint point(a, b, std::exp(s / 2), std::exp(-s / 2));
    const TailExpansion expansion = point.expand();
    const double reached = expansion.log_tail(tail).value;
    const double step = (log_goal - reached) * std::exp(expansion.log_ratio_of(tail));
    const double next = s + (tail == Tail::Lower ? step : -step);
    if (std::abs(s) == kLargestLogit && next / s > 1) return s > 0;
    const bool has_settled =
        !(std::abs(log_goal - reached) > 1e-9 && std::abs(step) > 1e-15 * (1 + std::abs(s)));
    s = std::clamp(next, -kLargestLogit, kLargestLogit);
    if (has_settled) break;
  }
  return inv_logit(s).constant();
}

/// By implicit differentiation of the log odds, which equal logit(p).
Real inv_inc_beta_partial(std::size_t which, Reals arguments, Real x) {
  const Real at_root[] = {arguments[0], arguments[1], x, 1 - x};
  const Real p = arguments[2];
  const auto partial = [&](std::size_t k) { return LogOdds<Beta>::partial(k, at_root, logit(p)); };
  const Real slope = (which == 2 ? 1 / (p * (1 - p)) : -partial(which)) / (partial(2) - partial(3));
  return select(x * (1 - x), slope, 0);
}

constexpr Primitive kInvIncBeta{"inv_inc_beta", evaluate_inv_inc_beta, inv_inc_beta_partial};

}  // namespace

Real gamma_log_odds(Real a, Real x) { return LogOdds<Gamma>::of({a, x}); }
Real gamma_p(Real a, Real x) { return inv_logit(gamma_log_odds(a, x)); }
Real gamma_q(Real a, Real x) { return inv_logit(-gamma_log_odds(a, x)); }

Real beta_log_odds(Real a, Real b, Real x_weight, Real w_weight) {
  return LogOdds<Beta>::of({a, b, x_weight, w_weight});
}
Real inc_beta(Real a, Real b, Real x) { return inv_logit(beta_log_odds(a, b, x, 1 - x)); }
Real inv_inc_beta(Real a, Real b, Real p) { return call(kInvIncBeta, {a, b, p}); }

}  // namespace stanc
