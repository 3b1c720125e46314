// Products and substitutions on doubles, which blocks share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "algebra/wide_pack.hpp"

namespace stanc {

enum class Transpose : std::uint8_t { Neither, Left, Right };

/// result += factor * left * right. All are row-major; `result` is rows x cols, and an operand that is to be
/// transposed is stored the other way round.
void add_product(double* result, double factor, const double* left, const double* right, int rows, int inner,
                 int cols, Transpose which = Transpose::Neither);

/// result += factor * x
inline void add_multiple(double* result, double factor, const double* x, int count) {
  int k = 0;
  for (; k + simd::kWideLanes <= count; k += simd::kWideLanes) {
    packs::store(result + k,
                 packs::load<simd::WidePack>(result + k) + factor * packs::load<simd::WidePack>(x + k));
  }
  for (; k < count; ++k) result[k] += factor * x[k];
}

/// `from` is rows x cols. Each step is the distance between an array's rows.
void transpose(const double* from, std::ptrdiff_t from_step, int rows, int cols, double* to,
               std::ptrdiff_t to_step);

// Here `lower` is a lower triangle packed column by column.

/// Packs the upper triangle of a row-major square by rows, which is its transpose's lower triangle by
/// columns.
void pack_upper(const double* square, int size, double* lower);
/// result += lower * x
void add_lower_product(double* result, const double* lower, const double* x, int size);
/// result += lower' * x
void add_lower_transposed_product(double* result, const double* lower, const double* x, int size);
/// lower = factor * the lower triangle of x y'
void set_lower_outer_product(double* lower, double factor, const double* x, const double* y, int size);
/// x = lower^-1 x
void substitute_forward(const double* lower, double* x, int size);
/// x = lower'^-1 x
void substitute_backward(const double* lower, double* x, int size);

}  // namespace stanc
