// From the parameters of a draw, as a file rounds them, to a point.
#pragma once

#include "eval/bound_program.hpp"

namespace stanc::eval {

/// As CompiledModel::unconstrain_draw().
bool unconstrain_draw(const BoundProgram& program, Doubles columns, double rounding, MutableDoubles point);

}  // namespace stanc::eval
