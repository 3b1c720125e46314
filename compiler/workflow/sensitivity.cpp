#include "workflow/sensitivity.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include <fmt/format.h>

#include "analysis/columns.hpp"
#include "analysis/pareto_smoothing.hpp"
#include "analysis/power_scaling.hpp"
#include "factors/weighted.hpp"
#include "graph/errors.hpp"
#include "io/text.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

using Variable = Sensitivity::Variable;

/// The log of the chosen priors and the log likelihood, at each draw.
std::array<std::vector<double>, 2> log_parts(const factors::Factors& factors,
                                             const std::vector<bool>& is_chosen,
                                             const PosteriorPoints& points,
                                             const SensitivitySettings& settings) {
  const Tape tape =
      factors::sums_tape(factors, 2, [&](const factors::Factor& factor) -> std::optional<std::size_t> {
        if (factor.role == factors::Factor::Role::Likelihood) return 1;
        return is_chosen[&factor - factors.factors.data()] ? std::optional<std::size_t>(0) : std::nullopt;
      });
  std::array<std::vector<double>, 2> parts;
  parts.fill(std::vector<double>(points.size()));
  std::atomic<std::size_t> next = 0;
  for_each_on_threads(settings.threads, settings.threads, [&](std::size_t) {
    Workspace workspace(tape);
    std::array<double, 2> values{};
    for (std::size_t draw = 0; (draw = next++) < points.size();) {
      if (!workspace.forward(points[draw], values) || !std::isfinite(values[0] + values[1]))
        throw EvaluationError(
            "as rounded in the files, a draw has no density. Sample again with more --digits");
      parts[0][draw] = values[0];
      parts[1][draw] = values[1];
      if (settings.progress) settings.progress("draw", draw + 1, points.size());
    }
  });
  return parts;
}

std::string_view diagnosis_of(const Variable& variable) {
  return variable.is_in_conflict() ? "conflict" : variable.follows_prior() ? "strong prior" : "";
}

std::string describe_scaled(const Sensitivity& sensitivity) {
  const priors::ChosenPriors& priors = sensitivity.priors;
  std::string text = fmt::format(
      "Scaled: the likelihood of {}, and {}.", sensitivity.observed,
      priors.chosen.empty() ? "no prior" : fmt::format("the prior of {}", fmt::join(priors.chosen, ", ")));
  if (!priors.conditional.empty())
    text += fmt::format(" Not scaled, since it reads other parameters: the prior of {}.",
                        fmt::join(priors.conditional, ", "));
  if (!priors.standardised.empty())
    text += fmt::format(" Not scaled, as standardised effects: {}.", fmt::join(priors.standardised, ", "));
  if (!priors.conditional.empty() || !priors.standardised.empty()) text += " --prior chooses others.";
  return wrap_paragraph("", text);
}

std::vector<Finding> verdict(const Sensitivity& sensitivity) {
  if (!sensitivity.has_converged) return {};
  std::vector<Suspect> conflicts, strong;
  for (const Variable& variable : sensitivity.variables) {
    if (variable.is_in_conflict()) conflicts.push_back({variable.prior, display_name(variable.column)});
    if (variable.follows_prior()) strong.push_back({variable.prior, display_name(variable.column)});
  }
  std::vector<Finding> findings;
  if (!conflicts.empty()) {
    findings.push_back(
        {true, fmt::format("The prior and the likelihood may conflict for {}.", count_and_worst(conflicts)),
         "Check that the prior is on the scale of the data, and that you believe it. --prior NAME "
         "shows which prior is the cause."});
  }
  if (!strong.empty()) {
    findings.push_back({true,
                        fmt::format("The prior matters more than the data for {}.", count_and_worst(strong)),
                        "That is fine if the prior is meant to be informative."});
  }
  if (findings.empty() && !sensitivity.priors.chosen.empty())
    findings.push_back(
        {false, fmt::format("No sensitivity to these priors reaches {}.", Sensitivity::kThreshold)});
  return findings;
}

}  // namespace

Sensitivity measure_sensitivity(const factors::Factors& factors, const PosteriorPoints& points,
                                FitFiles& files, std::span<const std::size_t> columns,
                                const SensitivitySettings& settings) {
  Sensitivity result{priors::choose_priors(factors, settings.priors), factors.describe_observed()};
  const auto [log_prior, log_likelihood] = log_parts(factors, result.priors.is_chosen, points, settings);
  const PowerScaling prior(log_prior), likelihood(log_likelihood);
  if (const double k = std::max(prior.pareto_k(), likelihood.pareto_k());
      k > reliable_pareto_k(points.size())) {
    result.problems.push_back(
        {true, fmt::format("The weights have a Pareto k of {:.2f}, so the figures are unreliable.", k),
         "Sample again with more --draws."});
  }
  for_each_slab(files, columns, [&](const Draws& slab, std::span<const std::size_t> all) {
    const std::size_t first = result.variables.size();
    result.variables.resize(first + all.size());
    for_each_column(slab, all, settings.threads, [&]() -> ColumnVisitor {
      return [&](std::size_t k, std::span<const double> draws) {
        const std::vector<std::uint32_t> order = ascending_order(draws);
        result.variables[first + k] = {slab.columns[k], prior.sensitivity(draws, order),
                                       likelihood.sensitivity(draws, order)};
        if (settings.progress) settings.progress("variable", first + k + 1, columns.size());
      };
    });
  });
  return result;
}

std::string format_table(const Sensitivity& sensitivity, std::size_t most_rows) {
  std::vector<const Variable*> shown;
  for (const Variable& variable : sensitivity.variables) shown.push_back(&variable);
  std::ranges::stable_sort(shown, std::ranges::greater(),
                           [](const Variable* each) { return std::fmax(each->prior, 0); });
  shown.resize(std::min(shown.size(), most_rows));
  std::ranges::sort(shown);
  std::vector<TableRow> rows = {{"", "prior", "likelihood", ""}};
  for (const Variable* variable : shown) {
    rows.push_back({display_name(variable->column), fmt::format("{:.3f}", variable->prior),
                    fmt::format("{:.3f}", variable->likelihood), std::string(diagnosis_of(*variable))});
  }
  std::string text = align_table(rows);
  if (const std::size_t hidden = sensitivity.variables.size() - shown.size(); hidden > 0)
    text += fmt::format("... and {} less sensitive to the prior; choose rows with --vars.\n", hidden);
  return fmt::format("{}\n{}\n{}{}", text, describe_scaled(sensitivity),
                     format_findings(verdict(sensitivity)), format_findings(sensitivity.problems));
}

std::string format_json(const Sensitivity& sensitivity) {
  std::vector<std::string> entries, warnings;
  for (const Variable& variable : sensitivity.variables) {
    entries.push_back(fmt::format(R"({}  {}: {{"prior": {}, "likelihood": {}, "diagnosis": {}}})", '\n',
                                  json_text(display_name(variable.column)), json_number(variable.prior),
                                  json_number(variable.likelihood), json_text(diagnosis_of(variable))));
  }
  for (const Finding& problem : sensitivity.problems) warnings.push_back(problem.observation);
  return fmt::format(
      R"({{"scaled_priors": {}, "observed": {}, "converged": {}, "warnings": {}, "variables": {{{}{}}}}}{})",
      json_texts(sensitivity.priors.chosen), json_text(sensitivity.observed), sensitivity.has_converged,
      json_texts(warnings), fmt::join(entries, ","), '\n', '\n');
}

}  // namespace stanc
