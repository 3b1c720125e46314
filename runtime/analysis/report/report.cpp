#include "analysis/report/report.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <limits>
#include <numeric>
#include <stdexcept>

#include <fmt/format.h>

#include "analysis/columns.hpp"
#include "analysis/pareto_smoothing.hpp"
#include "analysis/report/assets.hpp"
#include "io/numbers.hpp"
#include "io/stan_csv_reader.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

// These keep the page small and quick, whatever the size of the fit.
constexpr std::size_t kPlottedByDefault = 40;
constexpr std::size_t kPlottedWorst = 8;
constexpr std::size_t kMostPlotted = 300;
constexpr std::size_t kMostDraws = 4000;
constexpr std::size_t kMostPoints = 2000;
constexpr std::size_t kReplicates = 40;

using Members = std::vector<std::pair<std::string_view, std::string>>;

std::string object(const Members& members) {
  std::string json = "{";
  for (const auto& [name, value] : members)
    json += fmt::format("{}\"{}\":{}", json.size() > 1 ? "," : "", name, value);
  return json + '}';
}

std::string list(const std::vector<std::string>& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

/// Every `stride`th value, with null for what cannot be plotted.
std::string numbers(std::span<const double> values, std::size_t stride = 1) {
  std::string json = "[";
  std::array<char, kNumberRoom> text;
  for (std::size_t k = 0; k < values.size(); k += stride) {
    if (k > 0) json += ',';
    if (std::isfinite(values[k])) {
      json.append(text.data(), write_number(text.data(), values[k], StanCsvWriter::kDefaultDigits));
    } else {
      json += "null";
    }
  }
  return json + ']';
}

/// The smallest step that leaves at most `most` of `count`.
std::size_t stride_for(std::size_t count, std::size_t most) {
  return std::max<std::size_t>(1, (count + most - 1) / most);
}

std::vector<std::size_t> columns_of(const FitFiles& files, const std::string& variable) {
  return select_columns(files.columns(), std::span(&variable, 1));
}

void require_same_size(const std::string& variable, std::size_t size, const DataSeries& data) {
  if (size == data.values.size()) return;
  throw std::invalid_argument(fmt::format("{} has {}, but {} has {}", variable, count_of(size, "element"),
                                          data.name, data.values.size()));
}

/// A row for each variable: mean, MCSE, sd, five quantiles, bulk and tail ESS, R-hat.
std::string summary_json(const Summary& summary) {
  std::vector<std::string> names;
  std::vector<std::string> rows;
  for (const VariableSummary& variable : summary.variables) {
    names.push_back(json_text(display_name(variable.column)));
    rows.push_back(numbers(variable.statistics()));
  }
  return object({{"names", list(names)}, {"rows", list(rows)}});
}

std::vector<std::size_t> plotted_columns(const FitFiles& files, std::span<const std::size_t> summarised,
                                         const Summary& summary, std::span<const std::string> variables) {
  if (!variables.empty())
    return abridge(files.columns(), select_columns(files.columns(), variables), kMostPlotted);
  std::vector<std::size_t> columns = abridge(files.columns(), summarised, kPlottedByDefault);
  std::vector<std::pair<double, std::size_t>> by_rhat;
  for (std::size_t k = 0; k < summarised.size(); ++k) {
    if (summary.variables[k].rhat > kMaxRhat) by_rhat.emplace_back(-summary.variables[k].rhat, summarised[k]);
  }
  std::ranges::sort(by_rhat);
  by_rhat.resize(std::min(by_rhat.size(), kPlottedWorst));
  for (const auto& [rhat, column] : by_rhat) {
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  return columns;
}

/// Evenly thinned draws. Divergent draws are listed apart, so that thinning does not hide them.
std::string draws_json(FitFiles& files, std::vector<std::size_t> columns) {
  const std::size_t plotted = columns.size();
  const auto flag = std::ranges::find(files.columns(), "divergent__");
  const auto flag_column = static_cast<std::size_t>(flag - files.columns().begin());
  if (flag != files.columns().end() && std::ranges::count(columns, flag_column) == 0)
    columns.push_back(flag_column);
  const Draws draws = files.read(columns);
  const std::size_t rows = draws.common_rows();
  const std::size_t stride = stride_for(rows * draws.chains.size(), kMostDraws);
  std::vector<std::size_t> divergent;
  if (const auto column = draws.find("divergent__")) divergent = divergent_draws(draws, *column);
  const std::size_t divergent_stride = stride_for(divergent.size(), kMostPoints);

  std::vector<std::string> variables;
  for (std::size_t column = 0; column < plotted; ++column) {
    const std::vector<double> values = draws.column(column);
    std::vector<std::string> chains;
    for (std::size_t start = 0; start < values.size(); start += rows)
      chains.push_back(numbers(std::span(values).subspan(start, rows), stride));
    std::vector<double> at_divergences;
    for (const std::size_t draw : divergent) at_divergences.push_back(values[draw]);
    variables.push_back(object({{"name", json_text(display_name(draws.columns[column]))},
                                {"chains", list(chains)},
                                {"divergent", numbers(at_divergences, divergent_stride)}}));
  }
  std::vector<double> iterations;
  for (const std::size_t draw : divergent) iterations.push_back(static_cast<double>(draw % rows + 1));
  return object({{"stride", fmt::to_string(stride)},
                 {"variables", list(variables)},
                 {"divergentIterations", numbers(iterations, divergent_stride)}});
}

/// Step sizes and tree depths, row by row, with saved warmup first. Empty if the file lacks them.
Chain read_tuning(const std::string& path) {
  StanCsvReader reader(path);
  std::vector<std::size_t> columns;
  for (const char* name : {"stepsize__", "treedepth__"}) {
    columns.push_back(std::ranges::find(reader.columns(), name) - reader.columns().begin());
    if (columns.back() == reader.columns().size()) return {};
  }
  reader.choose(columns);
  Chain chain;
  while (reader.read_draw(chain.values, &chain.warmup)) {
  }
  return chain;
}

/// Warmup comes from the file warmup-N.csv beside chain-N.csv, or from the draws' own file.
std::string tuning_json(const FitFiles& files) {
  constexpr std::size_t kMostChains = 8;
  constexpr std::string_view kPrefix = "chain-";
  std::vector<std::string> chains;
  for (const std::filesystem::path path :
       std::span(files.paths()).first(std::min(files.paths().size(), kMostChains))) {
    Chain chain = read_tuning(path);
    if (chain.values.empty()) continue;
    const std::string name = path.filename();
    if (name.starts_with(kPrefix)) {
      const auto beside = path.parent_path() / ("warmup-" + name.substr(kPrefix.size()));
      if (std::filesystem::exists(beside)) chain.warmup = read_tuning(beside).values;
    }
    const std::size_t warmup = chain.warmup.size() / 2;
    std::vector<double> rows = std::move(chain.warmup);
    rows.insert(rows.end(), chain.values.begin(), chain.values.end());
    const std::size_t stride = stride_for(rows.size() / 2, kMostPoints);
    chains.push_back(object({{"warmup", fmt::to_string(warmup)},
                             {"stride", fmt::to_string(stride)},
                             {"stepSize", numbers(rows, 2 * stride)},
                             {"treeDepth", numbers(std::span(rows).subspan(1), 2 * stride)}}));
  }
  return list(chains);
}

/// The test statistics of one data set, updated element by element.
class TestStatistics {
 public:
  static constexpr std::array kNames = {"mean", "sd", "minimum", "maximum"};

  void add(double value) {
    const double step = value - mean_;
    mean_ += step / ++count_;
    squares_ += step * (value - mean_);
    minimum_ = std::min(minimum_, value);
    maximum_ = std::max(maximum_, value);
  }
  double operator[](std::size_t which) const {
    return std::array{mean_, std::sqrt(squares_ / (count_ - 1)), minimum_, maximum_}[which];
  }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
  double minimum_ = std::numeric_limits<double>::infinity();
  double maximum_ = -std::numeric_limits<double>::infinity();
};

std::string statistics_json(std::span<const TestStatistics> replicated, const DataSeries& observed) {
  TestStatistics actual;
  for (const double value : observed.values) actual.add(value);
  std::vector<std::string> statistics;
  for (std::size_t which = 0; which < TestStatistics::kNames.size(); ++which) {
    std::vector<double> values;
    for (const TestStatistics& replicate : replicated) values.push_back(replicate[which]);
    const auto at_least = std::ranges::count_if(values, [&](double value) { return value >= actual[which]; });
    statistics.push_back(object({{"name", json_text(TestStatistics::kNames[which])},
                                 {"observed", json_number(actual[which])},
                                 {"share", json_number(1.0 * at_least / values.size())},
                                 {"values", numbers(values, stride_for(values.size(), kMostDraws))}}));
  }
  return list(statistics);
}

std::string predictive_json(FitFiles& files, std::span<const std::size_t> columns,
                            const ReportOptions& options) {
  const std::size_t element_stride = stride_for(columns.size(), kMostPoints);
  std::vector<TestStatistics> statistics;
  std::vector<std::vector<double>> replicates;
  std::size_t element = 0;
  for_each_slab(files, columns, [&](const Draws& slab, std::span<const std::size_t> all) {
    const auto add_element = [&](std::size_t, std::span<const double> values) {
      const std::size_t draw_stride = stride_for(values.size(), kReplicates);
      statistics.resize(values.size());
      replicates.resize(stride_for(values.size(), draw_stride));
      for (std::size_t draw = 0; draw < values.size(); ++draw) statistics[draw].add(values[draw]);
      if (element++ % element_stride != 0) return;
      for (std::size_t k = 0; k < replicates.size(); ++k) replicates[k].push_back(values[k * draw_stride]);
    };
    for_each_column(slab, all, 1, [&] { return add_element; });
  });
  std::vector<std::string> texts;
  for (const std::vector<double>& replicate : replicates) texts.push_back(numbers(replicate));
  return object({{"name", json_text(options.predictive)},
                 {"observedName", json_text(options.observed->name)},
                 {"observed", numbers(options.observed->values, element_stride)},
                 {"replicates", list(texts)},
                 {"statistics", statistics_json(statistics, *options.observed)}});
}

/// The page finds the band's quantiles in the summary, at `rows`.
std::string ribbon_json(std::span<const std::size_t> columns, std::span<const std::size_t> summarised,
                        const ReportOptions& options) {
  const std::size_t stride = stride_for(columns.size(), kMostPoints);
  std::vector<double> rows;
  for (const std::size_t column : columns)
    rows.push_back(static_cast<double>(std::ranges::lower_bound(summarised, column) - summarised.begin()));
  DataSeries index{"index", std::vector<double>(columns.size())};
  std::iota(index.values.begin(), index.values.end(), 1);
  const DataSeries& against = options.against ? *options.against : index;
  Members members = {{"name", json_text(options.ribbon)},
                     {"rows", numbers(rows, stride)},
                     {"againstName", json_text(against.name)},
                     {"against", numbers(against.values, stride)}};
  if (options.observed && options.observed->values.size() == columns.size()) {
    members.emplace_back("observed", numbers(options.observed->values, stride));
  }
  return object(members);
}

std::string loo_json(const Loo& loo) {
  const Total elpd = total_of(loo.elpd);
  const Total p = total_of(loo.p());
  return object({{"totals", numbers(std::array{elpd.estimate, elpd.se, p.estimate, p.se})},
                 {"hasConverged", fmt::to_string(loo.has_converged)},
                 {"limit", json_number(reliable_pareto_k(loo.draws))},
                 {"k", numbers(loo.pareto_k)}});
}

std::string findings_json(std::span<const Finding> findings) {
  std::vector<std::string> items;
  for (const Finding& finding : findings) {
    items.push_back(object({{"isProblem", fmt::to_string(finding.is_problem)},
                            {"observation", json_text(finding.observation)},
                            {"advice", json_text(finding.advice)}}));
  }
  return list(items);
}

}  // namespace

bool is_report(const std::string& path) {
  constexpr std::string_view kSignature = R"(<meta name="generator" content="mini-stanc">)";
  std::string start(kReportHead.find(kSignature) + kSignature.size(), '\0');
  File(path, "rb").read(start.data(), start.size());
  return start.ends_with(kSignature);
}

std::string render_report(FitFiles& files, const ReportOptions& options) {
  // Mistakes in the options come before the slow work.
  select_columns(files.columns(), options.variables);
  const std::vector<std::size_t> summarised = select_columns(files.columns(), {});
  Members members;
  if (!options.ribbon.empty()) {
    const std::vector<std::size_t> columns = columns_of(files, options.ribbon);
    if (options.against) require_same_size(options.ribbon, columns.size(), *options.against);
    if (is_diagnostic(options.ribbon)) throw std::invalid_argument("a ribbon needs a variable of the model");
    members.emplace_back("ribbon", ribbon_json(columns, summarised, options));
  }
  if (!options.predictive.empty()) {
    const std::vector<std::size_t> columns = columns_of(files, options.predictive);
    require_same_size(options.predictive, columns.size(), options.observed.value());
    members.emplace_back("predictive", predictive_json(files, columns, options));
  }

  const Summary summary = summarise(files, summarised, {.threads = options.threads});
  std::vector<Finding> findings = diagnose(files, summary);
  if (options.loo) {
    Loo loo = *options.loo;
    judge_fit(files, summary, loo);
    for (Finding& finding : check_estimates(loo)) findings.push_back(std::move(finding));
    members.emplace_back("loo", loo_json(loo));
  }
  members.insert(
      members.end(),
      {{"title", json_text(options.title)},
       {"program", json_text(options.program)},
       {"chains", fmt::to_string(summary.chains)},
       {"drawsPerChain", fmt::to_string(summary.draws_per_chain)},
       {"maxRhat", json_number(kMaxRhat)},
       {"minEss", json_number(kMinEssPerChain * summary.chains)},
       {"findings", findings_json(findings)},
       {"summary", summary_json(summary)},
       {"draws", draws_json(files, plotted_columns(files, summarised, summary, options.variables))},
       {"tuning", tuning_json(files)}});
  return fmt::format("{}{}{}", kReportHead, object(members), kReportTail);
}

}  // namespace stanc
