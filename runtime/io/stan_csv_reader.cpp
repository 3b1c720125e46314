#include "io/stan_csv_reader.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include <fmt/core.h>

#include "io/data_formats.hpp"
#include "io/numbers.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

using Settings = StanCsvReader::Settings;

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

std::vector<std::string> split_names(std::string_view line) {
  std::vector<std::string> names;
  for (std::size_t start = 0; start <= line.size();) {
    const std::size_t end = std::min(line.find(',', start), line.size());
    names.emplace_back(strip(line.substr(start, end - start), "\" "));
    start = end + 1;
  }
  return names;
}

/// What a file's settings say of its rows.
struct Layout {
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

}  // namespace

StanCsvReader::StanCsvReader(const std::string& path, std::uint64_t bytes)
    : file_(path, "rb"), bytes_left_(bytes) {
  const std::optional<std::string_view> names = next_row();
  if (!names) return;
  columns_ = split_names(*names);
  if (parse_number(columns_[0])) throw FileError(path + " starts with numbers, not with column names");
  const Layout layout = layout_of(settings_);
  rows_before_draws_ = layout.rows_before_draws;
  promised_draws_ = layout.promised_draws;
}

void StanCsvReader::choose(std::span<const std::size_t> columns) {
  chosen_.clear();
  for (std::size_t k = 0; k < columns.size(); ++k) chosen_.emplace_back(columns[k], k);
  std::ranges::sort(chosen_);
}

bool StanCsvReader::read_draw(std::vector<double>& values, std::vector<double>* warmup) {
  while (const std::optional<std::string_view> row = next_row()) {
    if (rows_before_draws_ == 0) {
      parse(last_draw_ = *row, values);
      ++draws_read_;
      return true;
    }
    --rows_before_draws_;
    if (warmup != nullptr) parse(*row, *warmup);
  }
  return false;
}

std::optional<std::string_view> StanCsvReader::next_row() {
  while (true) {
    const std::size_t end = buffer_.find('\n', searched_);
    if (end == std::string::npos) {
      if (!refill()) return std::nullopt;
      continue;
    }
    std::string_view line(buffer_.data() + line_start_, end - line_start_);
    line_start_ = searched_ = end + 1;
    if (++line_number_ == 1) line = without_byte_order_mark(line);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.starts_with('#')) {
      add_setting(line, settings_);
    } else if (!line.empty()) {
      return line;
    }
  }
}

bool StanCsvReader::refill() {
  constexpr std::uint64_t kBlock = 1 << 16;
  const std::size_t wanted = std::min(kBlock, bytes_left_);
  buffer_.erase(0, line_start_);
  line_start_ = 0;
  searched_ = buffer_.size();
  buffer_.resize(searched_ + wanted);
  const std::size_t count = file_.read(buffer_.data() + searched_, wanted);
  buffer_.resize(searched_ + count);
  bytes_left_ -= count;
  return count > 0;
}

void StanCsvReader::parse(std::string_view row, std::vector<double>& values) const {
  const std::size_t cells = count_byte(row, ',') + 1;
  if (cells != columns_.size())
    fail(fmt::format("this row has {} values, but there are {} columns", cells, columns_.size()));
  values.resize(values.size() + chosen_.size());
  double* out = values.data() + values.size() - chosen_.size();
  const char* cell = row.data();
  const char* end = cell + row.size();
  std::size_t at = 0;
  for (const auto& [column, slot] : chosen_) {
    cell = parse_cell(skip_cells(cell, end, column - at), end, out[slot]) + 1;
    at = column + 1;
  }
}

void StanCsvReader::add_leading_values(std::size_t count, std::vector<double>& values) const {
  const char* cell = last_draw_.data();
  for (; count > 0; --count)
    cell = parse_cell(cell, last_draw_.data() + last_draw_.size(), values.emplace_back()) + 1;
}

const char* StanCsvReader::parse_cell(const char* cell, const char* end, double& value) const {
  auto [stop, error] = std::from_chars(cell, end, value);
  if (error == std::errc() && (stop == end || *stop == ',')) return stop;
  stop = std::find(cell, end, ',');
  const std::string_view text = strip({cell, stop}, "\" ");
  const auto number = text == "NA" ? std::numeric_limits<double>::quiet_NaN() : parse_number(text);
  if (!number) fail(fmt::format("{} is not a number", excerpt(text)));
  value = *number;
  return stop;
}

void StanCsvReader::fail(std::string_view problem) const {
  throw FileError(fmt::format("{}:{}: {}", file_.path(), line_number_, problem));
}

}  // namespace stanc
