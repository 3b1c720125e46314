// Sorts the prior's factors into distributions of parameters and the terms that normalise them.
#pragma once

#include <string_view>
#include <vector>

#include "workflow/priors/masses.hpp"

namespace stanc::priors {

struct PriorTerms {
  struct Extra {
    /// With its weight.
    Real term;
    Site site;
  };

  std::vector<Statement> statements;
  /// Tails, and the constants in statements that call a distribution's function.
  std::vector<Extra> normalisers;
  /// The other constants, which may as well belong to the likelihood.
  std::vector<Extra> constants;
};

/// Throws Underivable for a term of any other kind. A Recorder must be open on the trace.
PriorTerms read_prior(const factors::Factors& factors, const ParameterNodes& parameters);

/// Throws Underivable, with the statement's place.
[[noreturn]] void refuse_prior(const factors::Factors& factors, Site site, std::string_view reason);

}  // namespace stanc::priors
