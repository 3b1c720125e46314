// One Stan CSV file or a chain that is held, a row at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/chain_place.hpp"
#include "io/file.hpp"

namespace stanc {

/// Only whole lines count. Throws FileError for a file that is missing or malformed.
class StanCsvReader {
 public:
  using Settings = std::map<std::string, std::string>;

  /// Reads the head. It takes the file to end after `bytes`.
  explicit StanCsvReader(const ChainPlace& place, std::uint64_t bytes = UINT64_MAX);

  /// Empty if the file ends before its line of names does.
  const std::vector<std::string>& columns() const { return held_ ? held_->columns : columns_; }
  /// As Chain::settings, from the comments read so far.
  const Settings& settings() const { return held_ ? held_->chain.settings : settings_; }

  /// Sets the columns that read_draw() gives, which must be distinct, and their order.
  void choose(std::span<const std::size_t> columns);
  /// Appends the next draw to `values`, and any warmup rows before it to `warmup` if that is not null. False
  /// at the end of the file.
  bool read_draw(std::vector<double>& values, std::vector<double>* warmup = nullptr);
  /// Appends the first `count` values of the draw just read from a file, chosen or not.
  void add_leading_values(std::size_t count, std::vector<double>& values) const;

  /// How many draws the head promises; 0 if it does not say.
  std::size_t promised_draws() const { return promised_draws_; }
  std::size_t draws_read() const { return draws_read_; }
  /// At the end: whether that came within a row.
  bool ends_within_row() const { return !buffer_.empty() && buffer_[0] != '#'; }

 private:
  /// The next line that is neither empty nor a comment, without its ending. It is valid until the next call.
  std::optional<std::string_view> next_row();
  bool refill();
  bool copy_draw(std::vector<double>& values, std::vector<double>* warmup);
  void parse(std::string_view row, std::vector<double>& values) const;
  /// Returns the cell's end.
  const char* parse_cell(const char* cell, const char* end, double& value) const;
  [[noreturn]] void fail(std::string_view problem) const;

  /// One of these two is set.
  std::shared_ptr<const HeldChain> held_;
  std::optional<File> file_;
  std::uint64_t bytes_left_;
  std::string buffer_;
  std::string_view last_draw_;
  std::size_t line_start_ = 0;
  std::size_t searched_ = 0;
  std::size_t line_number_ = 0;

  Settings settings_;
  std::vector<std::string> columns_;
  /// A column of the file and its place in a draw, in the file's order.
  std::vector<std::pair<std::size_t, std::size_t>> chosen_;
  /// Saved warmup, or the mean that variational inference puts first.
  std::size_t rows_before_draws_ = 0;
  std::size_t promised_draws_ = 0;
  std::size_t draws_read_ = 0;
};

}  // namespace stanc
