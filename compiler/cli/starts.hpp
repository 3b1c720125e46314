// What one argument of --init gives each chain.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "eval/compile.hpp"
#include "inference/initialisation.hpp"
#include "io/draws.hpp"
#include "workflow/column_variables.hpp"

namespace stanc {

class Starts {
 public:
  /// The argument is an earlier fit, or as for read_init(). It says which parameters such a fit lacks. Make
  /// it before the model's save_only().
  Starts(const std::string& argument, const CompiledModel& model);

  /// From a fit, each number gets another draw, for as long as they last. Chains count from 1.
  InitSettings for_chain(int id) const;

 private:
  void read_fit(const std::string& path);
  /// All parameter columns, with those of the draw moved to where they meet their constraints exactly.
  std::vector<double> columns_at(Doubles draw, double rounding) const;

  const CompiledModel& model_;
  InitSettings common_;
  /// The model's parameter columns, and how a point gives them.
  std::vector<std::string> columns_;
  std::optional<Recording> constraining_;
  /// The parameters that the fit has, and their finite draws.
  std::vector<ColumnVariable> found_;
  Draws draws_;
};

}  // namespace stanc
