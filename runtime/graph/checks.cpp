#include "graph/checks.hpp"

#include <cfloat>
#include <cmath>

#include <fmt/format.h>

#include "graph/adjoint_stack.hpp"
#include "graph/bulk.hpp"
#include "graph/plain_evaluator.hpp"
#include "graph/recorder.hpp"

namespace stanc {
namespace {

std::string_view requirement(Domain domain) {
  switch (domain) {
    case Domain::NotNan:
      return "must not be NaN";
    case Domain::BelowInfinity:
      return "must be less than infinity";
    case Domain::AboveMinusInfinity:
      return "must be greater than minus infinity";
    case Domain::NonNegative:
      return "must not be negative";
    case Domain::NonZero:
      return "must not be zero";
    case Domain::AtMostOne:
      return "must be at most 1";
    case Domain::Finite:
      return "must be finite";
    case Domain::Positive:
      return "must be positive";
    case Domain::NonNegativeFinite:
      return "must be finite and not negative";
    case Domain::PositiveFinite:
      return "must be positive and finite";
    case Domain::Probability:
      return "must be between 0 and 1";
    default:
      return demands(domain, Domain::AtMostOne) ? "must be above 0 and at most 1"
                                                : "must be finite and not zero";
  }
}

[[noreturn]] void reject(std::string_view what, double x, Domain domain) {
  throw Rejection(fmt::format("{} is {}, but {}", what, to_string(x), requirement(domain)));
}

/// Attaches the check to a node. False if the node is being traced and fails it now.
bool record_check(Real x, Domain domain) {
  if (current_recorder == nullptr) return contains(domain, current_stack->value(x));
  Graph& graph = current_recorder->graph;
  PlainEvaluator* const tracer = current_recorder->tracer;
  constexpr double kInEveryDomain = 0.5;
  const Real checked = select(current_recorder->guard, x, kInEveryDomain);
  if (checked.is_constant()) return true;
  graph[checked.node()].checks = graph[checked.node()].checks | domain;
  return tracer == nullptr || contains(domain, tracer->value(checked));
}

bool holds(Real x, Domain domain) {
  return x.is_constant() ? contains(domain, x.constant()) : record_check(x, domain);
}

/// The test of a domain other than Any, without branches. Like NaN, every node fails it.
auto test_of(Domain domain) {
  const double lowest = demands(domain, Domain::NonNegative)          ? 0
                        : demands(domain, Domain::AboveMinusInfinity) ? -DBL_MAX
                                                                      : -HUGE_VAL;
  const double highest = demands(domain, Domain::AtMostOne)       ? 1
                         : demands(domain, Domain::BelowInfinity) ? DBL_MAX
                                                                  : HUGE_VAL;
  const double excluded = demands(domain, Domain::NonZero) ? 0 : NAN;
  return [=](double x) { return (int{x >= lowest} & int{x <= highest} & int{x != excluded}) != 0; };
}

}  // namespace

bool contains(Domain domain, double x) { return domain == Domain::Any || test_of(domain)(x); }

void check(Real x, Domain domain, std::string_view what) {
  if (!holds(x, domain)) reject(what, decide(x), domain);
}

void check(Reals values, Domain domain, std::string_view what) {
  if (bulk::all_of(as_doubles(values), test_of(domain))) return;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (holds(values[i], domain)) continue;
    if (values.size() == 1) reject(what, decide(values[i]), domain);
    reject(fmt::format("{}[{}]", what, i + 1), decide(values[i]), domain);
  }
}

bool require(Real condition) { return holds(condition, Domain::NonZero); }

double decide(Real x) {
  if (x.is_constant()) return x.constant();
  if (current_recorder == nullptr) return current_stack->value(x);
  if (current_recorder->resolve) {
    if (const Real known = current_recorder->resolve(x); known.is_constant()) return known.constant();
  }
  if (!is_tracing()) throw NeedsValue();
  current_recorder->decisions.push_back(x);
  return current_recorder->tracer->value(x);
}

std::string to_string(Real x) {
  if (!x.is_constant() && current_recorder != nullptr) return "?";
  return std::isnan(decide(x)) ? "nan" : fmt::format("{}", decide(x));
}

}  // namespace stanc
