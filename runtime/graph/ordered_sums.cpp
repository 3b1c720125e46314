#include "graph/ordered_sums.hpp"

#include "graph/simd.hpp"

namespace stanc {

double dot_in_order(std::span<const double> a, std::span<const double> b) {
  double total = 0;
  for (std::size_t k = 0; k < a.size(); ++k) total += a[k] * b[k];
  return total;
}

// Each addition waits for the last, so eight rows run side by side.
void multiply_in_order(const double* matrix, std::size_t rows, std::size_t columns, const double* x,
                       double* y) {
  using simd::kWidth;
  const auto down_from = [columns](const double* top) {
    return simd::Pack{top[0], top[columns], top[2 * columns], top[3 * columns]};
  };
  std::size_t row = 0;
  for (; row + 2 * kWidth <= rows; row += 2 * kWidth) {
    simd::Pack upper = {};
    simd::Pack lower = {};
    for (std::size_t k = 0; k < columns; ++k) {
      upper += down_from(matrix + row * columns + k) * x[k];
      lower += down_from(matrix + (row + kWidth) * columns + k) * x[k];
    }
    simd::store(y + row, upper);
    simd::store(y + row + kWidth, lower);
  }
  for (; row < rows; ++row) y[row] = dot_in_order({matrix + row * columns, columns}, {x, columns});
}

}  // namespace stanc
