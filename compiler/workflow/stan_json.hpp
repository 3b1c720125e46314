// A program's variables as Stan JSON, which --data and --init read.
#pragma once

#include <string>

#include "eval/compile.hpp"

namespace stanc {

/// The variables of the data block. Throws as compile() does if they do not meet their declarations.
std::string data_json(const checked::Program& program, const DataSet& data);
/// The parameters, from their columns in Stan CSV.
std::string parameters_json(const CompiledModel& model, Doubles columns);

}  // namespace stanc
