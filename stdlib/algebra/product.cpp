// The matrix product.
#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "algebra/dense_kernels.hpp"
#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "graph/block.hpp"
#include "graph/multilinear.hpp"
#include "graph/ordered_sums.hpp"

namespace stanc {
namespace {

/// Data times at most this many varying vectors stays a set of linear forms, which the optimiser can see
/// into.
constexpr int kMostLinearForms = 8;

Real sparse_inner_product(Reals a, Reals b) {
  std::vector<Real> terms;
  terms.reserve(a.size());
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (const Real term = sparse_product(a[k], b[k]); !term.is(0)) terms.push_back(term);
  }
  return sum(terms);
}

RealMatrix sparse_formula(const RealMatrix& a, const RealMatrix& b) {
  const RealMatrix columns = transposed(b);
  return tabulate(a.rows(), b.cols(),
                  [&](int i, int j) { return sparse_inner_product(a.row(i), columns.row(j)); });
}

/// The inputs are the two operands, of which one may be given as its transpose.
class Product final : public CopyableBlock<Product>, public Multilinear {
 public:
  Product(const RealMatrix& a, const RealMatrix& b, Transpose which)
      : rows_(a.rows()),
        inner_(a.cols()),
        cols_(b.cols()),
        split_(a.reals().size()),
        which_(which),
        left_varies_(!a.is_constant()),
        right_varies_(!b.is_constant()) {}

  std::string name() const override {
    constexpr std::array kNotes{"", ", left transposed", ", right transposed"};
    return fmt::format("product {}x{}x{}{}", rows_, inner_, cols_, kNotes[static_cast<int>(which_)]);
  }
  bool mergeable() const override { return true; }
  double cost() const override { return 0.12 * (1 + left_varies_ + right_varies_) * rows_ * inner_ * cols_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    std::ranges::fill(outputs, 0.0);
    add_product(outputs.data(), 1, inputs.data(), &inputs[split_], rows_, inner_, cols_, which_);
  }

  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    using enum Transpose;
    const double* left = inputs.data();
    const double* right = &inputs[split_];
    const double* adjoint = adjoints.data();
    if (left_varies_ && which_ == Left) {
      add_product(result.data(), 1, right, adjoint, inner_, cols_, rows_, Right);
    } else if (left_varies_) {
      add_product(result.data(), 1, adjoint, right, rows_, cols_, inner_, which_ == Right ? Neither : Right);
    }
    if (right_varies_ && which_ == Right) {
      add_product(&result[split_], 1, adjoint, left, cols_, rows_, inner_, Left);
    } else if (right_varies_) {
      add_product(&result[split_], 1, left, adjoint, inner_, rows_, cols_, which_ == Left ? Neither : Left);
    }
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    const auto [a, b] = operands(inputs);
    const RealMatrix adjoint(rows_, cols_, adjoints);
    // For a row of a Jacobian nearly all adjoints are zero, and so must their products be seen to be.
    const bool is_sparse =
        std::ranges::count_if(adjoints, [](Real x) { return !x.is(0); }) <= kLargestFormula;
    const auto product = [&](const RealMatrix& x, const RealMatrix& y) {
      return is_sparse ? sparse_formula(x, y) : x * y;
    };
    return as_inputs(left_varies_ ? product(adjoint, transposed(b)) : RealMatrix(rows_, inner_),
                     right_varies_ ? product(transposed(a), adjoint) : RealMatrix(inner_, cols_), which_);
  }

  std::vector<Real> written_out(Reals inputs) const override {
    const auto [a, b] = operands(inputs);
    return {std::from_range, sparse_formula(a, b).reals()};
  }

  static std::vector<Real> as_inputs(const RealMatrix& a, const RealMatrix& b, Transpose which) {
    return concatenated((which == Transpose::Left ? transposed(a) : a).reals(),
                        (which == Transpose::Right ? transposed(b) : b).reals());
  }

 private:
  std::pair<RealMatrix, RealMatrix> operands(Reals inputs) const {
    const auto operand = [&](Transpose side, int rows, int cols, Reals given) {
      return which_ == side ? transposed(RealMatrix(cols, rows, given)) : RealMatrix(rows, cols, given);
    };
    return {operand(Transpose::Left, rows_, inner_, inputs.first(split_)),
            operand(Transpose::Right, inner_, cols_, inputs.subspan(split_))};
  }

  int rows_;
  int inner_;
  int cols_;
  std::size_t split_;
  Transpose which_;
  bool left_varies_;
  bool right_varies_;
};

/// Whether the product is best computed along its columns, as that of factor scores and their loadings is.
bool has_long_columns(const RealMatrix& a, const RealMatrix& b) {
  constexpr int kFewestRows = 32;
  return std::min(a.cols(), b.cols()) > 1 && a.rows() >= std::max(kFewestRows, 4 * b.cols()) &&
         lies_by_columns(a);
}

/// Takes each operand in the order in which it lies, so that the tape need not gather it.
RealMatrix block_product(const RealMatrix& a, const RealMatrix& b) {
  const auto record_block = [](const RealMatrix& left, const RealMatrix& right, Transpose which) {
    return RealMatrix(left.rows(), right.cols(),
                      call(std::make_unique<Product>(left, right, which),
                           Product::as_inputs(left, right, which), Shape{left.rows(), right.cols()}.count()));
  };
  const bool left_by_columns = lies_by_columns(a);
  if (has_long_columns(a, b) && !lies_by_columns(b)) {
    return transposed(record_block(transposed(b), transposed(a), Transpose::Left));
  }
  if (!lies_by_columns(b)) return record_block(a, b, left_by_columns ? Transpose::Left : Transpose::Neither);
  if (!left_by_columns && !a.is_constant()) return record_block(a, b, Transpose::Right);
  return transposed(record_block(transposed(b), transposed(a), Transpose::Neither));
}

/// From A to the packed triangle of A A', whose adjoint takes one product and not two.
class OwnTransposeProduct final : public CopyableBlock<OwnTransposeProduct> {
 public:
  OwnTransposeProduct(int size, int inner) : size_(size), inner_(inner) {}

  std::string name() const override { return fmt::format("product with own transpose {}x{}", size_, inner_); }
  bool mergeable() const override { return true; }
  double cost() const override { return 0.25 * size_ * size_ * inner_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    square_.assign(size_ * static_cast<std::size_t>(size_), 0.0);
    add_product(square_.data(), 1, inputs.data(), inputs.data(), size_, inner_, size_, Transpose::Right);
    pack_upper(square_.data(), size_, outputs.data());
  }

  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    const std::size_t size = size_;
    const double* next = adjoints.data();
    for (std::size_t i = 0; i < size; ++i) {
      square_[i * size + i] = 2 * *next++;
      for (std::size_t j = i + 1; j < size; ++j) square_[i * size + j] = square_[j * size + i] = *next++;
    }
    add_product(result.data(), 1, square_.data(), inputs.data(), size_, size_, inner_);
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    const RealMatrix adjoint = unpack_lower(size_, adjoints);
    const RealMatrix result = (adjoint + transposed(adjoint)) * RealMatrix(size_, inner_, inputs);
    return {result.reals().begin(), result.reals().end()};
  }

 private:
  int size_;
  int inner_;
  std::vector<double> square_;
};

/// A packed lower triangle times a vector: the non-centred form of a multivariate normal.
class TriangularProduct final : public CopyableBlock<TriangularProduct>, public Multilinear {
 public:
  explicit TriangularProduct(int size) : size_(size), split_(triangle_size(size)) {}

  std::string name() const override { return fmt::format("triangular product {}", size_); }
  bool mergeable() const override { return true; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    std::ranges::fill(outputs, 0.0);
    add_lower_product(outputs.data(), inputs.data(), &inputs[split_], size_);
  }

  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    set_lower_outer_product(result.data(), 1, adjoints.data(), &inputs[split_], size_);
    add_lower_transposed_product(&result[split_], inputs.data(), adjoints.data(), size_);
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    const RealMatrix adjoint(size_, 1, adjoints);
    return concatenated(pack_lower(adjoint * RealMatrix(1, size_, inputs.subspan(split_))),
                        (transposed(unpack_lower(size_, inputs)) * adjoint).reals());
  }

  std::vector<Real> written_out(Reals inputs) const override {
    return {std::from_range,
            sparse_formula(unpack_lower(size_, inputs), {size_, 1, inputs.subspan(split_)}).reals()};
  }

 private:
  int size_;
  std::size_t split_;
};

/// Row j is `a` times row j of `vectors`, both constants, with the digits of inner_product().
RealMatrix times_each_row(const RealMatrix& a, const RealMatrix& vectors) {
  RealMatrix result(vectors.rows(), a.rows());
  auto* next = reinterpret_cast<double*>(result.mutable_reals().data());
  for (int j = 0; j < vectors.rows(); ++j, next += a.rows())
    multiply_in_order(as_doubles(a.reals()).data(), a.rows(), a.cols(), as_doubles(vectors.row(j)).data(),
                      next);
  return result;
}

bool is_varying_diagonal(const RealMatrix& a) {
  return a.rows() == a.cols() && !a.is_constant() && is_lower_triangular(a) &&
         is_lower_triangular(transposed(a));
}

bool suits_formula(const RealMatrix& a, const RealMatrix& b) {
  const int small_sizes =
      (a.rows() <= kLargestFormula) + (a.cols() <= kLargestFormula) + (b.cols() <= kLargestFormula);
  if (a.cols() <= 1 || a.rows() == 0 || b.cols() == 0) return true;
  if (small_sizes >= 2) return b.is_constant() || !has_long_columns(a, b);
  return (b.cols() <= kMostLinearForms && a.is_constant()) ||
         (a.rows() <= kMostLinearForms && b.is_constant()) || (b.cols() == 1 && b.is_constant()) ||
         (a.rows() == 1 && a.is_constant());
}

}  // namespace

Real inner_product(Reals a, Reals b) {
  return all_constant(a) || all_constant(b) ? dot(a, b) : sparse_inner_product(a, b);
}

RealMatrix operator*(const RealMatrix& a, const RealMatrix& b) {
  require_size(a.cols(), "the left factor's column size", b.rows(), "the right factor's row size");
  if (suits_formula(a, b)) {
    // Column by column, so that successive nodes share their right operand.
    const RealMatrix columns = transposed(b);
    if (a.cols() > 1 && b.is_constant() && a.is_constant()) return transposed(times_each_row(a, columns));
    return transposed(
        tabulate(b.cols(), a.rows(), [&](int j, int i) { return inner_product(a.row(i), columns.row(j)); }));
  }
  if (is_varying_diagonal(a))
    return tabulate(b.rows(), b.cols(), [&](int i, int j) { return sparse_product(a(i, i), b(i, j)); });
  if (is_varying_diagonal(b))
    return tabulate(a.rows(), a.cols(), [&](int i, int j) { return sparse_product(a(i, j), b(j, j)); });
  if (const auto product = product_with_sparse_data(a, b)) return *product;
  if (b.is_constant() && !a.is_constant()) {
    if (const auto product = product_with_sparse_data(transposed(b), transposed(a)))
      return transposed(*product);
  }
  if (b.cols() == 1 && a.rows() == a.cols() && is_lower_triangular(a)) {
    return {a.rows(), 1,
            call(std::make_unique<TriangularProduct>(a.rows()), pack_lower(a, b.reals()), a.rows())};
  }
  return block_product(a, b);
}

RealMatrix times_own_transpose(const RealMatrix& a) {
  const RealMatrix turned = transposed(a);
  if (suits_formula(a, turned)) return mirrored(a * turned);
  const std::vector<Real> packed =
      call(std::make_unique<OwnTransposeProduct>(a.rows(), a.cols()), a.reals(), triangle_size(a.rows()));
  return unpack_symmetric(a.rows(), packed);
}

}  // namespace stanc
