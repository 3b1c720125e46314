// The draws of an earlier fit, as points of a model.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "eval/compile.hpp"
#include "io/stan_csv.hpp"

namespace stanc {

/// Call it before save_only().
std::vector<std::string> parameter_columns(const Model& model);
/// Where the files hold each of those columns. Throws if a parameter is missing or has another shape.
std::vector<std::size_t> locate_parameters(const FitFiles& files, const std::vector<std::string>& parameters);
/// The largest relative error of a number in the chain's file.
double relative_rounding(const Chain& chain);

class FittedPoints {
 public:
  /// All counts saved warmup, and the mean of a variational fit, as draws.
  enum class Rows : bool { Draws, All };

  /// Reads these columns and shows the files' warnings, and one if they have too few digits. Throws if a
  /// parameter is missing or has another shape.
  FittedPoints(FitFiles& files, const std::vector<std::string>& parameters, Rows rows = Rows::Draws);

  const Draws& draws() const { return draws_; }
  /// Gives all of a model's parameter columns, from those that were read.
  using Expander = std::function<std::vector<double>(Doubles)>;
  /// Unconstrains each row of a chain. Both count from 0. It warns if rounding had put any outside the
  /// constraints.
  void visit(const CompiledModel& model, std::size_t chain,
             const std::function<void(std::size_t row, Doubles point)>& visitor,
             const Expander& expand = {}) const;

 private:
  Draws draws_;
  std::size_t parameter_count_;
};

}  // namespace stanc
