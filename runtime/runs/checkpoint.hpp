// All that an unfinished chain needs to go on, in a file of its own.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runs/portable_state.hpp"
#include "runs/sampling.hpp"

namespace stanc {

/// The bytes of a checkpoint are kCheckpointMagic, kCheckpointVersion in four, the contents, and eight with
/// the checksum of all that. From version 2 on the contents begin alike, with a PortableState, so a new
/// version only adds to it. The chain's whole state follows, for the build that wrote it.
constexpr std::string_view kCheckpointMagic = "mini-stanc checkpoint\n";
constexpr std::uint32_t kCheckpointVersion = 3;

/// Replaces the chain's checkpoint in one step, once the new one is on the disk itself. `state` and
/// `bookmark` stand in for the chain's own. `position` is the state's in the model's coordinates, or empty in
/// a simulation.
void write_checkpoint(const Model& model, const ChainRun& chain, const ChainState& state,
                      const Bookmark& bookmark, Doubles position);
/// If this process would go on exactly as the writer would have, it also sets the chain's state, bookmark,
/// counts and times. Throws FileError if the checkpoint is damaged, of a later version or of another run.
PortableState read_checkpoint(const Model& model, ChainRun& chain);
/// Throws FileError, with advice.
[[noreturn]] void refuse_checkpoint(const std::string& path, std::string_view problem);
/// Also removes one that was left half written.
void remove_checkpoint(const std::string& path);

}  // namespace stanc
