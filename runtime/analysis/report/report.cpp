#include "analysis/report/report.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include <stdexcept>

#include <fmt/format.h>

#include "analysis/pareto_smoothing.hpp"
#include "analysis/report/assets.hpp"
#include "analysis/report/page.hpp"
#include "analysis/report/sections.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

using namespace report;

// These keep the page small and quick, whatever the size of the fit.
constexpr std::size_t kChosenByDefault = 60;
constexpr std::size_t kChosenWorst = 20;
constexpr std::size_t kMostChosen = 300;
constexpr std::size_t kMostPoints = 2000;
constexpr std::size_t kMostRowsInFull = 10'000;

std::vector<std::size_t> columns_of(const FitFiles& files, const std::string& variable) {
  return select_columns(files.columns(), std::span(&variable, 1));
}

void require_same_size(const std::string& variable, std::size_t size, const DataSeries& data) {
  if (size == data.values.size()) return;
  throw std::invalid_argument(fmt::format("{} has {}, but {} has {}", variable, count_of(size, "element"),
                                          data.name, data.values.size()));
}

/// As VariableSummary::statistics(), with only the digits that matter.
std::string short_row(const VariableSummary& variable) {
  const auto location = [&](double value) { return number(value, resolving_digits(value, variable.sd)); };
  std::vector<std::string> cells = {location(variable.mean), number(variable.mcse, 2),
                                    number(variable.sd, 3)};
  for (const double quantile : variable.quantiles) cells.push_back(location(quantile));
  cells.insert(cells.end(), {number(std::floor(variable.ess_bulk)), number(std::floor(variable.ess_tail)),
                             number(variable.rhat, 5)});
  return list(cells);
}

std::string summary_json(const Summary& summary) {
  std::vector<std::string> names;
  std::vector<std::string> rows, remarks;
  for (const VariableSummary& variable : summary.variables) {
    if (!variable.label.empty() || !variable.categories.empty())
      remarks.push_back(list(std::vector{fmt::to_string(names.size()), json_text(variable.name()),
                                         json_text(variable.describe_categories())}));
    names.push_back(display_name(variable.column));
    rows.push_back(summary.variables.size() > kMostRowsInFull ? short_row(variable)
                                                              : numbers(variable.statistics()));
  }
  return object({{"names", texts(names)}, {"rows", list(rows)}, {"remarks", list(remarks)}});
}

/// The columns that keep the most draws: first those asked for, and then those in doubt.
std::vector<std::size_t> chosen_columns(const FitFiles& files, std::span<const std::size_t> summarised,
                                        const Summary& summary, std::span<const Finding> findings,
                                        std::span<const std::string> variables) {
  std::vector<std::size_t> columns = abridge(files.columns(), select_columns(files.columns(), variables),
                                             variables.empty() ? kChosenByDefault : kMostChosen);
  const auto add = [&](std::size_t column) {
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  };
  std::set<std::string> named;
  for (const Finding& finding : findings) named.insert(finding.variables.begin(), finding.variables.end());
  std::vector<std::pair<double, std::size_t>> by_rhat;
  for (std::size_t k = 0; k < summarised.size(); ++k) {
    const VariableSummary& variable = summary.variables[k];
    if (named.contains(display_name(variable.column))) add(summarised[k]);
    if (variable.rhat > kMaxRhat) by_rhat.emplace_back(-variable.rhat, summarised[k]);
  }
  std::ranges::sort(by_rhat);
  by_rhat.resize(std::min(by_rhat.size(), kChosenWorst));
  for (const auto& [rhat, column] : by_rhat) add(column);
  return columns;
}

std::string series_json(const DataSeries& series) {
  return object({{"name", json_text(series.name)},
                 {"size", fmt::to_string(series.values.size())},
                 {"values", numbers(series.values, stride_for(series.values.size(), kMostPoints))}});
}

/// The page finds the band's quantiles in the summary, at `rows`.
std::string ribbon_json(const FitFiles& files, std::span<const std::size_t> summarised,
                        const Ribbon& ribbon) {
  DataSeries rows{ribbon.variable, {}};
  for (const std::size_t column : columns_of(files, ribbon.variable))
    rows.values.push_back(
        static_cast<double>(std::ranges::lower_bound(summarised, column) - summarised.begin()));
  DataSeries index{"index", std::vector<double>(rows.values.size())};
  std::iota(index.values.begin(), index.values.end(), 1);
  const DataSeries& against = ribbon.against ? *ribbon.against : index;
  Members members = {{"rows", series_json(rows)}, {"against", series_json(against)}};
  const DataSeries& places = ribbon.observed_against ? *ribbon.observed_against : against;
  if (ribbon.observed && ribbon.observed->values.size() == places.values.size())
    members.insert(members.end(),
                   {{"observed", series_json(*ribbon.observed)}, {"places", series_json(places)}});
  return object(members);
}

/// Of many observations it keeps all that have a high k, and evenly spaced others.
std::string loo_json(const Loo& loo) {
  constexpr std::size_t kMostLow = 5000;
  constexpr std::size_t kMostHigh = 20'000;
  const double limit = reliable_pareto_k(loo.draws);
  const std::size_t stride = stride_for(loo.elpd.size(), kMostLow);
  const std::vector<double> p = loo.p();
  std::vector<std::string> points;
  std::size_t high = 0;
  for (std::size_t n = 0; n < loo.elpd.size(); ++n) {
    const double k = loo.pareto_k[n];
    if (k > limit ? ++high > kMostHigh : n % stride != 0) continue;
    points.push_back(fmt::format("[{},{},{},{},{}]", n + 1, json_text(loo.names[n]),
                                 std::isfinite(k) ? number(k) : json_number(k), number(loo.elpd[n]),
                                 number(p[n])));
  }
  const Total elpd = total_of(loo.elpd);
  const Total effective = total_of(p);
  return object({{"totals", numbers(std::array{elpd.estimate, elpd.se, effective.estimate, effective.se})},
                 {"hasConverged", fmt::to_string(loo.has_converged)},
                 {"limit", json_number(limit)},
                 {"observations", fmt::to_string(loo.elpd.size())},
                 {"high", fmt::to_string(high)},
                 {"points", list(points)}});
}

}  // namespace

std::vector<std::size_t> matching_columns(const FitFiles& files, const std::string& variable,
                                          const DataSeries& data) {
  std::vector<std::size_t> columns = columns_of(files, variable);
  require_same_size(variable, columns.size(), data);
  return columns;
}

void check_report_options(const FitFiles& files, const ReportOptions& options) {
  select_columns(files.columns(), options.variables);
  if (!options.ribbon) return;
  const Ribbon& ribbon = *options.ribbon;
  const std::size_t size = columns_of(files, ribbon.variable).size();
  if (is_diagnostic(ribbon.variable)) throw std::invalid_argument("a ribbon needs a variable of the model");
  if (ribbon.against) require_same_size(ribbon.variable, size, *ribbon.against);
  if (ribbon.observed && ribbon.observed_against)
    require_same_size(ribbon.observed->name, ribbon.observed->values.size(), *ribbon.observed_against);
}

std::string render_report(FitFiles& files, const ReportOptions& options) {
  check_report_options(files, options);
  const std::vector<std::size_t> summarised = select_columns(files.columns(), {});
  const Summary summary = summarise(files, summarised, {.threads = options.threads});
  std::vector<Finding> findings = diagnose(files, summary);
  Members members;
  if (options.ribbon) members.emplace_back("ribbon", ribbon_json(files, summarised, *options.ribbon));
  if (options.loo) {
    Loo loo = *options.loo;
    judge_fit(files, summary, loo);
    for (Finding& finding : check_estimates(loo)) findings.push_back(std::move(finding));
    members.emplace_back("loo", loo_json(loo));
  }
  for (const PredictiveCheck& check : options.checks) {
    if (check.should_match) findings.push_back(judge_predictions(check));
  }

  const Draws sampler = read_sampler(files);
  members.emplace_back("summary", summary_json(summary));
  members.emplace_back(
      "draws",
      draws_json(files, sampler, chosen_columns(files, summarised, summary, findings, options.variables)));
  members.insert(members.end(), {{"title", json_text(options.title)},
                                 {"source", json_text(options.source)},
                                 {"program", json_text(options.program)},
                                 {"isPrior", fmt::to_string(options.is_prior)},
                                 {"maxRhat", json_number(kMaxRhat)},
                                 {"minEss", json_number(kMinEssPerChain * summary.chains)},
                                 {"findings", findings_json(findings)},
                                 {"omissions", texts(options.omissions)},
                                 {"checks", predictive_json(options.checks)},
                                 {"sampler", sampler_json(files, sampler)}});
  return render_page(kFitSections, kFitScript, members);
}

}  // namespace stanc
