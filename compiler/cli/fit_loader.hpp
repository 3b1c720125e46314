// The options and steps that every command which reads draws has in common.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/loo.hpp"
#include "cli/run_options.hpp"
#include "io/stan_csv.hpp"

namespace stanc {

class FitLoader {
 public:
  /// FIT and --threads, followed by `others`.
  std::vector<Option> options(std::vector<Option> others = {},
                              std::string help = "An output folder, or Stan CSV files with a chain each");

  const std::vector<std::string>& paths() const { return paths_; }
  int threads() const;

  /// The files show their progress if they are large. Pass them to show_warnings() after reading.
  FitFiles open() const { return open(paths_); }
  FitFiles open(std::span<const std::string> paths) const;
  static void show_warnings(const FitFiles& files);

 private:
  std::vector<std::string> paths_;
  std::optional<int> threads_;
};

/// The columns of the named variable. Without a name, those of the customary one: none if the fit lacks it,
/// or has only a total in it.
std::vector<std::size_t> written_log_likelihood(std::span<const std::string> columns,
                                                const std::string& variable);
Option log_likelihood_option(std::string* variable);

}  // namespace stanc
