// The priors at the top of a hierarchy, which are the ones that their author chose.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "factors/factors.hpp"

namespace stanc::priors {

struct ChosenPriors {
  /// For each factor.
  std::vector<bool> is_chosen;
  /// The names of the parameters whose priors are chosen.
  std::vector<std::string> chosen = {};
  /// Of those left out: since their priors read other parameters, since they are the standardised effects of
  /// a non-centred hierarchy, or since others were named.
  std::vector<std::string> conditional = {}, standardised = {}, unnamed = {};
};

/// The priors of the named parameters, or without names those at the top. Throws std::invalid_argument for a
/// name that has no prior of its own.
ChosenPriors choose_priors(const factors::Factors& factors, std::span<const std::string> names);

}  // namespace stanc::priors
