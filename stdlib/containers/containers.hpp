#pragma once

#include "registry/registry.hpp"

namespace stanc {

/// The functions that measure, build, cut, rearrange, sort and reduce arrays, vectors and matrices.
void add_containers(Registry& registry);

/// See registry/prepared.hpp.
Implementation prepare_rank(const Value& elements);

}  // namespace stanc
