// The matrix product.
#include <algorithm>

#include <fmt/core.h>

#include "algebra/dense_kernels.hpp"
#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "graph/block.hpp"

namespace stanc {
namespace {

/// Data times at most this many varying vectors stays a set of linear forms, which the optimiser can see
/// into.
constexpr int kMostLinearForms = 8;

class Product final : public CopyableBlock<Product> {
 public:
  Product(const RealMatrix& a, const RealMatrix& b)
      : rows_(a.rows()),
        inner_(a.cols()),
        cols_(b.cols()),
        split_(a.reals().size()),
        left_varies_(!a.is_constant()),
        right_varies_(!b.is_constant()) {}

  std::string name() const override { return fmt::format("product {}x{}x{}", rows_, inner_, cols_); }
  bool mergeable() const override { return true; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    std::ranges::fill(outputs, 0.0);
    add_product(outputs.data(), 1, inputs.data(), &inputs[split_], rows_, inner_, cols_);
  }

  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    if (left_varies_) {
      add_product(result.data(), 1, adjoints.data(), &inputs[split_], rows_, cols_, inner_, Transpose::Right);
    }
    if (right_varies_) {
      add_product(&result[split_], 1, inputs.data(), adjoints.data(), inner_, rows_, cols_, Transpose::Left);
    }
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    const RealMatrix a(rows_, inner_, inputs.first(split_));
    const RealMatrix b(inner_, cols_, inputs.subspan(split_));
    const RealMatrix adjoint(rows_, cols_, adjoints);
    return concatenated((left_varies_ ? adjoint * transposed(b) : RealMatrix(rows_, inner_)).reals(),
                        (right_varies_ ? transposed(a) * adjoint : RealMatrix(inner_, cols_)).reals());
  }

 private:
  int rows_;
  int inner_;
  int cols_;
  std::size_t split_;
  bool left_varies_;
  bool right_varies_;
};

/// A packed lower triangle times a vector: the non-centred form of a multivariate normal.
class TriangularProduct final : public CopyableBlock<TriangularProduct> {
 public:
  explicit TriangularProduct(int size) : size_(size), split_(triangle_size(size)) {}

  std::string name() const override { return fmt::format("triangular product {}", size_); }
  bool mergeable() const override { return true; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    std::ranges::fill(outputs, 0.0);
    add_lower_product(outputs.data(), inputs.data(), &inputs[split_], size_);
  }

  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    add_lower_outer_product(result.data(), 1, adjoints.data(), &inputs[split_], size_);
    add_lower_transposed_product(&result[split_], inputs.data(), adjoints.data(), size_);
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    const RealMatrix adjoint(size_, 1, adjoints);
    return concatenated(pack_lower(adjoint * RealMatrix(1, size_, inputs.subspan(split_))),
                        (transposed(unpack_lower(size_, inputs)) * adjoint).reals());
  }

 private:
  int size_;
  std::size_t split_;
};

bool suits_formula(const RealMatrix& a, const RealMatrix& b) {
  const int small_sizes =
      (a.rows() <= kLargestFormula) + (a.cols() <= kLargestFormula) + (b.cols() <= kLargestFormula);
  if (small_sizes >= 2 || a.cols() <= 1 || a.rows() == 0 || b.cols() == 0) return true;
  return (b.cols() <= kMostLinearForms && a.is_constant()) ||
         (a.rows() <= kMostLinearForms && b.is_constant()) || (b.cols() == 1 && b.is_constant()) ||
         (a.rows() == 1 && a.is_constant());
}

}  // namespace

Real inner_product(Reals a, Reals b) {
  if (all_constant(a) || all_constant(b)) return dot(a, b);
  std::vector<Real> terms;
  terms.reserve(a.size());
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (const Real term = sparse_product(a[k], b[k]); !term.is(0)) terms.push_back(term);
  }
  return sum(terms);
}

RealMatrix operator*(const RealMatrix& a, const RealMatrix& b) {
  require_size(a.cols(), "the left factor's column size", b.rows(), "the right factor's row size");
  if (suits_formula(a, b)) {
    // Column by column, so that successive nodes share their right operand.
    const RealMatrix columns = transposed(b);
    return transposed(
        tabulate(b.cols(), a.rows(), [&](int j, int i) { return inner_product(a.row(i), columns.row(j)); }));
  }
  if (const auto product = product_with_sparse_data(a, b)) return *product;
  if (b.is_constant() && !a.is_constant()) {
    if (const auto product = product_with_sparse_data(transposed(b), transposed(a)))
      return transposed(*product);
  }
  const std::size_t count = Shape{a.rows(), b.cols()}.count();
  if (b.cols() == 1 && a.rows() == a.cols() && is_lower_triangular(a)) {
    return {
        a.rows(), 1,
        call(std::make_unique<TriangularProduct>(a.rows()), concatenated(pack_lower(a), b.reals()), count)};
  }
  return {a.rows(), b.cols(),
          call(std::make_unique<Product>(a, b), concatenated(a.reals(), b.reals()), count)};
}

RealMatrix times_own_transpose(const RealMatrix& a) { return mirrored(a * transposed(a)); }

}  // namespace stanc
