// From program text to a syntax tree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "syntax/ast.hpp"
#include "syntax/diagnostic.hpp"
#include "syntax/source.hpp"

namespace stanc {

/// The parser refuses a program past these limits, so that later passes may recurse over its tree.
inline constexpr int kMaxNesting = 200;  ///< Brackets, types and statements inside one another.
inline constexpr int kMaxChain = 2000;   ///< Levels in one expression, as in a + b + ..., or `else if`s.
inline constexpr std::size_t kMaxSourceBytes = std::size_t{16} << 20;  ///< Included files count too.
inline constexpr std::size_t kMaxIncludes = 1000;

struct NamedText {
  std::string name;
  std::string text;
};

struct ParseOptions {
  /// Folders that #include searches, before those of the main file and of the including file.
  std::vector<std::string> include_paths;
  /// What the #includes read when this program was parsed before, in order. No file is opened for them.
  std::span<const NamedText> included = {};
};

/// Text that the grammar does not see.
struct Comment {
  enum class Kind : std::uint8_t { Line, Block, Include };
  Kind kind{};
  Span span;
};

struct ParseResult {
  Sources sources;
  std::optional<ast::Program> program;  ///< Present unless `diagnostics` holds an error.
  Diagnostics diagnostics;              ///< With one note if the program was translated from older Stan.
  std::vector<Comment> comments{};
  /// Names in an older program that are keywords today. They run, but today's syntax cannot spell them.
  std::vector<ast::Identifier> reserved_names{};
};

/// A file that cannot be read is a diagnostic like any other.
ParseResult parse_file(const std::string& path, const ParseOptions& options = {});
ParseResult parse_text(std::string text, std::string name = "model.stan", const ParseOptions& options = {});

}  // namespace stanc
