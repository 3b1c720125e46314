#include "distributions/ziggurat.hpp"

#include <numbers>

namespace stanc::random::ziggurat {
namespace {

/// Where the tails must start for the last layer to end at the mode.
constexpr double kNormalTail = 3.8520461503683916;
constexpr double kExponentialTail = 8.481739963222733;

double normal_density(double x) { return std::exp(-0.5 * x * x); }
double exponential_density(double x) { return std::exp(-x); }

Layers stack_layers(double tail_start, double tail_area, double (*density)(double),
                    double (*inverse)(double)) {
  Layers layers{};
  layers.widths[1] = tail_start;
  layers.heights[1] = density(tail_start);
  const double area = tail_start * layers.heights[1] + tail_area;
  layers.widths[0] = area / layers.heights[1];
  for (std::size_t i = 2; i < kLayers; ++i) {
    layers.heights[i] = layers.heights[i - 1] + area / layers.widths[i - 1];
    layers.widths[i] = inverse(layers.heights[i]);
  }
  layers.heights[kLayers] = 1;
  return layers;
}

double height_within(Rng& rng, const Layers& layers, std::size_t layer) {
  return layers.heights[layer] + rng.uniform() * (layers.heights[layer + 1] - layers.heights[layer]);
}

/// By rejection from an exponential (Marsaglia 1964).
double normal_tail(Rng& rng) {
  while (true) {
    const double excess = exponential(rng) / kNormalTail;
    if (2 * exponential(rng) > excess * excess) return kNormalTail + excess;
  }
}

}  // namespace

const Layers kNormal =
    stack_layers(kNormalTail, std::sqrt(std::numbers::pi / 2) * std::erfc(kNormalTail / std::numbers::sqrt2),
                 normal_density, [](double height) { return std::sqrt(-2 * std::log(height)); });
const Layers kExponential =
    stack_layers(kExponentialTail, exponential_density(kExponentialTail), exponential_density,
                 [](double height) { return -std::log(height); });

double finish_normal(Rng& rng, std::size_t layer, double x) {
  if (layer == 0) return std::copysign(normal_tail(rng), x);
  return height_within(rng, kNormal, layer) < normal_density(x) ? x : normal(rng);
}

double finish_exponential(Rng& rng, std::size_t layer, double x) {
  if (layer == 0) return kExponentialTail + exponential(rng);
  return height_within(rng, kExponential, layer) < exponential_density(x) ? x : exponential(rng);
}

}  // namespace stanc::random::ziggurat
