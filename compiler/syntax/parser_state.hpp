// What the grammar's actions share while they read one program.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/legacy.hpp"
#include "syntax/token.hpp"

namespace stanc::syntax {

using Iterator = const Token*;

struct ParserState {
  std::span<Token> tokens;
  Diagnostics& errors;  ///< Mistakes after which reading goes on.
  OldForms& old_forms;
  std::vector<ast::Identifier>& reserved_names;
  int nesting = 0;
  int open_branches = 0;  ///< The `if`s and `else if`s that the current statement is below.

  void report(Span span, std::string message, std::string hint = {});

  /// The name that `word` declares. A keyword that older Stan did not have is a name from here on.
  ast::Identifier declare(const Token& word);

  /// Steps over the ';' that ends a statement. If it is missing at the end of a line, that is reported.
  bool end_statement(Iterator& next);
};

Diagnostic reserved_word_error(const ast::Identifier& name);

/// Runs the grammar. Throws SyntaxError, or Unexpected from an expectation point.
ast::Program parse_program(ParserState& state);

/// The grammar wanted `expected`, such as "an expression", and found another token.
struct Unexpected {
  Iterator found;
  std::string expected;
};

inline constexpr const char* kExpectedBlock = "a block such as 'data {', 'parameters {' or 'model {'";

/// Works out what the writer most likely got wrong, and where.
Diagnostic explain(const Unexpected& failure, std::span<const Token> tokens, const Sources& sources);

}  // namespace stanc::syntax
