// mini-stanc generate-quantities: runs a program over the parameters of an earlier fit.
#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <unordered_map>

#include <fmt/core.h>

#include "cli/fit_loader.hpp"
#include "cli/model_run.hpp"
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

class GenerateQuantitiesCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return run_.options({{.names = "--fit",
                          .target = &fit_paths_,
                          .help = "An output folder, or a Stan CSV file; may be repeated",
                          .value_name = "FIT",
                          .required = true}});
  }

  std::vector<std::string> examples() const override {
    return {"generate-quantities predict.stan --data new.json --fit fit --output predictions --save y_new"};
  }

  int run() override {
    FitFiles files(fit_paths_);
    for (const std::string& path : files.paths()) run_.folder().check_apart_from(path);
    const Model& model = run_.load();
    std::vector<std::size_t> columns = locate_parameters(files, run_.parameter_columns());
    // Without parameters, a column is still needed to count the draws.
    if (columns.empty()) columns.push_back(0);
    const Draws draws = files.read(columns);
    FitLoader::show_warnings(files);

    const Listener listener = run_.listener();
    std::vector<double> point(model.dimension());
    for (const Chain& chain : draws.chains) {
      const std::size_t rows = draws.rows(chain);
      std::vector<std::pair<std::string, std::string>> settings = {{"method", "generate_quantities"},
                                                                   {"num_samples", std::to_string(rows)}};
      if (const auto k = approximation_quality(chain))
        settings.emplace_back("pareto_k", fmt::format("{}", *k));
      run_.describe(std::move(settings), {});
      for (std::size_t row = 0; row < rows; ++row) {
        try {
          model.unconstrain(
              Doubles(chain.values).subspan(row * columns.size(), run_.parameter_columns().size()), point);
        } catch (const EvaluationError& error) {
          throw EvaluationError(fmt::format("draw {} of chain {} does not suit this program and data:\n{}",
                                            row + 1, &chain - draws.chains.data() + 1, error.what()));
        }
        if (row == 0) run_.next_file();
        run_.sink()({}, point);
        listener.progress("draw", static_cast<int>(row + 1));
      }
    }
    return run_.finish();
  }

 private:
  ModelRun run_;
  std::vector<std::string> fit_paths_;
};

}  // namespace

std::unique_ptr<Command> make_generate_quantities_command() {
  return std::make_unique<GenerateQuantitiesCommand>();
}

}  // namespace stanc
