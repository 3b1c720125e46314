// The commonest functions of lane_math.hpp on the eight lanes of AVX-512. They exist only on x86-64, and the
// caller must know that the processor has those instructions.
#pragma once

#include <cstddef>

namespace stanc::lanes::wide {

/// Fewer wait longer for these functions than for those of four lanes.
inline constexpr std::size_t kFewestLanes = 9;

/// The error of each is about one unit of the last place at most.
void exp(const double* x, double* results, std::size_t count);
void log(const double* x, double* results, std::size_t count);
void log1p(const double* x, double* results, std::size_t count);

struct Excess {
  /// Π (1 + x) - 1
  double of_product;
  /// The least x, or zero.
  double lowest;
};
Excess excess_over_one(const double* x, std::size_t count);

}  // namespace stanc::lanes::wide
