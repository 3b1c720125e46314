// What a report says of the model: predictive checks and cross-validation.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/report/report.hpp"
#include "cli/fitted_model.hpp"

namespace stanc {

struct ModelCheckOptions {
  /// As in FactorOptions.
  std::vector<std::string> observed = {};
  /// Whether `observed` was given for another purpose too, and so need not be a variate.
  bool may_be_other_data = false;
  /// Variables of the program, which take the place of what would be derived.
  std::string predictive = {};
  std::string log_likelihood = {};
  /// What `predictive` replicates, unless the data are lost.
  std::optional<DataSeries> replicated = {};
};

/// Sets the report's checks and loo. What cannot be derived becomes one of its omissions; only a mistake in
/// the options throws.
void add_model_checks(FittedModel& model, FitFiles& files, const ModelCheckOptions& options,
                      ReportOptions& report);

}  // namespace stanc
