#include "io/column_store.hpp"

#include <algorithm>

namespace stanc {
namespace {

/// As many columns as stay in the cache while they are transposed.
std::size_t columns_at_a_time(std::size_t rows) {
  constexpr std::size_t kCachedValues = 1 << 16;
  return std::max<std::size_t>(1, kCachedValues / rows);
}

}  // namespace

std::uint64_t ColumnStore::allocate(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!file_) file_ = File::temporary();
  size_ += bytes;
  return size_ - bytes;
}

void ColumnStore::add_rows(std::size_t table, std::span<const double> values) {
  if (values.empty()) return;
  const auto [offset, rows] =
      blocks_[table].emplace_back(Block{allocate(values.size_bytes()), values.size() / width_});
  std::vector<double> columns;
  for (std::size_t done = 0; done < width_; done += columns_at_a_time(rows)) {
    const std::size_t count = std::min(columns_at_a_time(rows), width_ - done);
    columns.resize(count * rows);
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t k = 0; k < count; ++k) columns[k * rows + row] = values[row * width_ + done + k];
    }
    file_->write_at(offset + done * rows * sizeof(double), std::as_bytes(std::span(columns)));
  }
}

void ColumnStore::read_columns(std::size_t table, std::size_t first, std::size_t count,
                               std::vector<double>& values) const {
  std::size_t all_rows = 0;
  for (const Block& block : blocks_[table]) all_rows += block.rows;
  values.resize(all_rows * count);
  std::vector<double> columns;
  double* out = values.data();
  for (const auto& [offset, rows] : blocks_[table]) {
    for (std::size_t done = 0; done < count; done += columns_at_a_time(rows)) {
      const std::size_t part = std::min(columns_at_a_time(rows), count - done);
      columns.resize(part * rows);
      file_->read_at(offset + (first + done) * rows * sizeof(double),
                     std::as_writable_bytes(std::span(columns)));
      for (std::size_t row = 0; row < rows; ++row) {
        for (std::size_t k = 0; k < part; ++k) out[row * count + done + k] = columns[k * rows + row];
      }
    }
    out += rows * count;
  }
}

}  // namespace stanc
