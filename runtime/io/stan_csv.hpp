// Stan CSV: comments that start with '#', a line of column names, and a row of numbers for each draw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/chain_place.hpp"
#include "io/draws.hpp"
#include "io/file.hpp"
#include "io/whole_writes.hpp"

namespace stanc {

class ColumnStore;
class StanCsvReader;

/// Streams to disk in whole lines. If writing fails, it throws FileError then and from then on, and the file
/// keeps the whole lines that were written. A chain that is held gets the settings and the numbers instead.
class StanCsvWriter {
 public:
  static constexpr int kDefaultDigits = 8;
  static constexpr std::string_view kLanguageVersion =
      "stan_version_major = 2\nstan_version_minor = 39\nstan_version_patch = 0";

  /// Creates or empties the file. Numbers get `digits` significant digits, but whole numbers that fit an int
  /// are always exact.
  explicit StanCsvWriter(const ChainPlace& place, int digits = kDefaultDigits);
  /// Continues a file from an earlier save(), dropping what follows that.
  static StanCsvWriter resume(const std::string& path, std::uint64_t size, int digits = kDefaultDigits);

  /// Each line of `text` gets a leading "# ".
  void comment(std::string_view text);
  /// The settings that open a file.
  void language_version() { comment(kLanguageVersion); }
  /// "# key = value"
  void setting(std::string_view key, std::string_view value);
  /// "# 1.4, 0.7"
  void comment(std::span<const double> values);
  /// The line of names. This and row() take two parts, so that callers need not join them.
  void header(std::span<const std::string> leading, std::span<const std::string> rest = {});
  void row(std::span<const double> leading, std::span<const double> rest = {});

  void flush();
  /// Waits until all lines so far are on the disk itself, and returns their size.
  std::uint64_t save();
  /// As File::lock().
  bool lock() { return held_ || file_->lock(); }
  /// Must be called, or the last rows are lost.
  void close();

 private:
  StanCsvWriter(const ChainPlace& place, const char* mode, std::uint64_t size, int digits);

  void drop_partial_line();

  /// One of these two is set.
  std::shared_ptr<HeldChain> held_;
  std::optional<File> file_;
  std::size_t rows_before_draws_ = 0;
  std::unique_ptr<WaitingLines> pending_;
  std::uint64_t flushed_;
  int digits_;
  /// Empty until writing fails.
  std::string failure_;
};

/// The Stan CSV files of one fit, a chain each. It reads a choice of columns at a time, so that a fit need
/// not fit in memory. Throws FileError for a file that is missing, malformed or from another model.
class FitFiles {
 public:
  /// Each path is a file, or a folder that stands for its chain-N.csv files.
  explicit FitFiles(std::span<const std::string> paths, int threads = 1);
  /// Either all are held, or none.
  static FitFiles at(std::span<const ChainPlace> places, int threads = 1);

  /// If set, it hears of each file that has been read, from any thread.
  std::function<void(const std::string& path)> on_read;

  const std::vector<std::string>& paths() const { return paths_; }
  const std::vector<std::string>& columns() const { return columns_; }
  bool is_held() const { return !held_.empty(); }
  /// For the chain at this position in paths().
  StanCsvReader reader(std::size_t index) const;
  /// The size of all files together.
  std::uint64_t bytes() const;

  /// The chosen columns, which must be distinct, in the order given. Warmup rows are kept only on request.
  Draws read(std::span<const std::size_t> columns, bool with_warmup = false);
  Draws read_all();
  /// Gives the chosen columns in order, at most `slab_bytes` at a time but at least one. It reads the files
  /// once, and passes what exceeds one slab through a temporary file.
  void read_in_slabs(std::span<const std::size_t> columns, std::size_t slab_bytes,
                     const std::function<void(const Draws& slab)>& visit);

  /// What the user should know of the files read so far, for example that one is truncated.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Request {
    std::span<const std::size_t> columns;
    bool with_warmup = false;
    /// Whenever a file has given so many, they move to `overflow`.
    std::size_t rows_in_memory = SIZE_MAX;
    ColumnStore* overflow = nullptr;
  };
  struct ChainFile;

  FitFiles() = default;

  ChainFile read_file(std::size_t index, const Request& request) const;
  /// Those that have draws.
  std::vector<ChainFile> read_files(const Request& request);
  void warn(std::string message);

  std::vector<std::string> paths_;
  std::vector<std::shared_ptr<HeldChain>> held_;
  std::vector<std::string> columns_;
  std::vector<std::string> warnings_;
  int threads_ = 1;
  /// The sampler's own columns are kept from each pass through wide files, which saves diagnostics another.
  std::size_t leading_count_ = 0;
  std::vector<Chain> leading_;
};

}  // namespace stanc
