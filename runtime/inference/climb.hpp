// Climbs by L-BFGS. The top of the joint density may be far from the posterior's mass, as it is in the neck
// of a hierarchy's funnel, so they judge a point by the mass around it and never by its height.
#pragma once

#include <cstddef>

#include "inference/approximate/lbfgs.hpp"
#include "inference/target.hpp"
#include "inference/walker.hpp"

namespace stanc {

/// Keeps a reference to `target`.
Objective objective_of(Target& target, std::size_t dimension);

/// Laplace's estimate from the diagonal that the climb has learned so far.
double rough_log_mass(const Lbfgs& climber);
/// How far off that may be: ten for each coordinate, as for scales that all err by a factor of exp(10).
double roughness(std::size_t dimension);

/// Brings a walker that is far below the posterior's bulk towards it, and gives it a first diagonal metric.
/// Hamiltonian iterations shed only about one unit of log density for each coordinate. This climbs only as
/// far as the mass beyond doubt grows, so chains stay apart.
void approach(Target& target, Walker& walker);

}  // namespace stanc
