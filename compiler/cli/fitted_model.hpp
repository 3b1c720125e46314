// The program and data that a fit remembers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/fit_origin.hpp"
#include "eval/compile.hpp"
#include "io/data_set.hpp"
#include "io/stan_csv.hpp"
#include "workflow/posterior_points.hpp"

namespace stanc {

/// Whatever it throws says which option to give.
class FittedModel {
 public:
  /// `others`, followed by --model, --data, --set and --include-path.
  std::vector<Option> options(std::vector<Option> others = {});
  /// That of --model, or empty.
  const std::string& given_path() const { return path_; }
  bool has_data_options() const { return !given_.paths.empty() || !given_.assignments.empty(); }

  /// The model that gave the draws, valid until the next call. Where no hash vouches for the program and the
  /// data, it holds their log density against the fit's.
  const CompiledModel& load(const FitFiles& files);
  /// After load(). Chains are cut to the shortest.
  PosteriorPoints points(FitFiles& files) const;

  /// That of --model, or else the fit's. Its `sources` have the text.
  std::shared_ptr<const checked::Program> program(const FitFiles& files) const;
  /// The same, or null if there is no --model and the fit's cannot be found.
  std::shared_ptr<const checked::Program> program_if_known(const FitFiles& files) const;
  /// The data that were fitted, from --data and --set or from where they were, as the program reads them.
  DataSet data(const FitFiles& files) const;
  /// Takes --data and --set for new data. The fit's own --set fills in what they lack, and without --data so
  /// do the fitted data, which are looked for unless they are given.
  DataSet new_data(const FitFiles& files, const std::optional<DataSet>& fitted = {}) const;
  /// The data that were fitted, from `given` or from where they were, as their files have them.
  static DataSet find_data(const FitFiles& files, const DataSource& given);

 private:
  /// With the fit's codings, if the program is known.
  DataSet matched(const FitFiles& files, DataSet data) const;

  std::string path_;
  DataSource given_;
  std::vector<std::string> include_paths_;
  std::unique_ptr<CompiledModel> model_;
};

/// --observed NAME, repeatable or with commas. Pass the names through split_variables().
Option observed_option(std::vector<std::string>* names);

}  // namespace stanc
