#include "workflow/laws/family.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include <fmt/core.h>

#include "distributions/elementwise.hpp"
#include "workflow/laws/law.hpp"

namespace stanc::laws {
namespace {

/// A distribution whose parameter at `position` is on the scale of a link, and the one without that.
struct Linked {
  std::string_view name, plain;
  std::size_t position;
  Real (*inverse_link)(Real);
};

constexpr std::array<Linked, 4> kLinked = {{{"bernoulli_logit", "bernoulli", 0, inv_logit},
                                            {"binomial_logit", "binomial", 1, inv_logit},
                                            {"poisson_log", "poisson", 0, exp},
                                            {"neg_binomial_2_log", "neg_binomial_2", 0, exp}}};

const Distribution* find_scalar(std::string_view name) {
  const auto found = std::ranges::find(all_distributions(), name, &Distribution::name);
  return found == all_distributions().end() ? nullptr : *found;
}

const Overload* find_builtin(const std::string& name, std::span<const Value> arguments) {
  for (const Overload& overload : standard_library().overloads(name)) {
    if (std::ranges::equal(overload.signature.arguments, arguments, {}, {}, type_of)) return &overload;
  }
  return nullptr;
}

Value call_builtin(const Overload& overload, std::span<const Value> arguments) {
  return (*overload.implementation)({arguments, overload.signature.result});
}

/// Arguments as the _rng functions take them.
Value as_argument(const Value& value) {
  if (value.is_scalar()) return value.scalar();
  return value.kind() == Kind::RowVector ? value.reshaped(Kind::Vector, value.shape()) : value;
}

/// A distribution of the tables at the present values of its parameters.
class Member {
 public:
  Member(const Distribution& distribution, std::span<const Value> parameters, const NodeValues& values)
      : distribution_(distribution), count_(parameters.size()) {
    for (std::size_t k = 0; k < count_; ++k) arguments_.at(k + 1) = values(parameters[k].scalar());
  }

  double draw() const {
    return evaluate(distribution_, Aspect::Draw, Reals(arguments_).subspan(1, count_)).constant();
  }

  Interval<double> support() const {
    const auto [lowest, highest] = distribution_.variate.support(&arguments_[1]);
    return {lowest.constant() - (distribution_.variate.is_discrete ? 1 : 0), highest.constant()};
  }

  double log_tail(Tail tail, double y) const {
    const auto [lower, upper] = support();
    if (y <= lower || y >= upper) return (y <= lower) == (tail == Tail::Lower) ? -kInfinity : 0;
    auto arguments = arguments_;
    arguments[0] = distribution_.variate.is_discrete ? std::floor(y) : y;
    const Aspect aspect = tail == Tail::Lower ? Aspect::LogCdf : Aspect::LogCcdf;
    return evaluate(distribution_, aspect, Reals(arguments).first(count_ + 1)).constant();
  }

  /// The tail that keeps its digits in an interval, and its logs with the interval and without it.
  struct Tails {
    Tail tail;
    double with, without;

    double log_mass() const { return with > without ? log_diff_exp(with, without).constant() : -kInfinity; }
  };

  Tails tails(const Interval<double>& interval) const {
    const double above = log_tail(Tail::Upper, interval.lower);
    if (above < -std::numbers::ln2 || interval.upper >= support().upper)
      return {Tail::Upper, above, log_tail(Tail::Upper, interval.upper)};
    return {Tail::Lower, log_tail(Tail::Lower, interval.upper), log_tail(Tail::Lower, interval.lower)};
  }

 private:
  const Distribution& distribution_;
  std::size_t count_;
  /// A place for the variate, and then the parameters.
  std::array<Real, Distribution::kMaxParameters + 1> arguments_;
};

/// The least double in the interval at which a monotone condition holds, in at most 64 steps: it halves the
/// range of bit patterns, which have the order of the doubles once the negative ones are reversed.
double bisect(const Interval<double>& interval, const auto& holds) {
  const auto reverse_negative = [](std::int64_t bits) { return bits < 0 ? INT64_MIN - bits : bits; };
  const auto number = [&](std::int64_t key) { return std::bit_cast<double>(reverse_negative(key)); };
  std::int64_t below = reverse_negative(std::bit_cast<std::int64_t>(interval.lower));
  std::int64_t above = reverse_negative(std::bit_cast<std::int64_t>(interval.upper));
  for (std::int64_t middle = 0; (middle = std::midpoint(below, above)) != below;)
    (holds(number(middle)) ? above : below) = middle;
  return number(above);
}

}  // namespace

Family::Family(std::string name, const Value& variate, std::vector<Value> parameters)
    : name_(std::move(name)), parameters_(std::move(parameters)) {
  const std::string given_name = name_;
  for (Value& parameter : parameters_) parameter = as_argument(parameter);
  if (name_.ends_with("_glm")) remove_predictors();
  scalar_ = find_scalar(name_);
  if (scalar_ != nullptr && !scalar_->sample) remove_link();
  if (scalar_ != nullptr && scalar_->sample) return;

  if (keeps_total(name_)) parameters_.push_back(Value::integer(sum(variate.reals())));
  if (name_.starts_with("lkj_corr")) parameters_.insert(parameters_.begin(), Value::integer(variate.size()));
  if (name_ == "multi_normal_prec") {
    const std::span precision(&parameters_.back(), 1);
    precision[0] = call_builtin(*find_builtin("inverse_spd", precision), precision);
    name_ = "multi_normal";
  }
  rng_ = find_builtin(name_ + "_rng", parameters_);
  if (rng_ == nullptr) throw Undrawable(fmt::format("there is no {}_rng", given_name));
}

void Family::remove_predictors() {
  name_.resize(name_.rfind(name_ == "normal_id_glm" ? "_id" : "_glm"));
  const auto first = parameters_.begin() + (name_ == "binomial_logit" ? 1 : 0);
  const Value& predictors = first[0];
  if (name_ == "ordered_logistic") {
    first[1] = dot(predictors.reals(), first[1].reals());
    parameters_.erase(first);
    return;
  }
  // There is one intercept, and one column of weights, for each category.
  const Reals intercepts = first[1].reals();
  const Reals weights = first[2].reals();
  std::vector<Real> etas;
  std::vector<Real> column(predictors.reals().size());
  for (std::size_t category = 0; category < intercepts.size(); ++category) {
    for (std::size_t k = 0; k < column.size(); ++k) column[k] = weights[k * intercepts.size() + category];
    etas.push_back(intercepts[category] + dot(predictors.reals(), column));
  }
  first[2] = name_ == "categorical_logit" ? Value::vector(std::move(etas)) : Value(etas.front());
  parameters_.erase(first, first + 2);
}

void Family::remove_link() {
  const auto* linked = std::ranges::find(kLinked, name_, &Linked::name);
  if (linked == kLinked.end()) return;
  parameters_[linked->position] = linked->inverse_link(parameters_[linked->position].scalar());
  name_ = linked->plain;
  scalar_ = find_scalar(name_);
}

bool Family::is_discrete() const {
  return scalar_ != nullptr ? scalar_->variate.is_discrete : rng_->signature.result.kind == Kind::Int;
}

std::vector<Real> Family::parameters() const {
  std::vector<Real> reals;
  for (const Value& parameter : parameters_) parameter.flatten_into(reals);
  return reals;
}

Family Family::with_tails() const {
  Family plain = *this;
  plain.remove_link();
  if (plain.scalar_ == nullptr || !plain.scalar_->log_tail)
    throw Undrawable(fmt::format("it is truncated, and {} has no distribution function", name_));
  return plain;
}

void Family::draw(const NodeValues& values, MutableDoubles variate) const {
  if (scalar_ != nullptr) {
    variate[0] = Member(*scalar_, parameters_, values).draw();
    return;
  }
  std::vector<Value> arguments = parameters_;
  for (Value& argument : arguments) {
    for (Real& x : argument.mutable_reals()) x = values(x);
  }
  const Value drawn = call_builtin(*rng_, arguments);
  std::ranges::copy(as_doubles(drawn.reals()), variate.begin());
}

double Family::log_mass(const NodeValues& values, Interval<double> interval) const {
  return Member(*scalar_, parameters_, values).tails(interval).log_mass();
}

double Family::draw_within(const NodeValues& values, Interval<double> interval, Rng& rng) const {
  // Failed tries tell nothing of the draw, so inversion may take over from them.
  constexpr int kTries = 100;
  const Member member(*scalar_, parameters_, values);
  const Interval<double> support = member.support();
  if (interval.lower <= support.lower && interval.upper >= support.upper) return member.draw();
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (const double y = member.draw(); y > interval.lower && y <= interval.upper) return y;
  }
  const Member::Tails tails = member.tails(interval);
  if (!std::isfinite(tails.log_mass())) throw Rejection("the bounds leave the distribution no mass");
  const double level = log_sum_exp(tails.without, tails.log_mass() + std::log(rng.uniform())).constant();
  const auto is_past = [&](double y) {
    const double here = member.log_tail(tails.tail, y);
    return tails.tail == Tail::Lower ? here >= level : here <= level;
  };
  // The search keeps to a range that doubles from a finite end, since tails lose their digits far out.
  Interval<double> range = {std::max(interval.lower, support.lower), std::min(interval.upper, support.upper)};
  for (double width = 1; std::isfinite(width) && std::isinf(range.upper - range.lower); width *= 2) {
    const double y = std::isinf(range.upper) ? range.lower + width : range.upper - width;
    (is_past(y) ? range.upper : range.lower) = y;
  }
  return bisect(range, is_past);
}

Family family_of(const factors::Trace& trace, const factors::DensityRow& row) {
  std::vector<Value> arguments = trace.arguments_of(row);
  const std::string& name = trace.calls[row.call].family;
  Value variate = arguments.front();
  arguments.erase(arguments.begin());
  for (Real& x : variate.mutable_reals()) {
    if (!trace.graph().holds(x, Op::Input) || x.node() < trace.dimension) continue;
    const factors::DataInput& data = trace.data_at(x.node());
    x = data.value.reals()[x.node() - data.first];
  }
  if (keeps_total(name) && !variate.is_constant()) throw Undrawable("the total of its counts is not known");
  return {name, variate, std::move(arguments)};
}

}  // namespace stanc::laws
