// mini-stanc compare: ranks fits to the same data by leave-one-out cross-validation, or by their evidence.
#include <algorithm>
#include <filesystem>
#include <ranges>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/cross_validator.hpp"
#include "cli/fit_loader.hpp"
#include "cli/inputs.hpp"
#include "cli/sampled_fit.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

std::vector<std::string> files_of(const std::string& fit) {
  if (is_held_fit(fit) || std::filesystem::exists(fit)) return {fit};
  std::vector<std::string> paths;
  for (const auto path : std::views::split(fit, ',')) paths.emplace_back(path.begin(), path.end());
  return paths;
}

class CompareCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return fit_.options(
        validator_.options({{"--evidence", &by_evidence_,
                             "Give Bayes factors by bridge sampling, and do not cross-validate"},
                            {.names = "--format",
                             .target = &format_,
                             .help = "The form of the result",
                             .choices = {"table", "json"}}}),
        "Two or more fits: each an output folder, or Stan CSV files joined by commas");
  }

  std::vector<std::string> examples() const override {
    return {"compare fit-ricker fit-beverton-holt", "compare fit-a fit-b --evidence",
            "compare a_1.csv,a_2.csv b_1.csv,b_2.csv --format json"};
  }

  int run() override {
    if (fit_.paths().size() < 2)
      throw std::invalid_argument("compare needs two or more fits; for one, use loo");
    if (by_evidence_) return compare_evidence();
    std::vector<ComparedFit> fits;
    for (const std::string& name : fit_.paths()) {
      FitFiles files = fit_.open(files_of(name));
      fits.push_back({name, validator_.run(files, fit_.threads())});
      FitLoader::show_warnings(files);
      warn_of_fit(fits.back().loo, name);
      warn_of_estimates(fits.back().loo, name,
                        "The comparison may be unreliable; mini-stanc loo gives advice.");
    }
    identify_observations(fits);
    fits = rank_fits(std::move(fits));
    say_result(
        format_ == "json", [&] { return format_json(fits); }, [&] { return format_table(fits); });
    return 0;
  }

 private:
  int compare_evidence() {
    if (validator_.has_own_options())
      throw std::invalid_argument("--evidence takes none of the options of cross-validation");
    std::vector<NamedEvidence> fits;
    for (const std::string& name : fit_.paths()) {
      FitFiles files = fit_.open(files_of(name));
      // The fits' errors are independent only if their bridges' draws are.
      const BridgeSettings settings{validator_.seed().value_or(1) + static_cast<std::uint32_t>(fits.size()),
                                    fit_.threads()};
      try {
        fits.push_back({name, evidence_of(files, validator_.model(), validator_.observed(), settings)});
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("{}: {}", name, error.what()));
      }
      warn_of_problems(fits.back().evidence.problems, name);
    }
    fits = rank_by_evidence(std::move(fits));
    say_result(
        format_ == "json", [&] { return format_json(fits); }, [&] { return format_table(fits); });
    return 0;
  }

  /// The author of two log_lik has lined them up, but nobody has lined up one with derived terms.
  void identify_observations(std::span<ComparedFit> fits) {
    const auto is_known = [](const ComparedFit& fit) { return !fit.loo.values.empty(); };
    if (std::ranges::none_of(fits, is_known)) return;
    for (ComparedFit& fit : fits) {
      if (is_known(fit)) continue;
      FitFiles files = fit_.open(files_of(fit.name));
      validator_.identify_observations(files, fit.loo);
      if (is_known(fit)) continue;
      print_warning(
          fmt::format("{} of {} could not be matched with the terms of its model block. Make sure that it is "
                      "for the same "
                      "observations as the other fits, in the same order and on the same scale",
                      fit.loo.variable, fit.name));
    }
  }

  FitLoader fit_;
  CrossValidator validator_;
  bool by_evidence_ = false;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> make_compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace stanc
