// bin/stansummary: our summary, under CmdStan's options and column names.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include <fmt/format.h>

#include "analysis/summary.hpp"
#include "cli/cmdstan/tools.hpp"
#include "cli/fit_loader.hpp"
#include "io/numbers.hpp"
#include "io/text.hpp"
#include "parallel/threads.hpp"

namespace stanc::cmdstan {
namespace {

constexpr std::string_view kUsage = R"(mini-stanc in the place of stansummary.
Usage: stansummary [OPTIONS] FILE.csv...

  -p, --percentiles=LIST    By default 5,50,95
  -s, --sig_figs=N          By default 2
  -i, --include_param=NAME  Show only this variable or element; may be repeated
  -c, --csv_filename=FILE   Also write the table to this file
)";

struct Request {
  std::vector<std::string> paths;
  std::vector<double> probabilities = {0.05, 0.5, 0.95};
  int digits = 2;
  std::vector<std::string> variables;
  std::string csv_path;
};

double number_within(std::string text, const std::string& option, double low, double high) {
  std::erase(text, ' ');
  const double number = parse_number(text).value_or(NAN);
  if (number >= low && number <= high) return number;
  throw std::invalid_argument(fmt::format("{} must be from {} to {}, but is '{}'", option, low, high, text));
}

Request read_request(Words words) {
  Request request;
  for (OptionReader option(words); option.next();) {
    const std::string& name = option.name();
    if (name.empty()) {
      request.paths.push_back(option.value());
    } else if (name == "--percentiles" || name == "-p") {
      request.probabilities.clear();
      for (const std::string& item : split(option.value(), ","))
        request.probabilities.push_back(number_within(item, name, 0, 100) / 100);
    } else if (name == "--sig_figs" || name == "-s") {
      request.digits = static_cast<int>(number_within(option.value(), name, 1, 18));
    } else if (name == "--include_param" || name == "-i") {
      request.variables.push_back(option.value());
    } else if (name == "--csv_filename" || name == "-c") {
      request.csv_path = option.value();
    } else {
      throw std::invalid_argument(fmt::format("mini-stanc cannot honour the stansummary option {}", name));
    }
  }
  if (request.paths.empty())
    throw std::invalid_argument("name some Stan CSV files; --help lists the options");
  return request;
}

/// Every column, with each variable's last index fastest.
std::vector<std::size_t> in_display_order(const std::vector<std::string>& names) {
  // The variable's first column, and then the indices.
  std::vector<std::vector<std::size_t>> keys(names.size());
  for (std::size_t k = 0; k < names.size(); ++k) {
    const std::string_view variable = variable_of(names[k]);
    keys[k] = {k > 0 && variable == variable_of(names[k - 1]) ? keys[k - 1].front() : k};
    for (std::size_t at = variable.size(); at < names[k].size(); at = names[k].find_first_of(".:", at + 1)) {
      keys[k].push_back(std::strtoul(&names[k][at + 1], nullptr, 10));
    }
  }
  std::vector<std::size_t> columns(names.size());
  std::iota(columns.begin(), columns.end(), 0);
  std::ranges::stable_sort(
      columns, {}, [&](std::size_t column) -> const auto& { return keys[column]; });
  return columns;
}

/// Over all chains; NaN if a file does not say.
double sampling_seconds(FitFiles& files) {
  double seconds = 0;
  for (const Chain& chain : files.read({}).chains) {
    const auto found = chain.settings.find("sampling_seconds");
    seconds += found == chain.settings.end() ? NAN : parse_number(found->second).value_or(NAN);
  }
  return seconds;
}

std::vector<TableRow> tabulate(const Summary& summary, double seconds, int digits) {
  TableRow heading = {"name", "Mean", "MCSE", "StdDev", "MAD"};
  for (const double probability : summary.probabilities)
    heading.push_back(fmt::format("{:g}%", 100 * probability));
  heading.insert(heading.end(), {"ESS_bulk", "ESS_tail", "ESS_bulk/s", "R_hat"});
  std::vector<TableRow> rows = {heading};
  for (const VariableSummary& variable : summary.variables) {
    std::vector<double> values = {variable.mean, variable.mcse, variable.sd, variable.mad};
    values.insert(values.end(), variable.quantiles.begin(), variable.quantiles.end());
    values.insert(values.end(),
                  {variable.ess_bulk, variable.ess_tail, variable.ess_bulk / seconds, variable.rhat});
    TableRow& row = rows.emplace_back(TableRow{display_name(variable.column)});
    for (const double value : values) {
      // A whole part stays whole, as in 3900 rather than 3.9e+03.
      const bool is_large = std::abs(value) >= std::pow(10, digits - 1) && std::abs(value) < 1e9;
      row.push_back(std::isnan(value) ? "nan"
                    : is_large        ? fmt::format("{:.0f}", value)
                                      : fmt::format("{:#.{}g}", value, digits));
    }
  }
  return rows;
}

}  // namespace

int run_stansummary(Words words) {
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    fmt::print("{}", kUsage);
    return 0;
  }
  const Request request = read_request(words);
  FitFiles files(request.paths, available_threads());
  for (const std::string& path : files.paths()) check_apart(request.csv_path, path);
  const std::vector<std::size_t> columns = request.variables.empty()
                                               ? in_display_order(files.columns())
                                               : select_columns(files.columns(), request.variables);
  const Summary summary = summarise(files, columns, {request.probabilities, available_threads()});
  std::vector<TableRow> rows = tabulate(summary, sampling_seconds(files), request.digits);
  FitLoader::show_warnings(files);
  fmt::print("{} of {}.\n\n{}", count_of(summary.chains, "chain"), count_of(summary.draws_per_chain, "draw"),
             align_table(rows));
  if (request.csv_path.empty()) return 0;
  std::string csv;
  for (TableRow& row : rows) {
    if (!csv.empty()) row.front() = csv_text(row.front());
    csv += fmt::format("{}\n", fmt::join(row, ","));
  }
  write_file(request.csv_path, csv);
  return 0;
}

}  // namespace stanc::cmdstan
