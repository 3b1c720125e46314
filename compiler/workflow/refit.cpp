#include "workflow/refit.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "analysis/diagnostics.hpp"
#include "inference/markov_chain.hpp"
#include "inference/streams.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

constexpr std::size_t kChains = 4;
constexpr std::size_t kFewestDraws = 500;
constexpr int kMostDoublings = 2;

/// Chains that keep their draws in memory, unconstrained.
class Chains {
 public:
  Chains(const CompiledModel& model, const PosteriorPoints& fit, const RefitSettings& settings,
         std::uint64_t number)
      : settings_(settings),
        dimension_(fit.dimension),
        draws_{model.coordinate_names(), std::vector<Chain>(kChains)} {
    draws_.columns.insert(draws_.columns.end(), {"lp__", "divergent__"});
    for (std::size_t k = 0; k < kChains; ++k) {
      // The fit's own chains have the streams with small numbers.
      const Rng rng = algorithm_rng(settings.seed, (std::uint64_t{1} << 32) + number * kChains + k);
      const Doubles start = fit[((k + 1) * fit.size() - 1) / kChains];
      chains_.push_back(std::make_unique<MarkovChain>(model, settings.sampler,
                                                      ChainState::starting_at(start, settings.sampler, rng)));
    }
  }

  void run_to(std::size_t draws) {
    for_each_piece(0, kChains, 1, [&](std::size_t k, std::size_t) {
      MarkovChain& chain = *chains_[k];
      std::vector<double>& values = draws_.chains[k].values;
      const auto advance = [&] {
        if (settings_.on_iteration) settings_.on_iteration();
        return chain.advance();
      };
      while (chain.warming_up()) advance();
      values.reserve(draws * draws_.columns.size());
      while (draws_.rows(draws_.chains[k]) < draws) {
        bool diverged = false;
        for (int step = 0; step < settings_.thin; ++step) diverged |= advance().divergent;
        const Target::Image image = chain.draw();
        values.insert(values.end(), image.position.begin(), image.position.end());
        values.insert(values.end(), {image.log_density, static_cast<double>(diverged)});
      }
    });
  }

  RefitVerdict judge() const {
    const Summary summary = summarise(draws_, select_columns(draws_.columns, {}), {{}});
    RefitVerdict verdict{.has_converged = !has_problem(diagnose(Draws{}, summary))};
    for (const Finding& finding : diagnose(draws_, summary)) {
      if (finding.is_problem) verdict.problems += (verdict.problems.empty() ? "" : " ") + finding.observation;
    }
    return verdict;
  }

  PosteriorPoints take_points() {
    PosteriorPoints points{kChains, draws_.common_rows(), dimension_};
    points.values.reserve(points.size() * dimension_);
    for (Chain& chain : draws_.chains) {
      const std::vector<double> values = std::move(chain.values);
      for (std::size_t first = 0; first < values.size(); first += draws_.columns.size())
        points.values.insert(points.values.end(), &values[first], &values[first + dimension_]);
    }
    return points;
  }

 private:
  const RefitSettings& settings_;
  std::size_t dimension_;
  Draws draws_;
  std::vector<std::unique_ptr<MarkovChain>> chains_;
};

}  // namespace

RefitSettings RefitSettings::like(const Chain& chain, std::uint32_t seed) {
  const auto within = [&](const char* key, int fallback, int least, int most) {
    return static_cast<int>(std::fmin(std::fmax(chain.number(key, fallback), least), most));
  };
  SamplerOptions options{.keep_centred = chain.number("keep_centred", 0) != 0};
  const double delta = chain.number("delta", 0);
  if (delta > SamplerSettings::kDefaultAcceptance && delta < 1) options.adapt_delta = delta;
  options.max_depth = within("max_depth", options.max_depth, 1, Nuts::kDepthLimit);
  if (const int warmup = within("num_warmup", 0, 0, 1e9); warmup > SamplerSettings::kDefaultWarmup)
    options.warmup = warmup;
  RefitSettings settings{.sampler = options.settings(), .seed = seed};
  settings.thin = within("thin", 1, 1, 1e9);
  return settings;
}

Refit refit(const CompiledModel& model, const PosteriorPoints& fit, const RefitSettings& settings,
            std::uint64_t number) {
  Chains chains(model, fit, settings, number);
  const std::size_t draws = std::max(fit.size() / kChains, kFewestDraws);
  RefitVerdict verdict;
  for (int doublings = 0; doublings <= kMostDoublings; ++doublings) {
    chains.run_to(draws << doublings);
    verdict = chains.judge();
    if (verdict.has_converged) break;
  }
  return {chains.take_points(), std::move(verdict)};
}

}  // namespace stanc
