#include "distributions/truncation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "distributions/elementwise.hpp"
#include "distributions/large_shapes.hpp"

namespace stanc {
namespace {

/// A distribution with its parameters.
class Member {
 public:
  Member(const Distribution& distribution, std::span<const Value> parameters)
      : distribution_(distribution), arity_(parameters.size() + 1) {
    std::ranges::transform(parameters, arguments_.begin() + 1, &Value::scalar);
  }

  Real log_mass(Real lower, Real upper) const {
    const auto [lowest, highest] = distribution_.variate.support(&arguments_[1]);
    const Real is_whole_below = distribution_.variate.is_discrete ? lower < lowest : lower <= lowest;
    if (is_whole_below.is(1)) return at(Aspect::LogCdf, upper);
    if ((upper >= highest).is(1)) return at(Aspect::LogCcdf, lower);
    const auto [with, without] =
        distribution_.is_symmetric ? nearer_tails_by_reflection(lower, upper) : nearer_tails(lower, upper);
    const Real from_tails = log_diff_exp(with, without);
    const bool may_be_flat = lowest.is(-kInfinity) && lower.is_constant() && upper.is_constant();
    return may_be_flat ? unless_flat(from_tails, lower, upper) : from_tails;
  }

 private:
  /// The logs of a tail with the interval and without it.
  struct Tails {
    Real with, without;
  };

  Real at(Aspect aspect, Real y) const {
    auto arguments = arguments_;
    arguments[0] = y;
    return evaluate(distribution_, aspect, Reals(arguments).first(arity_));
  }

  /// Above the median the lower tails approach 1, and their difference underflows.
  Tails nearer_tails(Real lower, Real upper) const {
    const Real below = at(Aspect::LogCdf, lower);
    const Real up_to = at(Aspect::LogCdf, upper);
    const Real from = at(Aspect::LogCcdf, lower);
    const Real is_high = first_form_below(-std::numbers::ln2, below);
    return {select(is_high, from, up_to), select(is_high, at(Aspect::LogCcdf, upper), below)};
  }

  /// The same from two tails instead of four.
  Tails nearer_tails_by_reflection(Real lower, Real upper) const {
    const Real location = arguments_[1];
    check(location, kLocation.domain, kLocation.name);
    const Real is_high = first_form_below(location, lower);
    Member reflected = *this;
    reflected.arguments_[1] = select(is_high, -location, location);
    const Real with = reflected.at(Aspect::LogCdf, select(is_high, -lower, upper));
    return {with, reflected.at(Aspect::LogCdf, select(is_high, -upper, lower))};
  }

  /// At a scale far wider than the interval, the tails differ only in their last digits. The density is then
  /// flat, and Simpson's rule takes over.
  Real unless_flat(Real from_tails, Real lower, Real upper) const {
    constexpr double kFlat = 1e-7;
    const Real first = at(Aspect::LogDensity, lower);
    const Real last = at(Aspect::LogDensity, upper);
    const Real middle = at(Aspect::LogDensity, std::midpoint(lower.constant(), upper.constant()));
    const Real is_steep = first_form_below(kFlat, abs(first - middle) + abs(last - middle));
    return select(is_steep, from_tails, log(upper - lower) + (first + 4.0 * middle + last) / 6.0);
  }

  const Distribution& distribution_;
  std::size_t arity_;
  /// A place for the variate, and then the parameters.
  std::array<Real, Distribution::kMaxParameters + 1> arguments_;
};

struct MassFunction {
  Implementation implementation;
  Overload overload;
};

std::map<std::string_view, MassFunction> mass_functions() {
  std::map<std::string_view, MassFunction> functions;
  for (const Distribution* distribution : all_distributions()) {
    if (!distribution->log_tail || !distribution->offers_log_tails) continue;
    MassFunction& function = functions[distribution->name];
    function.implementation = [distribution](const Call& call) -> Value {
      return Member(*distribution, call.arguments.subspan(2)).log_mass(call[0].scalar(), call[1].scalar());
    };
    function.overload = {{std::vector<Type>(distribution->parameters().size() + 2), Type{}},
                         &function.implementation};
  }
  return functions;
}

}  // namespace

const Overload* log_mass_between(std::string_view distribution) {
  static const std::map<std::string_view, MassFunction> functions = mass_functions();
  const auto found = functions.find(distribution);
  return found == functions.end() ? nullptr : &found->second.overload;
}

}  // namespace stanc
