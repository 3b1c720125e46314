#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace stanc {

/// The R of a QR factorisation. It takes any number of rows, and holds few more than it has columns.
class Triangle {
 public:
  explicit Triangle(std::size_t width);

  void expect_rows(std::size_t count);
  void prefetch_next_row() const;
  /// A row of zeros for the caller to fill.
  double* add_row();
  /// Makes the rows so far upper triangular, and no more than the columns.
  void compress();

  std::size_t rows() const { return entries_.size() / stride_; }
  std::span<const double> row(std::size_t index) const { return {&entries_[index * stride_], width_}; }

 private:
  std::size_t width_;
  /// Rows are padded with zeros to whole packs.
  std::size_t stride_;
  std::size_t reduced_ = 0;
  std::vector<double> entries_;
};

}  // namespace stanc
