#include "workflow/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "analysis/bridge.hpp"
#include "analysis/summary.hpp"
#include "factors/weighted.hpp"
#include "inference/markov_chain.hpp"
#include "inference/streams.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

constexpr std::size_t kChains = 4;
constexpr std::size_t kFewestDraws = 500;
constexpr int kMostDoublings = 2;

/// The model with weight `inside` on these entries, and the other of 0 and 1 on the rest.
std::unique_ptr<CompiledModel> weigh(const Pointwise& pointwise, std::span<const std::size_t> entries,
                                     double inside) {
  factors::Weights weights{std::vector(pointwise.factors().observations.size(), 1 - inside)};
  for (const std::size_t observation : pointwise.observations_of(entries))
    weights.observations[observation] = inside;
  return factors::reweigh(pointwise.factors(), weights);
}

/// Chains that keep their draws in memory, unconstrained.
class Refit {
 public:
  Refit(const Model& model, std::vector<std::string> coordinates, const PosteriorPoints& fit,
        const RefitSettings& settings, std::size_t number)
      : settings_(settings),
        dimension_(fit.dimension),
        draws_{std::move(coordinates), std::vector<Chain>(kChains)} {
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
      while (chain.warming_up()) chain.advance();
      values.reserve(draws * draws_.columns.size());
      while (draws_.rows(draws_.chains[k]) < draws) {
        bool diverged = false;
        for (int step = 0; step < settings_.thin; ++step) diverged |= chain.advance().divergent;
        const Target::Image image = chain.draw();
        values.insert(values.end(), image.position.begin(), image.position.end());
        values.insert(values.end(), {image.log_density, static_cast<double>(diverged)});
      }
    });
  }

  /// By the standards of a fit.
  HeldOut judge() const {
    const Summary summary = summarise(draws_, select_columns(draws_.columns, {}), {{}});
    HeldOut outcome{.densities = {}, .has_converged = !has_problem(diagnose(Draws{}, summary))};
    for (const Finding& finding : diagnose(draws_, summary)) {
      if (finding.is_problem) outcome.problems += (outcome.problems.empty() ? "" : " ") + finding.observation;
    }
    return outcome;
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

std::vector<std::size_t> rejected_by(const Model& model, const PosteriorPoints& points,
                                     std::span<const std::size_t> draws) {
  const std::unique_ptr<LogDensity> density = model.log_density(true);
  std::vector<double> gradient(points.dimension);
  std::vector<std::size_t> rejected;
  for (const std::size_t draw : draws) {
    if (!std::isfinite(density->gradient(points[draw], gradient, nullptr))) rejected.push_back(draw);
  }
  return rejected;
}

/// The density of all that a refit left out is the ratio of the fit's normaliser to the refit's. A bridge
/// between their draws finds it even for an outlier or a large group, which hardly a draw of the refit
/// predicts.
HeldOutDensity bridged_density(const Pointwise& pointwise, std::size_t entry, const BridgeEnd& refit,
                               Estimator estimator) {
  const std::vector<double> fitted = pointwise.at_draws(entry);
  const BridgeEstimate estimate = bridge({fitted, pointwise.points().chains}, refit);
  return {estimate.log_ratio, estimate.mcse, NAN, estimator};
}

std::vector<HeldOutDensity> score(const Pointwise& pointwise, std::span<const std::size_t> entries,
                                  const PosteriorPoints& points, Estimator estimator) {
  // An observation may rule out draws that were made without it, and the tape of its terms checks nothing.
  const std::vector<std::size_t> suspects =
      rejected_by(pointwise.factors().model, points, spread_draws(points.size(), points.size()));
  const auto ruled_out = [&](std::size_t entry) {
    if (suspects.empty() || entries.size() == 1) return suspects;
    return rejected_by(*weigh(pointwise, {&entry, 1}, 1), points, suspects);
  };
  constexpr double kImpossible = -std::numeric_limits<double>::infinity();
  std::vector<HeldOutDensity> densities;
  pointwise.for_each_block(entries, points, 1, [&](std::size_t first, const Draws& block) {
    for (std::size_t k = 0; k < block.columns.size(); ++k) {
      std::vector<double> terms = block.column(k);
      for (const std::size_t draw : ruled_out(entries[first + k])) terms[draw] = kImpossible;
      std::ranges::replace_if(
          terms, [](double term) { return std::isnan(term); }, kImpossible);
      densities.push_back(entries.size() == 1
                              ? bridged_density(pointwise, entries.front(), {terms, points.chains}, estimator)
                              : refitted_density(terms, points.chains, estimator));
    }
  });
  return densities;
}

}  // namespace

RefitSettings RefitSettings::like(const Chain& chain, std::uint32_t seed) {
  RefitSettings settings{.seed = seed};
  SamplerSettings& sampler = settings.sampler;
  const auto at_least = [&](const char* key, int least, int most) {
    return static_cast<int>(std::fmin(std::fmax(chain.number(key, least), least), most));
  };
  const double delta = chain.number("delta", 0);
  if (delta > SamplerSettings::kDefaultAcceptance && delta < 1) sampler.adapt_delta = delta;
  sampler.max_depth = at_least("max_depth", sampler.max_depth, Nuts::kDepthLimit);
  sampler.warmup = at_least("num_warmup", sampler.warmup, 1e9);
  sampler.stop_when_settled = sampler.warmup == SamplerSettings::kDefaultWarmup;
  sampler.non_centre = chain.number("keep_centred", 0) == 0;
  settings.thin = at_least("thin", 1, 1e9);
  return settings;
}

HeldOut refit_without(const Pointwise& pointwise, std::span<const std::size_t> entries,
                      const RefitSettings& settings) {
  const std::unique_ptr<CompiledModel> model = weigh(pointwise, entries, 0);
  Refit refit(*model, model->coordinate_names(), pointwise.points(), settings, entries.front());
  const std::size_t draws = std::max(pointwise.points().size() / kChains, kFewestDraws);
  HeldOut outcome;
  for (int doublings = 0; doublings <= kMostDoublings; ++doublings) {
    refit.run_to(draws << doublings);
    outcome = refit.judge();
    if (outcome.has_converged) break;
  }
  outcome.densities = score(pointwise, entries, refit.take_points(),
                            outcome.has_converged ? Estimator::Refit : Estimator::UnconvergedRefit);
  return outcome;
}

}  // namespace stanc
