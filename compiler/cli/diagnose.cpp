// mini-stanc diagnose: whether a fit can be trusted, in words and as an exit code.
#include <fmt/core.h>

#include "analysis/diagnostics.hpp"
#include "cli/fit_loader.hpp"
#include "cli/terminal.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

class DiagnoseCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options({variables_option(&variables_, "Check R-hat and ESS only for these")});
  }

  std::vector<std::string> examples() const override {
    return {"diagnose fit", "diagnose output_*.csv --vars beta,sigma"};
  }

  int run() override {
    FitFiles files = fit_.open();
    const Summary summary =
        summarise(files, select_columns(files.columns(), variables_), {{}, fit_.threads()});
    const std::vector<Finding> findings = diagnose(files, summary);
    say("Checked {} in {} of {}.\n\n{}", count_of(summary.variables.size(), "variable"),
        count_of(summary.chains, "chain"), count_of(summary.draws_per_chain, "draw"),
        format_findings(findings));
    return has_problem(findings) ? kProblemsFound : 0;
  }

 private:
  FitLoader fit_;
  std::vector<std::string> variables_;
};

}  // namespace

std::unique_ptr<Command> make_diagnose_command() { return std::make_unique<DiagnoseCommand>(); }

}  // namespace stanc
