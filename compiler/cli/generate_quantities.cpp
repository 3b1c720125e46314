// mini-stanc generate-quantities: runs a program over the parameters of an earlier fit.
#include <algorithm>
#include <iterator>

#include <fmt/core.h>

#include "analysis/approximation_check.hpp"
#include "cli/fit_origin.hpp"
#include "cli/fitted_points.hpp"
#include "cli/inputs.hpp"
#include "cli/model_run.hpp"

namespace stanc {
namespace {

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
    FitFiles files = open_fit(fit_paths_, run_.threads());
    for (const std::string& path : files.paths()) run_.folder().check_apart_from(path);
    const CompiledModel& model = run_.load();
    const FittedPoints points(files, run_.parameter_columns());
    const Draws& draws = points.draws();

    const Listener listener = run_.listener();
    for (std::size_t index = 0; index < draws.chains.size(); ++index) {
      const Chain& chain = draws.chains[index];
      const std::size_t rows = draws.rows(chain);
      std::vector<std::pair<std::string, std::string>> settings = {{"method", "generate_quantities"},
                                                                   {"num_samples", std::to_string(rows)}};
      std::ranges::move(pass_on(chain), std::back_inserter(settings));
      if (const auto quality = approximation_quality(chain))
        std::ranges::move(settings_of(*quality), std::back_inserter(settings));
      for (const auto& setting : chain.settings) {
        if (setting.first.starts_with("rival_mode_")) settings.emplace_back(setting);
      }
      run_.describe(std::move(settings), {});
      points.visit(model.joint(), index, [&](std::size_t row, Doubles point) {
        if (row == 0) run_.next_file();
        run_.sink()({}, point);
        listener.progress("draw", static_cast<int>(row + 1));
      });
    }
    const int code = run_.finish();
    if (const auto verdict = check_approximation(draws.chains.front())) show_verdict(*verdict);
    return code;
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
