// Normal and exponential variates by the ziggurat method (Marsaglia and Tsang 2000). Layers of equal area
// cover the density. One random word picks a layer and a place along it, and over 98 times in 100 that place
// is under the layer above too, and so under the density.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "graph/rng.hpp"

namespace stanc::random {
namespace ziggurat {

inline constexpr std::size_t kLayers = 512;

/// Layer i is widths[i] wide, and reaches from heights[i] up to heights[i + 1]. The part of the lowest layer
/// beyond widths[1] stands for the tail.
struct Layers {
  std::array<double, kLayers + 1> widths;
  std::array<double, kLayers + 1> heights;
};

/// Of exp(-x^2 / 2) and of exp(-x).
extern const Layers kNormal;
extern const Layers kExponential;

/// Each completes a draw whose place x lies beyond the layer above.
double finish_normal(Rng& rng, std::size_t layer, double x);
double finish_exponential(Rng& rng, std::size_t layer, double x);

}  // namespace ziggurat

// The place takes the word's high bits and the layer its low ones. Being odd, the place is never 0, and is
// symmetric where it has a sign.

inline double normal(Rng& rng) {
  const std::uint64_t word = rng();
  const std::size_t layer = word % ziggurat::kLayers;
  const auto place = static_cast<double>(static_cast<std::int64_t>(word) >> 10 | 1);
  const double x = place * (0x1p-53 * ziggurat::kNormal.widths[layer]);
  if (std::abs(x) < ziggurat::kNormal.widths[layer + 1]) [[likely]]
    return x;
  return ziggurat::finish_normal(rng, layer, x);
}

inline double exponential(Rng& rng) {
  const std::uint64_t word = rng();
  const std::size_t layer = word % ziggurat::kLayers;
  const auto place = static_cast<double>(word >> 11 | 1);
  const double x = place * (0x1p-53 * ziggurat::kExponential.widths[layer]);
  if (x < ziggurat::kExponential.widths[layer + 1]) [[likely]]
    return x;
  return ziggurat::finish_exponential(rng, layer, x);
}

}  // namespace stanc::random
