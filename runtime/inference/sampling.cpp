#include "inference/sampling.hpp"

#include <algorithm>

#include "graph/errors.hpp"
#include "inference/chain_files.hpp"
#include "inference/chain_runner.hpp"
#include "inference/peak.hpp"
#include "inference/streams.hpp"
#include "io/data_set.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

constexpr int kScouts = 4;
constexpr int kMostDiscardedStarts = 10;

/// The heaviest mode that the first few chains' random starts lead to. It depends on the seed alone, so
/// chains that run apart agree on it.
std::optional<Peak> scout(const Model& model, LogDensity& density, std::uint32_t seed) {
  std::optional<Peak> best;
  for (int id = 1; id <= kScouts; ++id) {
    Rng rng = algorithm_rng(seed, id);
    try {
      const std::optional<Peak> peak = find_peak(model, find_start(model, density, {}, rng));
      if (peak && peak->reached && (!best || peak->log_mass > best->log_mass)) best = peak;
    } catch (const EvaluationError&) {
      break;  // The chains will say why they cannot start.
    }
  }
  return best;
}

/// Redraws a start while it leads to a mode that is negligible beside `best`. It then goes part of the way
/// up, so that the first trajectories do not fall into such a mode.
std::vector<double> start_below_peak(const Model& model, LogDensity& density, const Peak& best,
                                     std::vector<double> start, ChainRun& chain, Rng& rng) {
  for (; chain.discarded_starts < kMostDiscardedStarts; ++chain.discarded_starts) {
    const std::optional<Peak> peak = find_peak(model, start);
    if (!peak) break;
    if (!peak->is_negligible_beside(best)) return peak->reached ? peak->foot : start;
    start = find_start(model, density, chain.init, rng);
  }
  return start;
}

bool starts_freely(const ChainRun& chain) {
  const bool has_values = chain.init.values && !chain.init.values->names().empty();
  return !chain.init.radius && !has_values && !chain.init.pathfinder;
}

void find_starts(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                 RunObserver& observer) {
  const std::unique_ptr<LogDensity> density = model.dimension() > 0 ? model.log_density(true) : nullptr;
  // A mistake that every draw would meet shows here, once.
  model.output_writer();
  Printing printing(observer);
  const bool scouts = density && settings.sampler.metric == MetricKind::Automatic &&
                      std::ranges::any_of(chains, starts_freely);
  const std::optional<Peak> best = scouts ? scout(model, *density, settings.seed) : std::nullopt;
  for (ChainRun& chain : chains) {
    if (chain.has_started()) continue;
    attempt(chain, [&] {
      Rng rng = algorithm_rng(settings.seed, chain.id);
      std::vector<double> start =
          density ? find_start(model, *density, chain.init, rng, printing.buffer()) : std::vector<double>();
      if (best && starts_freely(chain)) start = start_below_peak(model, *density, *best, start, chain, rng);
      chain.state = ChainState::starting_at(start, settings.sampler, rng);
    });
    printing.deliver();
  }
}

}  // namespace

std::vector<std::string> file_columns(const Model& model) {
  const std::span<const std::string> leading = sampler_columns(model, Algorithm::Automatic);
  std::vector<std::string> columns(leading.begin(), leading.end());
  columns.insert(columns.end(), model.columns().begin(), model.columns().end());
  return columns;
}

void start_chains(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                  RunObserver& observer) {
  if (std::ranges::all_of(chains, &ChainRun::has_started)) return;
  with_threads(settings.threads, [&] { find_starts(model, settings, chains, observer); });
}

void run_chains(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                RunObserver& observer) {
  for_each_on_threads(settings.threads, chains.size(),
                      [&](std::size_t index) { run_chain(model, settings, chains[index], observer); });
}

}  // namespace stanc
