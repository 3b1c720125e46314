// Finds the statement that is to blame for a point without a usable density.
#pragma once

#include <string>

#include "eval/bound_program.hpp"

namespace stanc::eval {

/// "file:line:column: ..." for the first failure or increment that is not finite, or else for a statement
/// whose gradient is not finite. A failure that every point would meet comes first, and ends in kDataFault.
std::string diagnose(const BoundProgram& program, Doubles point);

/// Whether a recorded log density is minus infinity or NaN at every point, by its constants alone.
bool rejects_every_point(const Recording& log_density);

}  // namespace stanc::eval
