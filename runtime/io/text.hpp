// Text for people and for other programs.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stanc {

/// As std::count, but many times faster.
std::size_t count_byte(std::string_view text, char byte);

using TableRow = std::vector<std::string>;

/// Lines with the first column aligned left and the others right.
std::string align_table(std::span<const TableRow> rows);
/// Breaks a paragraph into lines for a terminal. The first starts with `lead`, and the rest are indented as
/// far.
std::string wrap_paragraph(std::string_view lead, std::string_view text);
/// "1 draw", "2 draws"
std::string count_of(std::size_t count, std::string_view noun);

/// As in a web form. Readers of Stan CSV look for phrases, quotes, '#' and '=' anywhere in a comment.
std::string encode_setting(std::string_view text);
std::string decode_setting(std::string_view coded);

/// A quoted CSV cell that a spreadsheet will not take for a formula.
std::string csv_text(std::string_view text);
/// A JSON string. It holds no '<', so it is also safe inside an HTML script element.
std::string json_text(std::string_view text);
std::string json_texts(std::span<const std::string> texts);
/// In full precision. As in Stan JSON, what is not finite is "NaN", "Inf" or "-Inf".
std::string json_number(double value);
std::string json_numbers(std::span<const double> values);

}  // namespace stanc
