// How the sampler tuned itself in warmup, and how each chain fared afterwards.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include <fmt/format.h>

#include "analysis/odd_chain.hpp"
#include "analysis/report/json.hpp"
#include "analysis/report/sections.hpp"
#include "io/stan_csv_reader.hpp"
#include "io/warmup_file.hpp"

namespace stanc::report {
namespace {

/// Step sizes and tree depths, row by row: of the file's saved warmup, or of all its rows.
std::vector<double> read_tuning(StanCsvReader reader, bool is_all_warmup) {
  std::vector<std::size_t> columns;
  for (const char* name : {"stepsize__", "treedepth__"}) {
    columns.push_back(std::ranges::find(reader.columns(), name) - reader.columns().begin());
    if (columns.back() == reader.columns().size()) return {};
  }
  reader.choose(columns);
  std::vector<double> draws;
  std::vector<double> warmup;
  while (reader.read_draw(draws, &warmup) && is_all_warmup) {
  }
  return is_all_warmup ? draws : warmup;
}

/// From the chain's warmup file, or from the draws' own.
std::vector<double> read_warmup(const FitFiles& files, std::size_t chain) {
  const std::filesystem::path beside = warmup_file_beside(files.paths()[chain]);
  return !files.is_held() && std::filesystem::exists(beside) ? read_tuning(StanCsvReader(beside), true)
                                                             : read_tuning(files.reader(chain), false);
}

std::string warmup_json(const FitFiles& files, std::size_t chains) {
  constexpr std::size_t kMostChains = 8;
  constexpr std::size_t kMostPoints = 2000;
  std::vector<std::string> items;
  // A file without draws is no chain, and would shift the others' numbers.
  for (std::size_t k = 0; chains == files.paths().size() && k < std::min(chains, kMostChains); ++k) {
    const std::vector<double> rows = read_warmup(files, k);
    const std::size_t stride = stride_for(rows.size() / 2, kMostPoints);
    items.push_back(
        object({{"warmup", fmt::to_string(rows.size() / 2)},
                {"stride", fmt::to_string(stride)},
                {"stepSize", numbers(rows, 2 * stride)},
                {"treeDepth", numbers(std::span(rows).subspan(rows.empty() ? 0 : 1), 2 * stride)}}));
  }
  return list(items);
}

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / values.size();
}
double sum_of(std::span<const double> values) { return std::reduce(values.begin(), values.end()); }
double largest_of(std::span<const double> values) { return std::ranges::max(values); }

double longest_repeat(std::span<const double> values) {
  double longest = 1;
  for (std::size_t k = 1, run = 1; k < values.size(); ++k) {
    run = values[k] == values[k - 1] ? run + 1 : 1;
    longest = std::max(longest, static_cast<double>(run));
  }
  return longest;
}

/// One number for each chain.
std::string by_chain(const Draws& sampler, std::string_view name, double (*reduce)(std::span<const double>)) {
  std::vector<double> results(sampler.chains.size(), NAN);
  if (const auto column = sampler.find(name)) {
    const std::vector<double> values = sampler.column(*column);
    const std::size_t rows = sampler.common_rows();
    for (std::size_t k = 0; k < results.size(); ++k)
      results[k] = reduce(std::span(values).subspan(k * rows, rows));
  }
  return numbers(results);
}

}  // namespace

Draws read_sampler(FitFiles& files) {
  const std::vector<std::string>& names = files.columns();
  const auto leading = std::ranges::find_if_not(names, is_diagnostic) - names.begin();
  std::vector<std::size_t> columns(std::max<std::size_t>(1, leading));
  std::iota(columns.begin(), columns.end(), 0);
  return files.read(columns);
}

std::string sampler_json(const FitFiles& files, const Draws& sampler) {
  return object({{"numbers", numbers(chain_numbers(sampler.chains))},
                 {"divergences", by_chain(sampler, "divergent__", sum_of)},
                 {"longestStay", by_chain(sampler, "lp__", longest_repeat)},
                 {"stepSize", by_chain(sampler, "stepsize__", mean_of)},
                 {"acceptance", by_chain(sampler, "accept_stat__", mean_of)},
                 {"meanDepth", by_chain(sampler, "treedepth__", mean_of)},
                 {"largestDepth", by_chain(sampler, "treedepth__", largest_of)},
                 {"logDensity", by_chain(sampler, "lp__", mean_of)},
                 {"tuning", warmup_json(files, sampler.chains.size())}});
}

}  // namespace stanc::report
