#include "inference/joint_trial.hpp"

#include <algorithm>

#include "graph/errors.hpp"
#include "inference/automatic_warmup.hpp"
#include "inference/gaussian/joint_effects.hpp"

namespace stanc {
namespace {

constexpr int kSettlingIterations = 15, kMeasuredIterations = 36;
/// What an effective draw takes when all goes well.
constexpr double kIdealSteps = 6;
/// Nanoseconds for each node: to analyse a log density, to compile a map, and to run it there and back.
constexpr double kAnalysis = 400, kCompilation = 1500, kEvaluation = 1.2;
/// A trial may cost what it would save in so many effective draws.
constexpr double kDrawsToRepay = 150;

/// Short runs measure roughly, and the present coordinates will gain from more warmup too.
double margin(const gaussian::JointEffects& effects) { return effects.is_exact() ? 1.2 : 3; }

/// Null unless a trial is worth it. The fuller map gets its turn once the cheaper has had one.
const gaussian::JointEffects* promising_effects(const Target& target, const Centring& present,
                                                double present_cost, bool has_lost) {
  const Model& model = target.model();
  const auto repays = [&](double step, double preparation) {
    const double cost = kIdealSteps * step;
    return (present_cost - cost) * kDrawsToRepay >
           preparation + (kSettlingIterations + kMeasuredIterations) * cost;
  };
  const double step = target.model_cost() + Nuts::overhead(model.dimension());
  const double analysis = kAnalysis * static_cast<double>(model.graph_size());
  if (!repays(step, analysis + kCompilation * 10 * static_cast<double>(model.dimension()))) return nullptr;
  const auto promises = [&](const gaussian::JointEffects* effects) {
    return effects != nullptr &&
           repays(margin(*effects) * (step + kEvaluation * static_cast<double>(effects->map_size())),
                  kCompilation * static_cast<double>(effects->recording_work()));
  };
  const gaussian::JointEffects* cheaper = model.joint_effects();
  if (cheaper == nullptr || (present.is_joint && cheaper->source_of(present) != cheaper)) return nullptr;
  if ((present.is_joint || has_lost) && cheaper->may_have_fuller() &&
      repays(step, analysis + kAnalysis * gaussian::JointEffects::kMostWork) && promises(cheaper->fuller()))
    return cheaper->fuller();
  return !present.is_joint && promises(cheaper) ? cheaper : nullptr;
}

/// The cost stays infinite if the run is given up.
void run(JointTrial& trial, const gaussian::JointEffects& effects, double present_cost, Nuts& nuts,
         Target& target, int max_depth) {
  Walker& rival = trial.walker;
  rival.recentre(effects.fit(trial.draws), target);
  if (!std::isfinite(rival.point.log_density)) return;
  rival.acceptance_goal = SamplerSettings::kDefaultAcceptance;
  for (const int iterations : {kSettlingIterations, kMeasuredIterations}) {
    const Window changed = target.changed(trial.draws);
    rival.metric = fit_diagonal(changed, rival.metric, 1e100, false);
    add_directions(changed, {rival.step_cost(target), iterations * present_cost / 4, SIZE_MAX}, rival.metric);
    const double frequency = assess(changed, rival.metric).frequency;
    rival.pace = {.frequency = std::isnormal(frequency) ? frequency : 0};
    nuts.set_metric(rival.metric);
    rival.step_size =
        rival.pace.capped(nuts.search_step_size(rival.point, {1, rival.pace.frequency}, rival.rng));
    trial.draws = {changed.dimension};
    StepTuner tuner;
    double leapfrogs = 0;
    for (int iteration = 0; iteration < iterations; ++iteration) {
      const Transition transition = rival.move(nuts, rival.step_size, max_depth);
      rival.step_size = rival.pace.capped(tuner.learn(rival.step_size, transition, rival.acceptance_goal));
      if (transition.moved) target.add_image(rival.point, trial.draws);
      if ((leapfrogs += transition.leapfrogs) * rival.step_cost(target) > 2 * iterations * present_cost)
        return;
    }
    if (2 * std::ssize(trial.draws.log_densities) < iterations) return;
    trial.leapfrogs_per_iteration = leapfrogs / iterations;
  }
  trial.cost = margin(effects) * effective_cost(target, rival, trial.draws, trial.leapfrogs_per_iteration);
}

}  // namespace

double effective_cost(const Target& target, const Walker& walker, const Window& draws,
                      double leapfrogs_per_iteration) {
  const double correlation = slowest_correlation(target.model(), draws);
  return leapfrogs_per_iteration * walker.step_cost(target) * (1 + correlation) / (1 - correlation);
}

void refit_parabolas(Walker& walker, const Window& draws, double allowance, Target& target) {
  const gaussian::JointEffects& effects = *target.model().joint_effects()->source_of(walker.centring);
  if (kCompilation * static_cast<double>(effects.recording_work()) < allowance)
    walker.recentre(effects.fit(draws), target);
}

std::optional<JointTrial> try_joint_centring(const Walker& walker, const Window& draws, double present_cost,
                                             bool has_lost, Nuts& nuts, Target& target, int max_depth) {
  if (!(present_cost > 0)) return std::nullopt;
  const gaussian::JointEffects* effects = promising_effects(target, walker.centring, present_cost, has_lost);
  if (effects == nullptr) return std::nullopt;
  JointTrial trial{HUGE_VAL, 0, walker, draws};
  try {
    run(trial, *effects, present_cost, nuts, target, max_depth);
  } catch (const EvaluationError&) {
    // If the chain itself goes there, it meets the error too.
    trial.cost = HUGE_VAL;
  }
  return trial;
}

}  // namespace stanc
