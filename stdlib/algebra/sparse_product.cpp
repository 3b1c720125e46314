// Data that is mostly zeros, such as indicators or images, times a varying matrix.
#include <algorithm>
#include <memory>
#include <utility>

#include <fmt/core.h>

#include "algebra/dense_kernels.hpp"
#include "algebra/operations.hpp"
#include "algebra/sparse_rows.hpp"
#include "graph/block.hpp"

namespace stanc {
namespace {

/// The input is the varying matrix, by rows or by columns.
class SparseProduct final : public CopyableBlock<SparseProduct> {
 public:
  using Data = std::shared_ptr<const SparseRows>;

  SparseProduct(Data matrix, Data transpose, int cols, bool by_columns)
      : matrix_(std::move(matrix)),
        transpose_(std::move(transpose)),
        cols_(cols),
        inner_(transpose_->rows()),
        by_columns_(by_columns) {}

  std::string name() const override {
    return fmt::format("sparse product {}x{}x{}", matrix_->rows(), inner_, cols_);
  }
  double cost() const override { return 0.3 * cols_ * static_cast<double>(matrix_->nonzero_count()); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    if (!by_columns_) return matrix_->multiply(inputs.data(), cols_, cols_, outputs.data());
    transpose(inputs.data(), inner_, cols_, inner_, aligned_rows(inner_), step_);
    matrix_->multiply(aligned_rows(inner_), step_, cols_, outputs.data());
  }

  void reverse(Doubles, Doubles, Doubles adjoints, MutableDoubles result) override {
    double* const rows = aligned_rows(matrix_->rows());
    for (std::ptrdiff_t i = 0; i < matrix_->rows(); ++i)
      std::copy_n(&adjoints[i * cols_], cols_, rows + i * step_);
    if (by_columns_) turned_.resize(result.size());
    transpose_->multiply(rows, step_, cols_, by_columns_ ? turned_.data() : result.data());
    if (by_columns_) transpose(turned_.data(), cols_, inner_, cols_, result.data(), inner_);
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    std::vector<Real> result =
        call(std::make_unique<SparseProduct>(transpose_, matrix_, cols_, false), adjoints, inputs.size());
    if (by_columns_) std::ranges::copy(transposed(RealMatrix(inner_, cols_, result)).reals(), result.begin());
    return result;
  }

 private:
  /// A row is read once for each nonzero element, so it pays to keep its packs within cache lines.
  double* aligned_rows(std::size_t count) {
    aligned_.resize(std::max(aligned_.size(), count * step_ / simd::kWideLanes));
    return reinterpret_cast<double*>(aligned_.data());
  }

  Data matrix_;
  Data transpose_;
  int cols_;
  int step_ = (cols_ + simd::kWideLanes - 1) / simd::kWideLanes * simd::kWideLanes;
  int inner_;
  bool by_columns_;
  std::vector<double> turned_;
  std::vector<simd::WidePack> aligned_;
};

}  // namespace

std::optional<RealMatrix> product_with_sparse_data(const RealMatrix& a, const RealMatrix& b) {
  if (b.cols() < kLargestFormula || !is_sparse_data(a) || b.is_constant()) return std::nullopt;
  const bool by_columns = lies_by_columns(b);
  auto block = std::make_unique<SparseProduct>(
      std::make_shared<SparseRows>(a), std::make_shared<SparseRows>(transposed(a)), b.cols(), by_columns);
  return RealMatrix(
      a.rows(), b.cols(),
      call(std::move(block), (by_columns ? transposed(b) : b).reals(), Shape{a.rows(), b.cols()}.count()));
}

}  // namespace stanc
