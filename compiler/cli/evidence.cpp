// mini-stanc evidence: the marginal likelihood, by bridge sampling.
#include <fmt/core.h>

#include "cli/fit_loader.hpp"
#include "cli/sampled_fit.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

class EvidenceCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options(model_.options({observed_option(&observed_),
                                        {"--seed", &seed_, "For the bridge's own draws; by default 1"},
                                        {.names = "--format",
                                         .target = &format_,
                                         .help = "The form of the result",
                                         .choices = {"table", "json"}}}));
  }

  std::vector<std::string> examples() const override {
    return {"evidence fit", "evidence output_*.csv --model model.stan --data data.json --format json"};
  }

  int run() override {
    FitFiles files = fit_.open();
    const Evidence evidence = evidence_of(files, model_, observed_, {seed_.value_or(1), fit_.threads()});
    if (format_ == "json") warn_of_problems(evidence.problems, fit_.paths().front());
    say_result(
        format_ == "json", [&] { return format_json(evidence); }, [&] { return format_table(evidence); });
    return 0;
  }

 private:
  FitLoader fit_;
  FittedModel model_;
  std::vector<std::string> observed_;
  std::optional<std::uint32_t> seed_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> make_evidence_command() { return std::make_unique<EvidenceCommand>(); }

}  // namespace stanc
