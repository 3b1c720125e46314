// A program in today's syntax and the standard layout.
#pragma once

#include <optional>
#include <string>

#include "syntax/parse.hpp"

namespace stanc {

struct FormatStyle {
  int width = 90;
  /// Around the body of every branch and loop.
  bool add_braces = false;
  /// Those that precedence does not need.
  bool drop_parentheses = false;
};

struct FormatResult {
  std::optional<std::string> text;  ///< Present unless `diagnostics` holds an error.
  Diagnostics diagnostics;          ///< About the sources of the program that was given.
};

/// Formats the main file, which `options` parsed, and keeps its comments and #include lines. The text is
/// parsed again, and refused unless it is the same program with as many comments. Formatting it again changes
/// nothing.
FormatResult format_program(const ParseResult& parsed, const ParseOptions& options = {},
                            const FormatStyle& style = {});

/// The text of the main file, with each #include replaced by what it reads.
std::string expand_includes(const Sources& sources);

}  // namespace stanc
