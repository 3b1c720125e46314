// Moves between Reals and the arrays of an AdjointStack. The elements of a container are mostly successive
// variables, and then go as vectors.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>

#include "graph/adjoint_stack.hpp"
#include "graph/simd.hpp"

namespace stanc {

/// In a derivative, zero times anything is zero.
inline double derivative_product(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

/// Calls run(position, first variable, length) for blocks of successive variables, and single(position) for
/// the other Reals.
void for_each_run(Reals reals, const auto& run, const auto& single) {
  constexpr std::size_t kBlock = 2 * simd::kWidth;
  const auto continues = [&](std::size_t start, std::size_t block) {
    simd::Bits low, high;
    std::memcpy(&low, &reals[block], sizeof low);
    std::memcpy(&high, &reals[block + simd::kWidth], sizeof high);
    const simd::Bits expected = simd::Bits{0, 1, 2, 3} + (reals[start].bits() + block - start);
    return simd::all((low == expected) & (high == expected + simd::kWidth));
  };
  for (std::size_t start = 0; start < reals.size();) {
    std::size_t end = start;
    while (end + kBlock <= reals.size() && !reals[start].is_constant() && continues(start, end))
      end += kBlock;
    if (end > start) {
      run(start, reals[start].node(), end - start);
      start = end;
      continue;
    }
    for (end = std::min(start + kBlock, reals.size()); start < end; ++start) single(start);
  }
}

/// `to` may be the Reals' own memory.
inline void copy_values(Reals reals, const double* values, double* to) {
  for_each_run(
      reals,
      [&](std::size_t position, NodeId first, std::size_t length) {
        std::copy_n(values + first, length, to + position);
      },
      [&](std::size_t k) { to[k] = reals[k].is_constant() ? reals[k].constant() : values[reals[k].node()]; });
}

/// adjoints[reals[k]] += factor × slopes[k], for a factor other than zero
inline void add_to_adjoints(Reals reals, double factor, const double* __restrict slopes,
                            double* __restrict adjoints) {
  const auto single = [&](std::size_t k) {
    adjoints[AdjointStack::id_of(reals[k])] += derivative_product(factor, slopes[k]);
  };
  for_each_run(
      reals,
      [&](std::size_t position, NodeId first, std::size_t length) {
        for (std::size_t k = 0; k < length; k += simd::kWidth) {
          const simd::Pack slope = simd::load(slopes + position + k);
          simd::store(adjoints + first + k,
                      simd::load(adjoints + first + k) + (slope == 0 ? slope : factor * slope));
        }
      },
      single);
}

}  // namespace stanc
