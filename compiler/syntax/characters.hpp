// Classes of the bytes in UTF-8 program text, whatever the locale.
#pragma once

#include <string_view>

namespace stanc::syntax {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool continues_name(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
constexpr bool ends_line(char c) { return c == '\n' || c == '\r'; }
constexpr bool continues_character(char c) { return (c & 0xC0) == 0x80; }

constexpr int count_characters(std::string_view text) {
  int count = 0;
  for (const char c : text) count += continues_character(c) ? 0 : 1;
  return count;
}

/// The bytes of a blank at the start of `text`, or 0. Text pasted from the web brings Unicode's blanks.
constexpr std::size_t blank_length(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == ' ' || text[0] == '\t' || text[0] == '\f' || text[0] == '\v') return 1;
  if ((text[0] & 0x80) == 0) return 0;
  if (text.starts_with("\u00A0")) return 2;
  const std::string_view wide = text.substr(0, 3);
  const bool is_blank = (wide >= "\u2000" && wide <= "\u200B") || wide == "\u202F" || wide == "\u205F" ||
                        wide == "\u2060" || wide == "\u3000" || wide == "\uFEFF";
  return is_blank ? 3 : 0;
}

}  // namespace stanc::syntax
