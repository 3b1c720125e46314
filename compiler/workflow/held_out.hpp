// How well refits predict the observations that they leave out.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "analysis/loo.hpp"
#include "workflow/pointwise.hpp"
#include "workflow/refit.hpp"

namespace stanc {

struct HeldOut {
  /// One for each entry.
  std::vector<HeldOutDensity> densities;
  /// The worst, if it took several refits.
  RefitVerdict verdict;
};

/// Leaves out all these entries at once. Its random numbers depend on the seed and the first of them. Throws
/// as refit() does.
HeldOut refit_without(const Pointwise& pointwise, std::span<const std::size_t> entries,
                      const RefitSettings& settings);

}  // namespace stanc
