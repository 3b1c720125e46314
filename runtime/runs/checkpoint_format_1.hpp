// Checkpoints of format 1, which mini-stanc 0.1.0 wrote. Nothing here follows changes to the sampler.
#pragma once

#include <istream>
#include <map>
#include <optional>
#include <string>

#include "runs/portable_state.hpp"

namespace stanc {

/// `contents` is what lies between the version and the checksum, and `head` has the settings of the chain's
/// file. Nothing if the checkpoint was written for another file.
std::optional<PortableState> read_format_1(std::istream& contents,
                                           const std::map<std::string, std::string>& head);

}  // namespace stanc
