#include "cli/run_report.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include <fmt/format.h>

#include "analysis/diagnostics.hpp"
#include "analysis/summary.hpp"

namespace stanc {
namespace {

constexpr std::size_t kTableRows = 30;
/// 128 MB.
constexpr double kMostKeptValues = 16e6;

/// "3" or "3 to 5".
template <class Measure>
std::string range_over(const std::vector<const ChainState*>& states, Measure measure) {
  std::vector<double> values;
  for (const ChainState* state : states) values.push_back(static_cast<double>(measure(*state)));
  const auto [low, high] = std::ranges::minmax(values);
  return low == high ? fmt::format("{:g}", low) : fmt::format("{:g} to {:g}", low, high);
}

std::vector<std::string> non_centred_parameters(const Model& model,
                                                const std::vector<const ChainState*>& states) {
  std::vector<std::string> names;
  for (const ChainState* state : states) {
    for (const std::size_t member : state->walker.centring.members) {
      std::string name = model.parameter_at(model.hierarchy()->members()[member].coordinate);
      if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    }
  }
  return names;
}

}  // namespace

bool report_failures(std::span<const ChainRun> chains, MessagePrinter fail) {
  std::map<std::string, std::vector<int>> failures;
  for (const ChainRun& chain : chains) {
    if (!chain.error.empty()) failures[chain.error].push_back(chain.id);
  }
  // Chains that all fail to start do so for one reason, with different numbers in it.
  if (std::ranges::none_of(chains, [](const ChainRun& chain) { return chain.state.has_value(); })) {
    fail(fmt::format("no chain could start: {}", chains.front().error));
    return true;
  }
  for (const auto& [error, ids] : failures) {
    fail(fmt::format("chain{} {} failed: {}", ids.size() > 1 ? "s" : "", fmt::join(ids, ", "), error));
  }
  return !failures.empty();
}

void report_rejections(const Model& model, std::span<const ChainRun> chains, MessagePrinter warn) {
  Rejections warmup;
  Rejections sampling;
  const auto merge = [](Rejections& all, const Rejections& more) {
    all.count += more.count;
    if (all.example.empty()) all.example = more.example;
  };
  int outputs = 0;
  std::string output_reason;
  for (const ChainRun& chain : chains) {
    if (!chain.state) continue;
    merge(warmup, chain.state->warmup_rejections);
    merge(sampling, chain.state->sampling_rejections);
    outputs += chain.rejected_outputs;
    if (output_reason.empty()) output_reason = chain.output_rejection;
  }
  if (sampling.count > 0) {
    warn(fmt::format(
        "the model rejected {} of the points tried after warmup, and {} during it. For example:\n{}\n"
        "Each counts as a divergence. Declare bounds that match what the model allows.",
        sampling.count, warmup.count, model.explain_rejection(sampling.example)));
  } else if (warmup.count > 0) {
    print_note(fmt::format(
        "the model rejected {} of the points tried during warmup, which does no harm. For example:\n{}",
        warmup.count, model.explain_rejection(warmup.example)));
  }
  if (outputs > 0) {
    warn(fmt::format(
        "the generated quantities of {} draws were rejected, and are written as NaN. The first:\n{}", outputs,
        output_reason));
  }
}

std::string describe_warmup(const Model& model, std::span<const ChainRun> chains) {
  std::vector<const ChainState*> states;
  for (const ChainRun& chain : chains) {
    if (chain.state && chain.state->draws_done > 0 &&
        std::holds_alternative<AutomaticWarmup>(chain.state->tuner)) {
      states.push_back(&*chain.state);
    }
  }
  if (states.empty()) return "";
  const std::string rank =
      range_over(states, [](const ChainState& state) { return state.walker.metric.rank(); });
  std::string text =
      fmt::format("Warmup took {} iterations, and chose a diagonal metric{} and an acceptance rate of {}.\n",
                  range_over(states, [](const ChainState& state) { return state.warmup_done; }),
                  rank == "0" ? "" : " plus rank " + rank,
                  range_over(states, [](const ChainState& state) { return state.walker.acceptance_goal; }));
  int discarded = 0;
  for (const ChainRun& chain : chains) discarded += chain.discarded_starts;
  if (discarded > 0) {
    text += fmt::format(
        "It redrew {} of the random starts, which led to a mode of negligible mass; --init 2 keeps them "
        "all.\n",
        discarded);
  }
  if (const std::vector<std::string> names = non_centred_parameters(model, states); !names.empty()) {
    text += fmt::format("It non-centred {}. The posterior is the same; --keep-centred turns this off.\n",
                        fmt::join(names, ", "));
  }
  return text;
}

FinalSummary::FinalSummary(const Model& model, std::span<const std::string> variables)
    : names_(file_columns(model)), sampler_column_count_(names_.size() - model.columns().size()) {
  analysed_ = select_columns(names_, variables);
  if (variables.empty()) {
    const std::size_t all = analysed_.size();
    analysed_ = abridge(names_, analysed_, kTableRows);
    hidden_count_ = all - analysed_.size();
  }
  shown_count_ = analysed_.size();
  std::vector<bool> shown(names_.size());
  for (const std::size_t column : analysed_) shown[column] = true;
  for (std::size_t i = 0; i < model.parameter_column_count(); ++i) {
    if (!shown[sampler_column_count_ + i]) analysed_.push_back(sampler_column_count_ + i);
  }
}

std::vector<std::size_t> FinalSummary::columns_to_keep(double rows) const {
  std::vector<std::size_t> columns(sampler_column_count_);
  std::iota(columns.begin(), columns.end(), 0);
  if (rows * analysed_.size() <= kMostKeptValues) {
    std::ranges::copy_if(analysed_, std::back_inserter(columns),
                         [&](std::size_t column) { return column >= sampler_column_count_; });
    std::ranges::sort(columns);
  }
  return columns;
}

std::string FinalSummary::format(const RunSettings& settings, std::span<ChainRun> chains) const {
  const std::vector<std::size_t>& kept = settings.kept_columns;
  Draws draws;
  for (const std::size_t column : kept) draws.columns.push_back(names_[column]);
  std::vector<std::string> paths;
  for (ChainRun& chain : chains) {
    if (!chain.error.empty() || chain.kept.empty()) continue;
    paths.push_back(chain.draws_path);
    draws.chains.push_back({.values = std::move(chain.kept),
                            .settings = {{"max_depth", fmt::to_string(settings.sampler.max_depth)},
                                         {"delta", fmt::to_string(chain.state->walker.acceptance_goal)}}});
  }
  if (draws.chains.empty()) return "";

  std::vector<std::size_t> positions;
  for (const std::size_t column : analysed_) {
    const auto [found, end] = std::ranges::equal_range(kept, column);
    if (found != end) positions.push_back(found - kept.begin());
  }
  Summary summary;
  if (positions.size() == analysed_.size()) {
    summary = summarise(draws, positions, {.threads = settings.threads});
  } else {
    FitFiles files(paths);
    summary = summarise(files, analysed_, {.threads = settings.threads});
  }
  const std::string advice = format_problems(diagnose(draws, summary));
  summary.variables.resize(shown_count_);
  const std::string hidden =
      hidden_count_ > 0 ? fmt::format("... and {} more; choose rows with --vars.\n", hidden_count_) : "";
  return fmt::format("\n{}{}\n{}", format_table(summary), hidden, advice);
}

}  // namespace stanc
