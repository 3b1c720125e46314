// A Stan expression, evaluated at each draw of a fit.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/data_set.hpp"
#include "io/stan_csv.hpp"
#include "types/checked_program.hpp"

namespace stanc {

/// What is known of a fit beyond its columns.
struct ExpressionScope {
  /// Gives the variables' types. If it is null, one index means a vector, two a matrix, and more an array of
  /// matrices.
  const checked::Program* program = nullptr;
  /// Called only if the expression names a variable of that program's data block.
  std::function<DataSet()> data = {};
  /// The variables or elements that the run was told to save, if it was.
  std::vector<std::string> saved = {};
};

/// The columns are named after the text: "a - b", or "(a - b)[2]". Throws std::invalid_argument for a mistake
/// in it, and EvaluationError if it fails at a draw or changes its size.
Draws evaluate_at_draws(const std::string& text, FitFiles& files, const ExpressionScope& scope, int threads);

}  // namespace stanc
