#include "inference/joint_trial.hpp"

#include <algorithm>
#include <cstdio>

#include "inference/automatic_warmup.hpp"
#include "inference/gaussian/joint_effects.hpp"

namespace stanc {
namespace {

constexpr int kSettlingIterations = 15, kMeasuredIterations = 36;
/// What an effective draw takes when all goes well.
constexpr double kIdealSteps = 8;
/// Nanoseconds for each node: to analyse a log density, to compile a map, and to run it there and back.
constexpr double kAnalysis = 400, kCompilation = 1500, kEvaluation = 0.7;
/// A trial may cost what it would save in so many effective draws.
constexpr double kDrawsToRepay = 150;

/// Null unless a trial is worth it.
const gaussian::JointEffects* promising_effects(const Target& target, double present_cost) {
  const Model& model = target.model();
  const auto repays = [&](double step, double preparation) {
    const double cost = kIdealSteps * step;
    return (present_cost - cost) * kDrawsToRepay >
           preparation + (kSettlingIterations + kMeasuredIterations) * cost;
  };
  const double step = target.model_cost() + Nuts::overhead(model.dimension());
  const double analysis = kAnalysis * static_cast<double>(model.graph_size());
  if (!repays(step, analysis + kCompilation * 10 * static_cast<double>(model.dimension()))) return nullptr;
  const gaussian::JointEffects* effects = model.joint_effects();
  return effects != nullptr && repays(step + kEvaluation * static_cast<double>(effects->map_size()),
                                      kCompilation * static_cast<double>(effects->recording_work()))
             ? effects
             : nullptr;
}

}  // namespace

double effective_cost(const Target& target, const Walker& walker, const Window& draws,
                      double leapfrogs_per_iteration) {
  const double correlation = slowest_correlation(target.model(), draws);
  return leapfrogs_per_iteration * walker.step_cost(target) * (1 + correlation) / (1 - correlation);
}

std::optional<JointTrial> try_joint_centring(const Walker& walker, const Window& draws, double present_cost,
                                             Nuts& nuts, Target& target, int max_depth) {
  if (!(present_cost > 0)) return std::nullopt;
  const gaussian::JointEffects* effects = promising_effects(target, present_cost);
  if (effects == nullptr || (walker.centring.is_joint && effects->is_exact())) return std::nullopt;
  JointTrial trial{HUGE_VAL, 0, walker, draws};
  Walker& rival = trial.walker;
  rival.recentre(effects->fit(draws), target);
  if (!std::isfinite(rival.point.log_density)) return trial;
  rival.acceptance_goal = SamplerSettings::kDefaultAcceptance;
  for (const int iterations : {kSettlingIterations, kMeasuredIterations}) {
    const Window changed = target.changed(trial.draws);
    rival.metric = fit_diagonal(changed, rival.metric, 1e100, false);
    add_directions(changed, {rival.step_cost(target), iterations * present_cost / 4, SIZE_MAX}, rival.metric);
    rival.pace = {};
    nuts.set_metric(rival.metric);
    rival.step_size = nuts.search_step_size(rival.point, {1}, rival.rng);
    trial.draws = {draws.dimension};
    StepTuner tuner;
    double leapfrogs = 0;
    for (int iteration = 0; iteration < iterations; ++iteration) {
      const Transition transition = rival.move(nuts, rival.step_size, max_depth);
      rival.step_size = tuner.learn(rival.step_size, transition, rival.acceptance_goal);
      if (transition.moved) target.add_image(rival.point, trial.draws);
      if ((leapfrogs += transition.leapfrogs) * rival.step_cost(target) > 2 * iterations * present_cost)
        return trial;
    }
    if (2 * std::ssize(trial.draws.log_densities) < iterations) return trial;
    trial.leapfrogs_per_iteration = leapfrogs / iterations;
  }
  trial.cost = effective_cost(target, rival, trial.draws, trial.leapfrogs_per_iteration);
  if (getenv("DBG"))
    fprintf(stderr, "map %zu work %zu exact %d effects %zu/%zu cost %g model %g steps %g\n",
            effects->map_size(), effects->recording_work(), effects->is_exact(),
            rival.centring.members.size(), draws.dimension, target.cost(), target.model_cost(),
            trial.leapfrogs_per_iteration);
  return trial;
}

}  // namespace stanc
