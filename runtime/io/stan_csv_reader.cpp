#include <algorithm>
#include <charconv>
#include <filesystem>
#include <future>
#include <limits>
#include <numeric>
#include <optional>

#include <fmt/core.h>

#include "io/data_formats.hpp"
#include "io/numbers.hpp"
#include "io/stan_csv.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

using Settings = std::map<std::string, std::string>;

class LineReader {
 public:
  explicit LineReader(const std::string& path) : file_(path, "rb") {}

  /// The next whole line that is not empty, without its ending. It is valid until the next call.
  std::optional<std::string_view> next() {
    while (true) {
      const std::size_t end = buffer_.find('\n', searched_);
      if (end == std::string::npos) {
        if (!refill()) return std::nullopt;
        continue;
      }
      std::string_view line(buffer_.data() + start_, end - start_);
      start_ = searched_ = end + 1;
      if (++number_ == 1) line = without_byte_order_mark(line);
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (!line.empty()) return line;
    }
  }

  std::size_t number() const { return number_; }
  /// After the last line: whether the file ends within a row.
  bool is_cut() const { return !buffer_.empty() && buffer_[0] != '#'; }

 private:
  bool refill() {
    constexpr std::size_t kBlock = 1 << 18;
    buffer_.erase(0, start_);
    start_ = 0;
    searched_ = buffer_.size();
    buffer_.resize(searched_ + kBlock);
    buffer_.resize(searched_ + file_.read(buffer_.data() + searched_, kBlock));
    return buffer_.size() > searched_;
  }

  File file_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t searched_ = 0;
  std::size_t number_ = 0;
};

std::string_view strip(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

void add_setting(std::string_view comment, Settings& settings) {
  if (const std::size_t unit = comment.find("seconds (Sampling)"); unit != std::string_view::npos) {
    settings.emplace("sampling_seconds", strip(comment.substr(0, unit), "# "));
  }
  const std::size_t equals = comment.find('=');
  if (equals == std::string_view::npos) return;
  const std::string_view value = comment.substr(equals + 1);
  settings.emplace(strip(comment.substr(0, equals), "# "),
                   strip(value.substr(0, value.find("(Default)")), " "));
}

/// Reads up to and including the line of names.
std::vector<std::string> read_header(LineReader& lines, const std::string& path, Settings& settings) {
  std::optional<std::string_view> line;
  while ((line = lines.next()) && line->starts_with('#')) add_setting(*line, settings);
  if (!line) throw FileError(path + " has no line of column names; is it a Stan CSV file?");
  std::vector<std::string> names;
  for (std::size_t start = 0; start <= line->size();) {
    const std::size_t end = std::min(line->find(',', start), line->size());
    names.emplace_back(strip(line->substr(start, end - start), "\" "));
    start = end + 1;
  }
  if (parse_number(names[0])) throw FileError(path + " starts with numbers, not with column names");
  return names;
}

/// What a file's settings say of its rows.
struct Layout {
  /// Saved warmup, or the mean that variational inference puts first.
  std::size_t rows_before_draws = 0;
  std::size_t promised_draws = 0;
};

Layout layout_of(const Settings& settings) {
  const auto text = [&](const char* key) { return settings.contains(key) ? settings.at(key) : ""; };
  const auto count = [&](const char* key) {
    const std::string digits = text(key);
    unsigned value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return std::size_t{value};
  };
  if (text("method") == "variational") return {.rows_before_draws = 1};
  const std::size_t thin = std::max<std::size_t>(count("thin"), 1);
  const bool has_warmup =
      (text("save_warmup") == "1" || text("save_warmup") == "true") && text("algorithm") != "fixed_param";
  return {has_warmup ? (count("num_warmup") + thin - 1) / thin : 0, (count("num_samples") + thin - 1) / thin};
}

/// The start of the cell that is `cells` further on, which must exist.
const char* skip_cells(const char* cell, const char* end, std::size_t cells) {
  // That many bytes cannot hold more than that many commas.
  while (cells > 0) {
    const std::size_t length = std::min<std::size_t>(cells, end - cell);
    cells -= count_byte({cell, length}, ',');
    cell += length;
  }
  return cell;
}

/// Picks the chosen cells out of rows.
class RowParser {
 public:
  RowParser(std::span<const std::size_t> columns, std::size_t width) : width_(width) {
    for (std::size_t k = 0; k < columns.size(); ++k) wanted_.emplace_back(columns[k], k);
    std::ranges::sort(wanted_);
  }

  std::size_t width() const { return width_; }
  std::size_t chosen() const { return wanted_.size(); }

  /// Appends the chosen values, or returns what is wrong with the row.
  std::optional<std::string> parse(std::string_view row, std::vector<double>& values) const {
    const std::size_t cells = count_byte(row, ',') + 1;
    if (cells != width_)
      return fmt::format("this row has {} values, but there are {} columns", cells, width_);
    values.resize(values.size() + wanted_.size());
    double* out = values.data() + values.size() - wanted_.size();
    const char* cell = row.data();
    const char* end = cell + row.size();
    std::size_t at = 0;
    for (const auto& [column, slot] : wanted_) {
      cell = skip_cells(cell, end, column - at);
      auto [stop, error] = std::from_chars(cell, end, out[slot]);
      if (error != std::errc() || (stop != end && *stop != ',')) {
        stop = std::find(cell, end, ',');
        const std::string_view text = strip({cell, stop}, "\" ");
        const auto value = text == "NA" ? std::numeric_limits<double>::quiet_NaN() : parse_number(text);
        if (!value) return fmt::format("{} is not a number", excerpt(text));
        out[slot] = *value;
      }
      cell = stop + 1;
      at = column + 1;
    }
    return std::nullopt;
  }

 private:
  /// A column of the file and its place in the result, in the file's order.
  std::vector<std::pair<std::size_t, std::size_t>> wanted_;
  std::size_t width_;
};

struct ChainFile {
  Chain chain;
  std::size_t draws;
  bool is_truncated;
};

ChainFile read_chain(const std::string& path, const RowParser& parser, bool with_warmup) {
  LineReader lines(path);
  Chain chain;
  read_header(lines, path, chain.settings);
  const Layout layout = layout_of(chain.settings);
  // Every value takes two bytes or more, so false settings cannot reserve much.
  const std::size_t most_rows = fs::file_size(path) / (2 * parser.width());
  chain.values.reserve(std::min(layout.promised_draws, most_rows) * parser.chosen());
  std::size_t rows = 0;
  while (const auto line = lines.next()) {
    if (line->starts_with('#')) {
      add_setting(*line, chain.settings);
      continue;
    }
    const bool is_draw = rows++ >= layout.rows_before_draws;
    if (!is_draw && !with_warmup) continue;
    if (const auto problem = parser.parse(*line, is_draw ? chain.values : chain.warmup)) {
      throw FileError(fmt::format("{}:{}: {}", path, lines.number(), *problem));
    }
  }
  const std::size_t draws = rows - std::min(rows, layout.rows_before_draws);
  return {std::move(chain), draws, lines.is_cut() || draws < layout.promised_draws};
}

/// A folder's chain-N.csv files in the order of their numbers, or failing that all its CSV files.
std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> chains;
  std::vector<std::string> others;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != ".csv") continue;
    const std::string stem = entry.path().stem();
    const bool is_chain =
        stem.starts_with("chain-") && stem.find_first_not_of("0123456789", 6) == std::string::npos;
    (is_chain ? chains : others).push_back(entry.path());
  }
  std::vector<std::string>& files = chains.empty() ? others : chains;
  if (files.empty()) throw FileError(folder + " holds no Stan CSV files");
  std::ranges::sort(files, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return std::move(files);
}

}  // namespace

FitFiles::FitFiles(std::span<const std::string> paths, int threads) : threads_(std::max(threads, 1)) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    for (std::string& file : fs::is_directory(path) ? files_in(path) : std::vector{path})
      files.push_back(std::move(file));
  }
  for (const std::string& path : files) {
    LineReader lines(path);
    const auto same_file = [&](const std::string& other) { return fs::equivalent(path, other); };
    if (std::ranges::any_of(paths_, same_file)) throw FileError(path + " is given twice");
    if (files.size() > 1 && fs::is_regular_file(path) && fs::is_empty(path)) {
      warn(path + " is empty, and is left out");
      continue;
    }
    Settings settings;
    std::vector<std::string> names = read_header(lines, path, settings);
    if (paths_.empty()) {
      columns_ = std::move(names);
    } else if (names != columns_) {
      throw FileError(fmt::format("{} and {} have different columns, so they are not chains of one fit",
                                  paths_[0], path));
    }
    paths_.push_back(path);
  }
  if (paths_.empty()) throw FileError("there are no draws to read");
}

std::uint64_t FitFiles::bytes() const {
  std::uint64_t total = 0;
  for (const std::string& path : paths_) total += fs::file_size(path);
  return total;
}

Draws FitFiles::read(std::span<const std::size_t> columns, bool with_warmup) {
  Draws draws;
  for (const std::size_t column : columns) draws.columns.push_back(columns_[column]);
  const RowParser parser(columns, columns_.size());
  std::vector<std::size_t> lengths;
  std::vector<std::future<ChainFile>> pending;
  for (std::size_t k = 0; k < paths_.size(); ++k) {
    while (pending.size() < std::min(k + threads_, paths_.size())) {
      pending.push_back(
          std::async(threads_ > 1 ? std::launch::async : std::launch::deferred,
                     [&, next = pending.size()] { return read_chain(paths_[next], parser, with_warmup); }));
    }
    ChainFile file = pending[k].get();
    if (on_read) on_read(paths_[k], columns);
    if (file.draws == 0) {
      warn(paths_[k] + " ends before its first draw, and is left out");
      continue;
    }
    if (file.is_truncated)
      warn(fmt::format("{} is truncated; it has {} whole rows of draws", paths_[k], file.draws));
    lengths.push_back(file.draws);
    draws.chains.push_back(std::move(file.chain));
  }
  if (lengths.empty()) throw FileError(paths_[0] + " holds no draws");
  if (const auto [shortest, longest] = std::ranges::minmax(lengths); shortest != longest) {
    warn(fmt::format("the chains differ in length, so only the first {} draws of each are compared",
                     shortest));
  }
  return draws;
}

Draws FitFiles::read_all() {
  std::vector<std::size_t> all(columns_.size());
  std::iota(all.begin(), all.end(), 0);
  return read(all);
}

void FitFiles::warn(std::string message) {
  if (std::ranges::count(warnings_, message) == 0) warnings_.push_back(std::move(message));
}

}  // namespace stanc
