#include "tape/dense.hpp"

#include <Eigen/Core>

#include "graph/ordered_sums.hpp"

namespace stanc {
namespace {

using Matrix = Eigen::Map<const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
using ConstVector = Eigen::Map<const Eigen::VectorXd>;
using Vector = Eigen::Map<Eigen::VectorXd>;

}  // namespace

void multiply_dense(const double* matrix, std::size_t rows, std::size_t columns, const double* x, double* y,
                    bool keeps_order) {
  if (keeps_order) return multiply_in_order(matrix, rows, columns, x, y);
  const Matrix a(matrix, static_cast<Eigen::Index>(rows), static_cast<Eigen::Index>(columns));
  Vector(y, a.rows()).noalias() = a * ConstVector(x, a.cols());
}

void add_transposed_product(const double* matrix, std::size_t rows, std::size_t columns, const double* y,
                            double* x) {
  const Matrix a(matrix, static_cast<Eigen::Index>(rows), static_cast<Eigen::Index>(columns));
  if (rows == 1) {
    Vector(x, a.cols()) += y[0] * ConstVector(matrix, a.cols());
  } else {
    Vector(x, a.cols()).noalias() += a.transpose() * ConstVector(y, a.rows());
  }
}

}  // namespace stanc
