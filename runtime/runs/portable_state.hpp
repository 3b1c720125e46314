// The part of a checkpoint from which any build can go on.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stanc {

/// What warmup chose, and where the chain is in the coordinates that it chose.
struct PortableTuning {
  std::vector<double> position;
  double log_density = 0;
  /// As in Centring. The members index the writer's Hierarchy, which may not be the reader's.
  std::vector<std::uint64_t> members;
  std::vector<double> precisions;
  std::vector<double> pulls;
  bool is_joint = false;
  /// As in Metric.
  std::vector<double> scales;
  std::vector<double> directions;
  std::vector<double> stretches;
  double step_size = 0;
  double acceptance_goal = 0;
  /// As in Pace.
  double frequency = 0;
  double duration = 0;
  std::int32_t transitions = 1;
};

/// Stored checkpoints hold this, so its members keep their types and meanings. It has nothing of what warmup
/// was in the middle of.
struct PortableState {
  struct Rejected {
    std::int64_t count = 0;
    std::vector<double> example;
  };

  /// In the model's coordinates; empty in a simulation.
  std::vector<double> position;
  /// Set from the first draw on.
  std::optional<PortableTuning> tuning;
  std::int32_t warmup_done = 0;
  std::int32_t draws_done = 0;
  std::array<std::uint64_t, 4> rng = {};
  std::array<std::uint64_t, 4> output_rng = {};
  std::uint64_t draws_bytes = 0;
  std::uint64_t warmup_bytes = 0;

  Rejected warmup_rejections;
  Rejected sampling_rejections;
  std::int32_t rejected_outputs = 0;
  std::string output_rejection;
  double warmup_seconds = 0;
  double sampling_seconds = 0;

  bool left_negligible_mode = false;
  /// As in RivalMode; the name is empty if there is none.
  std::string rival_parameter;
  double rival_log_odds = 0;
};

}  // namespace stanc
