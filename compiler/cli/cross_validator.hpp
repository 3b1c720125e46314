// The options and steps that loo and compare have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/loo.hpp"
#include "cli/fitted_model.hpp"
#include "workflow/cross_validation.hpp"

namespace stanc {

class CrossValidator {
 public:
  /// Those that say what to leave out and how, followed by `others`.
  std::vector<Option> options(std::vector<Option> others = {});

  /// From the program's own log_lik if it has one and the options allow, and otherwise from its model block.
  /// It also judges the fit. With `matrix_path`, it writes the derived terms to that new file, or gives them
  /// to the Caller.
  Loo run(FitFiles& files, int threads, const std::string& matrix_path = {});

  /// Gives a Loo from log_lik the values of its observations, if it has the terms of the model block.
  void identify_observations(FitFiles& files, Loo& loo);

  /// The options that compare also needs for evidence.
  FittedModel& model() { return model_; }
  const std::vector<std::string>& observed() const { return observed_; }
  std::optional<std::uint32_t> seed() const { return seed_; }
  /// Whether any of the others is given.
  bool has_own_options() const {
    return !variable_.empty() || matches_ || never_matches_ || refits_ || folds_ || !group_.empty();
  }

 private:
  /// The factors and the points, with the Pointwise that refers to them.
  struct Derivation;

  void check_options(bool writes_matrix) const;
  CrossValidationSettings settings(FitFiles& files, int threads) const;
  Grouping grouping(const FitFiles& files) const;
  Loo derive(FitFiles& files, const CrossValidationSettings& settings, const std::string& matrix_path);
  void mend_written(FitFiles& files, Loo& loo, const CrossValidationSettings& settings);
  std::vector<std::size_t> written_columns(const FitFiles& files) const;

  FittedModel model_;
  std::string variable_;
  std::vector<std::string> observed_;
  bool matches_ = false;
  bool never_matches_ = false;
  bool refits_ = false;
  std::optional<int> folds_;
  std::string group_;
  std::optional<std::uint32_t> seed_;
};

/// On standard error, if the named fit has problems.
void warn_of_fit(const Loo& loo, std::string_view name);
/// The same for its estimates. `consequence` follows each.
void warn_of_estimates(const Loo& loo, std::string_view name, std::string_view consequence = {});

}  // namespace stanc
