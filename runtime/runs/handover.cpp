#include "runs/handover.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include <fmt/core.h>

#include "inference/gaussian/joint_effects.hpp"
#include "inference/scouting.hpp"
#include "runs/checkpoint.hpp"

namespace stanc {
namespace {

/// Rounding and solvers' tolerances move a log density by much less.
constexpr double kLargestDensityChange = 0.1;
constexpr double kCoordinateTolerance = 1e-9;

Rng rng_with(const Rng::State& state) {
  Rng rng;
  rng.state() = state;
  return rng;
}

bool is_close(double a, double b) {
  return std::abs(a - b) <= kCoordinateTolerance * std::max({1.0, std::abs(a), std::abs(b)});
}

bool has_members_of(const Model& model, const Centring& centring) {
  if (centring.is_joint)
    return model.joint_effects() != nullptr && model.joint_effects()->source_of(centring) != nullptr;
  return centring.empty() ||
         (model.hierarchy() != nullptr && centring.members.back() < model.hierarchy()->members().size());
}

/// The stored walker with this build's log density and gradient. Nothing unless its centring, in this build's
/// hierarchy, still leads from the sampler's position to the model's: only then do the metric and the step
/// size fit.
std::optional<Walker> reproduce_walker(const Model& model, const PortableState& stored) {
  const PortableTuning& tuning = stored.tuning.value();
  Walker walker{.point = Point(model.dimension()),
                .centring = {{tuning.members.begin(), tuning.members.end()},
                             tuning.precisions,
                             tuning.pulls,
                             tuning.is_joint},
                .metric = {tuning.scales, tuning.directions, tuning.stretches},
                .step_size = tuning.step_size,
                .acceptance_goal = tuning.acceptance_goal,
                .pace = {tuning.frequency, tuning.duration, tuning.transitions},
                .rng = rng_with(stored.rng)};
  walker.point.position = PaddedVector(tuning.position);
  Target target(model);
  if (!has_members_of(model, walker.centring)) return std::nullopt;
  target.set_centring(walker.centring);
  target.evaluate(walker.point);
  if (!std::ranges::equal(target.image(walker.point).position, stored.position, is_close))
    return std::nullopt;
  return walker;
}

/// A new chain at the stored position, after so many iterations of warmup or all of it.
ChainState warm_up_again(const Model& model, const RunSettings& settings, const PortableState& stored,
                         int iterations, int chain_id, RunObserver& observer) {
  MarkovChain markov(model, settings.sampler,
                     ChainState::starting_at(stored.position, settings.sampler, rng_with(stored.rng)));
  while (markov.warming_up() && markov.state().warmup_done < iterations) {
    markov.advance();
    observer.progress({chain_id, markov.state().warmup_done, 0, true});
  }
  return markov.state();
}

/// A state whose next iteration is a draw.
ChainState after_warmup(Walker walker, const SamplerSettings& settings, int warmup_done) {
  ChainState state{.walker = std::move(walker), .warmup_done = settings.warmup};
  if (settings.metric == MetricKind::Automatic && settings.adapt && warmup_done > 0)
    state.warmup_done = state.tuner.emplace<AutomaticWarmup>().end = warmup_done;
  return state;
}

bool has_density(const Model& model, Doubles position) {
  if (position.size() != model.dimension()) return false;
  std::vector<double> gradient(position.size());
  const auto is_finite = [](double x) { return std::isfinite(x); };
  return is_finite(model.log_density(true)->gradient(position, gradient, nullptr)) &&
         std::ranges::all_of(gradient, is_finite);
}

ChainState rebuild_state(const Model& model, const RunSettings& settings, const PortableState& stored,
                         const ChainRun& chain, RunObserver& observer) {
  if (is_simulation(model, settings))
    return ChainState::starting_at(stored.tuning.value().position, settings.sampler, rng_with(stored.rng));
  if (!has_density(model, stored.position))
    refuse_checkpoint(chain.checkpoint_path,
                      "this build finds no log density or gradient where the chain was");
  if (!stored.tuning) return warm_up_again(model, settings, stored, stored.warmup_done, chain.id, observer);

  std::optional<Walker> walker = reproduce_walker(model, stored);
  if (!walker) {
    walker = warm_up_again(model, settings, stored, INT_MAX, chain.id, observer).walker;
  } else if (const double now = walker->point.log_density, then = stored.tuning->log_density;
             !is_close(now, then) && !(std::abs(now - then) <= kLargestDensityChange)) {
    refuse_checkpoint(chain.checkpoint_path,
                      fmt::format("the log density there was {:.9g} and this build finds {:.9g}, so the old "
                                  "draws and the new would follow different distributions",
                                  then, now));
  }
  return after_warmup(std::move(*walker), settings.sampler, stored.warmup_done);
}

}  // namespace

PortableState portable_state(const Model& model, const ChainRun& chain, const ChainState& state,
                             const Bookmark& bookmark, Doubles position) {
  const Walker& walker = state.walker;
  std::optional<PortableTuning> tuning;
  if (state.draws_done > 0) {
    const Doubles own_position = walker.point.position.values();
    tuning = {.position = {own_position.begin(), own_position.end()},
              .log_density = walker.point.log_density,
              .members = {walker.centring.members.begin(), walker.centring.members.end()},
              .precisions = walker.centring.precisions,
              .pulls = walker.centring.pulls,
              .is_joint = walker.centring.is_joint,
              .scales = walker.metric.scales,
              .directions = walker.metric.directions,
              .stretches = walker.metric.stretches,
              .step_size = walker.step_size,
              .acceptance_goal = walker.acceptance_goal,
              .frequency = walker.pace.frequency,
              .duration = walker.pace.duration,
              .transitions = walker.pace.transitions};
  }
  const RivalMode rival = heaviest_rival(model, state).value_or(RivalMode());
  return {.position = {position.begin(), position.end()},
          .tuning = std::move(tuning),
          .warmup_done = state.warmup_done,
          .draws_done = state.draws_done,
          .rng = Rng(walker.rng).state(),
          .output_rng = Rng(bookmark.output_rng).state(),
          .draws_bytes = bookmark.sizes.draws,
          .warmup_bytes = bookmark.sizes.warmup,
          .warmup_rejections = {state.warmup_rejections.count, state.warmup_rejections.example},
          .sampling_rejections = {state.sampling_rejections.count, state.sampling_rejections.example},
          .rejected_outputs = chain.rejected_outputs,
          .output_rejection = chain.output_rejection,
          .warmup_seconds = chain.warmup_seconds,
          .sampling_seconds = chain.sampling_seconds,
          .left_negligible_mode = state.scouting.moved,
          .rival_parameter = rival.parameter,
          .rival_log_odds = rival.log_odds};
}

void take_over(const Model& model, const RunSettings& settings, const PortableState& stored, ChainRun& chain,
               RunObserver& observer) {
  ChainState& state = chain.state.emplace(rebuild_state(model, settings, stored, chain, observer));
  // This build's warmup may have ended sooner than the rows that are kept.
  state.warmup_done = std::max(state.warmup_done, stored.warmup_done);
  state.draws_done = stored.draws_done;
  state.warmup_rejections = {stored.warmup_rejections.count, stored.warmup_rejections.example};
  state.sampling_rejections = {stored.sampling_rejections.count, stored.sampling_rejections.example};
  state.scouting = {.is_pending = !stored.tuning && starts_freely(chain),
                    .moved = stored.left_negligible_mode};
  if (!stored.rival_parameter.empty())
    state.scouting.inherited_rival = {stored.rival_parameter, stored.rival_log_odds};
  chain.bookmark = {rng_with(stored.output_rng), {stored.draws_bytes, stored.warmup_bytes}};
  chain.rejected_outputs = stored.rejected_outputs;
  chain.output_rejection = stored.output_rejection;
  chain.warmup_seconds = stored.warmup_seconds;
  chain.sampling_seconds = stored.sampling_seconds;
}

}  // namespace stanc
