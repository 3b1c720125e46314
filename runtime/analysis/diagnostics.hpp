// Whether a fit can be trusted, and what to do if not.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/summary.hpp"
#include "io/draws.hpp"

namespace stanc {

/// The outcome of one check, in plain words.
struct Finding {
  bool is_problem = false;
  /// One sentence on what was seen.
  std::string observation;
  /// What to do about a problem.
  std::string advice = {};
};

/// Checks divergences, tree depth and E-BFMI as far as `draws` has the sampler's columns, and R-hat and ESS
/// of the variables in `summary`. Where divergences gather is looked for among the other columns of `draws`.
std::vector<Finding> diagnose(const Draws& draws, const Summary& summary);

bool has_problem(std::span<const Finding> findings);
/// The problems with their advice, wrapped for a terminal, or one line to say that there are none.
std::string format_problems(std::span<const Finding> findings);
/// Every check, passed or not.
std::string format_findings(std::span<const Finding> findings);

}  // namespace stanc
