// Cross-validation in words, tables and JSON.
#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "analysis/loo.hpp"
#include "analysis/pareto_smoothing.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

/// The ending of names such as elpd_loo.
std::string scheme(const Loo& loo) { return loo.folds.empty() ? "loo" : "kfold"; }
std::string_view noun(const Loo& loo) { return loo.group.empty() ? "observation" : "group"; }
std::size_t count(const Loo& loo, Estimator estimator) {
  return std::ranges::count(loo.estimators, estimator);
}

bool all_converged(const Loo& loo) {
  return loo.has_converged && count(loo, Estimator::UnconvergedRefit) == 0;
}

std::array<std::pair<std::string, Total>, 3> totals(const Loo& loo) {
  const Total elpd = total_of(loo.elpd);
  return {{{"elpd_" + scheme(loo), elpd},
           {"p_" + scheme(loo), total_of(loo.p())},
           {scheme(loo) + "ic", {-2 * elpd.estimate, 2 * elpd.se}}}};
}

std::string one_decimal(double value) {
  return std::abs(value) < 1e12 ? fmt::format("{:.1f}", value) : fmt::format("{:.1e}", value);
}

/// "20 observations: y (20), derived from the model block"
std::string describe_observations(const Loo& loo) {
  const std::string entries = count_of(loo.size(), noun(loo)) + (loo.group.empty() ? "" : " by " + loo.group);
  if (loo.observed.empty()) return loo.variable.empty() ? entries : entries + " in " + loo.variable;
  return fmt::format("{}: {}, derived from the model block", entries, loo.observed);
}

/// A line, or nothing if importance sampling gave every estimate.
std::string describe_estimators(const Loo& loo) {
  if (!loo.folds.empty()) return fmt::format("Each of {} folds has a refit.\n", std::ranges::max(loo.folds));
  std::vector<std::string> parts;
  if (const std::size_t matched = count(loo, Estimator::MomentMatching))
    parts.push_back("moment matching for " + count_of(matched, noun(loo)));
  if (const std::size_t refits = count(loo, Estimator::Refit) + count(loo, Estimator::UnconvergedRefit))
    parts.push_back("a refit for " + count_of(refits, noun(loo)));
  return parts.empty() ? "" : fmt::format("High Pareto k led to {}.\n", fmt::join(parts, " and "));
}

/// A refit's mean density may rest on the few draws that suit what it has not seen.
std::optional<Finding> check_refitted_means(const Loo& loo) {
  // That of a mean of about five equal terms.
  constexpr double kMostError = 0.4;
  std::vector<Suspect> suspects;
  for (std::size_t n = 0; n < loo.size(); ++n) {
    if (loo.estimators[n] != Estimator::Refit || loo.mcse[n] <= kMostError) continue;
    suspects.push_back({loo.lpd[n] - loo.elpd[n], loo.names[n]});
  }
  if (suspects.empty()) return std::nullopt;
  return Finding{
      true, fmt::format("Very few of a refit's draws predict {}.", count_and_worst(suspects, noun(loo))),
      "Their estimates are noisy, and may be far too low. Refits take as many draws as the fit has, "
      "so a fit with more helps."};
}

std::string_view json_name(Estimator estimator) {
  constexpr std::array kNames = {"psis", "moment_matching", "refit", "unconverged_refit"};
  return kNames.at(static_cast<std::size_t>(estimator));
}

std::string json_totals(const Loo& loo) {
  std::string text;
  for (const auto& [name, total] : totals(loo)) {
    text += fmt::format(R"("{0}": {1}, "se_{0}": {2}, )", name, json_number(total.estimate),
                        json_number(total.se));
  }
  const auto or_null = [](const std::string& value) { return value.empty() ? "null" : json_text(value); };
  return text + fmt::format(R"("converged": {}, "trusted": {}, "log_lik": {}, "observed": {}, "group": {})",
                            all_converged(loo), !has_problem(check_estimates(loo)), or_null(loo.variable),
                            or_null(loo.observed), or_null(loo.group));
}

std::string verdict(std::span<const ComparedFit> ranked) {
  // Even the last might come first once it had converged.
  std::vector<std::string> unconverged;
  for (const ComparedFit& fit : ranked) {
    if (!all_converged(fit.loo))
      unconverged.push_back((fit.loo.has_converged ? "A refit of " : "") + fit.name);
  }
  if (!unconverged.empty()) {
    return fmt::format("{} {} not converged, so these figures do not show which model is better.",
                       fmt::join(unconverged, " and "), unconverged.size() > 1 ? "have" : "has");
  }
  const ComparedFit& best = ranked[0];
  const ComparedFit& second = ranked[1];
  // Sivula, Magnusson, Matamoros and Vehtari (2020): below this the standard error is itself unreliable.
  constexpr double kSmallDifference = 4;
  const double lead = -second.difference.estimate;
  if (lead < kSmallDifference) {
    return fmt::format("{} and {} predict about equally well: a difference below {} is small.", best.name,
                       second.name, kSmallDifference);
  }
  if (lead > 2 * second.difference.se) {
    return fmt::format("{} predicts best: it leads by more than two standard errors.", best.name);
  }
  return fmt::format("{} leads {}, but by less than two standard errors, which could be chance.", best.name,
                     second.name);
}

}  // namespace

Finding check_pareto_k(const Loo& loo) {
  const double limit = reliable_pareto_k(loo.draws);
  std::vector<Suspect> suspects;
  for (const std::size_t n : loo.unreliable()) {
    const double k = loo.final_pareto_k[n];
    suspects.push_back({k, fmt::format("{} ({:.2f})", loo.names[n], k)});
  }
  if (suspects.empty()) {
    const bool is_plain = count(loo, Estimator::ImportanceSampling) == loo.size();
    return {false, fmt::format("Every {}Pareto k is below {:.2g}, so the LOO estimates are reliable.",
                               is_plain ? "" : "remaining ", limit)};
  }
  return {true, fmt::format("Pareto k is above {:.2g} for {}.", limit, count_and_worst(suspects, noun(loo))),
          "The fit depends so much on these that their LOO estimates are unreliable, and probably too good. "
          "Check them for mistakes, or try a likelihood with heavier tails. " +
              (loo.remedy.empty() ? "mini-stanc loo --refit refits without each of them." : loo.remedy),
          worst_variables(suspects)};
}

std::vector<Finding> estimate_problems(const Loo& loo) {
  std::vector<Finding> problems = loo.refit_problems;
  if (std::optional<Finding> noise = check_refitted_means(loo)) problems.push_back(std::move(*noise));
  if (Finding pareto = check_pareto_k(loo); pareto.is_problem) problems.push_back(std::move(pareto));
  return problems;
}

std::vector<Finding> check_estimates(const Loo& loo) {
  std::vector<Finding> findings = estimate_problems(loo);
  if (!loo.has_converged) {
    findings.insert(findings.begin(),
                    {true, "The fit has not converged, so its LOO estimates cannot be trusted.",
                     "Mend the fit before you use them or compare it with another."});
  } else if (!loo.fit_problems.empty()) {
    findings.insert(findings.begin(), {true, "The fit may be biased, and so may its LOO estimates.",
                                       "Mend the fit before you rely on them."});
  }
  if (!findings.empty()) return findings;
  return {loo.folds.empty() ? check_pareto_k(loo) : Finding{false, "Every refit has converged."}};
}

std::string format_table(const Loo& loo) {
  std::vector<TableRow> rows = {{"", "estimate", "se"}};
  for (const auto& [name, total] : totals(loo))
    rows.push_back({name, one_decimal(total.estimate), one_decimal(total.se)});
  const std::string source =
      fmt::format("From {} of {}.", count_of(loo.draws, "draw"), describe_observations(loo));
  return wrap_paragraph("", source) + describe_estimators(loo) + '\n' + align_table(rows);
}

std::string format_json(const Loo& loo) {
  std::vector<std::string> names, methods;
  for (const std::string& name : loo.names) names.push_back(json_text(name));
  for (const Estimator estimator : loo.estimators) methods.push_back(json_text(json_name(estimator)));
  std::vector<std::string> members = {fmt::format(R"("name": [{}])", fmt::join(names, ", ")),
                                      fmt::format(R"("method": [{}])", fmt::join(methods, ", "))};
  const auto add = [&](const std::string& key, std::span<const double> values) {
    members.push_back(fmt::format(R"("{}": {})", key, json_numbers(values)));
  };
  add("elpd_" + scheme(loo), loo.elpd);
  add("mcse", loo.mcse);
  add("p_" + scheme(loo), loo.p());
  if (loo.folds.empty()) {
    add("pareto_k", loo.pareto_k);
    add("final_pareto_k", loo.final_pareto_k);
    add("r_eff", loo.r_eff);
  } else {
    members.push_back(fmt::format(R"("fold": [{}])", fmt::join(loo.folds, ", ")));
  }
  return fmt::format("{{{},\n \"pointwise\": {{\n  {}}}}}\n", json_totals(loo), fmt::join(members, ",\n  "));
}

std::string format_table(std::span<const ComparedFit> ranked) {
  const std::string ending = scheme(ranked.front().loo);
  std::vector<TableRow> rows = {{"", "elpd_diff", "se_diff", "elpd_" + ending, "se", "p_" + ending}};
  std::string sources;
  for (const auto& [name, loo, difference] : ranked) {
    const Total elpd = total_of(loo.elpd);
    rows.push_back({name, one_decimal(difference.estimate), one_decimal(difference.se),
                    one_decimal(elpd.estimate), one_decimal(elpd.se),
                    one_decimal(total_of(loo.p()).estimate)});
    sources += wrap_paragraph("", fmt::format("{} has {}.", name, describe_observations(loo)));
    if (loo.folds.empty() && count(loo, Estimator::ImportanceSampling) < loo.size())
      sources += "  " + describe_estimators(loo);
  }
  return align_table(rows) + '\n' + sources +
         (ranked.size() > 1 ? '\n' + wrap_paragraph("", verdict(ranked)) : "");
}

std::string format_json(std::span<const ComparedFit> ranked) {
  std::vector<std::string> entries;
  for (const ComparedFit& fit : ranked) {
    entries.push_back(fmt::format(R"({{"model": {}, "elpd_diff": {}, "se_diff": {}, {}}})",
                                  json_text(fit.name), json_number(fit.difference.estimate),
                                  json_number(fit.difference.se), json_totals(fit.loo)));
  }
  return fmt::format("{{\"models\": [\n  {}\n]}}\n", fmt::join(entries, ",\n  "));
}

}  // namespace stanc
