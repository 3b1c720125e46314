// Discrete Fourier transforms.
#include <algorithm>
#include <complex>

#include <fmt/core.h>
#include <unsupported/Eigen/FFT>

#include "algebra/algebra.hpp"
#include "algebra/real_matrix.hpp"
#include "graph/block.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// The transform of each row, with the given sign in the exponent, times a scale. Its adjoint has the other
/// sign.
class Fourier final : public CopyableBlock<Fourier> {
 public:
  Fourier(int length, bool positive, double scale) : length_(length), positive_(positive), scale_(scale) {
    plan_.SetFlag(Eigen::FFT<double>::Unscaled);
  }

  std::string name() const override {
    return fmt::format("fft {}{} times {}", positive_ ? '+' : '-', length_, scale_);
  }
  bool mergeable() const override { return true; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    transform(inputs, outputs, positive_);
  }
  void reverse(Doubles, Doubles, Doubles adjoints, MutableDoubles result) override {
    transform(adjoints, result, !positive_);
  }
  std::vector<Real> pullback(Reals, Reals, Reals adjoints) const override {
    return call(std::make_unique<Fourier>(length_, !positive_, scale_), adjoints, adjoints.size());
  }

 private:
  void transform(Doubles source, MutableDoubles target, bool positive) {
    const auto* in = reinterpret_cast<const std::complex<double>*>(source.data());
    auto* out = reinterpret_cast<std::complex<double>*>(target.data());
    for (std::size_t start = 0; start < source.size() / 2; start += length_) {
      positive ? plan_.inv(out + start, in + start, length_) : plan_.fwd(out + start, in + start, length_);
    }
    for (double& part : target) part *= scale_;
  }

  int length_;
  bool positive_;
  double scale_;
  Eigen::FFT<double> plan_;
};

ComplexMatrix transform_rows(const ComplexMatrix& a, bool inverse) {
  const int length = a.real.cols();
  if (length <= 1 || a.real.rows() == 0) return a;
  const std::vector<Real> parts = a.interleaved();
  return ComplexMatrix::of(
      a.real.rows(), length,
      call(std::make_unique<Fourier>(length, inverse, inverse ? 1.0 / length : 1.0), parts, parts.size()));
}

/// A vector is a single column, whose rows are their own transforms.
template <bool Inverse>
Value transform(const Call& call) {
  const ComplexMatrix by_rows = transform_rows(ComplexMatrix::of(call[0]), Inverse);
  return transposed(transform_rows(transposed(by_rows), Inverse)).as(call.result_type.kind);
}

}  // namespace

void add_fourier_transforms(Registry& registry) {
  registry.add("fft", "complex_vector => complex_vector", transform<false>);
  registry.add("inv_fft", "complex_vector => complex_vector", transform<true>);
  registry.add("fft2", "complex_matrix => complex_matrix", transform<false>);
  registry.add("inv_fft2", "complex_matrix => complex_matrix", transform<true>);
}

}  // namespace stanc
