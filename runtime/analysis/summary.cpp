#include "analysis/summary.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <iterator>
#include <map>

#include "analysis/columns.hpp"
#include "analysis/convergence.hpp"
#include "io/legend.hpp"

namespace stanc {
namespace {

void add_categories(const Legend& legend, std::span<const double> draws, VariableSummary& summary) {
  // R-hat and ESS of an int that hardly ever changes rest on a handful of draws.
  constexpr double kNearlyConstant = 0.99;
  std::map<int, double> shares;
  for (const double x : draws) {
    if (std::abs(x) <= INT_MAX) shares[static_cast<int>(x)] += 1 / static_cast<double>(draws.size());
  }
  for (const auto& [value, share] : shares) {
    summary.categories.push_back({legend.value_text(summary.column, value), share});
    if (value == legend.count_limit(summary.column)) summary.share_at_limit = share;
  }
  std::ranges::stable_sort(summary.categories, std::greater{}, &Category::share);
  summary.ess_tail = NAN;
  if (!shares.empty() && summary.categories.front().share > kNearlyConstant)
    summary.rhat = summary.ess_bulk = NAN;
}

}  // namespace

std::vector<double> VariableSummary::statistics() const {
  std::vector<double> values = {mean, mcse, sd};
  for (const double quantile : quantiles) values.push_back(quantile);
  for (const double value : {ess_bulk, ess_tail, rhat}) values.push_back(value);
  return values;
}

Summary summarise(const Draws& draws, std::span<const std::size_t> columns, const SummaryOptions& options) {
  Summary summary{options.probabilities, std::vector<VariableSummary>(columns.size()), draws.chains.size(),
                  draws.common_rows()};
  const Legend legend = draws.chains.empty() ? Legend() : Legend::from(draws.chains.front().settings);
  for_each_column(draws, columns, options.threads, [&]() -> ColumnVisitor {
    return [&, summariser = VariableSummariser(summary.chains, summary.draws_per_chain)](
               std::size_t position, std::span<const double> values) mutable {
      summary.variables[position] = summariser.summarise(values, summary.probabilities);
      summary.variables[position].column = draws.columns[columns[position]];
      VariableSummary& variable = summary.variables[position];
      variable.label = legend.labelled_name(variable.column);
      if (legend.is_int(variable.column)) add_categories(legend, values, variable);
    };
  });
  return summary;
}

Summary summarise(FitFiles& files, std::span<const std::size_t> columns, const SummaryOptions& options) {
  Summary summary{options.probabilities, {}};
  for_each_slab(files, columns, [&](const Draws& slab, std::span<const std::size_t> all) {
    Summary part = summarise(slab, all, options);
    std::ranges::move(part.variables, std::back_inserter(summary.variables));
    summary.chains = part.chains;
    summary.draws_per_chain = part.draws_per_chain;
  });
  return summary;
}

std::vector<std::size_t> abridge(std::span<const std::string> names, std::span<const std::size_t> columns,
                                 std::size_t max_rows) {
  if (max_rows == 0 || columns.size() <= max_rows) return {columns.begin(), columns.end()};
  // First every variable's first element gets a row, then every second element, and so on.
  std::vector<std::size_t> element(columns.size());
  std::vector<std::size_t> variables_with_element(max_rows + 1);
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const bool continues = k > 0 && variable_of(names[columns[k]]) == variable_of(names[columns[k - 1]]);
    element[k] = continues ? element[k - 1] + 1 : 0;
    if (element[k] <= max_rows) ++variables_with_element[element[k]];
  }
  std::size_t elements = 1;
  for (std::size_t rows = variables_with_element[0]; (rows += variables_with_element[elements]) <= max_rows;)
    ++elements;
  std::vector<std::size_t> shown;
  for (std::size_t k = 0; k < columns.size() && shown.size() < max_rows; ++k) {
    if (element[k] < elements) shown.push_back(columns[k]);
  }
  return shown;
}

}  // namespace stanc
