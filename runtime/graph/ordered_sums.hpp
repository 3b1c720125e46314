// Sums of products as a program means them: each product rounded, and added from left to right. The source
// file is built without fused multiply-adds.
#pragma once

#include <cstddef>
#include <span>

namespace stanc {

double dot_in_order(std::span<const double> a, std::span<const double> b);

/// y = A x, for a row-major A. Each element has the bits that dot_in_order() gives.
void multiply_in_order(const double* matrix, std::size_t rows, std::size_t columns, const double* x,
                       double* y);

}  // namespace stanc
