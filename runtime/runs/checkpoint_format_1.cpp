#include "runs/checkpoint_format_1.hpp"

#include <variant>

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include "io/hash.hpp"

namespace stanc {
namespace {

// The two warmups are read only to get past them.

struct StoredAutomaticWarmup {
  void serialize(cereal::BinaryInputArchive& archive) {
    archive(iteration, end, next_fit, step_weight, dimension, positions, gradients, log_densities, leapfrogs,
            diverged, precise_fits);
  }

  std::int32_t iteration = 0, end = 0, next_fit = 0, precise_fits = 0;
  double step_weight = 0, leapfrogs = 0;
  std::uint64_t dimension = 0;
  std::vector<double> positions, gradients, log_densities;
  bool diverged = false;
};

struct StoredWindowedWarmup {
  void serialize(cereal::BinaryInputArchive& archive) {
    archive(iteration, window_begin, window_end, last_end, centre, count, mean_shortfall, mean_log_step, mean,
            scatter);
  }

  std::int32_t iteration = 0, window_begin = 0, window_end = 0, last_end = 0, count = 0;
  double centre = 0, mean_shortfall = 0, mean_log_step = 0;
  std::vector<double> mean, scatter;
};

std::uint64_t hash_of_head(const std::map<std::string, std::string>& head) {
  Hasher hasher;
  for (const char* key : {"num_samples", "save_warmup", "thin", "max_depth", "id", "seed", "sig_figs",
                          "program_hash", "data_hash", "build", "init", "warmup_choice", "delta_choice",
                          "metric_choice", "rank_choice", "keep_centred"}) {
    // A simulation's head lacks the sampler's settings.
    if (head.contains(key)) hasher.add_part(head.at(key));
  }
  return hasher.value();
}

}  // namespace

std::optional<PortableState> read_format_1(std::istream& contents,
                                           const std::map<std::string, std::string>& head) {
  cereal::BinaryInputArchive archive(contents);
  std::uint64_t head_hash = 0;
  archive(head_hash);
  if (head_hash != hash_of_head(head)) return std::nullopt;

  PortableState state;
  PortableTuning tuning;
  std::uint64_t arithmetic_hash = 0;
  std::vector<double> gradient;
  std::variant<std::monostate, StoredAutomaticWarmup, StoredWindowedWarmup> warmup;
  std::int32_t discarded_starts = 0;
  archive(state.position, arithmetic_hash, tuning.position, gradient, tuning.log_density, tuning.members,
          tuning.precisions, tuning.pulls, tuning.scales, tuning.directions, tuning.stretches,
          tuning.step_size, tuning.acceptance_goal, state.rng, warmup, state.warmup_done, state.draws_done,
          state.warmup_rejections.count, state.warmup_rejections.example, state.sampling_rejections.count,
          state.sampling_rejections.example, state.output_rng, state.draws_bytes, state.warmup_bytes,
          discarded_starts, state.rejected_outputs, state.output_rejection, state.warmup_seconds,
          state.sampling_seconds);
  if (state.draws_done > 0) state.tuning = std::move(tuning);
  return state;
}

}  // namespace stanc
