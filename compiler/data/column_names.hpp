// Finds the columns of a table that a variable is spread over, or that spell its name otherwise.
#pragma once

#include "io/data_set.hpp"
#include "types/checked_program.hpp"

namespace stanc {

/// Adds the variables of the data block that `data` lacks but has such columns for. Throws EvaluationError if
/// it is not clear which.
void gather_columns(const checked::Program& program, DataSet& data);

}  // namespace stanc
