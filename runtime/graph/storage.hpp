// The memory behind a Value.
#pragma once

#include <cstddef>
#include <memory>

#include "graph/real.hpp"

namespace stanc {

/// From this many on, Reals have pages of their own, huge ones where the system offers them. The system can
/// have those back when they are freed, and fresh ones of zeros take no memory until they are written.
inline constexpr std::size_t kFewestMappedReals = 1 << 19;

std::shared_ptr<Real[]> allocate_reals(std::size_t count, Real fill = 0.0);

}  // namespace stanc
