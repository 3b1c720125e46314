#pragma once

#include "inference/target.hpp"
#include "inference/walker.hpp"

namespace stanc {

/// Brings a walker that is far below the posterior's bulk towards it, and gives it a first diagonal metric.
/// Hamiltonian iterations shed only about one unit of log density for each coordinate, so this climbs by
/// L-BFGS. It stops well short of a mode: chains stay apart, and out of the necks of funnels.
void approach(Target& target, Walker& walker);

}  // namespace stanc
