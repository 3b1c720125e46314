// A chain's search for modes besides its own.
//
// Climbs from random starts propose summits. A pilot, which is a short warmup from a summit, shows whether a
// sampler stays there and how much mass is there; only that decides anything. Each chain scouts by itself,
// with its own random numbers, so chains that end in one mode found it independently, and R-hat can still
// show when they do not.
#pragma once

#include <functional>
#include <optional>

#include "inference/markov_chain.hpp"

namespace stanc {

/// For a chain that wants_scouting(). Nothing if `should_stop` cut it short.
std::optional<ScoutingReport> scout(const Model& model, const SamplerSettings& settings,
                                    const ChainState& state, const std::function<bool()>& should_stop);

/// The heaviest of the basins that the chain's draws kept away from, and that still matter beside the one
/// that its warmup ended in.
std::optional<RivalMode> heaviest_rival(const Model& model, const ChainState& state);

}  // namespace stanc
