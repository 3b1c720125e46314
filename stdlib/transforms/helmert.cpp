#include "transforms/helmert.hpp"

#include <cmath>

#include <fmt/core.h>

#include "graph/block.hpp"
#include "graph/multilinear.hpp"
#include "graph/recording.hpp"

namespace stanc {
namespace {

/// Beyond this length the running sum is too long a chain of scalar nodes.
constexpr int kLongestFormula = 8;

/// Basis vector k, counting from 1, is (1, ..., 1, -k, 0, ..., 0) / sqrt(k (k + 1)).
class Helmert final : public CopyableBlock<Helmert>, public Multilinear {
 public:
  Helmert(int rows, int size) : rows_(rows), size_(size) {
    for (double k = 1; k <= size; ++k) scales_.push_back(1 / std::sqrt(k * (k + 1)));
  }

  std::string name() const override { return fmt::format("sum to zero {}x{}", rows_, size_ + 1); }
  bool mergeable() const override { return true; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    expand(inputs.data(), outputs.data());
  }
  void reverse(Doubles, Doubles, Doubles adjoints, MutableDoubles result) override {
    reduce(adjoints.data(), result.data());
  }
  std::vector<Real> pullback(Reals, Reals, Reals adjoints) const override {
    std::vector<Real> result(Shape{rows_, size_}.count());
    reduce(adjoints.data(), result.data());
    return result;
  }
  std::vector<Real> written_out(Reals inputs) const override {
    std::vector<Real> result(Shape{rows_, size_ + 1}.count());
    expand(inputs.data(), result.data());
    return result;
  }

  template <class Scalar>
  void expand(const Scalar* y, Scalar* x) const {
    for (int row = 0; row < rows_; ++row, y += size_, x += size_ + 1) {
      Scalar later = 0.0;
      for (int k = size_; k > 0; --k) {
        x[k] = later - k * scales_[k - 1] * y[k - 1];
        later += scales_[k - 1] * y[k - 1];
      }
      x[0] = later;
    }
  }

  template <class Scalar>
  void reduce(const Scalar* x, Scalar* y) const {
    for (int row = 0; row < rows_; ++row, y += size_, x += size_ + 1) {
      Scalar earlier = x[0];
      for (int k = 1; k <= size_; ++k) {
        y[k - 1] = scales_[k - 1] * (earlier - static_cast<double>(k) * x[k]);
        earlier += x[k];
      }
    }
  }

 private:
  int rows_;
  int size_;
  std::vector<double> scales_;
};

}  // namespace

RealMatrix expand_rows_to_zero_sum(const RealMatrix& free) {
  auto basis = std::make_unique<Helmert>(free.rows(), free.cols());
  std::vector<Real> x(Shape{free.rows(), free.cols() + 1}.count());
  if (free.cols() > kLongestFormula) {
    x = call(std::move(basis), free.reals(), x.size());
  } else {
    basis->expand(free.reals().data(), x.data());
  }
  note_isometry(free.reals(), x);
  return {free.rows(), free.cols() + 1, x};
}

RealMatrix reduce_rows_from_zero_sum(const RealMatrix& x) {
  return {x.rows(), x.cols() - 1, Helmert(x.rows(), x.cols() - 1).pullback({}, {}, x.reals())};
}

}  // namespace stanc
