// One self-contained HTML page about a fit. This side chooses and reduces the numbers; page.js draws them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/loo.hpp"
#include "io/stan_csv.hpp"

namespace stanc {

/// A data variable, with its elements in the order of Stan CSV columns.
struct DataSeries {
  std::string name;
  std::vector<double> values;
};

struct ReportOptions {
  std::string title = {};
  /// The variables whose draws are plotted; by default the first elements of each, and those that mix worst.
  std::vector<std::string> variables = {};
  std::optional<DataSeries> observed = {};
  /// A variable that replicates `observed`.
  std::string predictive = {};
  /// A variable to draw as a band against a data variable, or against its own index.
  std::string ribbon = {};
  std::optional<DataSeries> against = {};
  std::optional<Loo> loo = {};
  /// The program's text, if it should be shown.
  std::string program = {};
  int threads = 1;
};

/// Throws std::invalid_argument for a variable that is unknown, or whose size does not fit its data.
std::string render_report(FitFiles& files, const ReportOptions& options);
/// Whether the file is such a page, and so may be replaced.
bool is_report(const std::string& path);

}  // namespace stanc
