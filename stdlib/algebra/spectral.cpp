// The adjoint of a complex z is the derivative in its real part plus i times that in its imaginary part.
// A* is the conjugate transpose of A.
#include "algebra/spectral.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <limits>

#include <Eigen/LU>
#include <fmt/core.h>

#include "algebra/spectral_solvers.hpp"
#include "graph/block.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using Dense = Eigen::MatrixXcd;
using Number = std::complex<double>;
using Eigen::Index;

// Named functions rather than expressions, so that Eigen has one product to compile.
Dense times(const Dense& a, const Dense& b) { return a * b; }
Dense star(const Dense& a) { return a.adjoint(); }
Dense plus(const Dense& a, const Dense& b) { return a + b; }
Dense minus(const Dense& a, const Dense& b) { return a - b; }

/// A factor that is not used has a zero adjoint, and must add nothing even where it is ill defined.
Number ratio(Number adjoint, Number gap) { return adjoint == 0.0 ? 0.0 : adjoint / gap; }

Dense divide_columns(Dense a, const Dense& divisors) {
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) a(i, j) = ratio(a(i, j), divisors(j));
  }
  return a;
}

Index largest_row(const Dense& vectors, Index column) {
  Index largest = 0;
  for (Index i = 1; i < vectors.rows(); ++i) {
    if (std::norm(vectors(i, column)) > std::norm(vectors(largest, column))) largest = i;
  }
  return largest;
}

/// Turns each vector so that its largest element is positive, and the other factors to match. The real
/// vectors of a real matrix keep their sign.
void fix_phases(Decomposition which, bool is_real, SpectralFactors& factors) {
  for (Index j = 0; j < factors[0].cols(); ++j) {
    const Number pivot = factors[0](largest_row(factors[0], j), j);
    if (is_real && which != Decomposition::Schur && factors[0].col(j).imag().isZero(0)) continue;
    const Number turn = std::conj(pivot) / std::abs(pivot);
    factors[0].col(j) *= turn;
    if (which == Decomposition::SingularValues) factors[2].col(j) *= turn;
    if (which != Decomposition::Schur) continue;
    factors[1].col(j) *= turn;
    factors[1].row(j) *= std::conj(turn);
  }
}

/// The adjoint of fix_phases(), which leaves adjoints that do not depend on the phases.
void pull_back_phases(Decomposition which, const SpectralFactors& factors, SpectralFactors& adjoints) {
  for (Index j = 0; j < factors[0].cols(); ++j) {
    const auto along_column = [&](int k) { return factors[k].col(j).dot(adjoints[k].col(j)).imag(); };
    double slope = along_column(0);
    if (which == Decomposition::SingularValues) slope += along_column(2);
    if (which == Decomposition::Schur)
      slope += along_column(1) - factors[1].row(j).dot(adjoints[1].row(j)).imag();
    const Index row = largest_row(factors[0], j);
    adjoints[0](row, j) -= Number(0, slope / factors[0](row, j).real());
  }
}

Dense eigen_adjoint(const SpectralFactors& factors, const SpectralFactors& adjoints) {
  const Dense& v = factors[0];
  const Dense& values = factors[1];
  const Dense overlaps = times(star(v), v);
  Dense inner = times(star(v), adjoints[0]);
  for (Index j = 0; j < v.cols(); ++j) {
    const double stretch = inner(j, j).real();
    for (Index i = 0; i < v.rows(); ++i) {
      inner(i, j) = i == j ? adjoints[1](j)
                           : ratio(inner(i, j) - overlaps(i, j) * stretch, std::conj(values(j) - values(i)));
    }
  }
  return times(star(v).inverse(), times(inner, star(v)));
}

/// dU = U W for a skew-Hermitian W, which is found from keeping dT = U* dA U - W T + T W upper triangular.
Dense schur_adjoint(const SpectralFactors& factors, const SpectralFactors& adjoints) {
  const Dense& u = factors[0];
  const Dense t_star = star(factors[1]);
  const Dense turn =
      plus(times(star(u), adjoints[0]), minus(times(t_star, adjoints[1]), times(adjoints[1], t_star)));
  Dense inner = adjoints[1];
  const Index size = u.rows();
  for (Index i = 1; i < size; ++i) {
    for (Index j = i - 1; j >= 0; --j) {
      Number rest = turn(i, j) - std::conj(turn(j, i));
      for (Index k = j + 1; k < i; ++k) rest += t_star(i, k) * inner(k, j) - inner(i, k) * t_star(k, j);
      inner(i, j) = ratio(rest, t_star(j, j) - t_star(i, i));
    }
  }
  return times(u, times(inner, star(u)));
}

Dense singular_adjoint(const SpectralFactors& factors, const SpectralFactors& adjoints) {
  const Dense& u = factors[0];
  const Dense& s = factors[1];
  const Dense& v = factors[2];
  const Dense left = times(star(u), adjoints[0]);
  const Dense right = times(star(v), adjoints[2]);
  Dense inner = left;
  for (Index j = 0; j < s.size(); ++j) {
    for (Index i = 0; i < s.size(); ++i) {
      const Number turn =
          (left(i, j) - std::conj(left(j, i))) * s(j) + s(i) * (right(i, j) - std::conj(right(j, i)));
      inner(i, j) = i == j ? adjoints[1](j).real() + ratio({0, left(j, j).imag()}, s(j))
                           : ratio(turn, s(j) * s(j) - s(i) * s(i));
    }
  }
  const Dense beyond_u = divide_columns(minus(adjoints[0], times(u, left)), s);
  const Dense beyond_v = divide_columns(minus(adjoints[2], times(v, right)), s);
  return plus(times(plus(times(u, inner), beyond_u), star(v)), times(u, star(beyond_v)));
}

SpectralFactors pseudo_inverse(const Dense& a) {
  SpectralFactors svd = real_singular_system(a.real());
  if (svd.empty()) return {};
  const double negligible = svd[1](0).real() * std::numeric_limits<double>::epsilon() *
                            static_cast<double>(std::max(a.rows(), a.cols()));
  for (Index j = 0; j < svd[1].size(); ++j) {
    const double value = svd[1](j).real();
    svd[2].col(j) *= Number(value > negligible ? 1 / value : 0);
  }
  return {times(svd[2], star(svd[0]))};
}

/// Golub and Pereyra's derivative at constant rank. The order of the products suits a tall matrix.
Dense pseudo_inverse_adjoint(const Dense& a, const Dense& p, const Dense& adjoint) {
  const Dense left = times(star(adjoint), times(p, star(p)));
  const Dense right = times(star(p), times(p, star(adjoint)));
  return minus(plus(minus(left, times(a, times(p, left))), minus(right, times(right, times(p, a)))),
               times(star(p), times(adjoint, star(p))));
}

std::vector<std::array<int, 2>> factor_sizes(Decomposition which, int rows, int cols) {
  const int rank = std::min(rows, cols);
  if (which == Decomposition::SingularValues) return {{rows, rank}, {rank, 1}, {cols, rank}};
  if (which == Decomposition::PseudoInverse) return {{cols, rows}};
  return {{rows, rows}, {rows, which == Decomposition::Schur ? rows : 1}};
}

Dense read_matrix(const double*& parts, Index rows, Index cols) {
  Dense result(rows, cols);
  for (Index k = 0; k < result.size(); ++k, parts += 2) result(k / cols, k % cols) = {parts[0], parts[1]};
  return result;
}

void write_matrix(const Dense& a, double*& parts) {
  for (Index k = 0; k < a.size(); ++k) {
    *parts++ = a(k / a.cols(), k % a.cols()).real();
    *parts++ = a(k / a.cols(), k % a.cols()).imag();
  }
}

class Spectral final : public CopyableBlock<Spectral> {
 public:
  Spectral(Decomposition which, int rows, int cols, bool is_real)
      : which_(which), rows_(rows), cols_(cols), is_real_(is_real) {}

  std::string name() const override {
    constexpr std::array kNames{"eigensystem", "Hermitian eigensystem", "Schur form", "svd",
                                "pseudo-inverse"};
    return fmt::format("{}{} {}x{}", is_real_ ? "" : "complex ", kNames[static_cast<int>(which_)], rows_,
                       cols_);
  }
  bool mergeable() const override { return true; }
  double cost() const override { return (20.0 * std::min(rows_, cols_) + 250) * rows_ * cols_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    const double* in = inputs.data();
    a_ = read_matrix(in, rows_, cols_);
    // Eigen's Schur iteration reads out of bounds once a square overflows.
    const bool finite = std::ranges::all_of(inputs, [](double x) { return std::abs(x) < 1e150; });
    factors_ = finite ? solve() : SpectralFactors{};
    if (factors_.empty()) {
      std::ranges::fill(outputs, kNaN);
      return;
    }
    if (which_ != Decomposition::PseudoInverse) fix_phases(which_, is_real_, factors_);
    double* out = outputs.data();
    for (const Dense& factor : factors_) write_matrix(factor, out);
  }

  void reverse(Doubles, Doubles, Doubles output_adjoints, MutableDoubles result) override {
    if (factors_.empty()) {
      std::ranges::fill(result, kNaN);
      return;
    }
    SpectralFactors adjoints;
    const double* in = output_adjoints.data();
    for (const Dense& factor : factors_) adjoints.push_back(read_matrix(in, factor.rows(), factor.cols()));
    double* out = result.data();
    write_matrix(adjoint(adjoints), out);
  }

 private:
  SpectralFactors solve() const {
    switch (which_) {
      case Decomposition::Eigen:
        return is_real_ ? real_eigensystem(a_.real()) : complex_eigensystem(a_);
      case Decomposition::HermitianEigen:
        return hermitian_eigensystem(a_);
      case Decomposition::Schur:
        return schur_form(a_);
      case Decomposition::SingularValues:
        return is_real_ ? real_singular_system(a_.real()) : complex_singular_system(a_);
      default:
        return pseudo_inverse(a_);
    }
  }

  Dense adjoint(SpectralFactors& adjoints) const {
    if (which_ == Decomposition::PseudoInverse) {
      if (rows_ >= cols_) return pseudo_inverse_adjoint(a_, factors_[0], adjoints[0]);
      return star(pseudo_inverse_adjoint(star(a_), star(factors_[0]), star(adjoints[0])));
    }
    pull_back_phases(which_, factors_, adjoints);
    if (which_ == Decomposition::SingularValues) return singular_adjoint(factors_, adjoints);
    return which_ == Decomposition::Schur ? schur_adjoint(factors_, adjoints)
                                          : eigen_adjoint(factors_, adjoints);
  }

  Decomposition which_;
  int rows_;
  int cols_;
  bool is_real_;
  Dense a_;
  SpectralFactors factors_;
};

}  // namespace

std::vector<ComplexMatrix> decompose(Decomposition which, const ComplexMatrix& a, bool is_real) {
  const auto sizes = factor_sizes(which, a.real.rows(), a.real.cols());
  std::size_t count = 0;
  for (const auto& size : sizes) count += 2 * Shape(size).count();
  std::vector<Real> outputs;
  if (count > 0) {
    outputs = call(std::make_unique<Spectral>(which, a.real.rows(), a.real.cols(), is_real), a.interleaved(),
                   count);
  }
  std::vector<ComplexMatrix> factors;
  Reals rest = outputs;
  for (const auto& size : sizes) {
    factors.push_back(ComplexMatrix::of(size[0], size[1], rest));
    rest = rest.subspan(2 * Shape(size).count());
  }
  return factors;
}

}  // namespace stanc
