// The built-ins that take a function: differential and algebraic equations, integrals, and sums over slices.
#pragma once

#include "registry/registry.hpp"

namespace stanc {

void add_solvers(Registry& registry);

namespace solvers {
void add_differential_equations(Registry& registry);
void add_roots(Registry& registry);
void add_quadrature(Registry& registry);
}  // namespace solvers

}  // namespace stanc
