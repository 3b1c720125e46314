#include "tape/dense.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "graph/ordered_sums.hpp"
#include "graph/packs.hpp"

namespace stanc {
namespace {

using packs::kWidth;
using packs::Pack;

/// Some rows of the matrix, within their extent.
struct Panel {
  const double* values;
  std::size_t stride;
  std::size_t columns;
};

template <std::size_t kRows>
void multiply_panel(const Panel& panel, const double* x, double* y) {
  // Few rows need several sums each, or every addition would wait for the last.
  constexpr std::size_t kChains = kRows < 4 ? 4 : 1;
  std::array<std::array<Pack, kRows>, kChains> sums = {};
  const auto add = [&](std::size_t chain, std::size_t k, Pack factor) {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kRows; ++row)
      sums[chain][row] += packs::load(panel.values + row * panel.stride + k) * factor;
  };
  std::size_t k = 0;
  while (k + kChains * kWidth <= panel.columns) {
#pragma GCC unroll 4
    for (std::size_t chain = 0; chain < kChains; ++chain, k += kWidth) add(chain, k, packs::load(x + k));
  }
  for (; k < panel.columns; k += kWidth) add(0, k, packs::load_some(x + k, panel.columns - k, 0));
#pragma GCC unroll 8
  for (std::size_t row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (std::size_t chain = 1; chain < kChains; ++chain) sums[0][row] += sums[chain][row];
    y[row] = packs::total(sums[0][row]);
  }
}

template <std::size_t kRows>
void add_transposed_panel(const Panel& panel, const double* y, double* x) {
  std::array<Pack, kRows> weights;
#pragma GCC unroll 8
  for (std::size_t row = 0; row < kRows; ++row) weights[row] = packs::broadcast(y[row]);
  const auto combination = [&, values = panel.values, stride = panel.stride](std::size_t k) {
    Pack sum = packs::load(values + k) * weights[0];
#pragma GCC unroll 8
    for (std::size_t row = 1; row < kRows; ++row)
      sum += packs::load(values + row * stride + k) * weights[row];
    return sum;
  };
  const std::size_t columns = panel.columns;
  std::size_t k = 0;
  for (; k + kWidth <= columns; k += kWidth) packs::store(x + k, packs::load(x + k) + combination(k));
  if (k < columns)
    packs::store_some(x + k, packs::load_some(x + k, columns - k, 0) + combination(k), columns - k);
}

/// Calls work.operator()<kRows>(row) for panels of 8, 4, 2 and 1 that cover up to 8 rows.
void for_each_panel(std::uint32_t row, std::uint32_t end, const auto& work) {
  const auto take = [&]<std::size_t kRows>() {
    if (end - row < kRows) return;
    work.template operator()<kRows>(row);
    row += kRows;
  };
  static_assert(DenseMatrix::kRowsTogether == 8);
  take.template operator()<8>();
  take.template operator()<4>();
  take.template operator()<2>();
  take.template operator()<1>();
}

/// Whole vectors. Rows that were a multiple of 4 KB apart would compete for the same sets of the cache.
std::size_t padded(std::size_t columns) {
  constexpr std::size_t kPage = 4096 / sizeof(double);
  const std::size_t stride = (columns + kWidth - 1) / kWidth * kWidth;
  return stride % (kPage / 2) == 0 ? stride + kPage / DenseMatrix::kRowsTogether : stride;
}

/// How far past the last row a vector may be read.
std::size_t overhang(std::size_t stride) { return stride % kWidth == 0 ? 0 : kWidth; }

bool all_finite(const double* x, std::size_t count) {
  packs::Mask is_finite = !packs::Mask{};
  for (std::size_t k = 0; k < count; k += kWidth)
    is_finite &= packs::abs(packs::load_some(x + k, count - k, 0)) < INFINITY;
  return packs::all(is_finite);
}

}  // namespace

DenseMatrix::DenseMatrix(std::uint32_t rows, std::uint32_t columns, bool keeps_order,
                         const std::function<void(std::uint32_t, double*)>& write_row)
    : columns_(columns),
      keeps_order_(keeps_order),
      stride_(keeps_order ? columns : padded(columns)),
      values_(rows * stride_ + overhang(stride_)) {
  for (std::uint32_t row = 0; row < rows; ++row) write_row(row, &values_[row * stride_]);
  std::size_t within = 0;
  for (std::uint32_t row = 0; row < rows; row += kRowsTogether) {
    extents_.push_back(extent_of(row, std::min(rows, row + kRowsTogether)));
    within += extents_.back().end - extents_.back().first;
  }
  if (4 * within > 3 * extents_.size() * columns) extents_.clear();
}

DenseMatrix::Extent DenseMatrix::extent_of(std::uint32_t first, std::uint32_t end) const {
  const auto is_zero = [&](std::uint32_t column) {
    for (std::uint32_t row = first; row < end; ++row) {
      if (row_at(row)[column] != 0) return false;
    }
    return true;
  };
  Extent extent{0, columns_};
  while (extent.end > 0 && is_zero(extent.end - 1)) --extent.end;
  while (extent.first < extent.end && is_zero(extent.first)) ++extent.first;
  extent.first -= extent.first % kWidth;
  return extent;
}

void DenseMatrix::multiply(std::uint32_t first, std::uint32_t end, const double* x, double* y) const {
  if (keeps_order_) return multiply_in_order(row_at(first), end - first, columns_, x, y + first);
  // Zero times NaN must still reject the point.
  const bool skips_zeros = !extents_.empty() && all_finite(x, columns_);
  for (std::uint32_t start = first; start < end; start += kRowsTogether) {
    const Extent extent = skips_zeros ? extents_[start / kRowsTogether] : Extent{0, columns_};
    for_each_panel(start, std::min(end, start + kRowsTogether), [&]<std::size_t kRows>(std::uint32_t row) {
      multiply_panel<kRows>({row_at(row) + extent.first, stride_, extent.end - extent.first},
                            x + extent.first, y + row);
    });
  }
}

// From the last rows to the first, since those that multiply() read last are still in the cache.
void DenseMatrix::add_transposed_product(std::uint32_t first, std::uint32_t end, const double* y,
                                         double* x) const {
  while (end > first) {
    const std::uint32_t start = (end - 1) / kRowsTogether * kRowsTogether;
    const Extent extent = extents_.empty() ? Extent{0, columns_} : extents_[start / kRowsTogether];
    for_each_panel(start, end, [&]<std::size_t kRows>(std::uint32_t row) {
      add_transposed_panel<kRows>({row_at(row) + extent.first, stride_, extent.end - extent.first}, y + row,
                                  x + extent.first);
    });
    end = start;
  }
}

void DenseMatrix::keep_rows(std::uint32_t first, std::uint32_t end) {
  values_ = decltype(values_)(row_at(first), row_at(end) + overhang(stride_));
  first_kept_row_ = first;
}

}  // namespace stanc
