// Turns the missing cells of data into parameters.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/data_set.hpp"
#include "types/checked_program.hpp"

namespace stanc {

struct ProgramWithData {
  std::shared_ptr<const checked::Program> program;
  DataSet data;
};

/// For compile(): the data with placeholders, and a program that has checked::Imputation for each of the
/// variables that has gaps. `seed` is that of transformed data. Throws EvaluationError and
/// std::invalid_argument.
ProgramWithData impute(ProgramWithData given, std::span<const std::string> variables, std::uint64_t seed);

/// What becomes of each variable's gaps, in a sentence.
std::vector<std::string> describe_imputations(const checked::Program& program);

}  // namespace stanc
