// Refits that leave observations out, and how well they predict them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/loo.hpp"
#include "inference/sampler_settings.hpp"
#include "workflow/pointwise.hpp"

namespace stanc {

struct RefitSettings {
  /// Its `draws` are not used: a refit keeps as many as the fit has.
  SamplerSettings sampler = {};
  int thin = 1;
  std::uint32_t seed = 1;

  /// With what the settings of one of a fit's chains show that the posterior needs.
  static RefitSettings like(const Chain& chain, std::uint32_t seed);
};

struct HeldOut {
  /// One for each entry.
  std::vector<HeldOutDensity> densities;
  bool has_converged = true;
  /// What the diagnostics found, in sentences. Divergences alone leave it converged.
  std::string problems = {};
};

/// Samples without these entries, from some of the fit's draws. Chains that have not converged run on, up to
/// four times as long. Its random numbers depend on the seed and the first entry. Throws EvaluationError if
/// sampling fails.
HeldOut refit_without(const Pointwise& pointwise, std::span<const std::size_t> entries,
                      const RefitSettings& settings);

}  // namespace stanc
