#include "graph/checks.hpp"

#include <cmath>

#include <fmt/format.h>

#include "graph/adjoint_stack.hpp"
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

}  // namespace

bool contains(Domain domain, double x) {
  if (std::isnan(x)) return domain == Domain::Any;
  return !((demands(domain, Domain::BelowInfinity) && x == INFINITY) ||
           (demands(domain, Domain::AboveMinusInfinity) && x == -INFINITY) ||
           (demands(domain, Domain::NonNegative) && x < 0) || (demands(domain, Domain::NonZero) && x == 0) ||
           (demands(domain, Domain::AtMostOne) && x > 1));
}

void check(Real x, Domain domain, std::string_view what) {
  if (!holds(x, domain)) reject(what, decide(x), domain);
}

void check(Reals values, Domain domain, std::string_view what) {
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
  if (!is_tracing()) throw NeedsValue();
  current_recorder->decisions.push_back(x);
  return current_recorder->tracer->value(x);
}

std::string to_string(Real x) {
  if (!x.is_constant() && current_recorder != nullptr) return "?";
  return std::isnan(decide(x)) ? "nan" : fmt::format("{}", decide(x));
}

}  // namespace stanc
