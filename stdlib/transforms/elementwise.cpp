// Bounds, offsets and multipliers.
#include <string>

#include <fmt/format.h>

#include "graph/checks.hpp"
#include "math/special.hpp"
#include "transforms/maps.hpp"

namespace stanc {
namespace {

/// A bound, offset or multiplier, repeated over the leading dimensions that it lacks.
class Setting {
 public:
  Setting(const std::optional<Value>& given, double absent, const Value& value, std::string_view what)
      : value_(given.value_or(Value(absent))) {
    const int missing = value.shape().rank() - value_.shape().rank();
    if (missing >= 0 && value.shape().without_first(missing) == value_.shape()) return;
    if (value.reals().empty() && value_.reals().empty()) return;
    throw EvaluationError(fmt::format("the {} has size {}, but the variable has size {}", what,
                                      fmt::join(value_.shape(), " x "), fmt::join(value.shape(), " x ")));
  }

  Real operator[](std::size_t index) const {
    const Reals reals = value_.reals();
    return reals.size() == 1 ? reals[0] : reals[index % reals.size()];
  }

 private:
  Value value_;
};

struct Interval {
  Interval(const Constraint& constraint, const Value& value)
      : lower(constraint.lower, -kInfinity, value, "lower bound"),
        upper(constraint.upper, kInfinity, value, "upper bound") {}

  Setting lower;
  Setting upper;
};

struct Affine {
  Affine(const Constraint& constraint, const Value& value)
      : offset(constraint.offset, 0, value, "offset"),
        multiplier(constraint.multiplier, 1, value, "multiplier") {
    if (constraint.offset) check(constraint.offset->reals(), Domain::Finite, "the offset");
    if (constraint.multiplier)
      check(constraint.multiplier->reals(), Domain::PositiveFinite, "the multiplier");
  }

  Setting offset;
  Setting multiplier;
};

struct Mapped {
  Real value;
  Real log_jacobian = 0.0;
};

/// Records only the arm that a constant condition takes.
template <class IfTrue, class IfFalse>
Mapped branch(Real condition, const IfTrue& if_true, const IfFalse& if_false) {
  if (condition.is_constant()) return condition.is(0) ? if_false() : if_true();
  const Mapped a = if_true();
  const Mapped b = if_false();
  return {select(condition, a.value, b.value), select(condition, a.log_jacobian, b.log_jacobian)};
}

/// Applies the map for the bounds that are finite. One that depends on parameters may turn out not to be.
template <class Neither, class Lower, class Upper, class Both>
Mapped by_finite_bounds(Real lower, Real upper, const Neither& neither, const Lower& lower_only,
                        const Upper& upper_only, const Both& both) {
  const Real no_upper = equal(upper, kInfinity);
  return branch(
      equal(lower, -kInfinity), [&] { return branch(no_upper, neither, upper_only); },
      [&] { return branch(no_upper, lower_only, both); });
}

void require_room(Real lower, Real upper) {
  if (!lower.is(-kInfinity) && !upper.is(kInfinity) && !require(lower < upper)) {
    throw Rejection(fmt::format("the lower bound is {}, but must be less than the upper bound, {}",
                                to_string(lower), to_string(upper)));
  }
}

Mapped constrain_between(Real y, Real lower, Real upper) {
  require_room(lower, upper);
  return by_finite_bounds(
      lower, upper, [&] { return Mapped{y}; },
      [&] {
        return Mapped{exp(y) + lower, y};
      },
      [&] {
        return Mapped{upper - exp(y), y};
      },
      [&] {
        const Real width = upper - lower;
        return Mapped{width * inv_logit(y) + lower, log(width) + (log_inv_logit(y) + log1m_inv_logit(y))};
      });
}

Real unconstrain_between(Real x, Real lower, Real upper) {
  return by_finite_bounds(
             lower, upper, [&] { return Mapped{x}; }, [&] { return Mapped{log(x - lower)}; },
             [&] { return Mapped{log(upper - x)}; }, [&] { return Mapped{log((x - lower) / (upper - x))}; })
      .value;
}

[[noreturn]] void reject_element(const Value& value, std::size_t index, std::string_view name,
                                 std::string_view relation, Real bound) {
  throw Rejection(fmt::format("{} is {}, but must be {} {}",
                              element_name(name, value.shape(), is_complex(value.kind()) ? index / 2 : index),
                              to_string(value.reals()[index]), relation, to_string(bound)));
}

}  // namespace

Value constrain_elements(const Constraint& constraint, const Value& free, JacobianTerms& terms) {
  if (constraint.kind == ConstraintKind::None) return free;
  Value result = free;
  const std::span<Real> x = result.mutable_reals();
  if (constraint.kind == ConstraintKind::Affine) {
    const Affine affine(constraint, free);
    for (std::size_t k = 0; k < x.size(); ++k) {
      x[k] = affine.multiplier[k] * x[k] + affine.offset[k];
      terms.push_back(log(affine.multiplier[k]));
    }
    return result;
  }
  const Interval interval(constraint, free);
  for (std::size_t k = 0; k < x.size(); ++k) {
    const Mapped mapped = constrain_between(x[k], interval.lower[k], interval.upper[k]);
    x[k] = mapped.value;
    terms.push_back(mapped.log_jacobian);
  }
  return result;
}

Value unconstrain_elements(const Constraint& constraint, const Value& value) {
  Value result = value;
  const std::span<Real> y = result.mutable_reals();
  const Affine affine(constraint, value);
  const Interval interval(constraint, value);
  for (std::size_t k = 0; k < y.size(); ++k) {
    y[k] = constraint.kind == ConstraintKind::Affine
               ? (y[k] - affine.offset[k]) / affine.multiplier[k]
               : unconstrain_between(y[k], interval.lower[k], interval.upper[k]);
  }
  return result;
}

Value move_elements_inside(const Constraint& constraint, const Value& value, double rounding,
                           std::span<const Constraint> possible) {
  if (constraint.kind != ConstraintKind::Bounds) return value;
  std::vector<Interval> intervals{Interval(constraint, value)};
  for (const Constraint& other : possible) intervals.emplace_back(other, value);
  Value result = value;
  const std::span<Real> elements = result.mutable_reals();
  for (std::size_t k = 0; k < elements.size(); ++k) {
    const double x = elements[k].constant();
    const double lower = intervals.front().lower[k].constant();
    const double upper = intervals.front().upper[k].constant();
    require_room(lower, upper);
    if ((x > lower && x < upper) || !std::isfinite(x)) continue;
    const bool is_low = x <= lower;
    const double slack = rounding * std::abs(x) + edge_gap(x);
    const auto is_within_reach = [&](const Interval& interval) {
      return is_low ? x + slack >= interval.lower[k].constant() : x - slack <= interval.upper[k].constant();
    };
    if (std::ranges::none_of(intervals, is_within_reach)) continue;
    const double gap = std::min(edge_gap(is_low ? lower : upper), (upper - lower) / 2);
    elements[k] = is_low ? lower + gap : upper - gap;
  }
  return result;
}

void check_elements(const Constraint& constraint, const Value& value, std::string_view name) {
  if (constraint.kind != ConstraintKind::Bounds) return;
  const Interval interval(constraint, value);
  const Reals x = value.reals();
  for (std::size_t k = 0; k < x.size(); ++k) {
    const Real lower = interval.lower[k];
    const Real upper = interval.upper[k];
    if (x[k].constant() >= lower.constant() && x[k].constant() <= upper.constant()) continue;
    // On a node, a Domain costs less than a comparison.
    if (lower.is(0) && !x[k].is_constant()) {
      check(x[k], Domain::NonNegative, name);
    } else if (constraint.lower && !require(x[k] >= lower)) {
      reject_element(value, k, name, "at least", lower);
    }
    if (upper.is(1) && !x[k].is_constant()) {
      check(x[k], Domain::AtMostOne, name);
    } else if (constraint.upper && !require(x[k] <= upper)) {
      reject_element(value, k, name, "at most", upper);
    }
  }
}

}  // namespace stanc
