// The order in which to sum ints out.
#pragma once

#include <span>
#include <vector>

#include "discrete/ints.hpp"

namespace stanc::discrete {

/// Ints that a term reads together.
struct Tie {
  Scope scope;
  Site site;
};

struct Step {
  Int summed;
  /// The later ints that its table has too.
  Scope given;
};

/// Takes the smallest table first, and of equal ones the earliest int, so that a chain runs forward. It has
/// only the ints of `ties`. Throws TooManyValues.
std::vector<Step> choose_order(const Ints& ints, std::span<const Tie> ties);

}  // namespace stanc::discrete
