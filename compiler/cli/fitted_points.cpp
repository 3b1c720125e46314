#include "cli/fitted_points.hpp"

#include <stdexcept>
#include <unordered_map>

#include <fmt/core.h>

#include "cli/fit_loader.hpp"
#include "graph/errors.hpp"

namespace stanc {
namespace {

/// Where the files hold each of the program's parameter columns.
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

}  // namespace

std::vector<std::string> parameter_columns(const Model& model) {
  return {model.columns().begin(), model.columns().begin() + model.parameter_column_count()};
}

FittedPoints::FittedPoints(FitFiles& files, const std::vector<std::string>& parameters)
    : parameter_count_(parameters.size()) {
  std::vector<std::size_t> columns = locate_parameters(files, parameters);
  // Without parameters, a column is still needed to count the draws.
  if (columns.empty()) columns.push_back(0);
  draws_ = files.read(columns);
  FitLoader::show_warnings(files);
}

void FittedPoints::visit(const Model& model, std::size_t chain,
                         const std::function<void(std::size_t, Doubles)>& visitor) const {
  const Chain& rows = draws_.chains[chain];
  std::vector<double> point(model.dimension());
  for (std::size_t row = 0; row < draws_.rows(rows); ++row) {
    try {
      model.unconstrain(Doubles(rows.values).subspan(row * parameter_count_, parameter_count_), point);
    } catch (const EvaluationError& error) {
      throw EvaluationError(fmt::format("draw {} of chain {} does not suit this program and data:\n{}",
                                        row + 1, chain + 1, error.what()));
    }
    visitor(row, point);
  }
}

}  // namespace stanc
