#include "inference/automatic_warmup.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "inference/metric_fit.hpp"

namespace stanc {
namespace {

/// Until this iteration the chain is finding the posterior, and only the diagonal follows it.
constexpr int kApproach = 12;
constexpr double kFitGrowth = 1.4;
/// The share of the iterations so far that a fit uses.
constexpr double kWindowShare = 0.6;
constexpr int kEarliestSettling = 70;
constexpr int kShortestLastStretch = 30;
constexpr std::size_t kFewestDraws = 3;
/// The window holds at most about this many coordinates, unless that is fewer than kSmallestFullWindow draws.
constexpr std::size_t kWindowCapacity = 2'000'000;
constexpr std::size_t kSmallestFullWindow = 40;
constexpr double kHighestGoal = 0.95;
constexpr int kFirstDepth = 4;
constexpr int kIterationsPerDepth = 10;
constexpr double kSettledError = 0.08;
constexpr double kSettledDraws = 10;
constexpr double kLearningGoal = 0.8;
constexpr double kLearningMemory = 10;
constexpr double kApproachChange = 4;
constexpr double kLargestChange = 100;
constexpr double kFreeFitCost = 20e3;
constexpr double kFitShare = 0.5;

/// Long trajectories are wasted while the metric is still poor.
int depth_limit(int iteration) { return kFirstDepth + iteration / kIterationsPerDepth; }

int last_fit(const SamplerSettings& settings) {
  return settings.warmup - std::min(settings.warmup / 3, std::max(kShortestLastStretch, settings.warmup / 8));
}

bool is_settled(const FitQuality& quality) {
  return quality.scale_error < kSettledError && quality.effective_draws > kSettledDraws && quality.drift < 1;
}

/// The draws in the target's present coordinates.
Window changed_draws(const Window& draws, Target& target) {
  Window changed{draws.dimension};
  Point point(draws.dimension);
  for (std::size_t draw = 0; draw < draws.size(); ++draw) {
    target.set_from_image(draws, draw, point);
    changed.add(point.position.values(), point.gradient.values(), point.log_density);
  }
  return changed;
}

/// Moves the walker into the coordinates of another centring.
void recentre(Centring centring, Walker& walker, Target& target) {
  if (centring.empty() && walker.centring.empty()) return;
  Window here{walker.metric.dimension()};
  target.add_image(walker.point, here);
  walker.centring = std::move(centring);
  target.set_centring(walker.centring);
  target.set_from_image(here, 0, walker.point);
}

}  // namespace

double StepTuner::learn(double step_size, double acceptance, double goal) {
  weight += 1;
  return step_size / std::sqrt(1 + ((1 - acceptance) / (1 - goal) - 1) / weight);
}

void AutomaticWarmup::begin(const SamplerSettings& settings, Walker& walker, Nuts& nuts) {
  end = settings.warmup;
  draws.dimension = walker.metric.dimension();
  schedule_fit(settings, false);
  if (!settings.initial_metric) {
    // A steep coordinate is likely to be a narrow one. A flat one says nothing.
    std::ranges::transform(walker.point.gradient.values(), walker.metric.scales.begin(),
                           [](double slope) { return 1 / std::sqrt(std::max(1.0, std::abs(slope))); });
    nuts.set_metric(walker.metric);
  }
  walker.step_size = nuts.search_step_size(walker.point, walker.step_size, walker.rng);
}

Transition AutomaticWarmup::advance(const SamplerSettings& settings, Walker& walker, Nuts& nuts,
                                    Target& target) {
  const int max_depth =
      next_fit == 0 ? settings.max_depth : std::min(settings.max_depth, depth_limit(iteration));
  const Transition transition = nuts.transition(walker.point, walker.step_size, max_depth, walker.rng);
  ++iteration;
  leapfrogs += transition.leapfrogs;
  if (next_fit == 0) {
    if (transition.divergent && !settings.adapt_delta) answer_divergence(settings, walker);
    walker.step_size = step.learn(walker.step_size, transition.acceptance, walker.acceptance_goal);
    return transition;
  }

  // Before the metric is final, a high goal would only slow the learning down.
  walker.step_size =
      step.learn(walker.step_size, transition.acceptance, std::min(kLearningGoal, walker.acceptance_goal));
  step.weight = std::min(step.weight, kLearningMemory);
  if (transition.moved) target.add_image(walker.point, draws);
  const std::size_t capacity = std::max(kSmallestFullWindow, kWindowCapacity / draws.dimension);
  if (draws.size() > capacity + capacity / 4) draws.keep_latest(capacity);
  if (iteration == next_fit) refit(settings, walker, nuts, target);
  return transition;
}

void AutomaticWarmup::refit(const SamplerSettings& settings, Walker& walker, Nuts& nuts, Target& target) {
  draws.keep_latest(std::max(kFewestDraws, static_cast<std::size_t>(kWindowShare * iteration)));
  if (draws.size() < kFewestDraws) return schedule_fit(settings, false);
  const bool approaching = iteration <= kApproach;
  const std::vector<std::size_t> earlier_members = walker.centring.members;
  if (!approaching && settings.non_centre && target.hierarchy() != nullptr) {
    recentre(fit_centring(*target.hierarchy(), draws), walker, target);
  }
  const bool same_coordinates = walker.centring.members == earlier_members;
  const Window changed = walker.centring.empty() ? Window() : changed_draws(draws, target);
  const Window& sample = walker.centring.empty() ? draws : changed;

  walker.metric = fit_diagonal(sample, walker.metric,
                               approaching        ? kApproachChange
                               : same_coordinates ? kLargestChange
                                                  : 1e10);
  if (!approaching) {
    const double step_cost = target.cost() + Nuts::overhead(draws.dimension);
    const double spent = std::exchange(leapfrogs, 0) * step_cost;
    add_directions(sample, {step_cost, std::max(kFreeFitCost, kFitShare * spent), settings.max_rank},
                   walker.metric);
  }
  nuts.set_metric(walker.metric);
  walker.step_size = nuts.search_step_size(walker.point, walker.step_size, walker.rng);
  step.weight = 1;
  schedule_fit(settings, settings.stop_when_settled && iteration >= kEarliestSettling && same_coordinates &&
                             is_settled(assess(sample, walker.metric)));
}

void AutomaticWarmup::schedule_fit(const SamplerSettings& settings, bool settled) {
  const int last = last_fit(settings);
  if (settled || iteration >= last) {
    if (settled) end = std::min(end, iteration + std::max(kShortestLastStretch, iteration / 4));
    next_fit = 0;
    draws = {};
    return;
  }
  const double next = iteration < kApproach ? iteration + 3 : std::ceil(iteration * kFitGrowth);
  // A fit shortly before the last would be wasted.
  next_fit = next * std::sqrt(kFitGrowth) > last ? last : static_cast<int>(next);
}

void AutomaticWarmup::answer_divergence(const SamplerSettings& settings, Walker& walker) {
  // The first few steps after a fit are only guesses.
  if (step.weight < 6 || walker.acceptance_goal >= kHighestGoal) return;
  walker.acceptance_goal = std::min(kHighestGoal, (1 + walker.acceptance_goal) / 2);
  step.weight = 6;
  end = std::min(settings.warmup, std::max(end, iteration + 2 * kShortestLastStretch));
}

}  // namespace stanc
