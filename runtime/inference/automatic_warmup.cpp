#include "inference/automatic_warmup.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "inference/climb.hpp"
#include "inference/joint_trial.hpp"

namespace stanc {
namespace {

// The schedule, in iterations.
/// Until then the chain is still arriving, and only the diagonal follows it, every few iterations.
constexpr int kArrival = 12;
/// From then the draws are enough to show the posterior's shape.
constexpr int kMaturity = 30;
constexpr int kEarliestTrial = 60;
constexpr int kEarliestSettling = 70;
/// A chain that crosses its basin slowly may be only passing through, and has until then to find its own way
/// on.
constexpr int kLongestPassage = 250;
constexpr int kShortestLastStretch = 30;
constexpr double kFitGrowth = 1.4;
/// The share of the iterations so far that a fit uses.
constexpr double kWindowShare = 0.6;
constexpr std::size_t kFewestDraws = 3;
/// The window holds about this many coordinates at most, unless that is fewer than kSmallestFullWindow draws.
constexpr std::size_t kWindowCapacity = 2'000'000;
constexpr std::size_t kSmallestFullWindow = 40;

/// The factors by which one fit may change a scale.
constexpr double kArrivalChange = 4;
constexpr double kLargestChange = 100;
/// Fitting directions may cost this share of the steps since the last fit, and always kFreeFitCost
/// nanoseconds.
constexpr double kFitShare = 0.5;
constexpr double kFreeFitCost = 20e3;

// Thresholds on FitQuality.
constexpr double kSettledError = 0.1;
constexpr double kSettledDraws = 10;
constexpr double kNearGaussian = 0.4;
constexpr double kFarFromGaussian = 0.3;
/// With the right metric, a Gaussian of any size that a window can span takes half as many steps or fewer.
constexpr double kLongTrajectory = 31;

/// The step size counts for at most this many iterations while the metric is changing.
constexpr double kLearningMemory = 10;
/// With less weight than this a step size is a guess, and its divergences say nothing.
constexpr double kTrustedWeight = 6;
constexpr double kHighestLearningGoal = 0.9;
constexpr double kHighestGoal = 0.975;

/// Long trajectories are wasted while the metric is still poor.
int depth_limit(int iteration) { return 4 + iteration / 10; }

int last_fit(const SamplerSettings& settings) {
  return settings.warmup - std::min(settings.warmup / 3, std::max(kShortestLastStretch, settings.warmup / 8));
}

/// Halves the rate of rejection: 0.8, 0.9, 0.95, 0.975. A goal that was given is never lowered, and one below
/// the default, which asks for speed, stays.
double raised(double goal) {
  if (goal < SamplerSettings::kDefaultAcceptance) return goal;
  return std::max(goal, std::min(kHighestGoal, (1 + goal) / 2));
}

/// A trajectory of fixed time is kept or lost whole.
double raised_for_fixed_time(double goal) {
  return goal < kHighestLearningGoal ? std::min(raised(goal), kHighestLearningGoal) : goal;
}

/// Counted nanoseconds, with a diagonal metric.
double step_cost(const Target& target) { return target.cost() + Nuts::overhead(target.model().dimension()); }

}  // namespace

double StepTuner::learn(double step_size, const Transition& transition, double goal) {
  weight += 1;
  const double rejection = (1 - transition.acceptance) * std::pow(step_size / transition.step_size, 2);
  return step_size / std::sqrt(1 + (rejection / (1 - goal) - 1) / weight);
}

void AutomaticWarmup::begin(const SamplerSettings& settings, Walker& walker, Nuts& nuts, Target& target) {
  end = settings.warmup;
  draws.dimension = walker.metric.dimension();
  schedule_fit(settings);
  if (!settings.initial_metric) {
    approach(target, walker);
    nuts.set_metric(walker.metric);
  }
  walker.step_size = nuts.search_step_size(walker.point, {walker.step_size}, walker.rng);
}

Transition AutomaticWarmup::advance(const SamplerSettings& settings, Walker& walker, Nuts& nuts,
                                    Target& target) {
  const bool learning = next_fit > 0;
  const int max_depth = learning ? std::min(settings.max_depth, depth_limit(iteration)) : settings.max_depth;
  const Transition transition = walker.move(nuts, walker.step_size, max_depth);
  ++iteration;
  leapfrogs += transition.leapfrogs;
  if (!learning) {
    tune_last_stretch(transition, settings, walker, target);
    return transition;
  }

  diverged = diverged || (transition.divergent && step.weight >= kTrustedWeight);
  const double goal = std::min(kHighestLearningGoal, walker.acceptance_goal);
  walker.step_size = walker.pace.capped(step.learn(walker.step_size, transition, goal));
  step.weight = std::min(step.weight, kLearningMemory);
  if (transition.moved) target.add_image(walker.point, draws);
  const std::size_t capacity = std::max(kSmallestFullWindow, kWindowCapacity / draws.dimension);
  if (draws.size() > capacity + capacity / 4) draws.keep_latest(capacity);
  if (iteration == next_fit) {
    draws.keep_latest(std::max(kFewestDraws, static_cast<std::size_t>(kWindowShare * iteration)));
    if (draws.size() >= kFewestDraws) refit(settings, walker, nuts, target);
    schedule_fit(settings);
  }
  return transition;
}

void AutomaticWarmup::tune_last_stretch(const Transition& transition, const SamplerSettings& settings,
                                        Walker& walker, const Target& target) {
  if (transition.divergent && step.weight >= kTrustedWeight &&
      raised(walker.acceptance_goal) > walker.acceptance_goal) {
    walker.acceptance_goal = raised(walker.acceptance_goal);
    step.weight = kTrustedWeight;
    end = std::min(settings.warmup, std::max(end, iteration + 2 * kShortestLastStretch));
  }
  walker.step_size = walker.pace.capped(step.learn(walker.step_size, transition, walker.acceptance_goal));
  if (iteration < end) return;
  const Effort effort{.step = walker.step_cost(target),
                      .steps_of_transition = leapfrogs / (iteration - last_fitted),
                      .steps_of_warmup = iteration * leapfrogs_per_iteration};
  walker.pace.transitions = choose_transitions(correlation, DrawCosts::of(target.model(), effort));
}

bool AutomaticWarmup::is_ready() const {
  return basin &&
         (next_fit == 0 || (is_steady && last_fitted >= (is_mixed ? kEarliestSettling : kLongestPassage)));
}

void AutomaticWarmup::follow_move(const SamplerSettings& settings, Basin destination) {
  end = settings.warmup;
  step = {};
  draws = {destination.centre.size() - 1};
  basin = std::move(destination);
  precise_fits = 0;
  lost_trial_cost = 0;
  schedule_fit(settings);
}

bool AutomaticWarmup::refit_centring(const SamplerSettings& settings, Walker& walker, Nuts& nuts,
                                     Target& target) {
  if (iteration >= kEarliestTrial && iteration < last_fit(settings)) {
    const double cost = effective_cost(target, walker, draws, leapfrogs / (iteration - last_fitted));
    // A trial that was lost is repeated ever more readily, since later draws may fit better.
    std::optional<JointTrial> trial =
        cost > (lost_trial_cost /= 2)
            ? try_joint_centring(walker, draws, cost, lost_trial_cost > 0, nuts, target, settings.max_depth)
            : std::nullopt;
    if (trial && trial->cost < cost) {
      if (!walker.centring.is_joint) former_centring = walker.centring;
      walker = std::move(trial->walker);
      draws = std::move(trial->draws);
      leapfrogs = trial->leapfrogs_per_iteration * (iteration - last_fitted);
      diverged = false;
      return true;
    }
    if (trial) lost_trial_cost = 4 * std::min(trial->cost, 2 * cost);
    target.set_centring(walker.centring);
  }
  if (walker.centring.is_joint) {
    refit_parabolas(walker, draws, 2 * leapfrogs * step_cost(target), target);
    return false;
  }
  return target.hierarchy() != nullptr && walker.recentre(fit_centring(*target.hierarchy(), draws), target);
}

void AutomaticWarmup::refit(const SamplerSettings& settings, Walker& walker, Nuts& nuts, Target& target) {
  const bool arriving = iteration <= kArrival;
  const bool mature = iteration >= kMaturity;
  const bool new_coordinates =
      !arriving && settings.non_centre && refit_centring(settings, walker, nuts, target);
  const Window changed = walker.centring.empty() ? Window() : target.changed(draws);
  const Window& sample = walker.centring.empty() ? draws : changed;

  const double largest_change = arriving ? kArrivalChange : new_coordinates ? 1e100 : kLargestChange;
  walker.metric = fit_diagonal(sample, walker.metric, largest_change, mature);
  if (!arriving) {
    const double allowance = std::max(kFreeFitCost, kFitShare * leapfrogs * step_cost(target));
    add_directions(sample, {step_cost(target), allowance, settings.max_rank}, walker.metric);
  }
  if (mature) {
    const FitQuality quality = assess(sample, walker.metric);
    basin = Basin::of(draws, quality.mass);
    leapfrogs_per_iteration = leapfrogs / (iteration - last_fitted);
    judge(quality, settings, walker);
    if (new_coordinates) precise_fits = 0;
    walker.pace = {.frequency = std::isnormal(quality.frequency) ? quality.frequency : 0};
    if (is_last_fit(settings)) {
      correlation = slowest_correlation(target.model(), draws);
      if (!diverged) walker.pace.duration = choose_duration(quality);
      if (walker.pace.duration > 0) walker.acceptance_goal = raised_for_fixed_time(walker.acceptance_goal);
    }
  }
  nuts.set_metric(walker.metric);
  walker.step_size = walker.pace.capped(
      nuts.search_step_size(walker.point, {walker.step_size, walker.pace.frequency}, walker.rng));
  step = {};
  leapfrogs = 0;
  last_fitted = iteration;
  diverged = false;
}

void AutomaticWarmup::judge(const FitQuality& quality, const SamplerSettings& settings, Walker& walker) {
  const bool gaussian = quality.most_unexplained < kNearGaussian;
  const bool bent = quality.mean_unexplained > kFarFromGaussian && walker.metric.rank() > 0;
  if (bent) soften_directions(walker.metric);
  walker.acceptance_goal = settings.adapt_delta.value_or(SamplerSettings::kDefaultAcceptance);
  for (const bool risk : {!gaussian, bent, diverged}) {
    if (risk) walker.acceptance_goal = raised(walker.acceptance_goal);
  }
  is_steady = quality.drift < 1;
  is_mixed = quality.effective_draws > kSettledDraws;
  // Directions come from two thirds of the window, and can correct all the space only once those span it.
  const auto spans = [&](double draw_count) {
    return draw_count > 1.6 * static_cast<double>(draws.dimension);
  };
  const bool awaits_span = leapfrogs_per_iteration > kLongTrajectory && !spans(draws.size()) &&
                           spans(kWindowShare * last_fit(settings));
  const bool precise = quality.scale_error < kSettledError && is_mixed && is_steady && !awaits_span;
  // A Gaussian's fit is exact. Any other must be confirmed by the next.
  precise_fits = precise ? precise_fits + (gaussian ? 2 : 1) : 0;
}

bool AutomaticWarmup::is_settled(const SamplerSettings& settings) const {
  return settings.stop_when_settled && iteration >= kEarliestSettling && precise_fits >= 2;
}

bool AutomaticWarmup::is_last_fit(const SamplerSettings& settings) const {
  return is_settled(settings) || iteration >= last_fit(settings);
}

void AutomaticWarmup::schedule_fit(const SamplerSettings& settings) {
  const int last = last_fit(settings);
  if (is_last_fit(settings)) {
    if (is_settled(settings)) end = std::min(end, iteration + std::max(kShortestLastStretch, iteration / 4));
    next_fit = 0;
    draws = {};
    return;
  }
  const double next = iteration < kArrival ? iteration + 3 : std::ceil(iteration * kFitGrowth);
  // A fit shortly before the last would be wasted.
  next_fit = next * std::sqrt(kFitGrowth) > last ? last : static_cast<int>(next);
}

}  // namespace stanc
