#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <ranges>

#include <fmt/format.h>

#include "io/numbers.hpp"
#include "io/stan_csv.hpp"
#include "io/stan_csv_head.hpp"

namespace stanc {
namespace {

constexpr std::size_t kFlushBytes = 1 << 16;
constexpr int kMostDigits = std::numeric_limits<double>::max_digits10;

/// Appends each value and a comma after it.
void append_cells(std::string& text, std::span<const double> values, int digits) {
  constexpr std::size_t kCellsAtATime = 512;
  std::array<char, kCellsAtATime * kNumberRoom> cells;
  for (std::size_t done = 0; done < values.size(); done += kCellsAtATime) {
    const std::span<const double> part = values.subspan(done, std::min(kCellsAtATime, values.size() - done));
    text.append(cells.data(), write_cells(cells.data(), part, digits) - cells.data());
  }
}

void end_line(std::string& text) {
  if (text.ends_with(", ")) text.pop_back();
  if (text.ends_with(',')) text.pop_back();
  text += '\n';
}

}  // namespace

StanCsvWriter::StanCsvWriter(const ChainPlace& place, int digits) : StanCsvWriter(place, "wb", 0, digits) {}

StanCsvWriter::StanCsvWriter(const ChainPlace& place, const char* mode, std::uint64_t size, int digits)
    : held_(place.held), flushed_(size), digits_(std::clamp(digits, 1, kMostDigits)) {
  if (held_) {
    held_->chain.settings["sig_figs"] = std::to_string(kMostDigits);
    return;
  }
  pending_ = std::make_unique<WaitingLines>(file_.emplace(place.path, mode).descriptor());
}

StanCsvWriter StanCsvWriter::resume(const std::string& path, std::uint64_t size, int digits) {
  StanCsvWriter writer(path, "ab", size, digits);
  if (std::filesystem::file_size(path) < size)
    throw FileError(fmt::format("cannot continue {}: some of it has been lost", path));
  std::filesystem::resize_file(path, size);
  return writer;
}

void StanCsvWriter::comment(std::string_view text) {
  if (held_) {
    for (const auto line : std::views::split(text, '\n'))
      add_setting(std::string_view(line), held_->chain.settings);
    return;
  }
  const WholeWrite whole;
  pending_->text += "# ";
  for (const char c : text) {
    if (c == '\n' || c == '\r') {
      pending_->text += "\n# ";
    } else {
      pending_->text += c;
    }
  }
  pending_->text += '\n';
}

void StanCsvWriter::setting(std::string_view key, std::string_view value) {
  std::string line = fmt::format("{} = {}", key, value);
  // A line break in a file's name must not start another setting.
  std::ranges::replace_if(
      line, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  comment(line);
}

void StanCsvWriter::comment(std::span<const double> values) {
  if (held_) {
    held_->chain.settings["inverse_metric"] += fmt::format("{}\n", fmt::join(values, ", "));
    return;
  }
  const WholeWrite whole;
  pending_->text += "# ";
  for (const double& value : values) {
    append_cells(pending_->text, {&value, 1}, digits_);
    pending_->text += ' ';
  }
  end_line(pending_->text);
}

void StanCsvWriter::header(std::span<const std::string> leading, std::span<const std::string> rest) {
  if (held_) {
    for (const auto names : {leading, rest}) held_->columns.append_range(names);
    const RowCounts promised = promised_rows(held_->chain.settings);
    rows_before_draws_ = promised.before_draws;
    held_->chain.warmup.reserve(promised.before_draws * held_->columns.size());
    held_->chain.values.reserve(promised.draws * held_->columns.size());
    return;
  }
  const WholeWrite whole;
  for (const auto names : {leading, rest}) {
    for (const std::string& name : names) pending_->text.append(name) += ',';
  }
  end_line(pending_->text);
}

void StanCsvWriter::row(std::span<const double> leading, std::span<const double> rest) {
  if (held_) {
    Chain& chain = held_->chain;
    const bool is_draw = chain.warmup.size() == rows_before_draws_ * held_->columns.size();
    for (const auto part : {leading, rest}) (is_draw ? chain.values : chain.warmup).append_range(part);
    return;
  }
  const WholeWrite whole;
  append_cells(pending_->text, leading, digits_);
  append_cells(pending_->text, rest, digits_);
  end_line(pending_->text);
  if (pending_->text.size() >= kFlushBytes) flush();
}

void StanCsvWriter::flush() {
  if (held_) return;
  const WholeWrite whole;
  if (!failure_.empty()) throw FileError(failure_);
  try {
    file_->write(pending_->text);
    file_->flush();
  } catch (const FileError& error) {
    failure_ = error.what();
    drop_partial_line();
    throw;
  }
  flushed_ += pending_->text.size();
  pending_->text.clear();
}

void StanCsvWriter::drop_partial_line() {
  const std::string& path = file_->path();
  pending_->descriptor = WaitingLines::kClosed;
  file_->abandon();
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error || size <= flushed_) return;
  const std::size_t whole = std::string_view(pending_->text).substr(0, size - flushed_).rfind('\n') + 1;
  std::filesystem::resize_file(path, flushed_ + whole, error);
}

std::uint64_t StanCsvWriter::save() {
  const WholeWrite whole;
  flush();
  file_->sync();
  return flushed_;
}

void StanCsvWriter::close() {
  if (held_) return;
  const WholeWrite whole;
  flush();
  pending_->descriptor = WaitingLines::kClosed;
  file_->close();
}

}  // namespace stanc
