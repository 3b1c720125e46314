// Whether a fit can be trusted, and what to do if not.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary.hpp"
#include "io/draws.hpp"

namespace stanc {

constexpr double kMaxRhat = 1.01;
constexpr double kMinEssPerChain = 100;

/// The outcome of one check, in plain words.
struct Finding {
  bool is_problem = false;
  /// One sentence on what was seen.
  std::string observation;
  /// What to do about a problem.
  std::string advice = {};
  /// The variables that it names, as people write them.
  std::vector<std::string> variables = {};
};

/// A variable's name, and after a space any remark, ranked by how far it is out of line.
struct Suspect {
  double severity;
  std::string text;
};

/// "5 variables, above all a, b, c"
std::string count_and_worst(const std::vector<Suspect>& suspects, std::string_view noun = "variable");
/// The names that it gives.
std::vector<std::string> worst_variables(const std::vector<Suspect>& suspects);

/// Positions among the draws of Draws::column(), given the column divergent__.
std::vector<std::size_t> divergent_draws(const Draws& draws, std::size_t column);

/// Nothing unless a chain's settings record a mode that could matter, and that it never visited.
std::optional<Finding> check_rival_modes(std::span<const Chain> chains);

/// The positions of those of the sampler's columns that diagnose() looks at.
std::vector<std::size_t> checked_sampler_columns(std::span<const std::string> columns);

/// Checks divergences, tree depth and E-BFMI as far as `draws` has the sampler's columns, and R-hat and ESS
/// of the variables in `summary`. Where divergences gather is looked for among the parameters in `draws`.
std::vector<Finding> diagnose(const Draws& draws, const Summary& summary);

/// The same for files, in bounded memory: it reads the sampler's columns, and the first elements of the
/// parameters. A truncated file is a problem too.
std::vector<Finding> diagnose(FitFiles& files, const Summary& summary);

bool has_problem(std::span<const Finding> findings);
/// The problems with their advice, wrapped for a terminal, or one line to say that there are none.
std::string format_problems(std::span<const Finding> findings);
/// Every check, passed or not.
std::string format_findings(std::span<const Finding> findings);

}  // namespace stanc
