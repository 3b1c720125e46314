// Everything that rests on an LU factorisation: solves, determinants and the matrix exponential.
#include <algorithm>
#include <numeric>

#include <Eigen/LU>
#include <fmt/core.h>
#include <unsupported/Eigen/MatrixFunctions>

#include "algebra/dense_kernels.hpp"
#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "graph/block.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using Eigen::MatrixXd;
using simd::kWideLanes;
using simd::WidePack;

/// Eigen reads by columns, so it sees the transpose of a row-major matrix.
Eigen::Map<const MatrixXd> transpose_of(const double* elements, int rows, int cols) {
  return {elements, cols, rows};
}
Eigen::Map<MatrixXd> transpose_of(double* elements, int rows, int cols) { return {elements, cols, rows}; }

/// The factorisation P A = L U of one matrix after another, reusing its storage. Small matrices are
/// eliminated row by row in less time than Eigen takes to set out.
class LuFactors {
 public:
  void compute(const double* a, int size) {
    size_ = size;
    if (size <= kLargestByRows) return eliminate_by_rows(a);
    large_.compute(transpose_of(a, size, size).transpose());
    sign_ = static_cast<double>(large_.permutationP().determinant());
  }

  double determinant() const {
    double product = sign_;
    for (int i = 0; i < size_; ++i) product *= pivot(i);
    return product;
  }

  double log_abs_determinant() const {
    double total = 0;
    for (int i = 0; i < size_; ++i) total += std::log(std::abs(pivot(i)));
    return total;
  }

  /// x = a^-1 b, or a'^-1 b. Both are row-major, and may be the same array.
  void solve(const double* b, double* x, int cols, bool transpose) {
    size_ <= kLargestByRows ? solve_by_rows(b, x, cols, transpose) : solve_by_panels(b, x, cols, transpose);
  }

 private:
  static constexpr int kLargestByRows = 24;

  double factor(int i, int j) const { return factors_[i * size_ + j]; }
  double pivot(int i) const { return size_ <= kLargestByRows ? factor(i, i) : large_.matrixLU()(i, i); }

  void eliminate_by_rows(const double* matrix) {
    const std::ptrdiff_t size = size_;
    factors_.assign(matrix, matrix + size * size);
    sources_.resize(size);
    double* const a = factors_.data();
    std::iota(sources_.begin(), sources_.end(), 0);
    sign_ = 1;
    for (int k = 0; k < size; ++k) {
      int best = k;
      for (int i = k + 1; i < size; ++i) {
        if (std::abs(a[i * size + k]) > std::abs(a[best * size + k])) best = i;
      }
      if (best != k) {
        std::swap_ranges(a + k * size, a + (k + 1) * size, a + best * size);
        std::swap(sources_[k], sources_[best]);
        sign_ = -sign_;
      }
      for (int i = k + 1; i < size; ++i) {
        if (factor(k, k) != 0) a[i * size + k] /= factor(k, k);
        add_multiple(a + i * size + k + 1, -a[i * size + k], a + k * size + k + 1, size_ - k - 1);
      }
    }
  }

  /// One pack of columns at a time. L has a unit diagonal.
  void solve_by_rows(const double* b, double* x, int cols, bool transpose) const {
    const std::ptrdiff_t step = cols;
    WidePack rows[kLargestByRows];
    const auto eliminate = [&](int i, int begin, int end, bool divides) {
      WidePack rest = rows[i];
      for (int k = begin; k < end; ++k) rest -= (transpose ? factor(k, i) : factor(i, k)) * rows[k];
      rows[i] = divides ? rest / factor(i, i) : rest;
    };
    for (int j = 0; j < cols; j += kWideLanes) {
      const simd::LaneRange lanes(0, std::min(kWideLanes, cols - j));
      for (int i = 0; i < size_; ++i) {
        rows[i] = lanes.load(b + (transpose ? i : sources_[i]) * step + j);
        eliminate(i, 0, i, transpose);
      }
      for (int i = size_ - 1; i >= 0; --i) {
        eliminate(i, i + 1, size_, !transpose);
        lanes.store(x + (transpose ? sources_[i] : i) * step + j, rows[i]);
      }
    }
  }

  void solve_by_panels(const double* b, double* x, int cols, bool transpose) {
    const MatrixXd& factors = large_.matrixLU();
    const auto& order = large_.permutationP().indices();
    const auto in = transpose_of(b, size_, cols);
    auto out = transpose_of(x, size_, cols);
    work_.resize(size_, cols);
    for (int i = 0; i < size_; ++i) work_.row(transpose ? i : order[i]) = in.col(i);
    if (transpose) {
      factors.transpose().triangularView<Eigen::Lower>().solveInPlace(work_);
      factors.transpose().triangularView<Eigen::UnitUpper>().solveInPlace(work_);
    } else {
      factors.triangularView<Eigen::UnitLower>().solveInPlace(work_);
      factors.triangularView<Eigen::Upper>().solveInPlace(work_);
    }
    for (int i = 0; i < size_; ++i) out.col(i) = work_.row(transpose ? order[i] : i);
  }

  int size_ = 0;
  double sign_ = 1;
  std::vector<double> factors_;
  /// Row i of the factors comes from this row of the matrix.
  std::vector<int> sources_;
  Eigen::PartialPivLU<MatrixXd> large_;
  MatrixXd work_;
};

class Solve final : public CopyableBlock<Solve> {
 public:
  Solve(const RealMatrix& a, int cols)
      : size_(a.rows()), cols_(cols), split_(a.reals().size()), divisor_varies_(!a.is_constant()) {}

  std::string name() const override { return fmt::format("solve {}x{}", size_, cols_); }
  bool mergeable() const override { return true; }
  double cost() const override {
    return ((divisor_varies_ ? 0.25 * size_ : 0) + 0.6 * cols_ + 10) * size_ * size_;
  }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    // A constant divisor is factorised once.
    if (divisor_varies_ || !factored_) lu_.compute(inputs.data(), size_);
    factored_ = true;
    lu_.solve(&inputs[split_], outputs.data(), cols_, false);
  }

  void reverse(Doubles, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    lu_.solve(adjoints.data(), &result[split_], cols_, true);
    if (!divisor_varies_) return;
    add_product(result.data(), -1, &result[split_], outputs.data(), size_, cols_, size_, Transpose::Right);
  }

  std::vector<Real> pullback(Reals inputs, Reals outputs, Reals adjoints) const override {
    const RealMatrix b =
        solve_general(transposed(RealMatrix(size_, size_, inputs.first(split_))), {size_, cols_, adjoints});
    return concatenated((-1.0 * b * transposed(RealMatrix(size_, cols_, outputs))).reals(), b.reals());
  }

 private:
  int size_;
  int cols_;
  std::size_t split_;
  bool divisor_varies_;
  bool factored_ = false;
  LuFactors lu_;
};

/// The adjugate of any square matrix, with no division by a pivot (Stewart 1998). With P A Q = L D U for unit
/// triangles, it is Q U^-1 adj(D) L^-1 P up to the sign, and adj(D) holds the products of all pivots but one.
MatrixXd adjugate(const MatrixXd& a) {
  const Eigen::Index size = a.rows();
  if (!a.allFinite()) return MatrixXd::Constant(size, size, kNaN);
  const Eigen::FullPivLU<MatrixXd> lu(a);
  MatrixXd factors = lu.matrixLU();
  const Eigen::VectorXd pivots = factors.diagonal();
  MatrixXd result = MatrixXd::Zero(size, size);
  for (Eigen::Index i = 0; i < size; ++i) {
    result(i, i) = pivots.head(i).prod() * pivots.tail(size - i - 1).prod();
    // Under complete pivoting, the rest of a zero pivot's row is zero.
    if (pivots[i] != 0) factors.row(i).tail(size - i - 1) /= pivots[i];
  }
  factors.triangularView<Eigen::UnitLower>().solveInPlace<Eigen::OnTheRight>(result);
  factors.triangularView<Eigen::UnitUpper>().solveInPlace(result);
  const auto sign = static_cast<double>(lu.permutationP().determinant() * lu.permutationQ().determinant());
  return sign * (lu.permutationQ() * result * lu.permutationP());
}

/// The determinant's gradient C, for formulas that need it. Its own derivative in the direction G is
/// (<G, C> C - C G' C) / det, which needs a matrix that is not singular.
class Cofactors final : public CopyableBlock<Cofactors> {
 public:
  explicit Cofactors(int size) : size_(size) {}

  std::string name() const override { return fmt::format("cofactors {}", size_); }
  bool mergeable() const override { return true; }
  double cost() const override { return (2.0 * size_ + 30) * size_ * size_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    transpose_of(outputs.data(), size_, size_) =
        adjugate(transpose_of(inputs.data(), size_, size_)).transpose();
  }

  void reverse(Doubles inputs, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    const auto reals = [](Doubles values) { return std::vector<Real>(values.begin(), values.end()); };
    std::ranges::copy(as_doubles(pullback(reals(inputs), reals(outputs), reals(adjoints))), result.begin());
  }

  std::vector<Real> pullback(Reals inputs, Reals outputs, Reals adjoints) const override {
    const RealMatrix cofactors(size_, size_, outputs);
    const RealMatrix product = inner_product(adjoints, outputs) * identity(size_) -
                               transposed(RealMatrix(size_, size_, adjoints)) * cofactors;
    // C / det is the transpose of the inverse.
    return concatenated(solve_general(transposed(RealMatrix(size_, size_, inputs)), product).reals(), {});
  }

 private:
  int size_;
};

class Determinant final : public CopyableBlock<Determinant> {
 public:
  Determinant(int size, bool logarithm) : size_(size), logarithm_(logarithm) {}

  std::string name() const override {
    return fmt::format("{}determinant {}", logarithm_ ? "log " : "", size_);
  }
  bool mergeable() const override { return true; }
  double cost() const override { return (0.4 * size_ + 10) * size_ * size_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    lu_.compute(inputs.data(), size_);
    outputs[0] = logarithm_ ? lu_.log_abs_determinant() : lu_.determinant();
  }

  void reverse(Doubles inputs, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    auto gradient = transpose_of(result.data(), size_, size_);
    gradient.diagonal().setConstant(adjoints[0] * (logarithm_ ? 1 : outputs[0]));
    lu_.solve(result.data(), result.data(), size_, true);
    // The determinant times the inverse is the adjugate, unless either is out of range.
    if (!logarithm_ && !(std::isnormal(outputs[0]) && gradient.allFinite()))
      gradient = adjoints[0] * adjugate(transpose_of(inputs.data(), size_, size_)).transpose();
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    const RealMatrix gradient =
        logarithm_
            ? solve_general(transposed(RealMatrix(size_, size_, inputs)), identity(size_))
            : RealMatrix(size_, size_, call(std::make_unique<Cofactors>(size_), inputs, inputs.size()));
    return concatenated((adjoints[0] * gradient).reals(), {});
  }

 private:
  int size_;
  bool logarithm_;
  LuFactors lu_;
};

MatrixXd exponential_of(const MatrixXd& a) {
  if (!std::isfinite(a.cwiseAbs().sum())) return MatrixXd::Constant(a.rows(), a.cols(), kNaN);
  return a.exp();
}

/// The derivative of exp at A in the direction E is the top right quarter of exp([A, E; 0, A]), and its
/// adjoint is the derivative at A'.
class Exponential final : public CopyableBlock<Exponential> {
 public:
  explicit Exponential(int size) : size_(size) {}

  std::string name() const override { return fmt::format("matrix exponential {}", size_); }
  bool mergeable() const override { return true; }
  double cost() const override { return 1500 + (8.0 * size_ + 100) * size_ * size_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    transpose_of(outputs.data(), size_, size_) = exponential_of(transpose_of(inputs.data(), size_, size_));
  }

  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    const auto direction = transpose_of(adjoints.data(), size_, size_);
    const double scale = direction.cwiseAbs().sum();
    if (scale == 0) return;
    MatrixXd doubled = MatrixXd::Zero(2L * size_, 2L * size_);
    doubled.block(0, 0, size_, size_) = transpose_of(inputs.data(), size_, size_).transpose();
    doubled.block(size_, size_, size_, size_) = doubled.block(0, 0, size_, size_);
    doubled.block(0, size_, size_, size_) = direction / scale;
    transpose_of(result.data(), size_, size_) = scale * exponential_of(doubled).block(0, size_, size_, size_);
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    const RealMatrix a = transposed(RealMatrix(size_, size_, inputs));
    const RealMatrix doubled = tabulate(2 * size_, 2 * size_, [&](int i, int j) -> Real {
      if (i / size_ == j / size_) return a(i % size_, j % size_);
      return i < j ? adjoints[i * size_ + j - size_] : 0.0;
    });
    return concatenated(submatrix(matrix_exponential(doubled), 0, size_, size_, size_).reals(), {});
  }

 private:
  int size_;
};

Real determinant_block(const RealMatrix& a, bool logarithm) {
  require_square(a, "the matrix");
  if (a.rows() == 0) return logarithm ? 0.0 : 1.0;
  if (a.rows() == 1) return logarithm ? log(abs(a[0])) : a[0];
  return call(std::make_unique<Determinant>(a.rows(), logarithm), a.reals(), 1)[0];
}

}  // namespace

RealMatrix solve_general(const RealMatrix& a, const RealMatrix& b) {
  require_square(a, "the divisor");
  require_size(b.rows(), "the size of the dividend", a.rows(), "the size of the divisor");
  if (b.reals().empty()) return b;
  if (a.rows() == 1) return tabulate(1, b.cols(), [&](int, int j) { return b[j] / a[0]; });
  return {b.rows(), b.cols(),
          call(std::make_unique<Solve>(a, b.cols()), concatenated(a.reals(), b.reals()), b.reals().size())};
}

Real determinant(const RealMatrix& a) { return determinant_block(a, false); }
Real log_abs_determinant(const RealMatrix& a) { return determinant_block(a, true); }

RealMatrix matrix_exponential(const RealMatrix& a) {
  require_square(a, "the matrix");
  if (a.rows() == 0) return a;
  return {a.rows(), a.rows(), call(std::make_unique<Exponential>(a.rows()), a.reals(), a.reals().size())};
}

}  // namespace stanc
