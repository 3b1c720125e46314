// The integral of a program's prior over the parameters' declared domains.
//
// If each parameter has one built-in distribution, and they depend on each other in no circle, the parameters
// can be integrated out from the last to the first. Each step leaves the mass that a distribution gives to
// its variate's domain. Together with the program's own normalisers, those masses must not depend on
// parameters.
#pragma once

#include <string>
#include <vector>

#include "factors/factors.hpp"

namespace stanc::priors {

struct PriorMass {
  double log_mass = 0;
  /// The parameters whose statements alone do not give their domains a mass of 1.
  std::vector<std::string> cut = {};
  /// Those that have no statement, and a uniform prior on a finite domain.
  std::vector<std::string> uniform = {};
};

/// It adds nodes to the trace. Throws Underivable, naming the parameter or the line, for a prior that is
/// improper or whose integral is unknown.
PriorMass prior_mass(factors::Factors& factors);

/// Unconstrained points at which to test a claim about all points. Coordinates reach up to `radius`, and many
/// are far smaller.
std::vector<std::vector<double>> scattered_points(std::size_t dimension, double radius);

}  // namespace stanc::priors
