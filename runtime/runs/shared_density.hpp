// A log density whose tape is spread over a team of ranks. The first rank runs the sampler, and the others
// compute their share of each gradient that it asks for.
#pragma once

#include <functional>
#include <memory>

#include "inference/model.hpp"
#include "parallel/ranks.hpp"

namespace stanc {

/// On the first rank: makes the others follow each gradient of `own_share`.
std::unique_ptr<LogDensity> lead(Ranks& team, std::unique_ptr<LogDensity> own_share, bool jacobian);
/// On the first rank: runs `work`, which must destroy all that it has lead() make, and then dismisses the
/// others.
void lead_team(Ranks& team, const std::function<void()>& work);
/// On the others: follows until dismissed.
void follow(Ranks& team, const Model& model);

}  // namespace stanc
