// The options and steps that evidence and sensitivity have in common.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/fitted_model.hpp"
#include "workflow/evidence.hpp"

namespace stanc {

/// Of the model behind a fit by Markov chains. Throws, naming the command, for any other kind of fit.
factors::Factors sampled_factors(const FitFiles& files, FittedModel& fitted,
                                 std::span<const std::string> observed, std::string_view command);

/// Adds what is wrong with the fit itself, by the standards of loo. Returns whether it has converged.
bool add_fit_problems(FitFiles& files, int threads, std::vector<Finding>& problems);

/// With the fit's own problems, and progress on standard error.
Evidence evidence_of(FitFiles& files, FittedModel& fitted, std::span<const std::string> observed,
                     BridgeSettings settings);

/// On standard error.
void warn_of_problems(std::span<const Finding> problems, std::string_view fit);

}  // namespace stanc
