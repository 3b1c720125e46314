#include "workflow/independent_draws.hpp"

#include <algorithm>
#include <memory>

#include <fmt/core.h>

#include "analysis/convergence.hpp"
#include "inference/initialisation.hpp"
#include "inference/markov_chain.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

constexpr std::size_t kChains = 4;
constexpr std::size_t kFewestKept = 100;
constexpr int kMostThinning = 64;
constexpr double kMostRhat = 1.05;

/// It keeps a fixed number of evenly spaced draws, each with its log density last.
struct ThinnedChain {
  std::unique_ptr<MarkovChain> chain;
  std::vector<std::vector<double>> kept = {};
  bool has_diverged = false;

  /// Each call after the first must double `thinning`.
  void run(std::size_t count, int thinning, const ReportProgress& progress) {
    while (chain->warming_up()) chain->advance();
    for (std::size_t k = 0; k < kept.size() / 2; ++k) kept[k] = std::move(kept[2 * k + 1]);
    kept.resize(kept.size() / 2);
    while (kept.size() < count) {
      for (int step = 0; step < thinning; ++step) has_diverged |= chain->advance().divergent;
      const Target::Image image = chain->draw();
      kept.emplace_back(image.position.begin(), image.position.end()).push_back(image.log_density);
      if (progress) progress(fmt::format("NUTS, thinned by {}", thinning), kept.size(), count);
    }
  }
};

bool have_mixed(std::span<const ThinnedChain> chains, double least_ess) {
  VariableSummariser summariser(chains.size(), chains.front().kept.size());
  std::vector<double> column;
  for (std::size_t k = 0; k < chains.front().kept.front().size(); ++k) {
    column.clear();
    for (const ThinnedChain& chain : chains) {
      for (const std::vector<double>& draw : chain.kept) column.push_back(draw[k]);
    }
    const VariableSummary summary = summariser.summarise(column, {});
    if (summary.ess_bulk < least_ess || summary.rhat > kMostRhat) return false;
  }
  return true;
}

}  // namespace

IndependentDraws draw_by_nuts(const Model& model, std::size_t count, Rng& rng,
                              const ReportProgress& progress) {
  const SamplerSettings settings;
  if (model.dimension() == 0) return {std::vector<std::vector<double>>(count)};
  const std::size_t length = 2 * ((std::max(count, kFewestKept) + 1) / 2);
  std::vector<ThinnedChain> chains;
  for (const std::vector<double>& start :
       find_starts(model, std::vector<InitSettings>(kChains), rng, [](std::string_view) {})) {
    chains.push_back({std::make_unique<MarkovChain>(model, settings,
                                                    ChainState::starting_at(start, settings, Rng(rng())))});
  }
  IndependentDraws draws{.points = {}, .has_mixed = false};
  for (int thinning = 1; thinning <= kMostThinning && !draws.has_mixed; thinning *= 2) {
    for_each_piece(0, kChains, 1, [&](std::size_t k, std::size_t) {
      chains[k].run(length, thinning, k == 0 ? progress : ReportProgress());
    });
    // At two effective draws for each that is taken, neighbours are correlated by about 0.01.
    draws.has_mixed = have_mixed(chains, 2 * static_cast<double>(length));
  }
  draws.has_diverged = std::ranges::any_of(chains, &ThinnedChain::has_diverged);
  const std::size_t from_each = (count + kChains - 1) / kChains;
  for (std::size_t k = 0; k < count; ++k) {
    draws.points.push_back(std::move(chains[k % kChains].kept[k / kChains * length / from_each]));
    draws.points.back().pop_back();
  }
  return draws;
}

}  // namespace stanc
