// Taking up a run from what its chains left on disk. Nothing here changes a file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runs/sampling.hpp"

namespace stanc {

/// That of the first chain whose file has a head.
std::optional<std::uint32_t> recorded_seed(std::span<const ChainRun> chains);

/// A chain whose file is finished gets its outcome, and one with a checkpoint its state; both get their kept
/// draws. The others remain to be started. Throws FileError, naming what differs, if a file is from another
/// run, and also if it is damaged or another process is writing it. `settings` must have an origin.
/// Returns the ids of the unfinished chains that another build or processor began, whose new draws may differ
/// from an unbroken run's.
std::vector<int> restore_chains(const Model& model, const RunSettings& settings, std::span<ChainRun> chains,
                                RunObserver& observer);

}  // namespace stanc
