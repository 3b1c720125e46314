// Data that is mostly zeros, such as indicators or images, times a varying matrix.
#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include <fmt/core.h>

#include "algebra/dense_kernels.hpp"
#include "algebra/operations.hpp"
#include "graph/block.hpp"
#include "graph/simd.hpp"

namespace stanc {
namespace {

constexpr int kLanes = simd::kWidth;
constexpr int kMostPacks = 4;

/// The nonzero elements of a constant matrix, row by row.
class SparseRows {
 public:
  explicit SparseRows(const RealMatrix& a) {
    for (int i = 0; i < a.rows(); ++i) {
      for (int j = 0; j < a.cols(); ++j) {
        if (a(i, j).is(0)) continue;
        values_.push_back(a(i, j).constant());
        columns_.push_back(j);
      }
      ends_.push_back(values_.size());
    }
  }

  int rows() const { return static_cast<int>(ends_.size()); }
  std::size_t nonzero_count() const { return values_.size(); }

  /// result = this * right, where both have `cols` columns, which must fill at least one pack.
  void multiply(const double* right, int cols, double* result) const {
    for (int done = 0; done < cols; done += kMostPacks * kLanes) {
      const int first = std::min(done, cols - kLanes);
      const int count = std::min(cols - first, kMostPacks * kLanes);
      constexpr std::array kPanels{&SparseRows::multiply_panel<1>, &SparseRows::multiply_panel<2>,
                                   &SparseRows::multiply_panel<3>, &SparseRows::multiply_panel<4>};
      (this->*kPanels[(count - 1) / kLanes])(right + first, cols, count, result + first);
    }
  }

 private:
  /// Where `count` columns do not fill whole packs, the last pack overlaps the one before it.
  template <int kPacks>
  void multiply_panel(const double* right, std::ptrdiff_t step, int count, double* result) const {
    const auto column = [&](int pack) { return pack + 1 < kPacks ? pack * kLanes : count - kLanes; };
    std::size_t k = 0;
    for (const std::size_t end : ends_) {
      // Two sets of sums hide the latency of each addition.
      simd::Pack even[kPacks] = {};
      simd::Pack odd[kPacks] = {};
      const auto add_next = [&](simd::Pack* sums) {
        const double* row = right + columns_[k] * step;
#pragma GCC unroll 4
        for (int j = 0; j < kPacks; ++j) sums[j] += values_[k] * simd::load(row + column(j));
        ++k;
      };
      while (k + 2 <= end) {
        add_next(even);
        add_next(odd);
      }
      if (k < end) add_next(even);
#pragma GCC unroll 4
      for (int j = 0; j < kPacks; ++j) simd::store(result + column(j), even[j] + odd[j]);
      result += step;
    }
  }

  std::vector<double> values_;
  std::vector<int> columns_;
  std::vector<std::size_t> ends_;
};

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
    if (by_columns_) {
      turned_.resize(inputs.size());
      transpose(inputs.data(), inner_, cols_, inner_, turned_.data(), cols_);
    }
    matrix_->multiply(by_columns_ ? turned_.data() : inputs.data(), cols_, outputs.data());
  }

  void reverse(Doubles, Doubles, Doubles adjoints, MutableDoubles result) override {
    transpose_->multiply(adjoints.data(), cols_, by_columns_ ? turned_.data() : result.data());
    if (by_columns_) transpose(turned_.data(), cols_, inner_, cols_, result.data(), inner_);
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    std::vector<Real> result =
        call(std::make_unique<SparseProduct>(transpose_, matrix_, cols_, false), adjoints, inputs.size());
    if (by_columns_) std::ranges::copy(transposed(RealMatrix(inner_, cols_, result)).reals(), result.begin());
    return result;
  }

 private:
  Data matrix_;
  Data transpose_;
  int cols_;
  int inner_;
  bool by_columns_;
  std::vector<double> turned_;
};

}  // namespace

std::optional<RealMatrix> product_with_sparse_data(const RealMatrix& a, const RealMatrix& b) {
  if (b.cols() < kLanes || !a.is_constant() || b.is_constant()) return std::nullopt;
  const auto zeros = std::ranges::count_if(a.reals(), [](Real x) { return x.is(0); });
  if (5 * zeros < 3 * std::ssize(a.reals())) return std::nullopt;
  const bool by_columns = lies_by_columns(b);
  auto block = std::make_unique<SparseProduct>(
      std::make_shared<SparseRows>(a), std::make_shared<SparseRows>(transposed(a)), b.cols(), by_columns);
  return RealMatrix(
      a.rows(), b.cols(),
      call(std::move(block), (by_columns ? transposed(b) : b).reals(), Shape{a.rows(), b.cols()}.count()));
}

}  // namespace stanc
