#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "analysis/pareto_smoothing.hpp"
#include "io/text.hpp"
#include "workflow/evidence.hpp"

namespace stanc {
namespace {

std::string members_of(const Evidence& evidence) {
  std::vector<std::string> warnings;
  for (const Finding& problem : evidence.problems) warnings.push_back(problem.observation);
  return fmt::format(
      R"("log_evidence": {}, "mcse": {}, "log_prior_mass": {}, "observed": {}, "converged": {}, "warnings": {})",
      json_number(evidence.log_evidence.estimate), json_number(evidence.log_evidence.mcse),
      json_number(evidence.prior.log_mass), json_text(evidence.observed), evidence.has_converged,
      json_texts(warnings));
}

/// Of a fit against the first.
LogIntegral log_bayes_factor(std::span<const NamedEvidence> ranked, std::size_t fit) {
  const LogIntegral own = ranked[fit].evidence.log_evidence, best = ranked[0].evidence.log_evidence;
  return {own.estimate - best.estimate, fit == 0 ? 0 : std::hypot(own.mcse, best.mcse)};
}

/// If all were equally probable beforehand.
double probability(std::span<const NamedEvidence> ranked, std::size_t fit) {
  std::vector<double> logs;
  for (const NamedEvidence& each : ranked) logs.push_back(each.evidence.log_evidence.estimate);
  return std::exp(logs[fit] - log_total(logs));
}

std::string verdict(std::span<const NamedEvidence> ranked) {
  for (const NamedEvidence& fit : ranked) {
    if (!fit.evidence.has_converged)
      return fmt::format("{} has not converged, so these figures mean nothing.", fit.name);
  }
  const auto [gap, error] = log_bayes_factor(ranked, 1);
  if (-gap <= 3 * error)
    return fmt::format("{} and {} cannot be told apart at this Monte Carlo error.", ranked[0].name,
                       ranked[1].name);
  const double digits = -gap / std::numbers::ln10;
  const bool has_problems =
      std::ranges::any_of(ranked, [](const NamedEvidence& fit) { return !fit.evidence.problems.empty(); });
  return fmt::format(
      "{} data favour {} over {} by a Bayes factor of {}. It depends on the width of every prior.",
      has_problems ? "Subject to the warnings, the" : "The", ranked[0].name, ranked[1].name,
      digits < 3 ? fmt::format("{:.3g}", std::exp(-gap)) : fmt::format("10^{:.1f}", digits));
}

}  // namespace

std::string format_table(const Evidence& evidence) {
  const std::vector<TableRow> rows = {{"", "estimate", "mcse"},
                                      {"log evidence", fmt::format("{:.3f}", evidence.log_evidence.estimate),
                                       fmt::format("{:.3f}", evidence.log_evidence.mcse)}};
  std::string notes = fmt::format("It is the density of {}.", evidence.observed);
  const priors::PriorMass& prior = evidence.prior;
  if (!prior.cut.empty())
    notes += fmt::format(" Bounds or constraints cut the prior of {}.", fmt::join(prior.cut, ", "));
  if (!prior.uniform.empty())
    notes += fmt::format(" The prior of {} is uniform.", fmt::join(prior.uniform, ", "));
  notes += std::abs(prior.log_mass) < 1e-6
               ? " The program's prior is normalised."
               : fmt::format(" The estimate includes {:+.3f} to normalise the prior.", -prior.log_mass);
  return fmt::format("{}\n{}{}", align_table(rows), wrap_paragraph("", notes),
                     format_findings(evidence.problems));
}

std::string format_json(const Evidence& evidence) { return fmt::format("{{{}}}\n", members_of(evidence)); }

std::string format_table(std::span<const NamedEvidence> ranked) {
  std::vector<TableRow> rows = {{"", "log evidence", "mcse", "log Bayes factor", "mcse", "probability"}};
  for (std::size_t k = 0; k < ranked.size(); ++k) {
    TableRow& row = rows.emplace_back(TableRow{ranked[k].name});
    const LogIntegral own = ranked[k].evidence.log_evidence, factor = log_bayes_factor(ranked, k);
    for (const double value : {own.estimate, own.mcse, factor.estimate, factor.mcse, probability(ranked, k)})
      row.push_back(fmt::format("{:.3f}", value));
  }
  return fmt::format("{}\n{}", align_table(rows), wrap_paragraph("", verdict(ranked)));
}

std::string format_json(std::span<const NamedEvidence> ranked) {
  std::vector<std::string> entries;
  for (std::size_t k = 0; k < ranked.size(); ++k) {
    const LogIntegral factor = log_bayes_factor(ranked, k);
    entries.push_back(fmt::format(
        R"({{"name": {}, "log_bayes_factor": {}, "log_bayes_factor_mcse": {}, "probability": {}, {}}})",
        json_text(ranked[k].name), json_number(factor.estimate), json_number(factor.mcse),
        json_number(probability(ranked, k)), members_of(ranked[k].evidence)));
  }
  return fmt::format("[{}]\n", fmt::join(entries, ",\n "));
}

}  // namespace stanc
