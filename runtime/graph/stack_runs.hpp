// Moves between Reals and the arrays of an AdjointStack. The elements of a container are mostly successive
// variables, and then go as vectors.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "graph/adjoint_stack.hpp"

namespace stanc {

/// In a derivative, zero times anything is zero.
inline double derivative_product(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

/// Calls run(position, first variable, length) for blocks of successive variables, and single(position) for
/// the other Reals.
void for_each_run(Reals reals, const auto& run, const auto& single) {
  constexpr std::size_t kBlock = 8;
  const auto continues = [&](std::size_t start, std::size_t block) {
    std::uint64_t difference = 0;
#pragma GCC unroll 8
    for (std::size_t k = 0; k < kBlock; ++k)
      difference |= reals[block + k].bits() ^ (reals[start].bits() + block - start + k);
    return difference == 0;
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

/// adjoints[reals[k]] += factor × slopes[k]
inline void add_to_adjoints(Reals reals, double factor, const double* __restrict slopes,
                            double* __restrict adjoints) {
  const auto single = [&](std::size_t k) {
    adjoints[AdjointStack::id_of(reals[k])] += derivative_product(factor, slopes[k]);
  };
  for_each_run(
      reals,
      [&](std::size_t position, NodeId first, std::size_t length) {
        for (std::size_t k = 0; k < length; k += 8) {
#pragma GCC unroll 8
          for (std::size_t j = k; j < k + 8; ++j)
            adjoints[first + j] += derivative_product(factor, slopes[position + j]);
        }
      },
      single);
}

}  // namespace stanc
