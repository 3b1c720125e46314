// A chain's random numbers. Generated quantities have their own, so that thinning does not change the draws.
#pragma once

#include <cstdint>

#include "graph/rng.hpp"

namespace stanc {

inline Rng algorithm_rng(std::uint64_t seed, std::uint64_t chain_id) { return Rng(seed, 2 * chain_id); }
inline Rng output_rng(std::uint64_t seed, std::uint64_t chain_id) { return Rng(seed, 2 * chain_id + 1); }

}  // namespace stanc
