#include "distributions/elementwise.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "distributions/many_draws.hpp"
#include "graph/block.hpp"

namespace stanc {
namespace {

/// Calls visit(position, domain, name) for each of the built-in's arguments.
template <class Visitor>
void for_each_argument(const Distribution& distribution, Aspect aspect, const Visitor& visit) {
  const Variate& variate = distribution.variate;
  std::size_t position = 0;
  if (aspect != Aspect::Draw)
    visit(position++, aspect == Aspect::LogDensity ? variate.in_density : variate.in_tails, kVariateName);
  for (const Parameter& parameter : distribution.parameters()) {
    const Domain domain = aspect == Aspect::Draw ? parameter.domain | parameter.to_draw : parameter.domain;
    visit(position++, domain, parameter.name);
  }
}

/// `inside`, unless the variate is at or past an end of the support.
Real clamp_to_support(const Variate& variate, const Real* arguments, Real below, Real inside, Real above) {
  const Real y = arguments[0];
  const auto [lowest, highest] = variate.support(arguments + 1);
  return select(variate.is_discrete ? y < lowest : y <= lowest, below, select(y >= highest, above, inside));
}

Real log_tail(const Distribution& distribution, Tail tail, const Real* arguments) {
  const Real inside = distribution.log_tail(arguments, tail);
  return tail == Tail::Lower ? clamp_to_support(distribution.variate, arguments, -kInfinity, inside, 0.0)
                             : clamp_to_support(distribution.variate, arguments, 0.0, inside, -kInfinity);
}

Real cdf(const Distribution& distribution, const Real* arguments) {
  // With abs() the optimiser can see that it is a probability, and need not keep every digit for a check.
  if (!distribution.cdf) return exp(-abs(log_tail(distribution, Tail::Lower, arguments)));
  return clamp_to_support(distribution.variate, arguments, 0.0, distribution.cdf(arguments), 1.0);
}

bool fits_int(Real draw) { return draw.constant() <= std::numeric_limits<int>::max(); }

Real checked_draw(const Distribution& distribution, const Real* parameters, Real result) {
  if (fits_int(result)) return result;
  const bool may_overflow =
      distribution.variate.is_discrete && distribution.variate.support(parameters).highest.is(kInfinity);
  if (may_overflow && !require(result <= std::numeric_limits<int>::max()))
    throw Rejection("the rate is too large for the draw to fit an int");
  return result;
}

/// For arguments already checked against their domains.
Real evaluate_element(const Distribution& distribution, Aspect aspect, const Real* arguments) {
  if (distribution.check_parameters)
    distribution.check_parameters(arguments + (aspect == Aspect::Draw ? 0 : 1));
  switch (aspect) {
    case Aspect::LogDensity:
      return distribution.log_density(arguments);
    case Aspect::Cdf:
      return cdf(distribution, arguments);
    case Aspect::LogCdf:
      return log_tail(distribution, Tail::Lower, arguments);
    case Aspect::LogCcdf:
      return log_tail(distribution, Tail::Upper, arguments);
    case Aspect::Draw:
      break;
  }
  return checked_draw(
      distribution, arguments,
      draw(distribution.sample.pointer(), Reals(arguments, distribution.parameters().size())));
}

/// formula(index, scalars) for each element. A rejection says which element it concerns.
template <class Formula>
std::vector<Real> map_with_position(Elements& elements, const Formula& formula) {
  std::size_t count = 0;
  try {
    return elements.map([&](const Real* scalars) { return formula(count++, scalars); });
  } catch (const Rejection& rejection) {
    if (!elements.extent().has_container()) throw;
    throw Rejection("at element " + std::to_string(count) + ", " + rejection.what());
  }
}

std::vector<Real> checked_draws(const Distribution& distribution, std::span<const Value> parameters,
                                Elements& elements) {
  if (distribution.check_parameters) {
    map_with_position(elements, [&](std::size_t, const Real* scalars) {
      distribution.check_parameters(scalars);
      return Real();
    });
  }
  std::vector<Real> draws = draw_many(distribution.sample.pointer(), parameters, elements.extent().size());
  if (!distribution.variate.is_discrete || std::ranges::all_of(draws, fits_int)) return draws;
  return map_with_position(elements, [&](std::size_t i, const Real* scalars) {
    return checked_draw(distribution, scalars, draws[i]);
  });
}

/// Whether data inside the support all share their parameters.
bool can_share_density(const Distribution& distribution, std::span<const Value> arguments,
                       const Real* parameters) {
  if (!distribution.log_density_ratio || !std::ranges::all_of(arguments.subspan(1), &Value::is_scalar) ||
      all_constant({parameters, arguments.size() - 1}))
    return false;
  const Support support = distribution.variate.support(parameters);
  return std::ranges::all_of(arguments[0].reals(), [&](Real y) {
    return y.constant() > support.lowest.constant() && y.constant() < support.highest.constant();
  });
}

Real shared_density(const Distribution& distribution, Elements& elements) {
  const Real reference = elements.at(0)[0];
  const Real at_reference = evaluate_element(distribution, Aspect::LogDensity, elements.at(0));
  return static_cast<double>(elements.extent().size()) * at_reference +
         sum(elements.map(
             [&](const Real* scalars) { return distribution.log_density_ratio(scalars, reference); }));
}

}  // namespace

void CommonSize::match(std::size_t size, std::string_view name) {
  if (!has_container()) {
    size_ = size;
    first_name_ = name;
  } else if (size != size_) {
    throw EvaluationError(std::string(first_name_) + " has size " + std::to_string(size_) + " and " +
                          std::string(name) + " has size " + std::to_string(size) +
                          ", but the sizes must match");
  }
}

void CommonSize::match(const Value& argument, std::string_view name) {
  if (!argument.is_scalar()) match(argument.size(), name);
}

void Elements::add(const Value& argument, Domain domain, std::string_view name) {
  extent_.match(argument, name);
  if (argument.is_scalar()) {
    check(argument.scalar(), domain, name);
    current_[count_] = argument.scalar();
  } else if (argument.size() > 0) {
    check(argument.reals(), domain, name);
    containers_[count_] = argument.reals().data();
  }
  ++count_;
}

const Real* Elements::at(std::size_t index) {
  for (std::size_t k = 0; k < count_; ++k)
    if (containers_[k] != nullptr) current_[k] = containers_[k][index];
  return current_.data();
}

Value evaluate(const Distribution& distribution, Aspect aspect, std::span<const Value> arguments) {
  Elements elements;
  for_each_argument(distribution, aspect, [&](std::size_t position, Domain domain, std::string_view name) {
    elements.add(arguments[position], domain, name);
  });
  if (aspect == Aspect::LogDensity && elements.extent().size() > 1 &&
      can_share_density(distribution, arguments, elements.at(0) + 1))
    return shared_density(distribution, elements);
  // A few draws cost less one by one than the copying of a block's inputs.
  constexpr std::size_t kMostSingleDraws = 8;
  std::vector<Real> results = aspect == Aspect::Draw && elements.extent().size() > kMostSingleDraws
                                  ? checked_draws(distribution, arguments, elements)
                                  : map_with_position(elements, [&](std::size_t, const Real* scalars) {
                                      return evaluate_element(distribution, aspect, scalars);
                                    });

  if (aspect == Aspect::Draw) {
    const bool is_discrete = distribution.variate.is_discrete;
    if (!elements.extent().has_container())
      return is_discrete ? Value::integer(results[0]) : Value(results[0]);
    const Shape shape{static_cast<int>(results.size())};
    return {is_discrete ? Kind::Int : Kind::Real, shape, std::move(results)};
  }
  if (aspect != Aspect::Cdf) return sum(results);
  Real product = 1.0;
  for (const Real factor : results) product *= factor;
  return product;
}

Real evaluate(const Distribution& distribution, Aspect aspect, Reals arguments) {
  for_each_argument(distribution, aspect, [&](std::size_t position, Domain domain, std::string_view name) {
    check(arguments[position], domain, name);
  });
  return evaluate_element(distribution, aspect, arguments.data());
}

}  // namespace stanc
