// The symmetric eigenproblem on doubles: Householder reduction, then implicit QR steps with Wilkinson's shift
// (Golub and Van Loan, Matrix Computations, section 8.3).
#pragma once

#include <cstddef>
#include <vector>

#include "algebra/wide_pack.hpp"

namespace stanc {

class SymmetricSolver {
 public:
  explicit SymmetricSolver(int size);

  /// From a finite lower triangle, packed by columns, to ascending eigenvalues and an eigenvector in each
  /// row. False if the iteration does not converge.
  bool solve(const double* packed, double* values, double* vectors);

 private:
  using Rows = std::vector<simd::WidePack>;
  struct Rotation {
    double cosine, sine;
  };
  struct Sweep {
    int first_row, last_row;
  };

  simd::WidePack* row(int i) { return matrix_.data() + static_cast<std::size_t>(i) * width_; }
  void load(const double* packed, double scale);
  void tridiagonalise();
  void accumulate_reflections();
  bool diagonalise();
  void chase_bulge(int first, int last);
  void combine_rows(const simd::WidePack* weights, int first);
  void apply_rotations();
  void for_each_strip(double multiplications_per_pack, const auto& visit);

  int size_;
  /// Packs in a row, which is padded with zeros.
  int width_;
  /// Row k ends as the vector v of reflection k, which is I - weights_[k] v v'.
  Rows matrix_;
  std::vector<double> weights_;
  /// Strips of a few packs, each with all its rows, which stay in the cache as they are reflected and turned.
  Rows vectors_;
  Rows work_;
  std::vector<double> diagonal_;
  /// Element k joins rows k and k + 1.
  std::vector<double> couplings_;
  /// Not yet applied to the vectors. Each sweep turns successive pairs of rows.
  std::vector<Rotation> rotations_;
  std::vector<Sweep> sweeps_;
};

}  // namespace stanc
