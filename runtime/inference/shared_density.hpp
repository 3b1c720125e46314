// A log density whose tape is spread over a team of ranks. The first rank runs the sampler, and the others
// compute their share of each gradient that it asks for.
#pragma once

#include <memory>

#include "inference/model.hpp"
#include "parallel/ranks.hpp"

namespace stanc {

/// On the first rank: makes the others follow each gradient of `own_share`.
std::unique_ptr<LogDensity> lead(Ranks& team, std::unique_ptr<LogDensity> own_share, bool jacobian);
/// On the others: follows until dismissed.
void follow(Ranks& team, const Model& model);
/// On the first rank, once it has destroyed all that lead() made.
void dismiss_followers(Ranks& team);

}  // namespace stanc
