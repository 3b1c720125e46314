// A log density as a quadratic form in its effects, and the rest.
#pragma once

#include <vector>

#include "inference/gaussian/dependence.hpp"
#include "inference/gaussian/forms.hpp"

namespace stanc::gaussian {

struct Terms {
  /// The terms that are exactly quadratic.
  QuadraticForm exact;
  /// The sum of the others.
  Real rest;
  /// The affine nodes through which those read the effects, such as a logistic regression's log odds, and
  /// their forms. Those under a choice are left out, since their coefficients may be NaN where the density is
  /// not.
  std::vector<Real> predictors;
  std::vector<LinearForm> forms;
};

/// It records coefficients into the graph, which must be the current recorder's. Throws TooLarge.
Terms split_terms(const Graph& graph, Real log_density, const std::vector<Dependence>& dependence);

}  // namespace stanc::gaussian
