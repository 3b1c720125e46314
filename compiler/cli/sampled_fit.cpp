#include "cli/sampled_fit.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "analysis/loo.hpp"
#include "cli/progress.hpp"
#include "cli/terminal.hpp"
#include "eval/bound_program.hpp"

namespace stanc {

factors::Factors sampled_factors(const FitFiles& files, FittedModel& fitted,
                                 std::span<const std::string> observed, std::string_view command) {
  require_posterior(files, command);
  if (const std::string method = read_origin(files).method; !method.empty() && method != "sample") {
    throw std::invalid_argument(fmt::format(
        "{} holds an approximation by {}, but {} needs draws from the posterior itself. Run sample",
        files.paths().front(), method, command));
  }
  const CompiledModel& model = fitted.load(files);
  if (!model.bound().ints().bounds.empty() || !model.program().imputations.empty())
    throw std::invalid_argument(
        fmt::format("{} does not take int parameters or imputed cells. Compare such fits by loo", command));
  return factors::find_factors(model, {split_variables(observed)});
}

bool add_fit_problems(FitFiles& files, int threads, std::vector<Finding>& problems) {
  Loo judged;
  judge_fit(files, summarise(files, select_columns(files.columns(), {}), {{}, threads}), judged);
  if (!judged.has_converged)
    problems.push_back({true, "The fit has not converged, so these figures may be far off."});
  problems.insert(problems.end(), judged.fit_problems.begin(), judged.fit_problems.end());
  return judged.has_converged;
}

Evidence evidence_of(FitFiles& files, FittedModel& fitted, std::span<const std::string> observed,
                     BridgeSettings settings) {
  factors::Factors factors = sampled_factors(files, fitted, observed, "evidence");
  // An improper prior may have spoilt the draws too, and should be named first.
  const priors::PriorMass prior = priors::prior_mass(factors);
  JobProgress progress;
  settings.progress = std::ref(progress);
  Evidence evidence = estimate_evidence(factors, prior, fitted.points(files), settings);
  evidence.has_converged = add_fit_problems(files, settings.threads, evidence.problems);
  return evidence;
}

void warn_of_problems(std::span<const Finding> problems, std::string_view fit) {
  for (const Finding& problem : problems)
    print_warning(fmt::format("{}: {} {}", fit, problem.observation, problem.advice));
}

}  // namespace stanc
