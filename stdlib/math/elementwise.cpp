#include "math/elementwise.hpp"

#include <array>
#include <climits>

#include <fmt/format.h>

#include "graph/checks.hpp"
#include "math/element_loops.hpp"

namespace stanc {

Value Elementwise::operator()(const Call& call) const {
  Value result(call.result_type.kind, broadcast_shape(call));
  const std::size_t arity = call.size();
  std::array<Reals, kMaxArity> sources;
  for (std::size_t k = 0; k < arity; ++k) sources[k] = call[k].reals();
  map_elements(function, std::span(sources).first(arity), result.mutable_reals());
  return result;
}

void check_same_shape(const Shape& a, const Shape& b) {
  if (a == b) return;
  throw EvaluationError(
      fmt::format("the sizes must match, but are {} and {}", fmt::join(a, " x "), fmt::join(b, " x ")));
}

Shape broadcast_shape(const Call& call) {
  Shape shape;
  for (const Value& argument : call.arguments) {
    if (argument.shape().rank() == 0) continue;
    // An empty array has no elements whose sizes could differ.
    const bool both_empty = argument.array_rank() > 0 && argument.size() == 0 && shape[0] == 0;
    if (shape.rank() == 0) {
      shape = argument.shape();
    } else if (!both_empty) {
      check_same_shape(shape, argument.shape());
    }
  }
  return shape;
}

void add_elementwise(Registry& registry, const char* name, std::string_view pattern,
                     ScalarFunction function) {
  registry.add(name, pattern, Elementwise{function}, function);
}

void reject_if(Real condition, std::string_view what, Real x, std::string_view expected) {
  if (!require(logical_not(condition)))
    throw Rejection(fmt::format("{} is {}, but must be {}", what, to_string(x), expected));
}

Real checked_int(Real x) {
  if (x.constant() < INT_MIN || x.constant() > INT_MAX)
    throw EvaluationError(fmt::format("the result, {}, is too large for an int; use reals", to_string(x)));
  return x;
}

}  // namespace stanc
