// From program text to a syntax tree.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "syntax/ast.hpp"
#include "syntax/diagnostic.hpp"
#include "syntax/source.hpp"

namespace stanc {

/// The parser refuses a program past these limits, so that later passes may recurse over its tree.
inline constexpr int kMaxNesting = 200;  ///< Brackets, types and statements inside one another.
inline constexpr int kMaxChain = 2000;   ///< Levels in one expression, as in a + b + ..., or `else if`s.
inline constexpr std::size_t kMaxSourceBytes = std::size_t{64} << 20;  ///< Included files count too.

struct ParseOptions {
  /// Folders that #include searches, after those of the including file and of the main file.
  std::vector<std::string> include_paths;
};

struct ParseResult {
  Sources sources;
  std::optional<ast::Program> program;  ///< Present unless `diagnostics` holds an error.
  Diagnostics diagnostics;              ///< With one note if the program was translated from older Stan.
};

/// A file that cannot be read is a diagnostic like any other.
ParseResult parse_file(const std::string& path, const ParseOptions& options = {});
ParseResult parse_text(std::string text, std::string name = "model.stan", const ParseOptions& options = {});

}  // namespace stanc
