// mini-stanc predict: draws of the outcomes from a fit, for its own data or for new ones.
#include <algorithm>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include "cli/fit_loader.hpp"
#include "cli/fitted_model.hpp"
#include "cli/fitted_points.hpp"
#include "cli/outcome_folder.hpp"
#include "cli/terminal.hpp"
#include "data/imputation.hpp"
#include "data/tables.hpp"
#include "eval/bound_program.hpp"
#include "workflow/fresh_ints.hpp"

namespace stanc {
namespace {

/// A centre that was computed from imputed cells differed from draw to draw.
void require_fixed_transformations(const checked::Program& original, const checked::Program& imputed) {
  const auto& statements = original.block(checked::Origin::TransformedData);
  if (statements.size() == imputed.block(checked::Origin::TransformedData).size()) return;
  throw std::invalid_argument(
      "transformed data reads imputed cells, so it cannot be repeated on new data. Give its results as data");
}

/// An outcome with gaps is left out, as a whole.
DataSet without_gaps(const DataSet& data, const checked::Program& imputed) {
  DataSet rest = data;
  for (const checked::Imputation& imputation : imputed.imputations) {
    const std::string& name = imputed.globals[imputation.data].name;
    if (imputation.is_drawn && data.contains(name) && data.find(name)->has_gaps) rest.erase(name);
  }
  return rest;
}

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
    const bool has_new_data = fitted_.has_data_options();
    const DataSet given = match_tables(*program, fitted_data(files), origin.legend.codings).data;
    const ProgramWithData fitted = impute({program, given}, origin.legend.imputed, origin.seed);
    if (has_new_data) require_fixed_transformations(*program, *fitted.program);
    const std::vector<std::string> observed = split_variables(observed_);
    const Simulator simulator(
        has_new_data ? program : fitted.program,
        has_new_data ? without_gaps(fitted_.new_data(files, given), *fitted.program) : fitted.data,
        {.observed = observed,
         .seed = origin.seed,
         .past = feeds_forward_ ? std::optional(Past::Drawn) : std::nullopt,
         .fitted = has_new_data ? &fitted.data : nullptr});
    const CompiledModel& model = simulator.model();
    std::optional<FreshInts> fresh;
    if (has_new_data && !model.bound().ints().bounds.empty())
      fresh.emplace(*compile(program, fitted.data, {.seed = origin.seed}), model, observed);
    const FittedPoints draws(files, fresh ? fresh->kept_columns() : parameter_columns(model));
    const std::uint32_t seed = seed_.value_or(random_seed());
    folder_.begin(simulator, OutcomeFolder::Parameters::Omitted, "predict", seed, fit_.threads());
    if (fresh && !fresh->variables().empty())
      print_note(fmt::format("The new rows draw {} from the prior, given the other parameters.",
                             fmt::join(fresh->variables(), ", ")));
    for (std::size_t chain = 0; chain < draws.draws().chains.size(); ++chain) {
      Rng rng(seed, chain);
      std::vector<std::vector<double>> points;
      const auto add = [&](std::size_t, Doubles point) {
        points.emplace_back(point.begin(), point.end());
        if (fresh) fresh->redraw(points.back(), rng);
      };
      draws.visit(model.joint(), chain, add,
                  fresh ? std::bind_front(&FreshInts::all_columns, &*fresh) : FittedPoints::Expander());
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
