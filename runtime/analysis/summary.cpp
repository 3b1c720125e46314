#include "analysis/summary.hpp"

#include <algorithm>
#include <iterator>

#include "analysis/columns.hpp"
#include "analysis/convergence.hpp"

namespace stanc {

std::vector<double> VariableSummary::statistics() const {
  std::vector<double> values = {mean, mcse, sd};
  for (const double quantile : quantiles) values.push_back(quantile);
  for (const double value : {ess_bulk, ess_tail, rhat}) values.push_back(value);
  return values;
}

Summary summarise(const Draws& draws, std::span<const std::size_t> columns, const SummaryOptions& options) {
  Summary summary{options.probabilities, std::vector<VariableSummary>(columns.size()), draws.chains.size(),
                  draws.common_rows()};
  for_each_column(draws, columns, options.threads, [&]() -> ColumnVisitor {
    return [&, summariser = VariableSummariser(summary.chains, summary.draws_per_chain)](
               std::size_t position, std::span<const double> values) mutable {
      summary.variables[position] = summariser.summarise(values, summary.probabilities);
      summary.variables[position].column = draws.columns[columns[position]];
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
