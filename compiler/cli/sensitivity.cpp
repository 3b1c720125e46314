// mini-stanc sensitivity: how much each parameter owes to the prior and to the likelihood.
#include "workflow/sensitivity.hpp"

#include <fmt/core.h>

#include "cli/fit_loader.hpp"
#include "cli/fitted_points.hpp"
#include "cli/progress.hpp"
#include "cli/sampled_fit.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

constexpr std::size_t kTableRows = 30;

class SensitivityCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options(
        model_.options({variables_option(&variables_, "What to measure instead of the parameters"),
                        {"--prior", &priors_,
                         "Scale the priors of these parameters; by default those at the top level", "NAMES"},
                        observed_option(&observed_),
                        {.names = "--format",
                         .target = &format_,
                         .help = "JSON has every row",
                         .choices = {"table", "json"}}}));
  }

  std::vector<std::string> examples() const override {
    return {"sensitivity fit", "sensitivity fit --prior tau --vars 'theta[1:3]' --format json"};
  }

  int run() override {
    FitFiles files = fit_.open();
    const factors::Factors factors = sampled_factors(files, model_, observed_, "sensitivity");
    const std::vector<std::size_t> columns = variables_.empty()
                                                 ? locate_parameters(files, parameter_columns(factors.model))
                                                 : select_columns(files.columns(), variables_);
    JobProgress progress;
    Sensitivity sensitivity =
        measure_sensitivity(factors, model_.points(files), files, columns,
                            {split_variables(priors_), fit_.threads(), std::ref(progress)});
    progress.erase();
    sensitivity.has_converged = add_fit_problems(files, fit_.threads(), sensitivity.problems);
    if (format_ == "json") warn_of_problems(sensitivity.problems, fit_.paths().front());
    say_result(
        format_ == "json", [&] { return format_json(sensitivity); },
        [&] { return format_table(sensitivity, variables_.empty() ? kTableRows : SIZE_MAX); });
    return 0;
  }

 private:
  FitLoader fit_;
  FittedModel model_;
  std::vector<std::string> variables_;
  std::vector<std::string> priors_;
  std::vector<std::string> observed_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> make_sensitivity_command() { return std::make_unique<SensitivityCommand>(); }

}  // namespace stanc
