// mini-stanc compare: ranks fits to the same data by leave-one-out cross-validation.
#include <filesystem>
#include <ranges>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/fit_loader.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

std::vector<std::string> files_of(const std::string& fit) {
  if (std::filesystem::exists(fit)) return {fit};
  std::vector<std::string> paths;
  for (const auto path : std::views::split(fit, ',')) paths.emplace_back(path.begin(), path.end());
  return paths;
}

class CompareCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options({log_likelihood_option(&variable_),
                         {.names = "--format",
                          .target = &format_,
                          .help = "The form of the result",
                          .choices = {"table", "json"}}},
                        "Two or more fits: each an output folder, or Stan CSV files joined by commas");
  }

  std::vector<std::string> examples() const override {
    return {"compare fit-ricker fit-beverton-holt", "compare a_1.csv,a_2.csv b_1.csv,b_2.csv --format json"};
  }

  int run() override {
    if (fit_.paths().size() < 2)
      throw std::invalid_argument("compare needs two or more fits; for one, use loo");
    std::vector<ComparedFit> fits;
    for (const std::string& name : fit_.paths()) {
      FitFiles files = fit_.open(files_of(name));
      fits.push_back({name, fit_.cross_validate_and_judge(files, variable_)});
      FitLoader::show_warnings(files);
      warn_of_fit(fits.back().loo, name);
      if (const Finding finding = check_pareto_k(fits.back().loo); finding.is_problem) {
        print_warning(fmt::format("{}: {} The comparison may be unreliable.", name, finding.observation));
      }
    }
    fits = rank_fits(std::move(fits));
    fmt::print("{}", format_ == "json" ? format_json(fits) : format_table(fits));
    return 0;
  }

 private:
  FitLoader fit_;
  std::string variable_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> make_compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace stanc
