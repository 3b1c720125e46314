#include "distributions/beta_comparison.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "graph/primitive.hpp"
#include "math/gauss_rule.hpp"
#include "math/saddle_point.hpp"
#include "math/tail_expansions.hpp"

namespace stanc {
namespace {

/// The event that X ~ beta(a, b) exceeds Y ~ beta(c, d).
struct Event {
  Dual a, b, c, d;

  Event complement() const { return {c, d, a, b}; }
  /// The same event, as 1 - Y > 1 - X.
  Event reflected() const { return {d, c, b, a}; }
};

/// Raising b or c by one lowers the probability by h / b or h / c, where h is log_beta_overlap()'s ratio
/// (Cook 2005, Exact calculation of beta inequalities). Raising both for ever takes it to 0, so it is the sum
/// of those steps. They are all positive, and in the end shrink fourfold; but at large shapes that end may be
/// too far off.
std::optional<Dual> log_probability_by_series(const Event& event) {
  constexpr int kMaxSteps = 5000;
  auto [a, b, c, d] = event;
  Dual h = 1;
  Dual total = 0;
  // Raises `shape`, which is paired with `partner` in its own beta function and added to `addend` in the
  // joint one.
  const auto step = [&](Dual& shape, Dual partner, Dual addend) {
    const Dual term = h / shape;
    total = total + term;
    h = term * (shape + partner) * ((shape + addend) / (a + b + c + d));
    shape = shape + 1;
    return term.value;
  };
  for (int steps = 0; steps < kMaxSteps && total.value < 1e200; ++steps) {
    const double first = step(b, a, d);
    const double second = step(c, d, a);
    if (first + second < 1e-18 * total.value)
      return log_beta_overlap(event.a, event.b, event.c, event.d) + log(total);
  }
  return std::nullopt;
}

/// The integral of P(X > y) over the density of Y. In the log odds of y, its integrand is log-concave.
class Integral {
 public:
  /// The more concentrated variate plays Y.
  explicit Integral(const Event& event)
      : event_(std::min(event.a.value, event.b.value) > std::min(event.c.value, event.d.value)
                   ? event.reflected()
                   : event) {}

  Dual log_probability() const {
    const double mode = find_mode();
    const double peak = log_integrand(mode).first.value;
    return peak + log(one_side(mode, peak, 1) + one_side(mode, peak, -1));
  }

 private:
  /// Further from Y's mean, the odds would leave the range of a double.
  static constexpr double kReach = 600;
  static constexpr double kNarrowest = 1e-10;

  /// At s from the log odds of Y's mean.
  BetaPoint point(Dual first, Dual second, double s) const {
    return {first, second, event_.c.value * std::exp(s / 2), event_.d.value * std::exp(-s / 2)};
  }

  /// The log of the integrand, and its derivative in s.
  std::pair<Dual, double> log_integrand(double s) const {
    const BetaPoint x = point(event_.a, event_.b, s);
    const BetaPoint y = point(event_.c, event_.d, s);
    const TailExpansion tail = x.expand();
    const double slope = y.kernel_slope() - std::exp(-tail.log_ratio_of(Tail::Upper));
    // A concentrated Y takes the points along as its mean moves, or its shapes' slopes would cancel.
    const bool is_concentrated = std::min(event_.c.value, event_.d.value) > 1e3;
    const double drift = is_concentrated ? log(event_.c / event_.d).slope : 0;
    return {y.log_kernel() + tail.log_tail(Tail::Upper) + Dual(0, slope * drift), slope};
  }

  double find_mode() const {
    double low = -kReach;
    double high = 0;
    while (high - low > kNarrowest)
      (log_integrand(0.5 * (low + high)).second > 0 ? low : high) = 0.5 * (low + high);
    return high;
  }

  /// The first piece reaches to where the integrand has begun to fall, and the next ones grow.
  Dual one_side(double mode, double peak, double direction) const {
    constexpr double kWidest = 4;
    const double room = kReach - direction * mode;
    const auto fall = [&](double distance) {
      return peak - log_integrand(mode + direction * distance).first;
    };
    const auto integrand = [&](double distance) { return exp(-fall(distance)); };
    double width = kNarrowest;
    while (width < 1 && fall(width).value < 1) width *= 4;
    Dual total = 0;
    for (double reached = 0; reached < room; width = std::min(kWidest, 2 * width)) {
      const double next = std::min(room, reached + width);
      total = total + gauss_rule(integrand, reached, next);
      if (!(fall(reached = next).value < kNegligibleFall)) return total;
    }
    return total + integrand(room) * length_past_reach(direction);
  }

  /// The integral beyond kReach over the integrand there. So far out, densities and tails are exponentials.
  Dual length_past_reach(double direction) const {
    const auto [a, b, c, d] = event_;
    if (direction > 0) return 1 / (b + d);
    return (c + a * exp(-point(a, b, -kReach).expand().log_tail(Tail::Upper))) / (c * (c + a));
  }

  Event event_;
};

/// The unlikelier of the event and its complement gives both with all their digits. That is mostly the one in
/// which the variate with the smaller mean is the larger.
Dual log_odds(const Event& event) {
  if (event.a.value * event.d.value > event.b.value * event.c.value) return -log_odds(event.complement());
  const auto odds = [](Dual log_p) { return log_p - log1m_exp(log_p); };
  const auto leaves_digits = [](std::optional<Dual> log_p) { return log_p && log_p->value < -1e-2; };
  const std::optional<Dual> summed = log_probability_by_series(event);
  if (leaves_digits(summed)) return odds(*summed);
  const std::optional<Dual> other = log_probability_by_series(event.complement());
  if (leaves_digits(other)) return -odds(*other);
  const Dual log_p = summed ? *summed : Integral(event).log_probability();
  if (leaves_digits(log_p)) return odds(log_p);
  return -odds(Integral(event.complement()).log_probability());
}

/// Takes the four shapes, and the position of the one that varies.
Dual evaluate(const double* x, double varying) {
  if (!std::all_of(x, x + 4, [](double shape) { return shape > 0 && shape < kInfinity; }))
    return {kNaN, kNaN};
  const auto shape = [&](int k) { return Dual(x[k], varying == k); };
  return log_odds({shape(0), shape(1), shape(2), shape(3)});
}

constexpr Primitive kSlope{"beta_exceeds_slope", [](const double* x) { return evaluate(x, x[4]).slope; }};
constexpr Primitive kLogOdds{"beta_exceeds_log_odds", [](const double* x) { return evaluate(x, -1).value; },
                             [](std::size_t which, Reals x, Real /*result*/) {
                               return call(kSlope, {x[0], x[1], x[2], x[3], static_cast<double>(which)});
                             }};

}  // namespace

Real beta_exceeds_log_odds(Real a, Real b, Real c, Real d) { return call(kLogOdds, {a, b, c, d}); }

}  // namespace stanc
