#include "syntax/diagnostic.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "io/text.hpp"
#include "syntax/characters.hpp"

namespace stanc {
namespace {

const char* label(Severity severity) {
  return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

/// With blanks for the control characters of a program, which a terminal would obey.
std::string harmless(std::string text) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; };
  std::ranges::replace_if(text, is_control, ' ');
  return text;
}

/// Characters [first, first + count) of a line.
std::string visible_part(std::string_view line, int first, int count) {
  std::string part;
  int index = -1;
  for (const char c : line) {
    if (!syntax::continues_character(c)) ++index;
    if (index >= first + count) return part + "...";
    if (index >= first) part += c;
  }
  return part;
}

std::string excerpt(const Location& at, std::string_view marked) {
  constexpr int kWidth = 120;
  constexpr int kContext = 40;
  const int skipped = at.column > kWidth - kContext / 2 ? at.column - kContext : 0;
  const std::string_view ellipsis = skipped > 0 ? "..." : "";
  const int before = at.column - 1 - skipped;
  const int length = syntax::count_characters(marked.substr(0, marked.find_first_of("\r\n")));
  return fmt::format("{:>5} | {}{}\n{:>5} | {}^{}\n", at.line, ellipsis,
                     visible_part(at.line_text, skipped, kWidth), "",
                     std::string(ellipsis.size() + before, ' '),
                     std::string(std::clamp(length, 1, kWidth - before) - 1, '~'));
}

}  // namespace

bool has_errors(std::span<const Diagnostic> diagnostics) {
  return std::ranges::any_of(diagnostics, [](const Diagnostic& d) { return d.severity == Severity::Error; });
}

std::string render(const Diagnostic& diagnostic, const Sources& sources) {
  std::string text = fmt::format("{}: {}: {}\n", sources.describe(diagnostic.span),
                                 label(diagnostic.severity), diagnostic.message);
  const auto at = sources.locate(diagnostic.span.begin);
  if (at && diagnostic.severity != Severity::Note) {
    text += excerpt(*at, sources.text(diagnostic.span));
    for (Span from = at->file->included_from; from.known();
         from = sources.locate(from.begin)->file->included_from) {
      text += fmt::format("  included from {}\n", sources.describe(from));
    }
  }
  if (diagnostic.hint.empty()) return harmless(text);
  text += "  hint: ";
  for (const char c : diagnostic.hint) {
    text += c;
    if (c == '\n') text += "        ";
  }
  return harmless(text + '\n');
}

std::string render(std::span<const Diagnostic> diagnostics, const Sources& sources) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) text += render(diagnostic, sources);
  return text;
}

std::string render_json(std::span<const Diagnostic> diagnostics, const Sources& sources) {
  const auto position = [](std::string_view prefix, const std::optional<Location>& at) {
    return fmt::format(R"("{0}line":{1},"{0}column":{2})", prefix, at ? std::to_string(at->line) : "null",
                       at ? std::to_string(at->column) : "null");
  };
  std::string objects;
  for (const auto& [severity, span, message, hint] : diagnostics) {
    const auto begin = sources.locate(span.begin);
    const auto end = sources.locate(span.begin + static_cast<Offset>(sources.text(span).size()));
    objects += fmt::format(R"({}{{"severity":"{}","file":{},{},{},"message":{},"hint":{}}})",
                           objects.empty() ? "" : ",", label(severity),
                           json_text(begin ? begin->file->name : sources.describe(span)), position("", begin),
                           position("end_", end), json_text(message), json_text(hint));
  }
  return '[' + objects + "]\n";
}

}  // namespace stanc
