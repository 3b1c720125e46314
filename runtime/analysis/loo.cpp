#include "analysis/loo.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include <fmt/format.h>

#include "analysis/columns.hpp"
#include "analysis/convergence.hpp"
#include "analysis/pareto_smoothing.hpp"
#include "io/stan_csv.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

/// The ESS of the likelihood itself, over the number of draws.
double relative_efficiency(std::span<const double> log_likelihood, std::size_t chains) {
  const double largest = std::ranges::max(log_likelihood);
  std::vector<double> likelihood;
  for (const double value : log_likelihood) likelihood.push_back(std::exp(value - largest));
  std::vector<double> halves(likelihood.size());
  const double ess = effective_sample_size(split_chains(likelihood, chains, halves), 2 * chains);
  return std::isnan(ess) ? 1 : ess / likelihood.size();
}

void append_observations(Loo& loo, const Draws& draws, std::span<const std::size_t> columns, int threads) {
  const std::size_t first = loo.columns.size();
  for (const std::size_t column : columns) loo.columns.push_back(draws.columns[column]);
  for (auto* values : {&loo.elpd, &loo.p, &loo.pareto_k, &loo.r_eff}) values->resize(loo.columns.size());
  loo.draws = draws.common_rows() * draws.chains.size();
  const auto leave_out = [&](std::size_t position, std::span<const double> log_likelihood) {
    const std::size_t n = first + position;
    std::vector<double> terms;
    for (const double value : log_likelihood) {
      if (!std::isfinite(value)) {
        throw std::invalid_argument(
            fmt::format("{} is {} in some draws, but cross-validation needs finite log likelihoods",
                        display_name(loo.columns[n]), value));
      }
      terms.push_back(-value);
    }
    loo.r_eff[n] = relative_efficiency(log_likelihood, draws.chains.size());
    loo.pareto_k[n] = pareto_smooth(terms, loo.r_eff[n]);
    for (std::size_t k = 0; k < terms.size(); ++k) terms[k] += log_likelihood[k];
    loo.elpd[n] = log_total(terms);
    loo.p[n] = log_total(log_likelihood) - std::log(static_cast<double>(terms.size())) - loo.elpd[n];
  };
  for_each_column(draws, columns, threads, [&] { return leave_out; });
}

Total information_criterion(const Loo& loo) {
  const Total elpd = total_of(loo.elpd);
  return {-2 * elpd.estimate, 2 * elpd.se};
}

std::string one_decimal(double value) { return fmt::format("{:.1f}", value); }

std::string json_totals(const Loo& loo) {
  const auto members = [](std::string_view name, Total total) {
    return fmt::format(R"("{0}": {1}, "se_{0}": {2})", name, json_number(total.estimate),
                       json_number(total.se));
  };
  return fmt::format(R"({}, {}, {}, "converged": {})", members("elpd_loo", total_of(loo.elpd)),
                     members("p_loo", total_of(loo.p)), members("looic", information_criterion(loo)),
                     loo.has_converged);
}

std::string verdict(std::span<const ComparedFit> ranked) {
  // Even the last might come first once it had converged.
  std::vector<std::string_view> unconverged;
  for (const ComparedFit& fit : ranked) {
    if (!fit.loo.has_converged) unconverged.push_back(fit.name);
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

Total total_of(std::span<const double> pointwise) {
  const auto count = static_cast<double>(pointwise.size());
  const double sum = std::accumulate(pointwise.begin(), pointwise.end(), 0.0);
  double squares = 0;
  for (const double value : pointwise) squares += std::pow(value - sum / count, 2);
  return {sum, std::sqrt(count * squares / (count - 1))};
}

std::optional<std::string> usual_log_likelihood(std::span<const std::string> columns) {
  for (const char* name : {"log_lik", "log_likelihood", "loglik"}) {
    if (std::ranges::count(columns, name, variable_of) > 0) return name;
  }
  return std::nullopt;
}

Loo leave_one_out(const Draws& draws, std::span<const std::size_t> columns, int threads) {
  Loo loo;
  append_observations(loo, draws, columns, threads);
  return loo;
}

Loo leave_one_out(FitFiles& files, std::span<const std::size_t> columns, int threads) {
  Loo loo;
  for_each_slab(files, columns, [&](const Draws& slab, std::span<const std::size_t> all) {
    append_observations(loo, slab, all, threads);
  });
  return loo;
}

void judge_fit(FitFiles& files, Summary summary, Loo& loo) {
  // Other quantities than the log likelihoods may be NaN, and neither tree depth nor energy shows a bias.
  std::erase_if(summary.variables, [](const VariableSummary& each) { return !std::isfinite(each.mean); });
  const auto divergent = std::ranges::find(files.columns(), "divergent__");
  const std::size_t column = divergent != files.columns().end() ? divergent - files.columns().begin() : 0;
  Draws draws = files.read({&column, 1});
  loo.fit_problems = diagnose(draws, summary);
  std::erase_if(loo.fit_problems, [](const Finding& finding) { return !finding.is_problem; });
  // Chains may agree in spite of divergences, so this leaves only the summary and the settings.
  draws.columns.clear();
  loo.has_converged = !has_problem(diagnose(draws, summary));
}

Finding check_pareto_k(const Loo& loo) {
  const double limit = reliable_pareto_k(loo.draws);
  std::vector<Suspect> suspects;
  for (std::size_t n = 0; n < loo.columns.size(); ++n) {
    const double k = loo.pareto_k[n];
    if (k > limit) suspects.push_back({k, fmt::format("{} ({:.2f})", display_name(loo.columns[n]), k)});
  }
  if (suspects.empty())
    return {false, fmt::format("Every Pareto k is below {:.2g}, so the LOO estimates are reliable.", limit)};
  return {true,
          fmt::format("Pareto k is above {:.2g} for {}.", limit, count_and_worst(suspects, "observation")),
          "The fit depends so much on these that their LOO estimates are unreliable, and probably too good. "
          "Check them for mistakes, try a likelihood with heavier tails, or refit without each of them."};
}

std::vector<Finding> check_estimates(const Loo& loo) {
  std::vector<Finding> findings;
  if (!loo.has_converged) {
    findings.push_back({true, "The fit has not converged, so its LOO estimates cannot be trusted.",
                        "Mend the fit before you use them or compare it with another."});
  } else if (!loo.fit_problems.empty()) {
    findings.push_back({true, "The fit may be biased, and so may its LOO estimates.",
                        "Mend the fit before you rely on them."});
  }
  if (Finding pareto = check_pareto_k(loo); pareto.is_problem || findings.empty())
    findings.push_back(std::move(pareto));
  return findings;
}

std::string format_table(const Loo& loo) {
  const auto row = [](const char* name, Total total) {
    return TableRow{name, one_decimal(total.estimate), one_decimal(total.se)};
  };
  const std::vector<TableRow> rows = {{"", "estimate", "se"},
                                      row("elpd_loo", total_of(loo.elpd)),
                                      row("p_loo", total_of(loo.p)),
                                      row("looic", information_criterion(loo))};
  return fmt::format("From {} of {}.\n\n{}", count_of(loo.draws, "draw"),
                     count_of(loo.columns.size(), "observation"), align_table(rows));
}

std::string format_json(const Loo& loo) {
  return fmt::format(R"({{{},
 "pointwise": {{
  "elpd_loo": {},
  "p_loo": {},
  "pareto_k": {},
  "r_eff": {}}}}}
)",
                     json_totals(loo), json_numbers(loo.elpd), json_numbers(loo.p),
                     json_numbers(loo.pareto_k), json_numbers(loo.r_eff));
}

std::vector<ComparedFit> rank_fits(std::vector<ComparedFit> fits) {
  std::ranges::stable_sort(fits, std::ranges::greater(),
                           [](const ComparedFit& fit) { return total_of(fit.loo.elpd).estimate; });
  for (ComparedFit& fit : fits) {
    const std::vector<double>& best = fits[0].loo.elpd;
    std::vector<double> differences = fit.loo.elpd;
    if (differences.size() != best.size()) {
      throw std::invalid_argument(
          fmt::format("{} has {} and {} has {}, but only fits to the same data can be compared", fits[0].name,
                      count_of(best.size(), "observation"), fit.name, differences.size()));
    }
    for (std::size_t n = 0; n < best.size(); ++n) differences[n] -= best[n];
    fit.difference = total_of(differences);
  }
  return fits;
}

std::string format_table(std::span<const ComparedFit> ranked) {
  std::vector<TableRow> rows = {{"", "elpd_diff", "se_diff", "elpd_loo", "se", "p_loo"}};
  for (const ComparedFit& fit : ranked) {
    const Total elpd = total_of(fit.loo.elpd);
    rows.push_back({fit.name, one_decimal(fit.difference.estimate), one_decimal(fit.difference.se),
                    one_decimal(elpd.estimate), one_decimal(elpd.se),
                    one_decimal(total_of(fit.loo.p).estimate)});
  }
  return align_table(rows) + (ranked.size() > 1 ? '\n' + wrap_paragraph("", verdict(ranked)) : "");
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
