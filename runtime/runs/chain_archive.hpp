// A chain as bytes, for checkpoints and for other ranks. A change to what a checkpoint holds needs a new
// kCheckpointVersion.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include "runs/sampling.hpp"

namespace stanc {

// cereal finds these by argument-dependent lookup. A new member stops its structured binding from compiling.

void serialize(auto& archive, Rng& rng) { archive(rng.state()); }

void serialize(auto& archive, PaddedVector& vector) {
  std::size_t size = vector.size();
  archive(size);
  if (size != vector.size()) vector = PaddedVector(size);
  if (size > 0) archive(cereal::binary_data(vector.data(), size * sizeof(double)));
}

void serialize(auto& archive, Centring& centring) {
  auto& [members, precisions, pulls, is_joint] = centring;
  archive(members, precisions, pulls, is_joint);
}

void serialize(auto& archive, Walker& walker) {
  auto& [point, centring, metric, step_size, acceptance_goal, pace, rng] = walker;
  auto& [frequency, duration, transitions] = pace;
  auto& [position, gradient, log_density] = point;
  auto& [scales, directions, stretches] = metric;
  archive(position, gradient, log_density, centring, scales, directions, stretches, step_size,
          acceptance_goal, frequency, duration, transitions, rng);
}

void serialize(auto& archive, Box& box) {
  auto& [lowest, highest] = box;
  archive(lowest, highest);
}

void serialize(auto& archive, Basin& basin) {
  auto& [centre, spread, mass] = basin;
  auto& [estimate, error] = mass;
  archive(centre, spread, estimate, error);
}

void serialize(auto& archive, AutomaticWarmup& warmup) {
  auto& [iteration, end, next_fit, step, draws, leapfrogs, last_fitted, diverged, precise_fits,
         lost_trial_cost, former_centring, basin, is_steady, is_mixed, correlation, leapfrogs_per_iteration] =
      warmup;
  auto& [weight] = step;
  auto& [dimension, positions, gradients, log_densities] = draws;
  archive(iteration, end, next_fit, weight, dimension, positions, gradients, log_densities, leapfrogs,
          last_fitted, diverged, precise_fits, lost_trial_cost, former_centring, basin, is_steady, is_mixed,
          correlation, leapfrogs_per_iteration);
}

void serialize(auto& archive, WindowedWarmup& warmup) {
  auto& [iteration, window_begin, window_end, last_end, step, mean, scatter] = warmup;
  auto& [centre, count, mean_shortfall, mean_log_step] = step;
  archive(iteration, window_begin, window_end, last_end, centre, count, mean_shortfall, mean_log_step, mean,
          scatter);
}

void serialize(auto& archive, Rejections& rejections) {
  auto& [count, example] = rejections;
  archive(count, example);
}

void serialize(auto& archive, RivalMode& rival) {
  auto& [parameter, log_odds] = rival;
  archive(parameter, log_odds);
}

void serialize(auto& archive, ChainState& state) {
  auto& [walker, tuner, warmup_done, draws_done, warmup_rejections, sampling_rejections, scouting] = state;
  auto& [is_pending, moved, basins, visited, inherited_rival] = scouting;
  archive(walker, tuner, warmup_done, draws_done, warmup_rejections, sampling_rejections, is_pending, moved,
          basins, visited, inherited_rival);
}

void serialize(auto& archive, Bookmark& bookmark) {
  auto& [output_rng, sizes] = bookmark;
  auto& [draws, warmup] = sizes;
  archive(output_rng, draws, warmup);
}

void serialize(auto& archive, ChainOutcome::Choices& choices) {
  auto& [warmup_iterations, transitions, metric_rank, non_centred_coordinates, non_centred_parameters,
         left_negligible_mode] = choices;
  archive(warmup_iterations, transitions, metric_rank, non_centred_coordinates, non_centred_parameters,
          left_negligible_mode);
}

void serialize(auto& archive, ChainOutcome& outcome) {
  auto& [acceptance_goal, automatic, rival, warmup_rejections, sampling_rejections] = outcome;
  archive(acceptance_goal, automatic, rival, warmup_rejections, sampling_rejections);
}

void archive_counts(auto& archive, auto& chain) {
  archive(chain.rejected_outputs, chain.output_rejection, chain.warmup_seconds, chain.sampling_seconds);
}

}  // namespace stanc
