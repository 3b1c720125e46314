#include "cli/run_report.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "analysis/diagnostics.hpp"
#include "analysis/summary.hpp"
#include "io/text.hpp"
#include "runs/chain_files.hpp"

namespace stanc {
namespace {

constexpr std::size_t kTableRows = 30;
/// 128 MB.
constexpr std::size_t kMostKeptValues = 16'000'000;

/// "3" or "3 to 5".
template <class Measure>
std::string range_over(const std::vector<ChainOutcome>& outcomes, Measure measure) {
  std::vector<double> values;
  for (const ChainOutcome& outcome : outcomes) values.push_back(static_cast<double>(measure(outcome)));
  const auto [low, high] = std::ranges::minmax(values);
  return low == high ? fmt::format("{:.9g}", low) : fmt::format("{:.9g} to {:.9g}", low, high);
}

/// What warmup decided, in whole lines.
std::string describe_warmup(std::span<const ChainRun> chains) {
  std::vector<ChainOutcome> outcomes;
  std::vector<std::string> non_centred;
  for (const ChainRun& chain : chains) {
    if (!chain.outcome || !chain.outcome->automatic) continue;
    outcomes.push_back(*chain.outcome);
    for (const std::string& name : chain.outcome->automatic->non_centred_parameters) {
      if (std::ranges::count(non_centred, name) == 0) non_centred.push_back(name);
    }
  }
  if (outcomes.empty()) return "";
  const std::string rank =
      range_over(outcomes, [](const ChainOutcome& each) { return each.automatic->metric_rank; });
  std::string text = fmt::format(
      "Warmup took {} iterations, and chose a diagonal metric{} and an acceptance rate of {}.\n",
      range_over(outcomes, [](const ChainOutcome& each) { return each.automatic->warmup_iterations; }),
      rank == "0" ? "" : " plus rank " + rank,
      range_over(outcomes, [](const ChainOutcome& each) { return each.acceptance_goal; }));
  const auto moved = std::ranges::count_if(
      outcomes, [](const ChainOutcome& each) { return each.automatic->left_negligible_mode; });
  if (moved > 0) {
    text +=
        fmt::format("It moved {} out of a mode of negligible mass; --init 2 leaves chains where they land.\n",
                    count_of(moved, "chain"));
  }
  if (!non_centred.empty()) {
    text += fmt::format("It non-centred {}. The posterior is the same; --keep-centred turns this off.\n",
                        fmt::join(non_centred, ", "));
  }
  return text;
}

/// The summary leaves out the chains that failed, or were stopped before their first draw.
bool is_summarised(const ChainRun& chain, const RunSettings& settings) {
  return chain.error.empty() && (chain.finished ? settings.sampler.draws
                                 : chain.state  ? chain.state->draws_done
                                                : 0) > 0;
}

}  // namespace

std::string describe_no_start(std::span<const ChainRun> chains) {
  return fmt::format("no chain could start: {}", chains.front().error);
}

bool report_failures(std::span<const ChainRun> chains, MessagePrinter fail) {
  std::map<std::string, std::vector<int>> failures;
  for (const ChainRun& chain : chains) {
    if (!chain.error.empty()) failures[chain.error].push_back(chain.id);
  }
  if (std::ranges::none_of(chains, &ChainRun::has_started)) {
    fail(describe_no_start(chains));
    return true;
  }
  for (const auto& [error, ids] : failures) {
    fail(fmt::format("chain{} {} failed: {}", ids.size() > 1 ? "s" : "", fmt::join(ids, ", "), error));
  }
  return !failures.empty();
}

void report_rejections(const Model& model, std::span<const ChainRun> chains, MessagePrinter warn) {
  std::int64_t in_warmup = 0;
  Rejections sampling;
  std::int64_t outputs = 0;
  std::string output_reason;
  for (const ChainRun& chain : chains) {
    if (!chain.outcome) continue;
    in_warmup += chain.outcome->warmup_rejections;
    sampling.count += chain.outcome->sampling_rejections;
    outputs += chain.rejected_outputs;
    // A chain that an earlier process finished has left only its counts.
    if (!chain.state) continue;
    if (sampling.example.empty()) sampling.example = chain.state->sampling_rejections.example;
    if (output_reason.empty()) output_reason = chain.output_rejection;
  }
  // Warmup's first steps go much too far on purpose, so rejections that end with it mean nothing.
  if (sampling.count > 0) {
    const std::string example =
        sampling.example.empty() ? "" : " For example:\n" + model.explain_rejection(sampling.example);
    warn(
        fmt::format("the model rejected {} of the points tried after warmup, and {} during it.{}\n"
                    "Each counts as a divergence. Declare bounds that match what the model allows.",
                    sampling.count, in_warmup, example));
  }
  if (outputs > 0) {
    warn(fmt::format("the generated quantities of {} draws were rejected, and are written as NaN.{}", outputs,
                     output_reason.empty() ? "" : " The first:\n" + output_reason));
  }
}

void report_resumption(const std::filesystem::path& folder, std::span<const ChainRun> chains) {
  const auto finished = std::ranges::count_if(chains, &ChainRun::finished);
  const auto saved =
      std::ranges::count_if(chains, [](const ChainRun& chain) { return chain.bookmark.has_value(); });
  print_note(fmt::format("resuming in {}. Chains finished: {}; from a checkpoint: {}; from the start: {}",
                         folder.string(), finished, saved, std::ssize(chains) - finished - saved));
}

FinalSummary::FinalSummary(const Model& model, std::span<const std::string> variables)
    : names_(file_columns(model)) {
  analysed_ = select_columns(names_, variables);
  if (variables.empty()) {
    const std::size_t all = analysed_.size();
    analysed_ = abridge(names_, analysed_, kTableRows);
    hidden_count_ = all - analysed_.size();
  }
  shown_count_ = analysed_.size();
  std::vector<bool> shown(names_.size());
  for (const std::size_t column : analysed_) shown[column] = true;
  const std::size_t first_parameter = names_.size() - model.columns().size();
  for (std::size_t i = 0; i < model.parameter_column_count(); ++i) {
    if (!shown[first_parameter + i]) analysed_.push_back(first_parameter + i);
  }
}

std::vector<std::size_t> FinalSummary::columns_to_keep(std::size_t rows) const {
  std::vector<std::size_t> columns = checked_sampler_columns(names_);
  columns.insert(columns.end(), analysed_.begin(), analysed_.end());
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  if (rows > kMostKeptValues / columns.size()) columns.clear();
  return columns;
}

std::string FinalSummary::format(const Model& model, const RunSettings& settings,
                                 std::span<ChainRun> chains) const {
  const std::vector<std::size_t>& kept = settings.kept_columns;
  Draws draws;
  for (const std::size_t column : kept) draws.columns.push_back(names_[column]);
  std::vector<ChainPlace> places;
  for (ChainRun& chain : chains) {
    if (!is_summarised(chain, settings)) continue;
    places.emplace_back(chain.draws_path, chain.held);
    draws.chains.push_back(
        {.values = std::move(chain.kept), .settings = diagnostic_settings(model, settings, *chain.outcome)});
  }
  if (places.empty()) return "";

  Summary summary;
  std::vector<Finding> findings;
  if (kept.empty()) {
    FitFiles files = FitFiles::at(places, settings.threads);
    summary = summarise(files, analysed_, {.threads = settings.threads});
    findings = diagnose(files, summary);
  } else {
    std::vector<std::size_t> positions;
    for (const std::size_t column : analysed_)
      positions.push_back(std::ranges::lower_bound(kept, column) - kept.begin());
    summary = summarise(draws, positions, {.threads = settings.threads});
    findings = diagnose(draws, summary);
  }
  raise_problems(findings);
  summary.variables.resize(shown_count_);
  std::string remarks;
  if (hidden_count_ > 0) remarks = fmt::format("... and {} more; choose rows with --vars.\n", hidden_count_);
  if (!std::ranges::all_of(chains, &ChainRun::finished)) {
    remarks += fmt::format("This summarises {} each from {} of the {} chains.\n",
                           count_of(summary.draws_per_chain, "draw"), summary.chains, chains.size());
  }
  return fmt::format("\n{}{}\n{}", format_table(summary), remarks, format_problems(findings));
}

int report_run(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
               const FinalSummary& summary, const std::filesystem::path& folder,
               std::chrono::duration<double> elapsed) {
  // These come first, since on a full disk the summary may fail too.
  report_rejections(model, chains);
  const bool failed = report_failures(chains);
  if (std::ranges::any_of(chains, [](const ChainRun& chain) { return chain.outcome.has_value(); })) {
    say("Draws are in {} (seed {}, {:.3f} s).\n{}", folder.string(), settings.seed, elapsed.count(),
        describe_warmup(chains));
    flush_standard_output();
    say("{}", summary.format(model, settings, chains));
    flush_standard_output();
  }
  const bool interrupted = std::ranges::any_of(
      chains, [](const ChainRun& chain) { return !chain.finished && chain.error.empty(); });
  if (interrupted) {
    print_error(
        "the run was interrupted. The files hold the draws made until then, and the same command with "
        "--resume "
        "continues it");
  }
  return failed || interrupted ? 1 : 0;
}

}  // namespace stanc
