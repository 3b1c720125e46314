#include "inference/markov_chain.hpp"

#include <algorithm>
#include <utility>

namespace stanc {

ChainState ChainState::starting_at(Doubles position, const SamplerSettings& settings, const Rng& rng) {
  Point point(position.size());
  point.position = PaddedVector(position);
  return {{.point = std::move(point),
           .centring = {},
           .metric = settings.initial_metric.value_or(Metric::identity(position.size())),
           .step_size = settings.initial_step_size,
           .acceptance_goal = settings.adapt_delta.value_or(SamplerSettings::kDefaultAcceptance),
           .rng = rng}};
}

MarkovChain::MarkovChain(const Model& model, const SamplerSettings& settings, ChainState state)
    : settings_(settings),
      state_(std::move(state)),
      target_(model),
      nuts_(target_, state_.walker.metric, settings.max_depth,
            settings.metric == MetricKind::Automatic ? Integrator::Steps::Divisible
                                                     : Integrator::Steps::Whole) {
  target_.set_centring(state_.walker.centring);
}

bool MarkovChain::warming_up() const {
  const auto* automatic = std::get_if<AutomaticWarmup>(&state_.tuner);
  return state_.warmup_done < (automatic != nullptr ? automatic->end : settings_.warmup);
}

bool MarkovChain::wants_scouting() const {
  const auto* automatic = std::get_if<AutomaticWarmup>(&state_.tuner);
  return state_.scouting.is_pending && automatic != nullptr && automatic->is_ready();
}

void MarkovChain::accept(ScoutingReport report) {
  if (report.better_place) {
    state_.walker = std::move(*report.better_place);
    target_.set_centring(state_.walker.centring);
    nuts_.set_metric(state_.walker.metric);
    std::get<AutomaticWarmup>(state_.tuner).follow_move(settings_, report.basins.front());
  }
  if (report.basins.size() == 1) report.basins.clear();
  state_.scouting.is_pending = false;
  state_.scouting.moved |= report.better_place.has_value();
  state_.scouting.basins = std::move(report.basins);
}

void MarkovChain::begin() {
  target_.evaluate(state_.walker.point);
  if (!settings_.adapt || settings_.warmup == 0) return;
  if (settings_.metric == MetricKind::Automatic) {
    state_.tuner.emplace<AutomaticWarmup>().begin(settings_, state_.walker, nuts_, target_);
  } else {
    state_.tuner.emplace<WindowedWarmup>().begin(settings_, state_.walker, nuts_);
  }
}

Transition MarkovChain::advance(std::string* printed) {
  if (state_.warmup_done == 0 && state_.draws_done == 0) begin();
  target_.printed = printed;
  if (!warming_up()) {
    target_.rejections = &state_.sampling_rejections;
    ++state_.draws_done;
    return move_to_next_draw();
  }
  target_.rejections = &state_.warmup_rejections;
  ++state_.warmup_done;
  if (auto* tuner = std::get_if<AutomaticWarmup>(&state_.tuner))
    return tuner->advance(settings_, state_.walker, nuts_, target_);
  if (auto* tuner = std::get_if<WindowedWarmup>(&state_.tuner))
    return tuner->advance(settings_, state_.walker, nuts_);
  return move_untuned();
}

Transition MarkovChain::move_to_next_draw() {
  const int count = state_.walker.pace.transitions;
  Transition all;
  for (int made = 0; made < count; ++made) {
    const Transition last = move_untuned();
    all = {.acceptance = all.acceptance + last.acceptance,
           .step_size = last.step_size,
           .depth = std::max(all.depth, last.depth),
           .leapfrogs = all.leapfrogs + last.leapfrogs,
           .divergent = all.divergent || last.divergent,
           .energy = last.energy,
           .moved = all.moved || last.moved};
  }
  all.acceptance /= count;
  if (!state_.scouting.basins.empty()) note_visit();
  return all;
}

void MarkovChain::note_visit() {
  std::optional<Box>& visited = state_.scouting.visited;
  if (!visited) visited = std::get<AutomaticWarmup>(state_.tuner).basin->core();
  const Target::Image here = draw();
  visited->include(here.position, here.log_density);
}

Transition MarkovChain::move_untuned() {
  Walker& walker = state_.walker;
  double step_size = walker.step_size;
  if (settings_.step_size_jitter > 0)
    step_size *= 1 + settings_.step_size_jitter * (2 * walker.rng.uniform() - 1);
  return walker.move(nuts_, step_size, settings_.max_depth);
}

}  // namespace stanc
