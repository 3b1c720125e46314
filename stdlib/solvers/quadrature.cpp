// integrate_1d. The range is cut at the integrand's switches and peaks. Each derivative is an integral of its
// own, plus a term for each jump that its parameter moves.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "graph/checks.hpp"
#include "solvers/double_exponential.hpp"
#include "solvers/lane_integrand.hpp"
#include "solvers/recorded_function.hpp"
#include "solvers/solvers.hpp"
#include "solvers/switch_finder.hpp"

namespace stanc::solvers {
namespace {

/// The integrand's x and xc, which come before its parameters. Likewise the block's two limits.
constexpr std::size_t kLeading = 2;

/// A limit that is a node passes.
void check_limits(Real lower, Real upper) {
  const auto is_wrong = [](Real limit, double infinity) {
    return limit.is_constant() && (std::isnan(limit.constant()) || limit.is(infinity));
  };
  if (is_wrong(lower, INFINITY) || is_wrong(upper, -INFINITY) || lower.constant() > upper.constant()) {
    throw Rejection(fmt::format(
        "the limits are {} and {}, but the lower must come first, and they cannot be the same infinity",
        to_string(lower), to_string(upper)));
  }
}

/// The finder's second input is the limit from which xc is measured, so that xc moves with x.
SwitchFinder finder_for(RecordedFunction& integrand) {
  const Formula formula = [of_distance = integrand.formula()](Reals inputs) {
    std::vector<Real> arguments(inputs.begin(), inputs.end());
    arguments[1] = inputs[1] - inputs[0];
    return of_distance(arguments);
  };
  return {formula, integrand.inputs().size(), 0};
}

class Integral final : public CopyableBlock<Integral>, Integrands {
 public:
  Integral(RecordedFunction integrand, std::optional<LaneIntegrand> lanes, double tolerance,
           bool lower_varies, bool upper_varies)
      : integrand_(std::move(integrand)),
        lanes_(std::move(lanes)),
        finder_(finder_for(integrand_)),
        tolerance_(tolerance),
        limit_varies_{lower_varies, upper_varies} {}

  std::string name() const override { return "integral"; }
  bool has_effects() const override { return integrand_.has_effects(); }
  double cost() const override {
    constexpr double kUsualPoints = 150;
    return kUsualPoints * (integrand_.cost() + 20.0 * (1 + integrand_.entries().size()));
  }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    integrate(inputs, effects, expects_reverse(effects));
    outputs[0] = totals_[0];
  }

  void reverse(Doubles inputs, Doubles, Doubles output_adjoints, MutableDoubles input_adjoints) override {
    integrand_.begin(inputs, {});
    if (!has_derivatives_) integrate(inputs, {}, true);
    const auto entries = integrand_.entries();
    for (std::size_t k = 0; k < entries.size(); ++k)
      input_adjoints[entries[k].input] = output_adjoints[0] * totals_[1 + k];
    for (std::size_t input = kLeading; input < inputs.size(); ++input)
      input_adjoints[input] += output_adjoints[0] * jumps_[input];
    for (const std::size_t limit : {0, 1}) {
      if (!limit_varies_[limit] || std::isinf(inputs[limit])) continue;
      // The integrand may jump at the limit itself.
      integrand_.inputs()[0] =
          finder_.has_work() ? finder_.beside(inputs[limit], inputs[1 - limit]) : inputs[limit];
      integrand_.inputs()[1] = gives_distance_ ? 0 : NAN;
      integrand_.evaluate(false);
      input_adjoints[limit] = (limit == 0 ? -1 : 1) * output_adjoints[0] * integrand_.value(0);
    }
  }

 private:
  static constexpr std::size_t kLeastPointsInLanes = 4;
  static constexpr std::size_t kMostPieces = 50'000;
  /// How many pieces in a row must add nothing before repeating switches are passed over.
  static constexpr int kPatienceTowardsInfinity = 64;
  static constexpr int kPatience = 4096;
  // Levels of the rule.
  static constexpr int kLookAtZero = 5;
  static constexpr int kLookAtOpaqueZero = 9;

  void integrate(Doubles inputs, Effects effects, bool with_derivatives) {
    const double a = inputs[0];
    const double b = inputs[1];
    check_limits(a, b);
    integrand_.begin(inputs, effects);
    std::ranges::copy(inputs, finder_.inputs().begin());
    if (lanes_) lanes_->set_parameters(inputs.subspan(kLeading));
    finder_.begin();
    is_opaque_ = false;
    has_derivatives_ = with_derivatives;
    totals_.assign(with_derivatives ? 1 + integrand_.entries().size() : 1, 0);
    jumps_.assign(inputs.size(), 0);
    gives_distance_ = std::isfinite(a) && std::isfinite(b);
    if (a == b) return;
    limits_[0] = a;
    limits_[1] = b;
    piece_count_ = 0;
    rule_.begin(*this, totals_.size(), tolerance_);
    // As in Stan, zero is always an end, and xc is measured from it too.
    const double origin = std::clamp(0.0, a, b);
    for (const double end : {a, b}) cover_from_origin(origin, end);

    if (rule_.is_zero()) rule_.look_closer(is_opaque_ ? kLookAtOpaqueZero : kLookAtZero);
    rule_.finish(totals_);
    if (rule_.is_zero() && is_opaque_) {
      throw Rejection(
          "the integrand is 0 at every point tried, but may have a narrow peak; give limits close around its "
          "mass");
    }
  }

  void cover_from_origin(double origin, double end) {
    if (origin == end) return;
    const bool has_halves = gives_distance_ && finder_.reads(1);
    const double middle = has_halves ? origin / 2 + end / 2 : end;
    finder_.inputs()[1] = gives_distance_ ? origin : NAN;
    cover(origin, middle, false);
    finder_.inputs()[1] = end;
    if (has_halves) cover(middle, end, false);
    // A switch at the origin is at the end of both searches, and so in neither.
    if (origin == 0 && limits_[0] < 0 && end > 0) note_switch_at(0);
    if (has_halves) note_switch_at(middle);
  }

  /// Adds the pieces between the cuts. Endless cuts, as from floor(x), are followed only while there is mass:
  /// outwards from the start, and both ways from each peak.
  void cover(double from, double to, bool is_way_back) {
    const double goal = std::isinf(to) ? to : finder_.beside(to, from);
    double side = finder_.beside(from, goal);
    int idle = 0;
    while (true) {
      const bool skips = idle >= (std::isinf(to) || is_way_back ? kPatienceTowardsInfinity : kPatience);
      const std::optional<Cut> cut =
          finder_.next(side, goal, skips ? SwitchFinder::Repeats::Skip : SwitchFinder::Repeats::Include);
      is_opaque_ |= finder_.character().is_opaque;
      const double place = cut ? cut->place : to;
      if (skips && !is_way_back && std::isfinite(place)) {
        cover(place, from, true);
        idle = 0;
      } else {
        idle = add_piece(from, place) ? 0 : idle + 1;
      }
      if (!cut) return;
      note_jump(*cut);
      from = place;
      side = cut->after;
    }
  }

  bool add_piece(double from, double to) {
    if (++piece_count_ > kMostPieces)
      throw Rejection(fmt::format("the integrand has more than {} jumps, kinks and peaks", kMostPieces));
    return from != to &&
           rule_.add_piece(std::min(from, to), std::max(from, to), finder_.character().is_opaque);
  }

  void note_switch_at(double x) {
    if (!has_derivatives_) return;
    const auto outside = [&](double end) { return finder_.beside(x, end); };
    if (const std::optional<Cut> cut = finder_.next(outside(limits_[0]), outside(limits_[1])))
      note_jump(*cut);
  }

  void note_jump(const Cut& cut) {
    if (!has_derivatives_ || cut.causes.empty()) return;
    // What is not finite is in a tail that has died away; otherwise the integral is refused.
    const auto height = [&](double x) {
      std::vector<double> value(1);
      evaluate_one({x, x, 0}, value);
      return std::isfinite(value[0]) ? value : std::vector{0.0};
    };
    const std::vector<double> below = height(std::min(cut.before, cut.after)),
                              above = height(std::max(cut.before, cut.after));
    for (std::size_t input = kLeading; input < jumps_.size(); ++input) {
      std::vector<double> delays;
      for (const Cut::Cause& cause : cut.causes) delays.push_back(-cause.gradient[input] / cause.gradient[0]);
      const auto between = [&](double change, double delay) {
        return integrand_.with_input_moved(input, change, [&] { return height(cut.place + change * delay); });
      };
      add_jump(cut, std::move(delays), below, above, between, {&jumps_[input], 1});
    }
  }

  /// xc
  double distance_at(const Abscissa& at) const {
    const double low = at.end + at.offset > 0 || at.end > 0 ? std::max(limits_[0], 0.0) : limits_[0];
    const double high = at.end + at.offset < 0 || at.end < 0 ? std::min(limits_[1], 0.0) : limits_[1];
    const double to_low = (low - at.end) - at.offset, to_high = (high - at.end) - at.offset;
    return !gives_distance_ ? NAN : -to_low < to_high ? to_low : to_high;
  }

  void set_point(const Abscissa& at) {
    integrand_.inputs()[0] = at.x;
    integrand_.inputs()[1] = distance_at(at);
  }

  void evaluate(std::span<const Abscissa> points, MutableDoubles values) override {
    const std::size_t count = totals_.size();
    for (std::size_t first = 0; first < points.size(); first += LaneIntegrand::kPoints) {
      const auto some = points.subspan(first, std::min(LaneIntegrand::kPoints, points.size() - first));
      const bool are_done = lanes_ && some.size() >= kLeastPointsInLanes && try_lanes(some);
      for (std::size_t point = 0; point < some.size(); ++point) {
        const MutableDoubles own = values.subspan((first + point) * count, count);
        if (!are_done) evaluate_one(some[point], own);
        for (std::size_t which = 0; are_done && which < count; ++which)
          own[which] = lanes_->result(point, which);
      }
    }
  }

  bool try_lanes(std::span<const Abscissa> points) {
    for (std::size_t lane = 0; lane < LaneIntegrand::kPoints; ++lane) {
      const Abscissa& at = points[lane < points.size() ? lane : 0];
      lanes_->set_point(lane, at.x, distance_at(at));
    }
    return lanes_->try_evaluate();
  }

  void evaluate_one(const Abscissa& at, MutableDoubles values) {
    set_point(at);
    if (!integrand_.try_evaluate(values.size() > 1)) return void(std::ranges::fill(values, NAN));
    values[0] = integrand_.value(0);
    for (std::size_t k = 1; k < values.size(); ++k) values[k] = integrand_.partial(k - 1);
  }

  [[noreturn]] void refuse(const Abscissa& at, std::size_t which) override {
    set_point(at);
    integrand_.evaluate(false);
    throw Rejection(fmt::format("the integrand{} is not finite at {:g}; near a singular limit, use xc",
                                which == 0 ? "" : "'s derivative", at.x));
  }

  RecordedFunction integrand_;
  std::optional<LaneIntegrand> lanes_;
  SwitchFinder finder_;
  DoubleExponential rule_;
  double tolerance_;
  bool limit_varies_[kLeading];
  double limits_[kLeading] = {};
  bool gives_distance_ = false;
  bool has_derivatives_ = false;
  /// In any piece.
  bool is_opaque_ = false;
  std::size_t piece_count_ = 0;
  /// The integral, then its derivative for each of the integrand's entries.
  std::vector<double> totals_;
  /// For each input, what the jumps that it moves add to the derivative.
  std::vector<double> jumps_;
};

Value integrate_1d(const Call& call) {
  const double tolerance =
      call.size() > 5 ? control(call[5], "rel_tol") : std::sqrt(std::numeric_limits<double>::epsilon());
  const Real a = call[0].scalar();
  const Real b = call[1].scalar();
  check_limits(a, b);
  const std::span<const Value> passed = call.arguments.subspan(kLeading, 3);
  std::vector<Real> inputs = parameters_in(passed);
  inputs.insert(inputs.begin(), {a, b});
  RecordedFunction integrand(call.callbacks[0], std::vector<Value>(kLeading, Real(0.0)), passed, 1, kLeading);
  // An integral that is taken at once would not repay the further tape.
  std::optional<LaneIntegrand> lanes =
      is_recording() && !all_constant(inputs) ? LaneIntegrand::of(integrand) : std::nullopt;
  return stanc::call(std::make_unique<Integral>(std::move(integrand), std::move(lanes), tolerance,
                                                !a.is_constant(), !b.is_constant()),
                     inputs, 1)[0];
}

}  // namespace

void add_quadrature(Registry& registry) { registry.add_higher_order("integrate_1d", integrate_1d); }

}  // namespace stanc::solvers
