// Tells by the log density whether a model is the one that gave a fit's draws.
#pragma once

#include "eval/compile.hpp"
#include "io/stan_csv.hpp"

namespace stanc {

/// Throws std::invalid_argument if, at the first draws of the chains, the model's log density differs from
/// the recorded one by more than a constant and the files' rounding. False if the files cannot tell.
bool check_log_density(const CompiledModel& model, const FitFiles& files);

}  // namespace stanc
