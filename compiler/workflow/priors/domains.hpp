// The pieces into which the declarations cut the space of the parameters.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "math/special.hpp"
#include "workflow/priors/parameter_nodes.hpp"

namespace stanc::priors {

struct Interval {
  Real lower = -kInfinity, upper = kInfinity;

  bool is_unbounded() const { return lower.is(-kInfinity) && upper.is(kInfinity); }
};

/// One number, or the elements that a constraint ties together, such as a simplex.
struct ParameterDomain {
  std::uint32_t parameter;
  /// None for one number, with bounds or without. A stochastic matrix counts as its simplexes.
  ConstraintKind constraint;
  /// Those that are not constants.
  std::vector<Real> elements;
  /// Of a vector or matrix.
  int rows = 1;
  /// For each element.
  Interval bounds = {};
};

/// It records the bounds, so a Recorder must be open on the trace.
std::vector<ParameterDomain> domains_of(const factors::Factors& factors, const ParameterNodes& parameters);

/// In the measure that Stan's Jacobian refers to. Nothing if it is infinite.
std::optional<Real> log_volume(const ParameterDomain& domain);

}  // namespace stanc::priors
