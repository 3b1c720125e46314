#include "algebra/small_cholesky.hpp"

#include <array>
#include <cmath>
#include <utility>

namespace stanc {
namespace {

template <int kSize>
constexpr int place(int i, int j) {
  return j * (2 * kSize - j - 1) / 2 + i;
}

/// Works on the columns of L D, which keeps the square roots off the path to the next pivot.
template <int kSize>
void factorise(const double* __restrict a, double* __restrict factor) {
  double columns[kSize][kSize];
  double reciprocals[kSize];
#pragma GCC unroll 12
  for (int j = 0; j < kSize; ++j) {
    double scale = 0;
#pragma GCC unroll 12
    for (int i = j; i < kSize; ++i) {
      double rest = a[place<kSize>(i, j)];
#pragma GCC unroll 12
      for (int k = 0; k < j; ++k) rest -= columns[k][i] * (columns[k][j] * reciprocals[k]);
      columns[j][i] = rest;
      if (i == j) {
        reciprocals[j] = 1 / rest;
        scale = reciprocals[j] * std::sqrt(rest);
      }
      factor[place<kSize>(i, j)] = i == j ? std::sqrt(rest) : rest * scale;
    }
  }
}

template <int kSize>
void pull_back(const double* __restrict factor, const double* __restrict adjoint, double* __restrict result) {
  substitute_symmetric<kSize>(
      [=](int i, int j) { return factor[place<kSize>(i, j)]; },
      [=](int i, int j) { return adjoint[place<kSize>(i, j)]; },
      [=](int i, int j, double x) { result[place<kSize>(i, j)] = i == j ? 0.5 * x : x; });
}

constexpr auto kRoutines = []<int... k>(std::integer_sequence<int, k...>) {
  return std::array{std::pair(&factorise<k + 1>, &pull_back<k + 1>)...};
}
(std::make_integer_sequence<int, kLargestUnrolledFactor>());

}  // namespace

void factorise_unrolled(const double* a, int size, double* factor) { kRoutines[size - 1].first(a, factor); }

void pull_back_unrolled(const double* factor, const double* adjoint, int size, double* result) {
  kRoutines[size - 1].second(factor, adjoint, result);
}

}  // namespace stanc
