// Transposes tables that do not fit in memory, through a temporary file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "io/file.hpp"

namespace stanc {

/// Takes blocks of whole rows and gives ranges of whole columns. Each block lies in the file column after
/// column, so every value is written once and read once.
class ColumnStore {
 public:
  /// All tables have `width` columns. There is no file until the first rows come.
  ColumnStore(std::size_t tables, std::size_t width) : width_(width), blocks_(tables) {}

  bool empty() const { return size_ == 0; }
  /// Threads may add to different tables at the same time.
  void add_rows(std::size_t table, std::span<const double> values);
  /// Sets `values` to the columns from `first` on, row after row.
  void read_columns(std::size_t table, std::size_t first, std::size_t count,
                    std::vector<double>& values) const;

 private:
  struct Block {
    std::uint64_t offset;
    std::size_t rows;
  };

  std::uint64_t allocate(std::size_t bytes);

  std::size_t width_;
  std::vector<std::vector<Block>> blocks_;
  std::mutex mutex_;
  std::optional<File> file_;
  std::uint64_t size_ = 0;
};

}  // namespace stanc
