// Reads the distribution of an observation off the form of its term.
//
// The term is first split at each comparison of the observation with something else, which gives points and
// intervals. What remains must be built from rows of built-in densities by log_sum_exp, by conditions that do
// not read the observation, and by adding terms that do not read it. Those become the components' weights,
// and the tails among them say where a component is truncated. The reading is verified at each draw, where
// the masses must sum to 1.
#pragma once

#include <memory>

#include "workflow/laws/mixture.hpp"
#include "workflow/laws/term_algebra.hpp"

namespace stanc::laws {

/// The elements of one observation.
struct Outcome {
  std::vector<NodeId> elements;
  bool is_int;
  /// The declared bounds of a single element, inclusive, as far as they are known.
  double lowest = -kInfinity, highest = kInfinity;
};

struct StructuredLaw {
  std::unique_ptr<Law> law;
  /// The term has tails at the observation in the place of densities.
  bool is_censored;
};

/// Throws Undrawable for a term of any other form.
StructuredLaw read_structure(TermAlgebra& terms, const Outcome& outcome, Real term);

}  // namespace stanc::laws
