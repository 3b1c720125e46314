// The QR decomposition.
#include <algorithm>

#include <Eigen/Householder>
#include <fmt/core.h>

#include "algebra/dense_kernels.hpp"
#include "algebra/operations.hpp"
#include "graph/block.hpp"

namespace stanc {
namespace {

/// For a matrix no wider than tall. The outputs are the thin Q, then R, then for each column of Q the sign
/// that turns it back into a column of the product of Householder reflections.
class ThinQr final : public CopyableBlock<ThinQr> {
 public:
  ThinQr(int rows, int cols) : rows_(rows), cols_(cols), split_(Shape{rows, cols}.count()) {}

  std::string name() const override { return fmt::format("qr {}x{}", rows_, cols_); }
  bool mergeable() const override { return true; }
  double cost() const override { return (1.0 * cols_ + 20) * cols_ * rows_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    // Column by column: Eigen's blocked form gains little on thin matrices and is slow to compile.
    work_ = Eigen::Map<const Eigen::MatrixXd>(inputs.data(), cols_, rows_).transpose();
    q_.setIdentity(rows_, cols_);
    weights_.resize(cols_);
    for (int k = 0; k < cols_; ++k) {
      double pivot = 0;
      work_.col(k).tail(rows_ - k).makeHouseholderInPlace(weights_[k], pivot);
      // Eigen skips a column that is already reduced; the signs need every step to be a reflection.
      if (weights_[k] == 0) {
        weights_[k] = 2;
        pivot = -pivot;
      }
      work_(k, k) = pivot;
      reflect(work_, k, k + 1);
    }
    for (int k = cols_ - 1; k >= 0; --k) reflect(q_, k, k);
    const MutableDoubles signs = outputs.last(cols_);
    for (int k = 0; k < cols_; ++k) signs[k] = work_(k, k) < 0 ? -1 : 1;
    double* out = outputs.data();
    for (int i = 0; i < rows_; ++i) {
      for (int j = 0; j < cols_; ++j) *out++ = signs[j] * q_(i, j);
    }
    for (int i = 0; i < cols_; ++i) {
      for (int j = 0; j < cols_; ++j) *out++ = j < i ? 0 : signs[i] * work_(i, j);
    }
  }

  /// With M = R adj(R)' - adj(Q)' Q mirrored from its lower triangle, adj(A) = (adj(Q) + Q M) R'^-1.
  void reverse(Doubles, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    const double* r = &outputs[split_];
    inner_.setZero(cols_, cols_);
    add_product(inner_.data(), 1, r, &adjoints[split_], cols_, cols_, cols_, Transpose::Right);
    add_product(inner_.data(), -1, adjoints.data(), outputs.data(), cols_, rows_, cols_, Transpose::Left);
    packed_.clear();
    for (int j = 0; j < cols_; ++j) {
      for (int i = j; i < cols_; ++i) {
        inner_(i, j) = inner_(j, i);
        packed_.push_back(r[j * cols_ + i]);
      }
    }
    std::copy_n(adjoints.begin(), split_, result.begin());
    add_product(result.data(), 1, outputs.data(), inner_.data(), rows_, cols_, cols_);
    for (std::size_t start = 0; start < split_; start += cols_)
      substitute_backward(packed_.data(), &result[start], cols_);
  }

 private:
  void reflect(Eigen::MatrixXd& target, int k, int first_column) const {
    const auto tail = work_.col(k).tail(rows_ - k - 1);
    for (int j = first_column; j < cols_; ++j) {
      const double amount = weights_[k] * (target(k, j) + tail.dot(target.col(j).tail(tail.size())));
      target(k, j) -= amount;
      target.col(j).tail(tail.size()) -= amount * tail;
    }
  }

  int rows_;
  int cols_;
  std::size_t split_;
  Eigen::MatrixXd work_;
  Eigen::MatrixXd q_;
  Eigen::MatrixXd inner_;
  std::vector<double> weights_;
  std::vector<double> packed_;
};

struct SignedQr {
  QrFactors factors;
  RealMatrix signs;
};

SignedQr signed_qr(const RealMatrix& a) {
  const int rows = a.rows();
  const int rank = std::min(rows, a.cols());
  if (rank == 0) return {{{rows, 0}, {0, a.cols()}}, {0, 1}};
  const RealMatrix leading = submatrix(a, 0, 0, rows, rank);
  const std::size_t q_count = leading.reals().size();
  const std::size_t r_count = Shape{rank, rank}.count();
  const std::vector<Real> outputs =
      call(std::make_unique<ThinQr>(rows, rank), leading.reals(), q_count + r_count + rank);
  const RealMatrix q(rows, rank, Reals(outputs).first(q_count));
  const RealMatrix r = upper_triangle({rank, rank, Reals(outputs).subspan(q_count, r_count)});
  return {{q, side_by_side(r, transposed(q) * submatrix(a, 0, rank, rows, a.cols() - rank))},
          {rank, 1, Reals(outputs).last(rank)}};
}

}  // namespace

QrFactors thin_qr(const RealMatrix& a) { return signed_qr(a).factors; }

// The reflections' product is I - Y T Y', and its first columns H determine the rest. With D = H - I, split
// into a square top D1 and a bottom D2, the other columns are those of I plus D D1'^-1 D2'.
QrFactors full_qr(const RealMatrix& a) {
  const SignedQr thin = signed_qr(a);
  const auto& [q, r] = thin.factors;
  const int rows = a.rows();
  const int rank = q.cols();
  if (rank == rows) return thin.factors;
  const RealMatrix d = transposed(tabulate(
      rows, rank, [&](int i, int j) { return thin.factors.q(i, j) * thin.signs[j] - (i == j ? 1.0 : 0.0); }));
  const RealMatrix rest =
      submatrix(identity(rows), 0, rank, rows, rows - rank) +
      transposed(d) * solve_general(submatrix(d, 0, 0, rank, rank), submatrix(d, 0, rank, rank, rows - rank));
  return {side_by_side(q, rest), transposed(side_by_side(transposed(r), {a.cols(), rows - rank}))};
}

}  // namespace stanc
