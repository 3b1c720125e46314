#include "io/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include <csv.h>
#include <fmt/core.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

namespace stanc {

std::size_t count_byte(std::string_view text, char byte) {
  // The compiler vectorises a loop of fixed length that counts in bytes.
  constexpr std::size_t kStretch = 64;
  std::size_t count = 0;
  for (; text.size() >= kStretch; text.remove_prefix(kStretch)) {
    unsigned char in_stretch = 0;
    for (std::size_t k = 0; k < kStretch; ++k) in_stretch += text[k] == byte;
    count += in_stretch;
  }
  return count + std::ranges::count(text, byte);
}

std::string align_table(std::span<const TableRow> rows) {
  std::vector<std::size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    text += fmt::format("{:{}}", row[0], widths[0]);
    for (std::size_t k = 1; k < row.size(); ++k) text += fmt::format("  {:>{}}", row[k], widths[k]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string wrap_paragraph(std::string_view lead, std::string_view text) {
  constexpr std::size_t kWidth = 96;
  const std::size_t room = kWidth - lead.size();
  std::string wrapped(lead);
  while (text.size() > room) {
    const std::size_t space = std::min(text.rfind(' ', room), text.find(' ', room));
    if (space == std::string_view::npos) break;
    wrapped.append(text.substr(0, space)).append(1, '\n').append(lead.size(), ' ');
    text.remove_prefix(space + 1);
  }
  return wrapped.append(text) += '\n';
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string csv_text(std::string_view text) {
  const std::string cell = fmt::format("{}{}", text.find_first_of("=+-@\t\r") == 0 ? "'" : "", text);
  std::string quoted(2 * cell.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
  return quoted;
}

std::string json_text(std::string_view text) {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer writer(buffer);
  writer.String(text.empty() ? "" : text.data(), static_cast<rapidjson::SizeType>(text.size()));
  std::string json;
  for (const char c : std::string_view(buffer.GetString(), buffer.GetSize())) {
    if (c == '<') {
      json += "\\u003c";
    } else {
      json += c;
    }
  }
  return json;
}

std::string json_texts(std::span<const std::string> texts) {
  std::string json = "[";
  for (const std::string& text : texts) json.append(json.size() > 1 ? ", " : "").append(json_text(text));
  return json + ']';
}

std::string json_number(double value) {
  if (std::isnan(value)) return R"("NaN")";
  if (std::isinf(value)) return value > 0 ? R"("Inf")" : R"("-Inf")";
  return fmt::format("{}", value);
}

std::string json_numbers(std::span<const double> values) {
  std::string json = "[";
  for (const double value : values) json.append(json.size() > 1 ? ", " : "").append(json_number(value));
  return json + ']';
}

std::string encode_setting(std::string_view text) {
  constexpr std::string_view kPlain = "_.-/*~<>[]{};:|";
  std::string coded;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || kPlain.find(static_cast<char>(c)) != kPlain.npos) {
      coded += static_cast<char>(c);
    } else {
      coded += c == ' ' ? "+" : fmt::format("%{:02X}", c);
    }
  }
  return coded;
}

std::string decode_setting(std::string_view coded) {
  std::string text;
  for (std::size_t k = 0; k < coded.size(); ++k) {
    unsigned char c = coded[k] == '+' ? ' ' : coded[k];
    if (c == '%' && k + 2 < coded.size()) {
      std::from_chars(coded.data() + k + 1, coded.data() + k + 3, c, 16);
      k += 2;
    }
    text += static_cast<char>(c);
  }
  return text;
}

}  // namespace stanc
