// mini-stanc loo: how well a fit predicts observations that it has not seen.
#include <filesystem>

#include <fmt/core.h>

#include "cli/caller.hpp"
#include "cli/cross_validator.hpp"
#include "cli/fit_loader.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

class LooCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options(
        validator_.options({{"--pointwise", &matrix_path_,
                             "Write the log likelihoods to this new CSV file, a row for each draw", "FILE"},
                            {.names = "--format",
                             .target = &format_,
                             .help = "JSON also has each observation's values",
                             .choices = {"table", "json"}}}));
  }

  std::vector<std::string> examples() const override {
    return {"loo fit", "loo fit --refit", "loo fit --group site --kfold 10",
            "loo fit --observed y --pointwise log_lik.csv --format json"};
  }

  int run() override {
    if (Caller::current() == nullptr && std::filesystem::exists(matrix_path_))
      throw FileError(fmt::format("{} exists; give --pointwise a new file", matrix_path_));
    FitFiles files = fit_.open();
    const Loo loo = validator_.run(files, fit_.threads(), matrix_path_);
    FitLoader::show_warnings(files);
    if (format_ == "json") {
      warn_of_fit(loo, "the fit");
      warn_of_estimates(loo, "the fit");
    }
    say_result(
        format_ == "json", [&] { return format_json(loo); },
        [&] {
          return fmt::format("{}\n{}{}", format_table(loo), format_findings(check_estimates(loo)),
                             format_findings(loo.fit_problems));
        });
    return 0;
  }

 private:
  FitLoader fit_;
  CrossValidator validator_;
  std::string matrix_path_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> make_loo_command() { return std::make_unique<LooCommand>(); }

}  // namespace stanc
