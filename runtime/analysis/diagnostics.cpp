#include "analysis/diagnostics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>

#include <fmt/format.h>

#include "analysis/approximation_check.hpp"
#include "analysis/columns.hpp"
#include "analysis/odd_chain.hpp"
#include "io/stan_csv.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

/// Beyond this the chains are in different places, and more draws are unlikely to help.
constexpr double kHopelessRhat = 1.1;

constexpr double kMinEbfmi = 0.3;
constexpr std::size_t kMostNamed = 3;

std::string share_of_draws(std::size_t count, std::size_t total) {
  return fmt::format("{} of {} draws ({:.3g}%)", count, total, std::round(1e4 * count / total) / 100);
}

std::vector<std::string> worst_texts(std::vector<Suspect> suspects) {
  std::ranges::stable_sort(suspects, std::ranges::greater(), &Suspect::severity);
  std::vector<std::string> texts;
  for (std::size_t k = 0; k < std::min(suspects.size(), kMostNamed); ++k) texts.push_back(suspects[k].text);
  return texts;
}

std::string name_worst(const std::vector<Suspect>& suspects) {
  return fmt::format("{}", fmt::join(worst_texts(suspects), ", "));
}

/// One column at evenly spaced members of a list of draws; enough of them to judge, and few enough to be
/// quick.
std::vector<double> spaced_values(const Draws& draws, std::size_t column,
                                  std::span<const std::size_t> positions) {
  constexpr std::size_t kEnough = 250;
  const std::size_t rows = draws.common_rows();
  std::vector<double> values;
  for (std::size_t k = 0; k < positions.size(); k += 1 + positions.size() / kEnough) {
    values.push_back(
        draws.chains[positions[k] / rows].values[positions[k] % rows * draws.columns.size() + column]);
  }
  std::erase_if(values, [](double x) { return std::isnan(x); });
  return values;
}

/// The parameters among which to look for the cause of divergences, as many as are quick to read. Where a
/// file does not say which columns are parameters, all stand in.
std::vector<std::size_t> suspect_columns(std::span<const std::string> names, const Draws& draws) {
  constexpr std::size_t kMostSuspects = 1000;
  const double parameters = draws.chains[0].number("parameter_columns", INFINITY);
  std::vector<std::size_t> columns;
  for (std::size_t k = 0; k < names.size() && static_cast<double>(columns.size()) < parameters; ++k) {
    if (!is_diagnostic(names[k])) columns.push_back(k);
  }
  const std::size_t room = kSlabBytes / sizeof(double) / (draws.common_rows() * draws.chains.size());
  return abridge(names, columns, std::clamp<std::size_t>(room, 1, kMostSuspects));
}

/// The parameters that are lower or higher at the divergent draws than chance explains, by the Mann-Whitney
/// test. Each is named once.
std::vector<Suspect> locate_divergences(const Draws& draws, std::span<const std::size_t> divergent) {
  const std::vector<std::size_t> columns = suspect_columns(draws.columns, draws);
  // One run in twenty may name a variable by chance.
  const double level = 0.05 / std::max<std::size_t>(1, columns.size());
  std::vector<std::size_t> every_draw(draws.common_rows() * draws.chains.size());
  std::iota(every_draw.begin(), every_draw.end(), 0);
  std::vector<Suspect> suspects;
  std::string_view last_variable;
  for (const std::size_t column : columns) {
    const std::string& name = draws.columns[column];
    const std::vector<double> usual = spaced_values(draws, column, every_draw);
    std::vector<double> unusual = spaced_values(draws, column, divergent);
    if (usual.empty() || unusual.empty()) continue;
    std::ranges::sort(unusual);
    double shift = 0;
    for (const double x : usual) {
      const auto [first, last] = std::ranges::equal_range(unusual, x);
      shift += ((unusual.end() - last) - (first - unusual.begin())) / (2.0 * usual.size() * unusual.size());
    }
    const double score = std::abs(shift) / std::sqrt((1.0 / usual.size() + 1.0 / unusual.size()) / 12);
    if (std::erfc(score / std::numbers::sqrt2) > level || std::abs(shift) < 0.15) continue;
    Suspect suspect{score, fmt::format("{} is {} (about {:.3g})", display_name(name),
                                       shift < 0 ? "low" : "high", unusual[unusual.size() / 2])};
    if (variable_of(name) != last_variable) {
      suspects.push_back(std::move(suspect));
    } else if (score > suspects.back().severity) {
      suspects.back() = std::move(suspect);
    }
    last_variable = variable_of(name);
  }
  return suspects;
}

/// Advice to non-centre, unless warmup has done that.
std::string non_centring_advice(const Draws& draws) {
  for (const Chain& chain : draws.chains) {
    if (chain.number("non_centred_coordinates", 0) > 0) return "";
  }
  return "write hierarchical effects in non-centred form (mu + tau * z with z ~ std_normal()), ";
}

Finding check_divergences(const Draws& draws, std::span<const std::size_t> divergent,
                          const std::optional<StuckChain>& stuck) {
  if (divergent.empty()) return {false, "No transition diverged."};
  std::string observation = share_of_draws(divergent.size(), draws.common_rows() * draws.chains.size()) +
                            " ended in a divergence, so the results may be biased.";
  const std::vector<Suspect> suspects = locate_divergences(draws, divergent);
  if (!suspects.empty()) observation += fmt::format(" They gather where {}.", name_worst(suspects));
  if (stuck) {
    observation += fmt::format(" Chain {} has {} of them, so it was probably stuck.",
                               chain_numbers(draws.chains)[stuck->position], stuck->divergences);
  }
  double goal = 0;
  for (const Chain& chain : draws.chains)
    goal = std::max(goal, chain.number("acceptance_goal", chain.number("delta", 0.8)));
  const std::string steps =
      goal < 0.99
          ? fmt::format("Take smaller steps with --adapt-delta {}. If divergences remain, change the model",
                        goal < 0.95 ? 0.95 : 0.99)
          : "The steps are already small, so change the model";
  return {true, observation,
          fmt::format("{}: {}tighten vague priors on scales, and declare every bound that the density needs.",
                      steps, non_centring_advice(draws)),
          worst_variables(suspects)};
}

Finding check_tree_depth(const Draws& draws, std::size_t column) {
  const double limit = draws.chains[0].number("max_depth", 10);
  const std::vector<double> depths = draws.column(column);
  const std::size_t saturated = std::ranges::count_if(depths, [&](double depth) { return depth >= limit; });
  if (saturated == 0) return {false, fmt::format("No transition reached the tree depth limit of {}.", limit)};
  return {
      true,
      fmt::format(
          "{} reached the tree depth limit of {}. That costs efficiency but does not bias the results.",
          share_of_draws(saturated, depths.size()), limit),
      fmt::format("Centre and scale the predictors, look for parameters that the data cannot tell apart, or "
                  "allow longer paths with --max-treedepth {}.",
                  limit + 2)};
}

/// The mean squared change in energy between draws, over the energy's variance (Betancourt 2016).
double energy_fraction(std::span<const double> energy) {
  const double mean = std::accumulate(energy.begin(), energy.end(), 0.0) / energy.size();
  double steps = 0;
  double spread = 0;
  for (std::size_t k = 0; k < energy.size(); ++k) {
    if (k > 0) steps += std::pow(energy[k] - energy[k - 1], 2);
    spread += std::pow(energy[k] - mean, 2);
  }
  return steps / spread;
}

std::optional<Finding> check_energy(const Draws& draws, std::size_t column) {
  const std::vector<double> energy = draws.column(column);
  const std::size_t rows = draws.common_rows();
  double lowest = std::nan("");
  std::size_t low_chains = 0;
  for (std::size_t start = 0; start < energy.size(); start += rows) {
    const double fraction = energy_fraction(std::span(energy).subspan(start, rows));
    lowest = std::fmin(lowest, fraction);
    low_chains += fraction < kMinEbfmi;
  }
  if (std::isnan(lowest)) return std::nullopt;
  if (low_chains == 0)
    return Finding{false, fmt::format("E-BFMI is at least {:.2f} in every chain.", lowest)};
  return Finding{
      true,
      fmt::format(
          "E-BFMI is below {} in {} of {} (lowest {:.2f}), so the sampler is slow to reach the tails.",
          kMinEbfmi, low_chains, count_of(draws.chains.size(), "chain"), lowest),
      fmt::format("Change the model: {}avoid very heavy tails, and tighten vague priors on scales.",
                  non_centring_advice(draws))};
}

/// The variable with the highest R-hat, if that is high enough to look for a stray chain.
const VariableSummary* worst_mixed(const Summary& summary) {
  const VariableSummary* worst = nullptr;
  for (const VariableSummary& variable : summary.variables) {
    if (variable.rhat > (worst != nullptr ? worst->rhat : kStrayRhat)) worst = &variable;
  }
  return worst;
}

/// `worst_draws` are those of worst_mixed(), if they are at hand.
std::optional<Finding> check_rhat(const Summary& summary, std::span<const Chain> chains,
                                  const std::optional<StuckChain>& stuck,
                                  std::span<const double> worst_draws) {
  std::vector<Suspect> suspects;
  double highest = std::nan("");
  for (const VariableSummary& variable : summary.variables) {
    highest = std::fmax(highest, variable.rhat);
    if (variable.rhat > kMaxRhat) {
      suspects.push_back({variable.rhat, fmt::format("{} ({:.3f})", display_name(variable.column),
                                                     std::min(variable.rhat, 99.0))});
    }
  }
  if (std::isnan(highest)) return std::nullopt;
  if (suspects.empty())
    return Finding{false, fmt::format("The chains agree: R-hat is at most {:.3f}.", highest)};
  Finding finding{
      true, fmt::format("R-hat is above {} for {}.", kMaxRhat, count_and_worst(suspects)),
      highest < kHopelessRhat
          ? "The chains have not quite mixed. Run them for longer with --warmup and --draws."
          : "The chains disagree, so do not use these results. Look at the traces (mini-stanc report) "
            "for several modes, or for a parameter that neither data nor prior pins down; tighter priors, "
            "an ordering constraint or better starting values (--init) may help.",
      worst_variables(suspects)};
  const std::vector<double> numbers = chain_numbers(chains);
  const std::optional<StrayChain> stray = find_stray_chain(worst_draws, chains.size(), highest);
  if (stray) {
    finding.observation += fmt::format(" Chain {} stands apart: without it, that of {} is {:.3f}.",
                                       numbers[stray->position], finding.variables[0], stray->rhat_of_others);
  }
  if (stuck && (!stray || stray->position == stuck->position)) {
    finding.advice = fmt::format(
        "Chain {} was stuck, which longer runs seldom cure: mend the divergences first. Do not "
        "just drop it, since the others may be missing the region where it stuck.",
        numbers[stuck->position]);
  } else if (stray && highest < kHopelessRhat) {
    finding.advice = fmt::format(
        "Look at the trace of chain {} (mini-stanc report). If it is only slow to arrive, raise --warmup. "
        "If it stays in a region that the others miss, change the model rather than drop the chain.",
        numbers[stray->position]);
  }
  return finding;
}

std::optional<Finding> check_sample_size(const Summary& summary) {
  const double wanted = kMinEssPerChain * summary.chains;
  std::vector<Suspect> suspects;
  double lowest = std::nan("");
  for (const VariableSummary& variable : summary.variables) {
    const double ess = std::fmin(variable.ess_bulk, variable.ess_tail);
    lowest = std::fmin(lowest, ess);
    if (ess < wanted)
      suspects.push_back(
          {-ess, fmt::format("{} ({:.0f})", display_name(variable.column), std::min(ess, wanted - 1))});
  }
  if (std::isnan(lowest)) return std::nullopt;
  if (suspects.empty())
    return Finding{false, fmt::format("Bulk and tail ESS are at least {:.0f}.", std::floor(lowest))};
  const double draws = 500 * std::ceil(1.5 * summary.draws_per_chain * wanted / lowest / 500);
  return Finding{
      true, fmt::format("The effective sample size is below {} for {}.", wanted, count_and_worst(suspects)),
      fmt::format("Their means and intervals are imprecise. If nothing else is wrong, about --draws {:.0f} "
                  "should be enough.",
                  draws),
      worst_variables(suspects)};
}

std::optional<Finding> check_finite(const Summary& summary) {
  std::vector<Suspect> suspects;
  for (const VariableSummary& variable : summary.variables) {
    if (!std::isfinite(variable.mean)) suspects.push_back({0, display_name(variable.column)});
  }
  if (suspects.empty()) return std::nullopt;
  return Finding{true, fmt::format("Some draws are NaN or infinite for {}.", count_and_worst(suspects)),
                 "If that is not meant, look for an element that is never assigned, or for an overflow.",
                 worst_variables(suspects)};
}

std::optional<Finding> check_count_limits(const Summary& summary) {
  constexpr double kPiledUp = 0.005;
  std::vector<Suspect> suspects;
  for (const VariableSummary& variable : summary.variables) {
    if (variable.share_at_limit > kPiledUp)
      suspects.push_back({variable.share_at_limit, fmt::format("{} ({:.1f}%)", display_name(variable.column),
                                                               100 * variable.share_at_limit)});
  }
  if (suspects.empty()) return std::nullopt;
  return Finding{true,
                 fmt::format("Draws pile up at the upper bound for {}.", count_and_worst(suspects, "count")),
                 "The bound cuts the posterior off. Raise it until the draws stay well below.",
                 worst_variables(suspects)};
}

std::vector<Finding> run_checks(const Draws& draws, const Summary& summary,
                                std::span<const double> worst_draws) {
  std::vector<Finding> findings;
  const auto add = [&](std::optional<Finding> finding) {
    if (finding) findings.push_back(std::move(*finding));
  };
  std::optional<StuckChain> stuck;
  if (draws.common_rows() > 0) {
    if (const auto column = draws.find("divergent__")) {
      const std::vector<std::size_t> divergent = divergent_draws(draws, *column);
      stuck = find_stuck_chain(divergent, draws.chains.size(), draws.common_rows());
      add(check_divergences(draws, divergent, stuck));
    }
    if (const auto column = draws.find("treedepth__")) add(check_tree_depth(draws, *column));
    if (const auto column = draws.find("energy__")) add(check_energy(draws, *column));
  }
  // Shorter chains cannot be split into halves with autocorrelations.
  constexpr std::size_t kFewestDraws = 6;
  if (const auto verdict = draws.chains.empty() ? std::nullopt : check_approximation(draws.chains[0])) {
    // Independent draws pass the checks below, however wrong their distribution.
    add(verdict);
  } else if (summary.draws_per_chain < kFewestDraws) {
    add(Finding{true,
                fmt::format("With {} a chain, convergence cannot be judged.",
                            count_of(summary.draws_per_chain, "draw")),
                "Ask for more with --draws."});
  } else {
    add(check_rhat(summary, draws.chains, stuck, worst_draws));
    add(check_sample_size(summary));
  }
  add(check_rival_modes(draws.chains));
  add(check_count_limits(summary));
  if (summary.draws_per_chain > 0) add(check_finite(summary));
  return findings;
}

std::string format_finding(const Finding& finding) {
  if (!finding.is_problem) return wrap_paragraph("OK:      ", finding.observation);
  return wrap_paragraph("Warning: ", finding.observation) + wrap_paragraph("         ", finding.advice);
}

}  // namespace

std::string count_and_worst(const std::vector<Suspect>& suspects, std::string_view noun) {
  return fmt::format("{}{} {}", count_of(suspects.size(), noun),
                     suspects.size() > kMostNamed ? ", above all" : ":", name_worst(suspects));
}

std::vector<std::string> worst_variables(const std::vector<Suspect>& suspects) {
  std::vector<std::string> names = worst_texts(suspects);
  for (std::string& name : names) name.resize(std::min(name.size(), name.find(' ')));
  return names;
}

std::vector<std::size_t> divergent_draws(const Draws& draws, std::size_t column) {
  const std::vector<double> flags = draws.column(column);
  std::vector<std::size_t> divergent;
  for (std::size_t k = 0; k < flags.size(); ++k) {
    if (flags[k] != 0) divergent.push_back(k);
  }
  return divergent;
}

std::optional<Finding> check_rival_modes(std::span<const Chain> chains) {
  std::vector<const Chain*> witnesses;
  for (const Chain& chain : chains) {
    if (chain.settings.contains("rival_mode_parameter")) witnesses.push_back(&chain);
  }
  if (witnesses.empty()) return std::nullopt;
  const auto log_odds = [](const Chain* chain) { return chain->number("rival_mode_log_odds", NAN); };
  // A mode that could not be weighed has odds of NaN, and may be the heaviest.
  const auto most_odds = [&](const Chain* chain) { return std::fmin(log_odds(chain), INFINITY); };
  const Chain* heaviest = std::ranges::max(witnesses, {}, most_odds);
  const double share = 100 / (1 + std::exp(-log_odds(heaviest)));
  return Finding{
      true,
      fmt::format(
          "The posterior has several modes: {} of {} found another mode in warmup, and never went there. It "
          "differs most in {}, and may hold {} of the mass of the two.",
          witnesses.size(), count_of(chains.size(), "chain"), heaviest->settings.at("rival_mode_parameter"),
          std::isnan(share) ? "much"
          : share < 1       ? "a small part"
          : share > 99      ? "nearly all"
                            : fmt::format("about {:.0f}%", share)),
      "The draws do not weigh the modes. If these only swap labels or signs, identify the model with an "
      "ordering or a bound. Otherwise look at each with more --chains, and rule out by priors those that "
      "make no sense.",
      {heaviest->settings.at("rival_mode_parameter")}};
}

std::vector<std::size_t> checked_sampler_columns(std::span<const std::string> columns) {
  std::vector<std::size_t> positions;
  for (std::size_t k = 0; k < columns.size(); ++k) {
    if (columns[k] == "divergent__" || columns[k] == "treedepth__" || columns[k] == "energy__")
      positions.push_back(k);
  }
  return positions;
}

std::vector<Finding> diagnose(const Draws& draws, const Summary& summary) {
  const VariableSummary* worst = worst_mixed(summary);
  const auto column = worst != nullptr ? draws.find(worst->column) : std::nullopt;
  return run_checks(draws, summary, column ? draws.column(*column) : std::vector<double>());
}

std::vector<Finding> diagnose(FitFiles& files, const Summary& summary) {
  const std::vector<std::string>& names = files.columns();
  const std::vector<std::size_t> sampler_columns = checked_sampler_columns(names);
  Draws draws = files.read(sampler_columns);
  const auto divergent = draws.find("divergent__");
  if (divergent && std::ranges::max(draws.column(*divergent)) > 0) {
    std::vector<std::size_t> columns = suspect_columns(names, draws);
    columns.insert(columns.end(), sampler_columns.begin(), sampler_columns.end());
    draws = files.read(columns);
  }
  std::vector<Finding> findings;
  for (const std::string& warning : files.warnings()) {
    findings.push_back(
        {true, warning + '.',
         "If the run is still going, wait for it. Otherwise run it again; sample --resume continues it."});
  }
  std::vector<double> worst_draws;
  if (const VariableSummary* worst = worst_mixed(summary)) {
    const std::size_t column = std::ranges::find(names, worst->column) - names.begin();
    if (column < names.size()) worst_draws = files.read({&column, 1}).column(0);
  }
  for (Finding& finding : run_checks(draws, summary, worst_draws)) findings.push_back(std::move(finding));
  return findings;
}

bool has_problem(std::span<const Finding> findings) {
  return std::ranges::any_of(findings, &Finding::is_problem);
}

std::string format_problems(std::span<const Finding> findings) {
  if (!has_problem(findings)) return "The diagnostics found no problems.\n";
  std::string text;
  for (const Finding& finding : findings) {
    if (finding.is_problem) text += format_finding(finding);
  }
  return text;
}

std::string format_findings(std::span<const Finding> findings) {
  std::string text;
  for (const Finding& finding : findings) text += format_finding(finding);
  return text;
}

}  // namespace stanc
