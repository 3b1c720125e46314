// Handing a chain from one build to another, which may round, tune and find hierarchies differently.
#pragma once

#include "runs/portable_state.hpp"
#include "runs/sampling.hpp"

namespace stanc {

/// `state` and `bookmark` stand in for the chain's own, and `position` is in the model's coordinates.
PortableState portable_state(const Model& model, const ChainRun& chain, const ChainState& state,
                             const Bookmark& bookmark, Doubles position);

/// Sets the chain's state, bookmark, counts and times, so that its next row follows the last one that it
/// wrote. Tuning that was unfinished, or whose coordinates this build cannot reproduce, is done again from
/// the stored position; `observer` sees those iterations, and no file does. Throws FileError if the model's
/// density is not the one that the chain was following.
void take_over(const Model& model, const RunSettings& settings, const PortableState& stored, ChainRun& chain,
               RunObserver& observer);

}  // namespace stanc
