#include "cli/fitted_points.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "cli/fit_loader.hpp"
#include "cli/terminal.hpp"
#include "graph/errors.hpp"
#include "inference/window.hpp"
#include "io/numbers.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

/// The significant digits of a chain's file.
int digits_of(const Chain& chain) {
  constexpr int kFewestOfCmdStan = 6;
  constexpr int kMost = std::numeric_limits<double>::max_digits10;
  if (const double stated = chain.number("sig_figs", 0); stated >= 1)
    return static_cast<int>(std::min<double>(stated, kMost));
  // Version 0.1.0 did not say for approximations, so the numbers must show it.
  int digits = chain.settings.contains("program_file") ? 1 : kFewestOfCmdStan;
  for (const double value : chain.values) {
    while (digits < kMost && std::isfinite(value) && as_written(value, digits) != value) ++digits;
  }
  return digits;
}

/// The columns whose last digit is so coarse that rounding errs by a tenth of their spread or more.
std::vector<Suspect> coarse_columns(const Draws& draws, int digits) {
  std::vector<Suspect> coarse;
  for (std::size_t column = 0; column < draws.columns.size(); ++column) {
    Moments values;
    for (const double value : draws.column(column)) values.add(value);
    const double spread = std::sqrt(values.variance());
    // Such as the corners of a correlation matrix.
    if (spread == 0 && values.mean() == std::trunc(values.mean()) && std::abs(values.mean()) < 1e4) continue;
    const double step = std::pow(10, std::floor(std::log10(std::abs(values.mean()))) + 1 - digits);
    if (step > spread / 3) coarse.push_back({step / spread, display_name(draws.columns[column])});
  }
  return coarse;
}

void warn_of_coarse_columns(const Draws& draws) {
  constexpr std::size_t kFewestDraws = 10;
  const Chain& first = draws.chains.front();
  const auto algorithm = first.settings.find("algorithm");
  if (draws.common_rows() < kFewestDraws ||
      (algorithm != first.settings.end() && algorithm->second == "fixed_param"))
    return;
  const int digits = digits_of(first);
  const std::vector<Suspect> coarse = coarse_columns(draws, digits);
  if (coarse.empty()) return;
  print_warning(
      fmt::format("with {}, the fit's draws differ by little more than their rounding for {}. Results that "
                  "depend on those differences will be off, unless the fit is written with more digits",
                  count_of(digits, "significant digit"), count_and_worst(coarse, "parameter")));
}

}  // namespace

std::vector<std::string> parameter_columns(const Model& model) {
  return {model.columns().begin(), model.columns().begin() + model.parameter_column_count()};
}

std::vector<std::size_t> locate_parameters(const FitFiles& files,
                                           const std::vector<std::string>& parameters) {
  std::unordered_map<std::string_view, std::size_t> positions;
  std::unordered_map<std::string_view, int> found_sizes;
  for (std::size_t k = 0; k < files.columns().size(); ++k) {
    positions.emplace(files.columns()[k], k);
    ++found_sizes[variable_of(files.columns()[k])];
  }
  std::unordered_map<std::string_view, int> sizes;
  for (const std::string& column : parameters) ++sizes[variable_of(column)];
  std::vector<std::size_t> columns;
  for (const std::string& column : parameters) {
    const std::string_view name = variable_of(column);
    if (found_sizes[name] == 0) {
      throw std::invalid_argument(fmt::format("{} has no draws of the parameter {}", files.paths()[0], name));
    }
    if (found_sizes[name] != sizes[name] || !positions.contains(column)) {
      throw std::invalid_argument(
          fmt::format("the parameter {} has another shape here ({} elements) than in {} ({}). Keep the data "
                      "that size the parameters, "
                      "and give new cases their own variables",
                      name, sizes[name], files.paths()[0], found_sizes[name]));
    }
    columns.push_back(positions[column]);
  }
  return columns;
}

double relative_rounding(const Chain& chain) { return 5 * std::pow(10, -digits_of(chain)); }

FittedPoints::FittedPoints(FitFiles& files, const std::vector<std::string>& parameters, Rows rows)
    : parameter_count_(parameters.size()) {
  std::vector<std::size_t> columns = locate_parameters(files, parameters);
  // Without parameters, a column is still needed to count the draws.
  if (columns.empty()) columns.push_back(0);
  draws_ = files.read(columns, rows == Rows::All);
  for (Chain& chain : draws_.chains)
    chain.values.insert_range(chain.values.begin(), std::exchange(chain.warmup, {}));
  FitLoader::show_warnings(files);
  if (!parameters.empty()) warn_of_coarse_columns(draws_);
}

void FittedPoints::visit(const CompiledModel& model, std::size_t chain,
                         const std::function<void(std::size_t, Doubles)>& visitor,
                         const Expander& expand) const {
  const Chain& rows = draws_.chains[chain];
  const double rounding = relative_rounding(rows);
  std::vector<double> point(model.dimension());
  std::size_t moved = 0;
  for (std::size_t row = 0; row < draws_.rows(rows); ++row) {
    const Doubles values = Doubles(rows.values).subspan(row * parameter_count_, parameter_count_);
    try {
      // A draw of an approximation that the program rejected was written so.
      if (!values.empty() && std::ranges::all_of(values, [](double x) { return std::isnan(x); })) {
        std::ranges::fill(point, std::numeric_limits<double>::quiet_NaN());
      } else {
        moved += model.unconstrain_draw(expand ? Doubles(expand(values)) : values, rounding, point);
      }
    } catch (const EvaluationError& error) {
      throw EvaluationError(fmt::format("draw {} of chain {} does not suit this program and data:\n{}",
                                        row + 1, chain + 1, error.what()));
    }
    visitor(row, point);
  }
  if (moved == 0) return;
  print_warning(
      fmt::format("chain {}: as rounded in the file, {} lay on or past the edge of a constraint, and had to "
                  "be moved just "
                  "inside. Results that depend on the distance from that edge need a fit with more digits",
                  chain + 1, count_of(moved, "draw")));
}

}  // namespace stanc
