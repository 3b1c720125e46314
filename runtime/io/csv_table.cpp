// Data as a table: a row of names, and a column for each variable.
#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include <csv.h>
#include <fmt/format.h>

#include "io/data_formats.hpp"
#include "io/file.hpp"
#include "io/number_buffer.hpp"
#include "io/numbers.hpp"

namespace stanc {
namespace {

constexpr std::size_t kMostLabels = 1'000'000;
constexpr std::array<std::string_view, 8> kMissingMarks = {"",    "NA",   "#N/A", "N/A",
                                                           "n/a", "<NA>", "NULL", "null"};

using Cells = std::vector<std::string>;
/// Gives the next piece of a text, and nothing at its end.
using Pieces = std::function<std::string_view()>;
using RowHandler = std::function<void(const Cells& cells, std::size_t line)>;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  const auto is_visible = [](unsigned char c) { return c > ' ' && c < 0x80; };
  if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {std::string_view(" "), std::string_view("\t"), kNoBreakSpace}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

/// Calls `handle` for every row; a blank line has no cells. Returns the line of a quote that is never closed.
std::optional<std::size_t> for_each_row(const Pieces& next, char delimiter, const RowHandler& handle) {
  struct State {
    const RowHandler& handle;
    Cells cells = {};
    std::size_t line = 1;
    int last_terminator = 0;
    /// Exceptions must not pass through the C library.
    std::exception_ptr failure = nullptr;
  } state{handle};
  const auto on_cell = [](void* start, std::size_t length, void* context) {
    static_cast<State*>(context)->cells.emplace_back(trimmed({static_cast<const char*>(start), length}));
  };
  const auto on_row = [](int terminator, void* context) {
    State& state = *static_cast<State*>(context);
    const bool completes_crlf = terminator == '\n' && state.last_terminator == '\r' && state.cells.empty();
    state.last_terminator = terminator;
    if (completes_crlf) return;
    try {
      if (!state.failure) state.handle(state.cells, state.line);
    } catch (...) {
      state.failure = std::current_exception();
    }
    for (const std::string& cell : state.cells) state.line += std::ranges::count(cell, '\n');
    ++state.line;
    state.cells.clear();
  };

  csv_parser parser;
  csv_init(&parser, CSV_REPALL_NL | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  csv_set_blk_size(&parser, 1 << 16);
  bool parsed = true;
  for (std::string_view text = next(); parsed && !text.empty(); text = next())
    parsed = csv_parse(&parser, text.data(), text.size(), on_cell, on_row, &state) == text.size();
  // libcsv reports an open quote at the end only in strict mode, which elsewhere refuses 5" nails.
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const bool finished = parsed && csv_fini(&parser, on_cell, on_row, &state) == 0;
  if (state.failure) std::rethrow_exception(state.failure);
  return finished ? std::nullopt : std::optional(state.line);
}

/// The first of tab, semicolon and comma that splits most of the first rows; none for a single column.
std::optional<char> find_delimiter(std::string_view text) {
  for (const char delimiter : {'\t', ';', ','}) {
    int split = 0;
    int whole = 0;
    const Pieces sample = [rest = text]() mutable { return std::exchange(rest, {}); };
    for_each_row(sample, delimiter, [&](const Cells& cells, std::size_t) {
      if (!cells.empty() && !cells[0].starts_with('#')) ++(cells.size() > 1 ? split : whole);
    });
    if (split > whole) return delimiter;
  }
  return std::nullopt;
}

/// Whether the mark in a number such as 1,234 or 12.500 could as well group thousands.
bool may_group_thousands(std::string_view number, std::size_t mark) {
  const std::size_t first = number.find_first_not_of("+-");
  return number.size() - mark == 4 && mark > first && mark - first <= 3 && number[first] != '0' &&
         number.find_first_of("eE") == std::string_view::npos;
}

class Table {
 public:
  Table(const std::string& source, std::optional<char> delimiter) : source_(source), delimiter_(delimiter) {}

  void add_row(const Cells& cells, std::size_t line) {
    const auto last_filled =
        std::find_if(cells.rbegin(), cells.rend(), [](auto& cell) { return !cell.empty(); });
    const auto filled = static_cast<std::size_t>(cells.rend() - last_filled);
    if (filled == 0) {
      if (columns_.size() == 1 && !blank_line_) blank_line_ = line;
    } else if (columns_.empty()) {
      const bool is_title = cells[0].starts_with('#') || (delimiter_ && filled == 1);
      if (is_title) return;
      for (std::size_t k = 0; k < filled; ++k) columns_.push_back({cells[k]});
    } else {
      add_data(cells, filled, line);
    }
  }

  void add_columns(DataSet& data) {
    if (columns_.empty()) throw FileError(source_ + " has no row of column names");
    if (total_line_) {
      throw FileError(
          fmt::format("{}:{}: the last row looks like totals, not data; remove it", source_, *total_line_));
    }
    for (Column& column : columns_) {
      if (column.name.empty()) continue;
      check_decimal_marks(column);
      data.add(column.name, entry_of(column));
    }
  }

 private:
  enum Mark { kPoint, kComma };

  struct CellKind {
    std::size_t count = 0;
    /// "line 3 has the text 'a'"
    std::string first = {};
  };

  struct Column {
    std::string name;
    NumberBuffer numbers = {};
    std::string problem = {};
    /// The first cell with each decimal mark, as "line 3 has '1,5'".
    std::array<std::string, 2> marked = {};
    CellKind of_numbers = {}, of_text = {};
    std::string first_gap = {};
    std::unordered_map<std::string, std::uint32_t> codes = {};
    std::size_t sound_cells = SIZE_MAX;
  };

  void add_data(const Cells& cells, std::size_t filled, std::size_t line) {
    if (filled > columns_.size() || cells.size() < columns_.size()) {
      throw FileError(fmt::format("{}:{}: this row has {} cells, but the row of names has {}", source_, line,
                                  cells.size(), columns_.size()));
    }
    // In a table of one column, a blank line between rows is an empty cell.
    if (blank_line_) add_cell(columns_[0], "", *blank_line_);
    blank_line_.reset();
    for (std::size_t k = 0; k < columns_.size(); ++k) add_cell(columns_[k], cells[k], line);
    const bool is_total = cells[0] == "Total" || cells[0] == "TOTAL" || cells[0] == "Grand Total";
    total_line_ = is_total ? std::optional(line) : std::nullopt;
  }

  void add_cell(Column& column, std::string_view cell, std::size_t line) {
    const bool is_missing = std::ranges::count(kMissingMarks, cell) > 0;
    const std::optional<double> number = is_missing ? std::nullopt : parse_cell(column, cell, line);
    if (!number) column.sound_cells = std::min(column.sound_cells, column.numbers.size());
    if (is_missing) {
      if (column.first_gap.empty()) column.first_gap = fmt::format("line {} has a missing value", line);
      return column.numbers.push_back(NAN);
    }
    CellKind& kind = number ? column.of_numbers : column.of_text;
    if (kind.count++ == 0)
      kind.first = fmt::format("line {} has the {} {}", line, number ? "number" : "text", excerpt(cell));
    if (number || column.codes.size() > kMostLabels) return column.numbers.push_back(number.value_or(0));
    column.numbers.push_back(column.codes.try_emplace(std::string(cell), column.codes.size()).first->second);
  }

  DataEntry entry_of(Column& column) const {
    const int rows = static_cast<int>(column.numbers.size());
    DataEntry entry{column.numbers.take({rows}), source_, column.problem, rows};
    entry.sound_cells = column.sound_cells;
    const CellKind &numbers = column.of_numbers, &text = column.of_text;
    if (text.count > 0 && numbers.count > 0) {
      entry.problem = numbers.count >= text.count
                          ? text.first + ", not a number. Write plain numbers, and NA for a missing one"
                          : numbers.first + " among text. Labels must all be text, or all be numbers";
    } else if (column.codes.size() > kMostLabels) {
      entry.problem = fmt::format("{}, and there are more than {} different texts", text.first, kMostLabels);
    } else if (text.count > 0) {
      entry.problem =
          text.first + ", not a number. Text can only fill an array of ints, as the codes of categories";
      entry.labels.resize(column.codes.size());
      for (const auto& [label, code] : column.codes) entry.labels[code] = label;
      entry.has_gaps = !column.first_gap.empty();
    } else if (entry.problem.empty()) {
      entry.problem = column.first_gap;
      entry.has_gaps = !column.first_gap.empty();
    }
    return entry;
  }

  std::optional<double> parse_cell(Column& column, std::string_view cell, std::size_t line) {
    if (cell == "TRUE" || cell == "True" || cell == "true") return 1;
    if (cell == "FALSE" || cell == "False" || cell == "false") return 0;
    const std::size_t at = cell.find_first_of(".,");
    if (at == std::string_view::npos) return parse_number(cell);
    const Mark mark = cell[at] == ',' ? kComma : kPoint;
    const std::optional<double> value =
        mark == kPoint ? parse_number(cell) : parse_number(std::string(cell).replace(at, 1, "."));
    if (value && column.marked[mark].empty())
      column.marked[mark] = fmt::format("line {} has {}", line, excerpt(cell));
    if (value && !may_group_thousands(cell, at)) is_decimal_[mark] = true;
    return value;
  }

  /// A comma counts as the decimal mark, and in a table with semicolons so does a point, only if some cell
  /// proves it and none proves the opposite.
  void check_decimal_marks(Column& column) const {
    for (const Mark mark : {kComma, kPoint}) {
      const bool is_default = mark == kPoint && delimiter_ != ';';
      const bool is_clear =
          (is_default && delimiter_ == ',') ||
          ((is_default || is_decimal_[mark]) && !is_decimal_[mark == kPoint ? kComma : kPoint]);
      if (is_clear || column.marked[mark].empty() || !column.problem.empty()) continue;
      column.problem = fmt::format(
          "{}, and it is not clear whether the {} marks decimals or thousands. Save the table with commas "
          "between cells, decimal points and no thousands separators",
          column.marked[mark], mark == kPoint ? "point" : "comma");
    }
  }

  const std::string& source_;
  std::optional<char> delimiter_;
  std::vector<Column> columns_;
  std::array<bool, 2> is_decimal_{};
  std::optional<std::size_t> blank_line_;
  std::optional<std::size_t> total_line_;
};

}  // namespace

void read_csv_table(const std::string& source, DataSet& data) {
  constexpr std::size_t kBlockBytes = 1 << 18;
  File file(source, "rb");
  std::vector<char> buffer(kBlockBytes);
  const auto read_block = [&] {
    const std::string_view block(buffer.data(), file.read(buffer.data(), buffer.size()));
    if (block.find('\0') != std::string_view::npos)
      throw FileError(source + " is not UTF-8 text; save it as CSV UTF-8");
    return block;
  };
  std::string_view first = without_byte_order_mark(read_block());
  const std::optional<char> delimiter = find_delimiter(first);
  const Pieces blocks = [&] { return first.empty() ? read_block() : std::exchange(first, {}); };
  Table table(source, delimiter);
  const auto open_quote =
      for_each_row(blocks, delimiter.value_or(','),
                   [&](const Cells& cells, std::size_t line) { table.add_row(cells, line); });
  if (open_quote) throw FileError(fmt::format("{}:{}: a quote is never closed", source, *open_quote));
  table.add_columns(data);
}

}  // namespace stanc
