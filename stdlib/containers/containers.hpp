#pragma once

#include "registry/prepared.hpp"

namespace stanc {

class Registry;

/// The functions that measure, build, cut, rearrange, sort and reduce arrays, vectors and matrices.
void add_containers(Registry& registry);

Prepared prepare_rank(const Value& elements);

}  // namespace stanc
