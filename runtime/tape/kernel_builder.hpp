#pragma once

#include <span>

#include "tape/kernel.hpp"
#include "tape/placement.hpp"

namespace stanc {

/// Writes and differentiates the batches of one kernel, given operands first. If nothing that runs later
/// sends them an adjoint, the reverse sweep is fused into the forward one.
void build_kernel(Placement& placement, std::span<const BatchId> batches, Kernel& kernel);

}  // namespace stanc
