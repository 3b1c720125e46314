// The ratio of two densities' normalisers from draws of both, by the optimal bridge (Meng and Wong 1996).
#pragma once

#include <cstddef>
#include <span>

namespace stanc {

struct BridgeEnd {
  /// log(q1 / q2) at draws of one of the densities, chain after chain. Infinite where the other has no mass.
  std::span<const double> log_ratios;
  std::size_t chains;
};

struct BridgeEstimate {
  /// log(Z1 / Z2). Infinite if one end has no draw where the other has mass.
  double log_ratio;
  /// Its Monte Carlo standard error (Frühwirth-Schnatter 2004).
  double mcse;
};

BridgeEstimate bridge(const BridgeEnd& first, const BridgeEnd& second);

}  // namespace stanc
