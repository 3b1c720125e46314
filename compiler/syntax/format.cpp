#include "syntax/format.hpp"

#include <fmt/core.h>

#include "syntax/dump.hpp"
#include "syntax/printer.hpp"

namespace stanc {
namespace {

/// Files are in the order in which they were read, so those that `files[next - 1]` includes come next.
void append_expanded(const std::deque<SourceFile>& files, std::size_t& next, std::string& text) {
  const SourceFile& file = files[next++];
  std::size_t copied = 0;
  while (next < files.size() && files[next].included_from.begin >= file.start) {
    const Span directive = files[next].included_from;
    text.append(file.text, copied, directive.begin - file.start - copied);
    append_expanded(files, next, text);
    if (!text.ends_with('\n')) text += '\n';
    copied = directive.end - file.start;
  }
  text.append(file.text, copied);
}

}  // namespace

FormatResult format_program(const ParseResult& parsed, const ParseOptions& options,
                            const FormatStyle& style) {
  if (!parsed.program) return {std::nullopt, parsed.diagnostics};
  FormatResult result;
  for (const auto& [name, span] : parsed.reserved_names) {
    result.diagnostics.push_back(
        {Severity::Error, span,
         fmt::format("'{}' is a reserved word today, so this program cannot be written in today's syntax",
                     name),
         "rename it, also in any data and scripts that use the name, and format again"});
  }
  if (!result.diagnostics.empty()) return result;

  std::string text = syntax::print_main_file(parsed, style);
  const ParseResult again = parse_text(text, parsed.sources.files().front().name, options);
  const bool has_includes = parsed.sources.files().size() > 1;
  const std::string remedy = has_includes ? "--expand-includes gives one file in today's syntax" : "";
  if (!again.program || again.comments.size() != parsed.comments.size() ||
      dump(*again.program, style.add_braces) != dump(*parsed.program, style.add_braces)) {
    result.diagnostics.push_back(
        {Severity::Error, {}, "this file cannot be formatted without changing the program", remedy});
    return result;
  }
  if (!again.diagnostics.empty()) {
    const std::string place = again.sources.describe(again.diagnostics.front().span);
    result.diagnostics.push_back(
        {Severity::Warning, {}, fmt::format("an included file still has old syntax, at {}", place), remedy});
  }
  result.text = std::move(text);
  return result;
}

std::string expand_includes(const Sources& sources) {
  std::string text;
  std::size_t next = 0;
  append_expanded(sources.files(), next, text);
  return text;
}

}  // namespace stanc
