// The embedded Laplace approximation, for theta ~ normal(0, K) with a likelihood l(theta, parameters).
#pragma once

#include "registry/registry.hpp"

namespace stanc {

void add_laplace(Registry& registry);

}  // namespace stanc
