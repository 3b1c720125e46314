#include "algebra/dense_kernels.hpp"

#include <algorithm>

#include <Eigen/Core>

namespace stanc {
namespace {

using Column = Eigen::Map<const Eigen::VectorXd>;
using MutableColumn = Eigen::Map<Eigen::VectorXd>;

}  // namespace

void pack_upper(const double* square, int size, double* lower) {
  for (int i = 0; i < size; ++i)
    lower = std::copy_n(square + i * (size + std::ptrdiff_t{1}), size - i, lower);
}

void add_lower_product(double* result, const double* lower, const double* x, int size) {
  for (int j = 0; j < size; lower += size - j, ++j) {
    MutableColumn(result + j, size - j) += x[j] * Column(lower, size - j);
  }
}

void add_lower_transposed_product(double* result, const double* lower, const double* x, int size) {
  for (int j = 0; j < size; lower += size - j, ++j) {
    result[j] += Column(lower, size - j).dot(Column(x + j, size - j));
  }
}

void add_lower_outer_product(double* lower, double factor, const double* x, const double* y, int size) {
  for (int j = 0; j < size; lower += size - j, ++j) {
    MutableColumn(lower, size - j) += factor * y[j] * Column(x + j, size - j);
  }
}

void substitute_forward(const double* lower, double* x, int size) {
  for (int j = 0; j < size; lower += size - j, ++j) {
    x[j] /= lower[0];
    MutableColumn(x + j + 1, size - j - 1) -= x[j] * Column(lower + 1, size - j - 1);
  }
}

void substitute_backward(const double* lower, double* x, int size) {
  lower += static_cast<Eigen::Index>(size) * (size + 1) / 2;
  for (int j = size - 1; j >= 0; --j) {
    lower -= size - j;
    x[j] = (x[j] - Column(lower + 1, size - j - 1).dot(Column(x + j + 1, size - j - 1))) / lower[0];
  }
}

}  // namespace stanc
