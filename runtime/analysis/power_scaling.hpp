// How much a posterior moves when a part of its density is raised to a power near 1 (Kallioinen, Paananen,
// Bürkner and Vehtari 2023).
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace stanc {

/// The positions of the draws from the smallest to the largest.
std::vector<std::uint32_t> ascending_order(std::span<const double> draws);

class PowerScaling {
 public:
  /// From the log of that part at each draw, which must be finite.
  explicit PowerScaling(std::span<const double> log_part);

  /// The cumulative Jensen-Shannon distance that a variable moves, for each doubling of the power. It is 0
  /// for a constant, and NaN unless all draws are finite.
  double sensitivity(std::span<const double> draws, std::span<const std::uint32_t> order) const;
  /// The higher of the two powers'.
  double pareto_k() const { return pareto_k_; }

 private:
  /// For a power just below 1 and one just above. Each sums to one.
  std::array<std::vector<double>, 2> weights_;
  double pareto_k_;
};

}  // namespace stanc
