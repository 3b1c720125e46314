// The eigendecomposition of a real symmetric matrix.
#include <algorithm>
#include <cmath>

#include <Eigen/Core>
#include <fmt/core.h>

#include "algebra/dense_kernels.hpp"
#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "algebra/symmetric_solver.hpp"
#include "graph/block.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

/// From a packed triangle to the eigenvalues, followed by the eigenvectors, one in each row.
class SymmetricEigen final : public CopyableBlock<SymmetricEigen> {
 public:
  explicit SymmetricEigen(int size) : size_(size), solver_(size) {}

  std::string name() const override { return fmt::format("symmetric eigensystem {}", size_); }
  bool mergeable() const override { return true; }
  double cost() const override { return (1.0 * size_ + 35) * size_ * size_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    const bool finite = std::ranges::all_of(inputs, [](double x) { return std::isfinite(x); });
    if (!finite || !solver_.solve(inputs.data(), outputs.data(), &outputs[size_]))
      std::ranges::fill(outputs, kNaN);
  }

  /// adj(A) = V M V', where M has adj(values) on its diagonal and elsewhere the antisymmetric part of
  /// V' adj(V), divided by the gaps between eigenvalues.
  void reverse(Doubles, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    const double* vectors = &outputs[size_];
    square_.setZero(size_, size_);
    add_product(square_.data(), 1, &adjoints[size_], vectors, size_, size_, size_, Transpose::Right);
    for (int j = 0; j < size_; ++j) {
      square_(j, j) = adjoints[j];
      for (int i = j + 1; i < size_; ++i) {
        const double turn = square_(i, j) - square_(j, i);
        square_(i, j) = square_(j, i) = turn == 0 ? 0 : 0.5 * turn / (outputs[j] - outputs[i]);
      }
    }
    half_.setZero(size_, size_);
    add_product(half_.data(), 1, square_.data(), vectors, size_, size_, size_);
    square_.setZero();
    add_product(square_.data(), 2, vectors, half_.data(), size_, size_, size_, Transpose::Left);
    square_.diagonal() *= 0.5;
    pack_upper(square_.data(), size_, result.data());
  }

 private:
  int size_;
  SymmetricSolver solver_;
  Eigen::MatrixXd square_;
  Eigen::MatrixXd half_;
};

}  // namespace

SymmetricEigensystem symmetric_eigensystem(const RealMatrix& a) {
  require_symmetric(a, "the matrix");
  const int size = a.rows();
  if (size == 0) return {a, {0, 1}};
  const std::vector<Real> outputs =
      call(std::make_unique<SymmetricEigen>(size), pack_lower(a), size + a.reals().size());
  return {transposed(RealMatrix(size, size, Reals(outputs).subspan(size))),
          {size, 1, Reals(outputs).first(size)}};
}

}  // namespace stanc
