// The public Model: sampling into memory.
#include "runs/sampling.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "analysis/diagnostics.hpp"
#include "api/model_state.hpp"
#include "data/model_legend.hpp"
#include "inference/nuts.hpp"
#include "parallel/threads.hpp"
#include "runs/chain_files.hpp"

namespace mini_stanc {
namespace {

class Printer final : public stanc::RunObserver {
 public:
  explicit Printer(std::function<void(std::string_view)> print) : print_(std::move(print)) {}

  bool accepts_printing() const override { return static_cast<bool>(print_); }
  void print(std::string_view lines) override { print_(lines); }

 private:
  std::function<void(std::string_view)> print_;
};

int within(const char* name, int value, int least, int most = 1'000'000'000) {
  if (value >= least && value <= most) return value;
  throw Error(fmt::format("{} must be from {} to {}, but is {}", name, least, most, value));
}

stanc::RunSettings run_settings(const SampleOptions& options, std::size_t columns) {
  if (options.adapt_delta && !(*options.adapt_delta > 0 && *options.adapt_delta < 1)) {
    throw Error(fmt::format("adapt_delta must be above 0 and below 1, but is {}", *options.adapt_delta));
  }
  stanc::RunSettings settings;
  settings.sampler =
      stanc::SamplerOptions{
          .warmup = options.warmup.transform([](int length) { return within("warmup", length, 0); }),
          .draws = within("draws", options.draws, 1),
          .max_depth = within("max_treedepth", options.max_treedepth, 1, stanc::Nuts::kDepthLimit),
          .adapt_delta = options.adapt_delta}
          .settings();
  settings.seed = options.seed;
  settings.threads = within("threads", options.threads.value_or(stanc::available_threads()), 1);
  settings.kept_columns.resize(columns);
  std::iota(settings.kept_columns.begin(), settings.kept_columns.end(), 0);
  return settings;
}

void require_success(std::span<const stanc::ChainRun> chains) {
  for (const stanc::ChainRun& chain : chains) {
    if (!chain.error.empty()) throw Error(fmt::format("chain {} failed: {}", chain.id, chain.error));
  }
}

Fit collect(const stanc::Model& model, const stanc::RunSettings& settings,
            std::span<stanc::ChainRun> chains) {
  Fit fit{.columns = file_columns(model), .chains = {}, .problems = {}};
  stanc::Draws draws{fit.columns, {}};
  for (stanc::ChainRun& chain : chains) {
    draws.chains.push_back(
        {.values = std::move(chain.kept), .settings = diagnostic_settings(model, settings, *chain.outcome)});
    if (chain.rejected_outputs > 0) {
      fit.problems.push_back(fmt::format(
          "In chain {}, the generated quantities of {} draws were rejected, and are NaN. The first: {}",
          chain.id, chain.rejected_outputs, chain.output_rejection));
    }
  }
  const auto parameters =
      std::span(settings.kept_columns).last(model.columns().size()).first(model.parameter_column_count());
  for (const stanc::Finding& finding :
       diagnose(draws, summarise(draws, parameters, {.threads = settings.threads}))) {
    if (finding.is_problem) fit.problems.push_back(finding.observation + ' ' + finding.advice);
  }
  for (stanc::Chain& chain : draws.chains) fit.chains.push_back(std::move(chain.values));
  return fit;
}

}  // namespace

std::vector<double> Fit::column(std::string_view name) const {
  const std::size_t index = std::ranges::find(columns, name) - columns.begin();
  if (index == columns.size()) throw Error(fmt::format("there is no column '{}'", name));
  std::vector<double> values;
  for (const std::vector<double>& rows : chains) {
    for (std::size_t at = index; at < rows.size(); at += columns.size()) values.push_back(rows[at]);
  }
  return values;
}

Fit Model::sample(const SampleOptions& options) const {
  return with_public_errors([&] {
    const stanc::Model& model = *state_->model;
    stanc::RunSettings settings = run_settings(options, file_columns(model).size());
    settings.description = stanc::legend_of(*state_->model, state_->codings).settings();
    const stanc::InitSettings init = init_settings(options.init);
    std::vector<stanc::ChainRun> chains(within("chains", options.chains, 1, 100'000));
    for (int id = 0; stanc::ChainRun & chain : chains) {
      chain.id = ++id;
      chain.init = init;
    }
    std::function<void(std::string_view)> print;
    if (state_->on_print) print = [this](std::string_view lines) { state_->print(lines); };
    Printer printer(print);
    start_chains(model, settings, chains, printer);
    require_success(chains);
    run_chains(model, settings, chains, printer);
    require_success(chains);
    return collect(model, settings, chains);
  });
}

}  // namespace mini_stanc
