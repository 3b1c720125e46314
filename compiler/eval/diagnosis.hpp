// Finds the statement that is to blame for a point without a usable density.
#pragma once

#include <string>

#include "eval/bound_program.hpp"

namespace stanc::eval {

/// "file:line:column: ..." for the first failure or increment that is not finite, or else for a statement
/// whose gradient is not finite.
std::string diagnose(const BoundProgram& program, Doubles point);

}  // namespace stanc::eval
