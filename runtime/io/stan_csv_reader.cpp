#include "io/stan_csv_reader.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include <fmt/core.h>

#include "io/data_formats.hpp"
#include "io/numbers.hpp"
#include "io/stan_csv_head.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

std::vector<std::string> split_names(std::string_view line) {
  std::vector<std::string> names;
  for (std::size_t start = 0; start <= line.size();) {
    const std::size_t end = std::min(line.find(',', start), line.size());
    names.emplace_back(strip(line.substr(start, end - start), "\" "));
    start = end + 1;
  }
  return names;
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

StanCsvReader::StanCsvReader(const ChainPlace& place, std::uint64_t bytes)
    : held_(place.held), bytes_left_(bytes) {
  if (held_) return;
  file_.emplace(place.path, "rb");
  const std::optional<std::string_view> names = next_row();
  if (!names) return;
  columns_ = split_names(*names);
  if (parse_number(columns_[0])) throw FileError(place.path + " starts with numbers, not with column names");
  const RowCounts promised = promised_rows(settings_);
  rows_before_draws_ = promised.before_draws;
  promised_draws_ = promised.draws;
}

void StanCsvReader::choose(std::span<const std::size_t> columns) {
  chosen_.clear();
  for (std::size_t k = 0; k < columns.size(); ++k) chosen_.emplace_back(columns[k], k);
  std::ranges::sort(chosen_);
}

bool StanCsvReader::read_draw(std::vector<double>& values, std::vector<double>* warmup) {
  if (held_) return copy_draw(values, warmup);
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

bool StanCsvReader::copy_draw(std::vector<double>& values, std::vector<double>* warmup) {
  const std::size_t width = held_->columns.size();
  const auto copy = [&](const double* row, std::vector<double>& to) {
    const std::size_t start = to.size();
    to.resize(start + chosen_.size());
    for (const auto& [column, slot] : chosen_) to[start + slot] = row[column];
  };
  const Chain& chain = held_->chain;
  for (std::size_t at = 0; draws_read_ == 0 && warmup != nullptr && at < chain.warmup.size(); at += width)
    copy(&chain.warmup[at], *warmup);
  if (draws_read_ * width == chain.values.size()) return false;
  copy(&chain.values[width * draws_read_++], values);
  return true;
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
  const std::size_t count = file_->read(buffer_.data() + searched_, wanted);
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
  throw FileError(fmt::format("{}:{}: {}", file_->path(), line_number_, problem));
}

}  // namespace stanc
