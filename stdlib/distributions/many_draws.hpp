// The draws of a vectorised RNG, as one block.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/block.hpp"
#include "graph/value.hpp"

namespace stanc {

/// What `count` calls of draw() would give. Each parameter is a scalar, or has that many elements.
std::vector<Real> draw_many(Sampler sampler, std::span<const Value> parameters, std::size_t count);

}  // namespace stanc
