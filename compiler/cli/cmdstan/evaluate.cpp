// method=generate_quantities, log_prob and diagnose: the model at points that are given.
#include <array>
#include <cmath>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/cmdstan/job.hpp"
#include "cli/fitted_points.hpp"
#include "io/data_set.hpp"
#include "io/text.hpp"

namespace stanc::cmdstan {
namespace {

using Point = std::vector<double>;

/// params_r holds one point, or a list of them.
std::vector<Point> read_unconstrained(const std::string& path, int dimension) {
  const DataSet data = DataSet::load(path);
  const DataEntry* entry = data.find("params_r");
  const bool is_list = entry != nullptr && entry->value.shape().rank() == 2;
  const Value value =
      data.read("params_r", {Kind::Real, is_list ? Shape{entry->value.size(), dimension} : Shape{dimension}});
  std::vector<Point> points(is_list ? value.size() : 1);
  for (std::size_t k = 0; k < value.reals().size(); ++k)
    points[k / dimension].push_back(value.reals()[k].constant());
  return points;
}

StanCsvWriter open_plain(const Job& job) {
  StanCsvWriter file(job.output_files().front(), job.digits());
  file.language_version();
  for (const auto& [key, value] : job.head()) file.setting(key, value);
  return file;
}

}  // namespace

int generate_quantities(Job& job) {
  CompiledModel& model = job.model();
  if (job.arguments().text("fitted_params").empty())
    throw std::invalid_argument("generate_quantities needs fitted_params");
  const std::vector<std::string> parameters = parameter_columns(model);
  std::vector<std::string> generated;
  for (std::size_t k = parameters.size() + model.transformed_column_count(); k < model.columns().size();
       ++k) {
    const std::string_view name = variable_of(model.columns()[k]);
    if (generated.empty() || generated.back() != name) generated.emplace_back(name);
  }
  if (generated.empty()) throw std::invalid_argument("the model has no generated quantities");
  model.save_only(generated);
  const std::vector<std::string> paths = job.input_files("fitted_params", job.chains());
  for (int chain = 0; chain < job.chains(); ++chain) {
    FitFiles files(std::span(&paths[chain], 1));
    const FittedPoints points(files, parameters, FittedPoints::Rows::All);
    DrawFile file = job.open({}, chain);
    points.visit(model.joint(), 0, [&](std::size_t, Doubles point) { file.write({}, point); });
    job.close(file, "Generated Quantities");
  }
  return 0;
}

int log_prob(Job& job) {
  const Arguments& arguments = job.arguments();
  const CompiledModel& model = job.model();
  const std::string unconstrained = job.input_files("unconstrained_params", 1).front();
  if (unconstrained.empty() == arguments.text("constrained_params").empty()) {
    throw std::invalid_argument("log_prob needs either constrained_params or unconstrained_params");
  }
  const std::vector<Point> points =
      unconstrained.empty() ? job.read_points("constrained_params")
                            : read_unconstrained(unconstrained, static_cast<int>(model.dimension()));
  const std::unique_ptr<LogDensity> density = model.log_density(arguments.flag("jacobian"));
  StanCsvWriter file = open_plain(job);
  std::vector<std::string> names = model.coordinate_names();
  for (std::string& name : names) name.insert(0, "g_");
  file.header(std::array<std::string, 1>{"lp__"}, names);
  Point gradient(model.dimension());
  for (const Point& point : points) {
    std::string printed;
    const double lp = density->gradient(point, gradient, &printed);
    print_lines(printed);
    if (lp == -INFINITY) model.throw_if_rejected(point, arguments.flag("jacobian"));
    file.row(std::array{lp}, gradient);
  }
  file.close();
  return 0;
}

int diagnose(Job& job) {
  const double epsilon = job.arguments().real("epsilon");
  Point point = job.starts(1).front();
  const std::unique_ptr<LogDensity> density = job.model().log_density(true);
  Point gradient(point.size());
  Point unused(point.size());
  const double lp = density->gradient(point, gradient, nullptr);
  const auto text = [&](double value) { return fmt::format("{:.{}g}", value, job.digits()); };
  std::vector<TableRow> rows = {{" param idx", "value", "model", "finite diff", "error"}};
  int failures = 0;
  for (std::size_t k = 0; k < point.size(); ++k) {
    const double centre = point[k];
    const auto at = [&](double coordinate) {
      point[k] = coordinate;
      return density->gradient(point, unused, nullptr);
    };
    const double above = at(centre + epsilon);
    const double difference = (above - at(centre - epsilon)) / (2 * epsilon);
    point[k] = centre;
    failures += !(std::abs(gradient[k] - difference) <= job.arguments().real("error"));
    rows.push_back({fmt::format(" {}", k), text(centre), text(gradient[k]), text(difference),
                    text(gradient[k] - difference)});
  }
  std::string report = fmt::format("\n Log probability={}\n\n{}", text(lp), align_table(rows));
  fmt::print("TEST GRADIENT MODE\n{}", report);
  report.pop_back();
  StanCsvWriter file = open_plain(job);
  file.comment(report);
  file.close();
  if (failures == 0) return 0;
  print_failure(fmt::format("the gradient and finite differences are further apart than error for {}",
                            count_of(failures, "parameter")));
  return 1;
}

}  // namespace stanc::cmdstan
