// The Cholesky factorisation and triangular solves.
#include <algorithm>

#include <fmt/core.h>

#include "algebra/dense_kernels.hpp"
#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "algebra/small_cholesky.hpp"
#include "algebra/tiled_matrix.hpp"
#include "graph/block.hpp"
#include "graph/checks.hpp"
#include "graph/multilinear.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

/// Formulas batch in a loop, and blocks cannot. Single vectors and small factors often arise in loops.
constexpr int kLargestVectorFormula = 32;
constexpr int kLargestFactorFormula = 8;

/// From one packed triangle to another. The last output is NaN unless the input is positive definite.
class Cholesky final : public CopyableBlock<Cholesky> {
 public:
  explicit Cholesky(int size) : size_(size) {}

  std::string name() const override { return fmt::format("cholesky {}", size_); }
  bool mergeable() const override { return true; }
  double cost() const override { return 0.1 * size_ * size_ * size_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    if (size_ <= kLargestUnrolledFactor) {
      factorise_unrolled(inputs.data(), size_, outputs.data());
    } else {
      TiledMatrix& factor = loaded<0>(inputs);
      factor.factorise();
      factor.store_triangle(outputs.data());
    }
    const double* diagonal = outputs.data();
    for (int j = 0; j < size_; diagonal += size_ - j, ++j) {
      if (!(*diagonal > 0)) outputs.back() = kNaN;
    }
  }

  void reverse(Doubles, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    if (size_ <= kLargestUnrolledFactor)
      return pull_back_unrolled(outputs.data(), adjoints.data(), size_, result.data());
    TiledMatrix& adjoint = loaded<1>(adjoints);
    adjoint.pull_back_factorisation(loaded<0>(outputs));
    adjoint.store_triangle(result.data());
  }

  std::vector<Real> pullback(Reals, Reals outputs, Reals adjoints) const override {
    const RealMatrix factor = unpack_lower(size_, outputs);
    const RealMatrix inner = mirrored(transposed(factor) * unpack_lower(size_, adjoints));
    RealMatrix result = solve_lower_transposed(factor, transposed(solve_lower_transposed(factor, inner)));
    for (int i = 0; i < size_; ++i) result.set(i, i, 0.5 * result(i, i));
    return pack_lower(result);
  }

 private:
  /// In one of the thread's matrices. Those of a block's own would be cold in a loop, and on an adjoint
  /// stack, where a block runs only once, fresh pages.
  template <int kWhich>
  TiledMatrix& loaded(Doubles triangle) const {
    thread_local TiledMatrix tiles;
    tiles.resize(size_, size_);
    tiles.load_triangle(triangle.data());
    return tiles;
  }

  int size_;
};

RealMatrix solve_triangular(const RealMatrix& lower, const RealMatrix& b, bool transpose);

RealMatrix substitution_formula(const RealMatrix& lower, const RealMatrix& b, bool transpose) {
  const int size = lower.rows();
  const RealMatrix weights = transpose ? transposed(lower) : lower;
  RealMatrix x(b.cols(), size);
  for (int step = 0; step < size; ++step) {
    const int i = transpose ? size - 1 - step : step;
    const int known = transpose ? i + 1 : 0;
    for (int j = 0; j < b.cols(); ++j) {
      const Real rest = inner_product(weights.row(i).subspan(known, step), x.row(j).subspan(known, step));
      const Real numerator = b(i, j) - rest;
      x.set(j, i, numerator / weights(i, i));
    }
  }
  return transposed(x);
}

/// The inputs are a packed triangle and the right-hand sides.
class TriangularSolve final : public CopyableBlock<TriangularSolve>, public Multilinear {
 public:
  TriangularSolve(int size, int cols, bool transpose, bool factor_varies)
      : size_(size),
        cols_(cols),
        split_(triangle_size(size)),
        transpose_(transpose),
        factor_varies_(factor_varies) {}

  std::string name() const override {
    return fmt::format("{} triangular solve {}x{}", transpose_ ? "upper" : "lower", size_, cols_);
  }
  bool mergeable() const override { return true; }
  double cost() const override { return 0.25 * size_ * size_ * cols_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    if (cols_ > 1) {
      factor_.resize(size_, size_);
      factor_.load_triangle(inputs.data());
    }
    solve(inputs.data(), &inputs[split_], outputs.data(), transpose_);
  }

  void reverse(Doubles inputs, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    solve(inputs.data(), adjoints.data(), &result[split_], !transpose_);
    if (!factor_varies_) return;
    const double* left = &result[split_];
    const double* right = outputs.data();
    if (transpose_) std::swap(left, right);
    if (cols_ == 1) return set_lower_outer_product(result.data(), -1, left, right, size_);
    outer_.assign(static_cast<std::size_t>(size_) * size_, 0.0);
    add_product(outer_.data(), -1, right, left, size_, cols_, size_, Transpose::Right);
    pack_upper(outer_.data(), size_, result.data());
  }

  std::vector<Real> pullback(Reals inputs, Reals outputs, Reals adjoints) const override {
    const RealMatrix x(size_, cols_, outputs);
    const RealMatrix b = solve_triangular(unpack_lower(size_, inputs), {size_, cols_, adjoints}, !transpose_);
    return pack_lower(-1.0 * (transpose_ ? x * transposed(b) : b * transposed(x)), b.reals());
  }

  std::vector<Real> written_out(Reals inputs) const override {
    const RealMatrix x =
        substitution_formula(unpack_lower(size_, inputs), {size_, cols_, inputs.subspan(split_)}, transpose_);
    return {std::from_range, x.reals()};
  }

 private:
  void solve(const double* lower, const double* b, double* x, bool transpose) {
    if (cols_ == 1) {
      std::copy_n(b, size_, x);
      return transpose ? substitute_backward(lower, x, size_) : substitute_forward(lower, x, size_);
    }
    columns_.resize(size_, cols_);
    columns_.load(b);
    transpose ? columns_.solve_backward(factor_) : columns_.solve_forward(factor_);
    columns_.store(x);
  }

  int size_;
  int cols_;
  std::size_t split_;
  bool transpose_;
  bool factor_varies_;
  TiledMatrix factor_;
  TiledMatrix columns_;
  std::vector<double> outer_;
};

RealMatrix solve_triangular(const RealMatrix& lower, const RealMatrix& b, bool transpose) {
  require_square(lower, "the divisor");
  require_size(b.rows(), "the size of the dividend", lower.rows(), "the size of the divisor");
  const int size = lower.rows();
  if (b.cols() == 0 || size <= (b.cols() == 1 ? kLargestVectorFormula : kLargestFormula)) {
    return substitution_formula(lower, b, transpose);
  }
  const std::vector<Real> inputs = pack_lower(lower, b.reals());
  const bool factor_varies = !all_constant(Reals(inputs).first(triangle_size(size)));
  return {size, b.cols(),
          call(std::make_unique<TriangularSolve>(size, b.cols(), transpose, factor_varies), inputs,
               b.reals().size())};
}

void require_pivot(Real pivot, std::string_view name) {
  if (pivot.is_constant() && !(pivot.constant() > 0)) {
    throw Rejection(fmt::format("{} is not positive definite", name));
  }
  check(pivot, Domain::Positive, name);
}

}  // namespace

RealMatrix cholesky_factor(const RealMatrix& a, std::string_view name) {
  require_symmetric(a, name);
  const int size = a.rows();
  if (size > kLargestFactorFormula) {
    const std::vector<Real> packed =
        call(std::make_unique<Cholesky>(size), pack_lower(a), triangle_size(size));
    require_pivot(packed.back(), name);
    return unpack_lower(size, packed);
  }
  RealMatrix factor(size, size);
  for (int j = 0; j < size; ++j) {
    const Real pivot = a(j, j) - sum_of_squares(factor.row(j).first(j));
    require_pivot(pivot, name);
    factor.set(j, j, sqrt(pivot));
    for (int i = j + 1; i < size; ++i) {
      factor.set(i, j,
                 (a(i, j) - inner_product(factor.row(i).first(j), factor.row(j).first(j))) / factor(j, j));
    }
  }
  return factor;
}

Real log_determinant_from_factor(const RealMatrix& factor) {
  return 2.0 * sum_over(factor.rows(), [&](int i) { return log(factor(i, i)); });
}

RealMatrix solve_lower(const RealMatrix& lower, const RealMatrix& b) {
  return solve_triangular(lower, b, false);
}

RealMatrix solve_lower_transposed(const RealMatrix& lower, const RealMatrix& b) {
  return solve_triangular(lower, b, true);
}

}  // namespace stanc
