// One self-contained HTML page about a fit. This side chooses and reduces the numbers, and the scripts in
// page/ draw them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/loo.hpp"
#include "analysis/predictive_check.hpp"
#include "io/stan_csv.hpp"

namespace stanc {

/// A data variable, with its elements in the order of Stan CSV columns.
struct DataSeries {
  std::string name;
  std::vector<double> values;
};

/// A variable to draw as a band against a data variable, or against its own index.
struct Ribbon {
  std::string variable;
  std::optional<DataSeries> against = {};
  /// Points to draw with it, and where they lie. By default they lie where the band's elements do.
  std::optional<DataSeries> observed = {};
  std::optional<DataSeries> observed_against = {};
};

struct ReportOptions {
  std::string title = {};
  /// Where the draws are.
  std::string source = {};
  /// The variables that keep the most draws; by default the first elements of each. Those that mix worst or
  /// that a finding names do so too.
  std::vector<std::string> variables = {};
  std::optional<Ribbon> ribbon = {};
  std::vector<PredictiveCheck> checks = {};
  /// Whether the draws are from the prior alone.
  bool is_prior = false;
  std::optional<Loo> loo = {};
  /// What the page lacks: why, and what to do about it.
  std::vector<std::string> omissions = {};
  /// The program's text, if it should be shown.
  std::string program = {};
  int threads = 1;
};

/// Throws std::invalid_argument for a variable that is unknown, or whose size does not fit its data.
void check_report_options(const FitFiles& files, const ReportOptions& options);
/// It checks the options first.
std::string render_report(FitFiles& files, const ReportOptions& options);
/// Throws FileError if a page that is written there would replace anything but an earlier one.
void check_place_for_page(const std::string& path);

/// The columns of a variable that must have an element for each of `data`, or it throws
/// std::invalid_argument.
std::vector<std::size_t> matching_columns(const FitFiles& files, const std::string& variable,
                                          const DataSeries& data);

}  // namespace stanc
