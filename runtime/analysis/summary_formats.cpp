#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/summary.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

/// The names that the R package posterior gives to the statistics, in the order of statistics().
std::vector<std::string> statistic_names(const Summary& summary) {
  std::vector<std::string> names = {"mean", "mcse_mean", "sd"};
  for (const double probability : summary.probabilities)
    names.push_back(fmt::format("q{:g}", 100 * probability));
  names.insert(names.end(), {"ess_bulk", "ess_tail", "rhat"});
  return names;
}

std::string fixed(double value, int decimals) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, decimals);
}

/// Enough digits to show two of `scale`, and two decimals for a scale near one.
std::string to_scale(double value, double scale) {
  if (std::isnan(value)) return "-";
  if (!(scale > 0) || !std::isfinite(scale) || !std::isfinite(value)) return fmt::format("{:.6g}", value);
  const int magnitude = static_cast<int>(std::floor(std::log10(scale)));
  const int decimals = magnitude < 0 ? 1 - magnitude : std::max(0, 2 - magnitude);
  if (decimals <= 6 && magnitude < 5 && std::abs(value) < 1e8) return fixed(value, decimals);
  const double extra_digits = std::floor(std::log10(std::abs(value))) - magnitude;
  return fmt::format("{:.{}e}", value, static_cast<int>(std::clamp(extra_digits + 1, 1.0, 16.0)));
}

/// A label may hold line breaks or a terminal's escapes.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

TableRow table_heading(const Summary& summary) {
  TableRow row = {"", "mean", "mcse", "sd"};
  for (const double probability : summary.probabilities)
    row.push_back(fmt::format("{:g}%", 100 * probability));
  row.insert(row.end(), {"ess_bulk", "ess_tail", "rhat"});
  return row;
}

TableRow table_row(const VariableSummary& variable) {
  const double mcse_scale = variable.mcse < 0.1 ? variable.mcse * 10 : variable.mcse;
  TableRow row = {printable(variable.name()), to_scale(variable.mean, variable.sd),
                  to_scale(variable.mcse, std::min(variable.sd, mcse_scale)),
                  to_scale(variable.sd, variable.sd)};
  // A heavy tail can make the sd far larger than the spread of the quantiles.
  double scale = variable.sd;
  if (variable.quantiles.size() > 1) {
    const auto [low, high] = std::ranges::minmax(variable.quantiles);
    if (high > low) scale = std::fmin(scale, high - low);
  }
  for (const double quantile : variable.quantiles) row.push_back(to_scale(quantile, scale));
  row.insert(row.end(), {fixed(variable.ess_bulk, 0), fixed(variable.ess_tail, 0),
                         variable.rhat > 99 ? ">99" : fixed(variable.rhat, 3)});
  return row;
}

std::vector<TableRow> table_rows(const Summary& summary) {
  std::vector<TableRow> rows = {table_heading(summary)};
  for (const VariableSummary& variable : summary.variables) {
    if (variable.categories.empty()) rows.push_back(table_row(variable));
  }
  return rows;
}

/// `columns` says how many there are: the values, then the mean, then ESS and R-hat.
std::string table_of_ints(const Summary& summary, std::size_t columns) {
  std::vector<TableRow> rows = {{"", "most probable values", "mean", "ess_bulk", "rhat"}};
  for (const VariableSummary& variable : summary.variables) {
    if (variable.categories.empty()) continue;
    rows.push_back({printable(variable.name()), printable(variable.describe_categories()),
                    fixed(variable.mean, 2), fixed(variable.ess_bulk, 0),
                    fixed(std::min(variable.rhat, 99.0), 3)});
  }
  for (TableRow& row : rows) row.resize(1 + columns);
  return rows.size() > 1 ? align_table(rows) : "";
}

std::string stacked(std::span<const TableRow> reals, const std::string& ints) {
  return reals.size() == 1 && !ints.empty() ? ints : align_table(reals) + (ints.empty() ? "" : "\n" + ints);
}

}  // namespace

std::string VariableSummary::describe_categories() const {
  constexpr std::size_t kMostShown = 3;
  std::vector<std::string> parts;
  for (const auto& [value, share] : std::span(categories).first(std::min(categories.size(), kMostShown))) {
    const bool is_extreme = categories.size() > 1 && (share < 0.005 || share >= 0.995);
    parts.push_back(fmt::format("{} ({}%)", value,
                                !is_extreme   ? fixed(100 * share, 0)
                                : share < 0.5 ? "<1"
                                              : ">99"));
  }
  return fmt::format("{}{}", fmt::join(parts, ", "), categories.size() > kMostShown ? ", ..." : "");
}

std::string format_table(const Summary& summary) {
  return stacked(table_rows(summary), table_of_ints(summary, 4));
}

std::string format_estimates(const Summary& summary) {
  const bool lone = summary.chains * summary.draws_per_chain == 1;
  std::vector<TableRow> rows = table_rows(summary);
  for (TableRow& row : rows) {
    row.erase(row.begin() + 2);
    row.resize(lone ? 2 : 3 + summary.probabilities.size());
  }
  if (lone) rows[0][1] = "value";
  return stacked(rows, table_of_ints(summary, lone ? 1 : 2));
}

std::string format_csv(const Summary& summary) {
  const bool has_labels =
      std::ranges::any_of(summary.variables, [](const VariableSummary& each) { return !each.label.empty(); });
  std::string text =
      fmt::format("variable,{}{}\n", fmt::join(statistic_names(summary), ","), has_labels ? ",label" : "");
  for (const VariableSummary& variable : summary.variables) {
    text +=
        fmt::format("{},{}{}\n", csv_text(display_name(variable.column)),
                    fmt::join(variable.statistics(), ","), has_labels ? "," + csv_text(variable.name()) : "");
  }
  return text;
}

std::string format_json(const Summary& summary) {
  const std::vector<std::string> names = statistic_names(summary);
  std::vector<std::string> entries;
  for (const VariableSummary& variable : summary.variables) {
    const std::vector<double> values = variable.statistics();
    std::vector<std::string> members;
    for (std::size_t k = 0; k < names.size(); ++k)
      members.push_back(fmt::format("\"{}\": {}", names[k], json_number(values[k])));
    if (!variable.label.empty()) members.push_back("\"label\": " + json_text(variable.label));
    std::vector<std::string> shares;
    for (const auto& [value, share] : variable.categories)
      shares.push_back(fmt::format("{}: {:.6g}", json_text(value), share));
    if (!shares.empty()) members.push_back(fmt::format("\"categories\": {{{}}}", fmt::join(shares, ", ")));
    entries.push_back(
        fmt::format("\n  {}: {{{}}}", json_text(display_name(variable.column)), fmt::join(members, ", ")));
  }
  return fmt::format("{{\"chains\": {}, \"draws_per_chain\": {}, \"variables\": {{{}\n}}}}\n", summary.chains,
                     summary.draws_per_chain, fmt::join(entries, ","));
}

}  // namespace stanc
