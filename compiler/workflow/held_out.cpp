#include "workflow/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "analysis/bridge.hpp"
#include "analysis/convergence.hpp"
#include "factors/weighted.hpp"

namespace stanc {
namespace {

using Entries = std::span<const std::size_t>;

/// For one observation or group.
constexpr std::size_t kMostRefits = 8;

std::unique_ptr<CompiledModel> weigh(const Pointwise& pointwise, Entries entries, double weight,
                                     double weight_of_others = 1) {
  factors::Weights weights{std::vector(pointwise.factors().observations.size(), weight_of_others)};
  for (const std::size_t observation : pointwise.observations_of(entries))
    weights.observations[observation] = weight;
  return factors::reweigh(pointwise.factors(), weights);
}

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

/// Visits each entry's log likelihoods at the draws of a refit.
void for_each_entry(const Pointwise& pointwise, Entries entries, const PosteriorPoints& points,
                    const std::function<void(std::vector<double>)>& visit) {
  // An observation may rule out draws that were made without it, and the tape of its terms checks nothing.
  const std::vector<std::size_t> suspects =
      rejected_by(pointwise.factors().model, points, spread_draws(points.size(), points.size()));
  const auto ruled_out = [&](std::size_t entry) {
    if (suspects.empty() || entries.size() == 1) return suspects;
    return rejected_by(*weigh(pointwise, {&entry, 1}, 1, 0), points, suspects);
  };
  constexpr double kImpossible = -std::numeric_limits<double>::infinity();
  pointwise.for_each_block(entries, points, 1, [&](std::size_t first, const Draws& block) {
    for (std::size_t k = 0; k < block.columns.size(); ++k) {
      std::vector<double> terms = block.column(k);
      for (const std::size_t draw : ruled_out(entries[first + k])) terms[draw] = kImpossible;
      for (double& term : terms) term = std::fmax(term, kImpossible);
      visit(std::move(terms));
    }
  });
}

Estimator estimator_of(const RefitVerdict& verdict) {
  return verdict.has_converged ? Estimator::Refit : Estimator::UnconvergedRefit;
}

/// Draws of the posterior in which one entry has a weight from 0 to 1.
struct Rung {
  double weight;
  std::vector<double> log_likelihood;
  std::size_t chains;

  /// The interquartile range of the finite log likelihoods.
  double spread() const {
    std::vector<double> sorted = log_likelihood;
    std::erase_if(sorted, [](double term) { return !std::isfinite(term); });
    std::ranges::sort(sorted);
    return sorted.empty() ? NAN : quantile_of_sorted(sorted, 0.75) - quantile_of_sorted(sorted, 0.25);
  }
};

BridgeEstimate climb(const Rung& low, const Rung& high) {
  const auto log_ratios = [&](const Rung& rung) {
    std::vector<double> ratios = rung.log_likelihood;
    for (double& ratio : ratios) ratio *= high.weight - low.weight;
    return ratios;
  };
  return bridge({log_ratios(high), high.chains}, {log_ratios(low), low.chains});
}

/// Rungs overlap by their distance times the spread. For normals, 1 / spread is linear in the weight, and
/// then this one overlaps equally with both.
double weight_between(const Rung& low, const Rung& high) {
  const double share = 1 / (1 + std::sqrt(low.spread() / high.spread()));
  return std::lerp(low.weight, high.weight, std::isnan(share) ? 0.5 : std::clamp(share, 0.01, 0.99));
}

/// The density of all that a refit leaves out is the ratio of the fit's normaliser to the refit's. A bridge
/// between their draws finds it even for an outlier or a large group, which hardly a draw of the refit
/// predicts. Where they are too far apart for that, refits with a part of the weight go in between.
HeldOut refit_without_one(const Pointwise& pointwise, std::size_t entry, const RefitSettings& settings) {
  constexpr double kAimedError = 0.2;
  std::vector<Rung> rungs = {{1, pointwise.at_draws(entry), pointwise.points().chains}};
  RefitVerdict verdict;
  for (double weight = 0;;) {
    const Refit fit = refit(*weigh(pointwise, {&entry, 1}, weight), pointwise.points(), settings,
                            entry * kMostRefits + rungs.size() - 1);
    if (verdict.problems.empty() || !fit.verdict.has_converged) verdict = fit.verdict;
    for_each_entry(pointwise, {&entry, 1}, fit.points, [&](std::vector<double> terms) {
      rungs.push_back({weight, std::move(terms), fit.points.chains});
    });
    std::ranges::sort(rungs, {}, &Rung::weight);

    std::vector<BridgeEstimate> steps;
    HeldOutDensity density{0, 0, NAN, estimator_of(verdict)};
    for (std::size_t k = 1; k < rungs.size(); ++k) {
      steps.push_back(climb(rungs[k - 1], rungs[k]));
      density.elpd += steps.back().log_ratio;
      density.mcse = std::hypot(density.mcse, steps.back().mcse);
    }
    if (density.mcse <= kAimedError || std::isnan(density.mcse) || !verdict.has_converged ||
        rungs.size() > kMostRefits)
      return {{density}, std::move(verdict)};
    const auto widest = std::ranges::max_element(steps, {}, &BridgeEstimate::mcse) - steps.begin();
    weight = weight_between(rungs[widest], rungs[widest + 1]);
  }
}

}  // namespace

HeldOut refit_without(const Pointwise& pointwise, Entries entries, const RefitSettings& settings) {
  if (entries.size() == 1) return refit_without_one(pointwise, entries.front(), settings);
  const Refit fit =
      refit(*weigh(pointwise, entries, 0), pointwise.points(), settings, entries.front() * kMostRefits);
  HeldOut outcome{{}, fit.verdict};
  for_each_entry(pointwise, entries, fit.points, [&](const std::vector<double>& terms) {
    outcome.densities.push_back(refitted_density(terms, fit.points.chains, estimator_of(fit.verdict)));
  });
  return outcome;
}

}  // namespace stanc
