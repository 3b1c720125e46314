// mini-stanc predict: draws of the outcomes from a fit, for its own data or for new ones.
#include <algorithm>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include "cli/fit_loader.hpp"
#include "cli/fitted_model.hpp"
#include "cli/fitted_points.hpp"
#include "cli/outcome_folder.hpp"

namespace stanc {
namespace {

class PredictCommand final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all = fit_.options(fitted_.options(folder_.options(
        {observed_option(&observed_),
         {"--feed-forward", &feeds_forward_,
          "Draw each value of a series from the drawn past, not the observed one"},
         {"--fitted-data", &fitted_paths_, "The data that were fitted, if they have moved", "FILE"},
         {"--seed", &seed_, "The seed of the draws"}})));
    std::ranges::find(all, "--data", &Option::names)->help =
        "New data, with or without the outcomes; by default those of the fit";
    return all;
  }

  std::vector<std::string> examples() const override {
    return {"predict fit --data new.json --output predictions", "predict fit --set 'x=[0, 1, 2]' --vars y"};
  }

  int run() override {
    FitFiles files = fit_.open();
    const FitOrigin origin = read_origin(files);
    if (origin.is_borrowed) {
      throw std::invalid_argument(
          fmt::format("generate-quantities wrote {} with another program or other data. Give the fit itself",
                      files.paths().front()));
    }
    folder_.check(files.paths());
    const std::shared_ptr<const checked::Program> program = fitted_.program(files);
    const DataSet fitted = fitted_data(files);
    const Simulator simulator(program, fitted_.has_data_options() ? fitted_.new_data(files, fitted) : fitted,
                              {.observed = split_variables(observed_),
                               .seed = origin.seed,
                               .past = feeds_forward_ ? std::optional(Past::Drawn) : std::nullopt,
                               .fitted = fitted_.has_data_options() ? &fitted : nullptr});
    const FittedPoints draws(files, parameter_columns(simulator.model()));
    folder_.begin(simulator, OutcomeFolder::Parameters::Omitted, "predict", seed_.value_or(random_seed()),
                  fit_.threads());
    for (std::size_t chain = 0; chain < draws.draws().chains.size(); ++chain) {
      std::vector<std::vector<double>> points;
      draws.visit(simulator.model(), chain,
                  [&](std::size_t, Doubles point) { points.emplace_back(point.begin(), point.end()); });
      folder_.write_chain(points);
    }
    folder_.finish();
    return 0;
  }

 private:
  /// Here --data is for the new data.
  DataSet fitted_data(const FitFiles& files) const try {
    return FittedModel::find_data(files, {.paths = fitted_paths_});
  } catch (const FileError& error) {
    throw FileError(boost::replace_all_copy(std::string(error.what()), "with --data", "with --fitted-data"));
  }

  FitLoader fit_;
  FittedModel fitted_;
  OutcomeFolder folder_;
  std::vector<std::string> observed_, fitted_paths_;
  bool feeds_forward_ = false;
  std::optional<std::uint32_t> seed_;
};

}  // namespace

std::unique_ptr<Command> make_predict_command() { return std::make_unique<PredictCommand>(); }

}  // namespace stanc
