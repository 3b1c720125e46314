// Finds the one chain that is to blame, when the others are well.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "io/draws.hpp"

namespace stanc {

/// What users call each chain: the id in its file, or its position if ids are missing or repeat.
std::vector<double> chain_numbers(std::span<const Chain> chains);

struct StuckChain {
  std::size_t position;
  std::size_t divergences;
};
/// A chain that diverged often, and far more often than the others. `divergent` is from divergent_draws().
std::optional<StuckChain> find_stuck_chain(std::span<const std::size_t> divergent, std::size_t chains,
                                           std::size_t rows);

/// Below this R-hat, chance alone may set one chain apart.
constexpr double kStrayRhat = 1.05;

struct StrayChain {
  std::size_t position;
  double rhat_of_others;
};
/// The only one of three or more chains without which most of the excess of R-hat goes. `draws` holds chain
/// after chain.
std::optional<StrayChain> find_stray_chain(std::span<const double> draws, std::size_t chains, double rhat);

}  // namespace stanc
