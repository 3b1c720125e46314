// Parameters whose elements stand in a point as they are.
#pragma once

#include <string>
#include <vector>

#include "eval/bound_program.hpp"

namespace stanc::eval {

Value latent_value(const BoundProgram::Output& parameter, Reals point);

/// For each int in a point. Where a bound depends on other ints, these hold all that it may allow.
std::vector<discrete::IntBounds> find_int_bounds(const BoundProgram& program);

/// Throws EvaluationError if the value is of ints, and an element is not whole.
void check_ints(const Value& value, const std::string& name);

}  // namespace stanc::eval
