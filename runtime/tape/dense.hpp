// A constant matrix, laid out for its products with vectors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include <boost/align/aligned_allocator.hpp>

namespace stanc {

class DenseMatrix {
 public:
  /// Products take this many rows at once, and each range of rows must begin at a multiple of it.
  static constexpr std::uint32_t kRowsTogether = 8;

  /// With `keeps_order`, multiply() sums each row from left to right.
  DenseMatrix(std::uint32_t rows, std::uint32_t columns, bool keeps_order,
              const std::function<void(std::uint32_t row, double* to)>& write_row);

  /// y = A x, in the rows from `first` to just before `end`.
  void multiply(std::uint32_t first, std::uint32_t end, const double* x, double* y) const;
  /// x += Aᵀ y, over those rows.
  void add_transposed_product(std::uint32_t first, std::uint32_t end, const double* y, double* x) const;

  /// Frees all others.
  void keep_rows(std::uint32_t first, std::uint32_t end);
  std::size_t stored_count() const { return values_.size(); }

 private:
  /// The columns outside which some rows are all zero, as those of a triangle or a band are.
  struct Extent {
    std::uint32_t first, end;
  };

  const double* row_at(std::uint32_t row) const { return values_.data() + (row - first_kept_row_) * stride_; }
  Extent extent_of(std::uint32_t first, std::uint32_t end) const;

  std::uint32_t columns_;
  bool keeps_order_;
  std::size_t stride_;
  std::uint32_t first_kept_row_ = 0;
  /// Row by row. Whole vectors can be read from any of them.
  std::vector<double, boost::alignment::aligned_allocator<double, 64>> values_;
  /// One for each kRowsTogether, or none if no rows have zeros to skip.
  std::vector<Extent> extents_;
};

}  // namespace stanc
