// Products of large matrices, whose operands are first copied into the order in which they are read (Goto and
// van de Geijn 2008, "Anatomy of high-performance matrix multiplication").
#pragma once

#include <cstddef>
#include <cstdint>

namespace stanc {

/// Element (i, j) lies at data[i * row_step + j * col_step]. One of the steps is 1.
struct StridedMatrix {
  const double* data;
  std::ptrdiff_t row_step;
  std::ptrdiff_t col_step;
};

/// With Upper, what lies below the result's diagonal may or may not be added to.
enum class Wanted : std::uint8_t { Whole, Upper };

/// result += factor * left * right, where `result` is rows x cols and its rows lie `result_step` apart.
void add_packed_product(double* result, std::ptrdiff_t result_step, double factor, StridedMatrix left,
                        StridedMatrix right, int rows, int inner, int cols, Wanted wanted = Wanted::Whole);

}  // namespace stanc
