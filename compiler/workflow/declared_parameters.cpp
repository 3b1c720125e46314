#include "workflow/declared_parameters.hpp"

#include <algorithm>
#include <cmath>

#include "eval/bound_program.hpp"
#include "eval/usage.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

/// A bound may have the shape of the value's trailing dimensions.
double bound_at(const std::optional<Value>& bound, std::size_t element, double none) {
  return bound ? bound->reals()[element % bound->reals().size()].constant() : none;
}

}  // namespace

double DeclaredParameter::lowest(std::size_t element) const { return bound_at(lower, element, -kInfinity); }
double DeclaredParameter::highest(std::size_t element) const { return bound_at(upper, element, kInfinity); }

bool DeclaredParameter::is_elementwise() const {
  using enum ConstraintKind;
  return (constraint == None || constraint == Bounds || constraint == Affine) && value.kind() != Kind::Tuple;
}

std::vector<DeclaredParameter> declared_parameters(const factors::Factors& factors) {
  const eval::BoundProgram& bound = factors.model.bound();
  const checked::Program& program = bound.program();
  const ImmediateScope scope({});
  eval::Frame frame = bound.constants();
  eval::Interpreter interpreter(program, frame);
  const auto evaluate = [&](const checked::ExpressionPtr& expression) -> std::optional<Value> {
    if (!expression) return std::nullopt;
    const bool varies =
        std::ranges::any_of(eval::usage_of(program, *expression).accesses, [&](const eval::Access& access) {
          return program.globals[access.slot].origin == checked::Origin::Parameters;
        });
    return varies ? Value(Real(NAN)) : interpreter.evaluate(*expression);
  };
  std::vector<DeclaredParameter> parameters;
  std::size_t coordinate = 0;
  for (const Value& value : factors.trace.parameters) {
    const eval::BoundProgram::Output& output = bound.outputs()[parameters.size()];
    const checked::SizedType& type = output.declaration->type;
    parameters.push_back({output.variable->name, output.statement->id, type.constraint, value, coordinate,
                          output.coordinates, evaluate(type.lower), evaluate(type.upper)});
    coordinate += output.coordinates;
  }
  return parameters;
}

}  // namespace stanc
