// The Cholesky factorisation and its adjoint in straight-line code, for matrices too small to fill tiles.
#pragma once

#include <algorithm>

namespace stanc {

inline constexpr int kLargestUnrolledFactor = 12;

// All are lower triangles, packed by columns.

/// Unless `a` is positive definite, some diagonal element of the factor is not positive.
void factorise_unrolled(const double* a, int size, double* factor);
/// From the adjoint of the factor to that of the matrix's triangle.
void pull_back_unrolled(const double* factor, const double* adjoint, int size, double* result);

/// If A = L L' and G / 2 is the symmetric adjoint of A, the lower triangle of G L is the adjoint of L. That
/// is a back substitution for G in which symmetry supplies the other triangle, and costs 2 n^3 / 3
/// operations. All three functions are called with i >= j.
template <int kSize>
[[gnu::always_inline]] inline void substitute_symmetric(const auto& factor, const auto& adjoint,
                                                        const auto& store) {
  double solved[kSize][kSize];
#pragma GCC unroll 12
  for (int j = kSize - 1; j >= 0; --j) {
    const double scale = 1 / factor(j, j);
#pragma GCC unroll 12
    for (int i = kSize - 1; i >= j; --i) {
      double rest = adjoint(i, j);
#pragma GCC unroll 12
      for (int k = kSize - 1; k > j; --k) rest -= solved[std::max(i, k)][std::min(i, k)] * factor(k, j);
      store(i, j, solved[i][j] = rest * scale);
    }
  }
}

}  // namespace stanc
