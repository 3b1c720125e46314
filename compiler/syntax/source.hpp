// Program text, and positions in it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stanc {

/// A byte in one of a program's files. Each file owns a range of offsets; 0 is nowhere.
using Offset = std::uint32_t;

/// The half-open range of bytes that a piece of syntax covers.
struct Span {
  Offset begin = 0;
  Offset end = 0;

  bool known() const { return begin != 0; }
};

struct SourceFile {
  std::string name;
  std::string text;
  Offset start = 0;    ///< The offset of text[0].
  Span included_from;  ///< The #include that read it; unknown for the main file.
  std::vector<Offset> line_starts;

  Offset end() const { return start + static_cast<Offset>(text.size()); }
};

/// A position as people count it: from 1, and in characters.
struct Location {
  const SourceFile* file = nullptr;
  int line = 0;
  int column = 0;
  std::string_view line_text;
};

/// The main file of a program and the files that it includes. Moving it keeps views of its text valid.
class Sources {
 public:
  const SourceFile& add(std::string name, std::string text, Span included_from = {});

  /// The main file comes first.
  const std::deque<SourceFile>& files() const { return files_; }

  /// Nothing for offset 0.
  std::optional<Location> locate(Offset offset) const;
  /// "model.stan:12:5", or the main file's name for an unknown span.
  std::string describe(Span span) const;
  /// The text as written, cut short at the end of the file in which it begins.
  std::string_view text(Span span) const;

 private:
  const SourceFile& file_at(Offset offset) const;

  std::deque<SourceFile> files_;
};

}  // namespace stanc
