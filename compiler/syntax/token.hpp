// The words, numbers and symbols of a program, with its includes spliced in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/parse.hpp"

namespace stanc::syntax {

struct Token {
  enum class Kind : std::uint8_t { Name, Keyword, Type, Integer, Real, Imaginary, String, Symbol, End };

  std::string_view text;
  Span span;
  Kind kind = Kind::End;
  bool starts_line = false;
  ast::TypeName type{};                  ///< Of a Type.
  std::optional<ast::Operator> infix{};  ///< Of a Symbol that can stand between two operands.
  int to_partner = 0;  ///< From an opening bracket to the token that closes it; 0 if none does.

  bool is(std::string_view spelling) const {
    return text.size() == spelling.size() && text[0] == spelling[0] && (text.size() == 1 || text == spelling);
  }
  bool is_word() const { return kind <= Kind::Type; }
};

/// Thrown at a mistake after which reading cannot go on.
struct SyntaxError {
  Diagnostic diagnostic;
};

[[noreturn]] void fail(Span span, std::string message, std::string hint = {});

/// Reads a file of at most kMaxSourceBytes. A failure is reported at `wanted_at`.
std::string read_source(const std::string& path, Span wanted_at);

/// The tokens of the main file in `sources`, to which included files are added. The last token is an End.
std::vector<Token> tokenize(Sources& sources, const ParseOptions& options, std::vector<Comment>& comments);

}  // namespace stanc::syntax
