// All that an unfinished chain needs to go on, in a file of its own.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "inference/sampling.hpp"

namespace stanc {

/// The bytes of a checkpoint are kCheckpointMagic, kCheckpointVersion in four, the contents, and eight with
/// the checksum of all that.
constexpr std::string_view kCheckpointMagic = "mini-stanc checkpoint\n";
constexpr std::uint32_t kCheckpointVersion = 1;

/// Replaces the chain's checkpoint in one step, once the new one is on the disk itself. `state` and
/// `bookmark` stand in for the chain's own. `position` is the state's in the model's coordinates, or empty in
/// a simulation.
void write_checkpoint(const Model& model, const RunSettings& settings, const ChainRun& chain,
                      const ChainState& state, const Bookmark& bookmark, Doubles position);
/// Sets the chain's state, bookmark, counts and times. Throws FileError if the checkpoint is damaged, of
/// another version or another run, or if this process would round differently.
void read_checkpoint(const Model& model, const RunSettings& settings, ChainRun& chain);
/// Also removes one that was left half written.
void remove_checkpoint(const std::string& path);

}  // namespace stanc
