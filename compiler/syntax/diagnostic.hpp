// What the compiler has to say about a program, and how it is shown.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "syntax/source.hpp"

namespace stanc {

enum class Severity : std::uint8_t { Error, Warning, Note };

struct Diagnostic {
  Severity severity = Severity::Error;
  Span span;
  std::string message;  ///< What is wrong, in one line.
  std::string hint{};   ///< What to do about it; may be empty or have several lines.
};

using Diagnostics = std::vector<Diagnostic>;

bool has_errors(std::span<const Diagnostic> diagnostics);

/// For a terminal, ending in a newline. A note has no excerpt.
///
///     model.stan:3:13: error: expected ';' after this declaration
///         3 |   real sigma
///           |             ^
///       hint: ...
std::string render(const Diagnostic& diagnostic, const Sources& sources);
std::string render(std::span<const Diagnostic> diagnostics, const Sources& sources);

/// For editors, a JSON array of {severity, file, line, column, end_line, end_column, message, hint}.
std::string render_json(std::span<const Diagnostic> diagnostics, const Sources& sources);

}  // namespace stanc
