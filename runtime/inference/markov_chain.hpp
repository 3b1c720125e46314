// One chain, an iteration at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "inference/automatic_warmup.hpp"
#include "inference/nuts.hpp"
#include "inference/sampler_settings.hpp"
#include "inference/walker.hpp"
#include "inference/windowed_warmup.hpp"

namespace stanc {

/// What a chain learned of other modes.
struct ScoutingReport {
  /// Set if the chain's own basin is negligible beside another: a walker in that one.
  std::optional<Walker> better_place;
  /// Those that could matter, beginning with the one that the chain goes on in.
  std::vector<Basin> basins;
};

/// A mode that could matter, and that a chain never visited.
struct RivalMode {
  /// The one in which it differs most from the chain's own.
  std::string parameter;
  /// The log of its mass over that of the chain's own mode; NaN if that is too uncertain to tell.
  double log_odds = 0;
};

/// Plain data.
struct Scouting {
  bool is_pending = false;
  /// Whether the chain left a basin of negligible mass.
  bool moved = false;
  /// Those that could matter, if there are several.
  std::vector<Basin> basins = {};
  /// With those, where the chain has been since warmup.
  std::optional<Box> visited = {};
  /// What another build found before it handed the chain on.
  std::optional<RivalMode> inherited_rival = {};
};

/// Plain data. With the model and the settings, it determines every later draw.
struct ChainState {
  Walker walker;
  /// Empty before the first iteration, and if nothing is tuned.
  std::variant<std::monostate, AutomaticWarmup, WindowedWarmup> tuner = {};
  int warmup_done = 0;
  int draws_done = 0;
  Rejections warmup_rejections = {};
  Rejections sampling_rejections = {};
  Scouting scouting = {};

  /// Before the first iteration, at `position` in the model's coordinates.
  static ChainState starting_at(Doubles position, const SamplerSettings& settings, const Rng& rng);
};

class MarkovChain {
 public:
  /// Keeps references to `model`, which must have parameters, and to `settings`.
  MarkovChain(const Model& model, const SamplerSettings& settings, ChainState state);
  MarkovChain(const MarkovChain&) = delete;
  MarkovChain& operator=(const MarkovChain&) = delete;

  /// Whether the next iteration belongs to warmup.
  bool warming_up() const;
  /// Runs one iteration. What the program prints is appended to `printed`, if that is not null.
  Transition advance(std::string* printed = nullptr);
  /// Whether to scout before the next iteration.
  bool wants_scouting() const;
  void accept(ScoutingReport report);
  /// The present draw. It is valid until the next call of any method.
  Target::Image draw() { return target_.image(state_.walker.point); }
  const ChainState& state() const { return state_; }

 private:
  void begin();
  Transition move_untuned();
  Transition move_to_next_draw();
  void note_visit();

  const SamplerSettings& settings_;
  ChainState state_;
  Target target_;
  Nuts nuts_;
};

}  // namespace stanc
