#include "runs/sampling.hpp"

#include <algorithm>

#include "inference/streams.hpp"
#include "io/data_set.hpp"
#include "parallel/threads.hpp"
#include "runs/chain_files.hpp"
#include "runs/chain_runner.hpp"

namespace stanc {
namespace {

void find_starts(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                 RunObserver& observer) {
  const std::unique_ptr<LogDensity> density = model.dimension() > 0 ? model.log_density(true) : nullptr;
  // A mistake that every draw would meet shows here, once.
  model.output_writer();
  Printing printing(observer);
  for (ChainRun& chain : chains) {
    if (chain.has_started()) continue;
    attempt(chain, [&] {
      Rng rng = algorithm_rng(settings.seed, chain.id);
      const std::vector<double> start =
          density ? find_start(model, *density, chain.init, rng, printing.buffer()) : std::vector<double>();
      chain.state = ChainState::starting_at(start, settings.sampler, rng);
      chain.state->scouting.is_pending = starts_freely(chain);
    });
    printing.deliver();
  }
}

}  // namespace

bool starts_freely(const ChainRun& chain) {
  const bool has_values = chain.init.values && !chain.init.values->names().empty();
  return !chain.init.radius && !has_values && !chain.init.pathfinder;
}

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
