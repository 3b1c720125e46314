// Products with a constant row-major matrix.
#pragma once

#include <cstddef>

namespace stanc {

/// y = A x
void multiply_dense(const double* matrix, std::size_t rows, std::size_t columns, const double* x, double* y,
                    bool keeps_order);
/// x += Aᵀ y
void add_transposed_product(const double* matrix, std::size_t rows, std::size_t columns, const double* y,
                            double* x);

}  // namespace stanc
