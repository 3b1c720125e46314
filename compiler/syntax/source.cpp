#include "syntax/source.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "io/file.hpp"
#include "syntax/characters.hpp"

namespace stanc {

const SourceFile& Sources::add(std::string name, std::string text, Span included_from) {
  text.erase(0, text.size() - without_byte_order_mark(text).size());
  // The end of a file is a position too, hence the gap.
  const Offset start = files_.empty() ? 1 : files_.back().end() + 1;
  std::vector<Offset> line_starts{start};
  for (Offset i = 0; i < text.size(); ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n')) line_starts.push_back(start + i + 1);
  }
  files_.push_back({std::move(name), std::move(text), start, included_from, std::move(line_starts)});
  return files_.back();
}

const SourceFile& Sources::file_at(Offset offset) const {
  return *std::prev(std::ranges::upper_bound(files_, offset, {}, &SourceFile::start));
}

std::optional<Location> Sources::locate(Offset offset) const {
  if (offset == 0 || files_.empty()) return std::nullopt;
  const SourceFile& file = file_at(offset);
  const auto next_line = std::ranges::upper_bound(file.line_starts, offset);
  const Offset line_start = *std::prev(next_line);
  const std::string_view rest = std::string_view(file.text).substr(line_start - file.start);
  return Location{.file = &file,
                  .line = static_cast<int>(next_line - file.line_starts.begin()),
                  .column = 1 + syntax::count_characters(rest.substr(0, offset - line_start)),
                  .line_text = rest.substr(0, rest.find_first_of("\r\n"))};
}

std::string Sources::describe(Span span) const {
  if (const auto at = locate(span.begin))
    return fmt::format("{}:{}:{}", at->file->name, at->line, at->column);
  return files_.empty() ? "" : files_.front().name;
}

std::string_view Sources::text(Span span) const {
  if (!span.known() || files_.empty()) return {};
  const SourceFile& file = file_at(span.begin);
  const Offset end = span.end < span.begin ? file.end() : span.end;
  return std::string_view(file.text).substr(span.begin - file.start, end - span.begin);
}

}  // namespace stanc
