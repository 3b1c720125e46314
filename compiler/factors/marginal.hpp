// The likelihood of observations, with the int parameters summed out.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "factors/factors.hpp"
#include "tape/tape.hpp"

namespace stanc::factors {

/// Numbers the observations from 0, so that those which ints tie together, however indirectly, are one site.
std::vector<std::uint32_t> find_sites(const Factors& factors);

/// For each int, whether the terms of most observations read it, as they do a change point.
std::vector<bool> find_shared_ints(const Factors& factors);

/// The density of a set is that given the other observations: the sum over the ints with it, over that
/// without it. Throws Underivable if that is too much work.
Tape marginal_likelihood_tape(const Factors& factors, std::span<const std::vector<std::size_t>> sets);

}  // namespace stanc::factors
