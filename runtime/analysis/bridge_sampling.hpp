// The integral of a density from its draws, by optimal bridge sampling (Meng and Wong 1996) against a normal.
// The density is first made symmetric about the normal's mean, which removes its skew (Meng and Schilling
// 2002). The error is that of Frühwirth-Schnatter (2004).
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "inference/model.hpp"

namespace stanc {

struct BridgeSettings {
  std::uint32_t seed = 1;
  /// It makes no difference to the result.
  int threads = 1;
  /// May be empty. Threads call it at the same time.
  std::function<void(std::string_view label, std::size_t done, std::size_t total)> progress = {};
};

struct LogIntegral {
  double estimate;
  /// Its Monte Carlo standard error.
  double mcse;
};

/// Of the model's density with the Jacobian. `points` are unconstrained draws from it, chain after chain. The
/// first half of each chain shapes the normal. Throws std::invalid_argument if there are too few draws or
/// they do not vary, and std::runtime_error if the two distributions do not overlap.
LogIntegral bridge_sample(const Model& model, Doubles points, std::size_t chains,
                          const BridgeSettings& settings);

}  // namespace stanc
