// The nonzero elements of a constant matrix, row by row.
#pragma once

#include <cstddef>
#include <vector>

#include "algebra/real_matrix.hpp"

namespace stanc {

/// Whether it is constant, with so many zeros that products gain by skipping them.
bool is_sparse_data(const RealMatrix& a);

class SparseRows {
 public:
  explicit SparseRows(const RealMatrix& a);

  int rows() const { return static_cast<int>(ends_.size()); }
  std::size_t nonzero_count() const { return values_.size(); }

  /// result = this * right, where both have `cols` columns, at least two.
  /// The rows of `right` lie `step` apart.
  void multiply(const double* right, std::ptrdiff_t step, int cols, double* result) const;

 private:
  template <int kPacks, class Last>
  void multiply_panel(const double* right, std::ptrdiff_t step, int count, double* result,
                      std::ptrdiff_t cols) const;
  template <int kPacks>
  void multiply_packs(const double* right, std::ptrdiff_t step, int count, double* result,
                      std::ptrdiff_t cols) const;

  std::vector<double> values_;
  std::vector<int> columns_;
  std::vector<std::size_t> ends_;
};

}  // namespace stanc
