// mini-stanc loo: how well a fit predicts observations that it has not seen.
#include <fmt/core.h>

#include "cli/fit_loader.hpp"

namespace stanc {
namespace {

class LooCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options({log_likelihood_option(&variable_),
                         {.names = "--format",
                          .target = &format_,
                          .help = "JSON also has each observation's values",
                          .choices = {"table", "json"}}});
  }

  std::vector<std::string> examples() const override {
    return {"loo fit", "loo fit --log-lik pointwise --format json"};
  }

  int run() override {
    FitFiles files = fit_.open();
    const Loo loo = fit_.cross_validate_and_judge(files, variable_);
    FitLoader::show_warnings(files);
    if (format_ == "json") {
      warn_of_fit(loo, "the fit");
      fmt::print("{}", format_json(loo));
    } else {
      fmt::print("{}\n{}{}", format_table(loo), format_findings(check_estimates(loo)),
                 format_findings(loo.fit_problems));
    }
    return 0;
  }

 private:
  FitLoader fit_;
  std::string variable_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> make_loo_command() { return std::make_unique<LooCommand>(); }

}  // namespace stanc
