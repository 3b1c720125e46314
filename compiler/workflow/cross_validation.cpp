#include "workflow/cross_validation.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>
#include <stdexcept>

#include <boost/random/uniform_int_distribution.hpp>
#include <fmt/format.h>

#include "analysis/moment_matching.hpp"
#include "graph/errors.hpp"
#include "graph/rng.hpp"
#include "io/text.hpp"
#include "parallel/threads.hpp"
#include "workflow/observed_values.hpp"

namespace stanc {
namespace {

using Settings = CrossValidationSettings;

/// A job may call `remind` to show that the work goes on.
void run_jobs(const Settings& settings, std::string_view label, std::size_t count,
              const std::function<void(std::size_t index, const std::function<void()>& remind)>& job) {
  std::atomic<std::size_t> done = 0;
  const std::function<void()> remind = [&] {
    if (settings.progress) settings.progress(label, done, count);
  };
  for_each_on_threads(settings.threads, count, [&](std::size_t index) {
    job(index, remind);
    ++done;
    remind();
  });
}

Loo sample_importance(const Pointwise& pointwise, const Settings& settings, const WeightsVisitor& visit) {
  Loo loo;
  loo.observed = pointwise.factors().describe_observed();
  loo.group = pointwise.group();
  loo.values = observed_values(pointwise);
  const std::vector<std::size_t> all = pointwise.all();
  std::vector<double> log_weights;
  pointwise.for_each_block(
      all, pointwise.points(), settings.threads, [&](std::size_t first, const Draws& block) {
        const std::size_t count = block.columns.size();
        if (visit) log_weights.resize(count * pointwise.points().size());
        append_entries(loo, block, std::span(all).first(count), settings.threads, log_weights);
        if (visit) visit(first, count, log_weights);
        if (settings.progress) settings.progress("Log likelihoods", loo.size(), all.size());
      });
  return loo;
}

/// A point that stops a run has no density here, since it is only a proposal.
PointFunction log_density_of(const Model& model) {
  return [density = std::shared_ptr(model.log_density(true)),
          gradient = std::vector<double>(model.dimension())](Doubles point) mutable -> double {
    try {
      return density->gradient(point, gradient, nullptr);
    } catch (const EvaluationError&) {
      return -INFINITY;
    }
  };
}

PointFunction log_likelihood_of(const Pointwise& pointwise, std::size_t entry) {
  const Tape tape = pointwise.tape({&entry, 1});
  return [tape, workspace = std::make_shared<Workspace>(tape)](Doubles point) -> double {
    double term = 0;
    return workspace->forward(point, {&term, 1}) ? term : NAN;
  };
}

/// Of one core, for each entry.
double matching_seconds(const Pointwise& pointwise) {
  constexpr double kUsualProposals = 12;
  constexpr double kNanosecondsPerCoordinate = 5;
  const PosteriorPoints& points = pointwise.points();
  const double cost =
      pointwise.factors().model.log_density(true)->cost() + kNanosecondsPerCoordinate * points.dimension;
  return 1e-9 * kUsualProposals * cost * points.size();
}

void match(Loo& loo, std::span<const Counterpart> entries, const Pointwise& pointwise,
           const Settings& settings) {
  const Model& model = pointwise.factors().model;
  const PosteriorPoints& points = pointwise.points();
  std::vector<double> log_densities(points.size());
  for_each_on_threads(settings.threads, points.chains, [&](std::size_t chain) {
    const PointFunction log_density = log_density_of(model);
    for (std::size_t draw = chain * points.draws_per_chain; draw < (chain + 1) * points.draws_per_chain;
         ++draw)
      log_densities[draw] = log_density(points[draw]);
  });
  run_jobs(settings, "Moment matching", entries.size(), [&](std::size_t index, const auto& /*remind*/) {
    const auto& [entry, derived, offset] = entries[index];
    std::optional<HeldOutDensity> density =
        match_moments({points.values, log_densities, log_density_of(model),
                       log_likelihood_of(pointwise, derived), loo.r_eff[entry]});
    if (!density || density->pareto_k >= loo.pareto_k[entry]) return;
    density->elpd += offset;
    loo.set(entry, *density);
  });
}

/// A long job starts with a trial, since moment matching often fails where there are many parameters.
void match_if_worthwhile(Loo& loo, std::span<const Counterpart> entries, const Pointwise& pointwise,
                         const Settings& settings) {
  constexpr double kQuickSeconds = 10, kSlowSeconds = 120;
  constexpr std::size_t kTrials = 12;
  const double seconds = matching_seconds(pointwise) * entries.size();
  if (seconds < kQuickSeconds) return match(loo, entries, pointwise, settings);
  if (seconds > kSlowSeconds) {
    loo.remedy = fmt::format(
        "Moment matching was skipped, since it would take about {:.0f} minutes of one core. Ask for it with "
        "--moment-match, or use --kfold 10.",
        seconds / 60);
    return;
  }
  const std::vector<std::size_t> tried = spread_draws(entries.size(), kTrials);
  std::vector<Counterpart> trial, rest;
  for (std::size_t k = 0; k < entries.size(); ++k)
    (std::ranges::binary_search(tried, k) ? trial : rest).push_back(entries[k]);
  match(loo, trial, pointwise, settings);
  if (rest.empty()) return;
  const auto mended =
      std::ranges::count_if(trial, [&](const Counterpart& each) { return loo.is_reliable(each.entry); });
  if (2 * mended >= std::ssize(trial)) return match(loo, rest, pointwise, settings);
  loo.remedy = fmt::format(
      "Moment matching mended {} of the {} that it tried, and left the rest. Use --kfold 10 or --refit, or "
      "try "
      "them all with --moment-match.",
      mended, trial.size());
}

struct Fold {
  /// "y[3]", "fold 2".
  std::string name;
  std::vector<Counterpart> entries;
  std::optional<HeldOut> outcome = {};
  /// Why there is no outcome.
  std::string failure = {};
};

/// Counts the folds for which `problem_of` has something to say, and gives what it says of the first.
void note_problem(Loo& loo, std::span<const Fold> folds, std::string_view verdict, std::string advice,
                  const std::function<std::string(const Fold&)>& problem_of) {
  const auto is_troubled = [&](const Fold& fold) { return !problem_of(fold).empty(); };
  const auto first = std::ranges::find_if(folds, is_troubled);
  if (first == folds.end()) return;
  loo.refit_problems.push_back(
      {true,
       fmt::format("{} {} of {}. Without {}: {}", verdict, std::ranges::count_if(folds, is_troubled),
                   count_of(folds.size(), "refit"), first->name, problem_of(*first)),
       std::move(advice)});
}

void refit_folds(Loo& loo, std::span<Fold> folds, const Pointwise& pointwise, const Settings& settings) {
  run_jobs(settings, "Refits", folds.size(), [&](std::size_t index, const auto& remind) {
    RefitSettings reminding = settings.refit;
    reminding.on_iteration = remind;
    Fold& fold = folds[index];
    std::vector<std::size_t> derived;
    for (const Counterpart& each : fold.entries) derived.push_back(each.derived);
    try {
      fold.outcome = refit_without(pointwise, derived, reminding);
    } catch (const EvaluationError& error) {
      fold.failure = error.what();
      return;
    }
    for (std::size_t k = 0; k < derived.size(); ++k) {
      HeldOutDensity density = fold.outcome->densities[k];
      density.elpd += fold.entries[k].offset;
      loo.set(fold.entries[k].entry, density);
    }
  });
  const std::string improper = "A parameter that only the left-out data inform needs a proper prior.";
  note_problem(loo, folds, "Sampling failed in", improper, &Fold::failure);
  note_problem(loo, folds, "The chains did not converge in",
               "Those estimates cannot be trusted. " + improper +
                   " Otherwise give the fit more draws, and refits take as many.",
               [](const Fold& fold) {
                 return fold.outcome && !fold.outcome->verdict.has_converged ? fold.outcome->verdict.problems
                                                                             : "";
               });
  note_problem(loo, folds, "There were divergences in",
               "Those estimates may be biased. Refits take the fit's --adapt-delta.", [](const Fold& fold) {
                 return fold.outcome && fold.outcome->verdict.has_converged ? fold.outcome->verdict.problems
                                                                            : "";
               });
}

}  // namespace

void mend(Loo& loo, std::span<const Counterpart> entries, const Pointwise& pointwise,
          const Settings& settings) {
  if (entries.empty() || pointwise.points().dimension == 0) return;
  if (settings.matching == Matching::IfWorthwhile && !settings.refits) {
    match_if_worthwhile(loo, entries, pointwise, settings);
  } else if (settings.matching != Matching::Never) {
    match(loo, entries, pointwise, settings);
  }
  if (!settings.refits) return;
  std::vector<Fold> folds;
  for (const Counterpart& each : entries) {
    if (!loo.is_reliable(each.entry)) folds.push_back({loo.names[each.entry], {each}});
  }
  refit_folds(loo, folds, pointwise, settings);
  loo.remedy = "Their refits failed.";
}

Loo cross_validate(const Pointwise& pointwise, const Settings& settings, const WeightsVisitor& visit) {
  Loo loo = sample_importance(pointwise, settings, visit);
  std::vector<Counterpart> unreliable;
  for (const std::size_t entry : loo.unreliable()) unreliable.push_back({entry, entry});
  mend(loo, unreliable, pointwise, settings);
  return loo;
}

Loo cross_validate_in_folds(const Pointwise& pointwise, int fold_count, const Settings& settings) {
  std::vector<std::size_t> order = pointwise.all();
  if (fold_count < 2 || fold_count > std::ssize(order)) {
    throw std::invalid_argument(
        fmt::format("{} cannot be dealt into {}",
                    count_of(order.size(), pointwise.group().empty() ? "observation" : "group"),
                    count_of(fold_count, "fold")));
  }
  if (pointwise.points().dimension == 0) throw std::invalid_argument("the model has no parameters to refit");
  // std::shuffle differs between libraries.
  Rng rng(settings.refit.seed);
  for (std::size_t k = order.size() - 1; k > 0; --k)
    std::swap(order[k], order[boost::random::uniform_int_distribution<std::size_t>(0, k)(rng)]);

  Loo loo = sample_importance(pointwise, settings, {});
  loo.folds.resize(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) loo.folds[order[k]] = static_cast<int>(k % fold_count) + 1;
  std::vector<Fold> folds;
  for (int k = 1; k <= fold_count; ++k) folds.push_back({fmt::format("fold {}", k), {}});
  for (std::size_t n = 0; n < order.size(); ++n) folds[loo.folds[n] - 1].entries.push_back({n, n});
  refit_folds(loo, folds, pointwise, settings);
  for (const Fold& fold : folds) {
    if (!fold.outcome)
      throw EvaluationError(fmt::format("the refit without {} failed: {}", fold.name, fold.failure));
  }
  return loo;
}

}  // namespace stanc
