#include "syntax/parser_state.hpp"

#include <fmt/core.h>

namespace stanc::syntax {

Diagnostic reserved_word_error(const ast::Identifier& name) {
  return {Severity::Error, name.span,
          fmt::format("'{}' is a reserved word, so it cannot be a name", name.name),
          fmt::format("choose another name, such as '{}_value'", name.name)};
}

void ParserState::report(Span span, std::string message, std::string hint) {
  constexpr std::size_t kMaxErrors = 20;
  if (errors.size() + 1 >= kMaxErrors) fail(span, std::move(message), std::move(hint));
  errors.push_back({Severity::Error, span, std::move(message), std::move(hint)});
}

ast::Identifier ParserState::declare(const Token& word) {
  ast::Identifier name{std::string(word.text), word.span};
  if (word.kind != Token::Kind::Name) {
    if (!was_once_a_name(word.text)) throw SyntaxError{reserved_word_error(name)};
    reserved_names.push_back(name);
    for (Token& token : tokens.subspan(&word - tokens.data())) {
      if (token.text == name.name) token.kind = Token::Kind::Name;
    }
  } else if (word.text.ends_with("__")) {
    report(word.span, fmt::format("'{}' cannot be a name, because it ends in two underscores", word.text),
           "such names are kept for the sampler's own columns");
  }
  return name;
}

bool ParserState::end_statement(Iterator& next) {
  if (next->is(";")) {
    ++next;
    return true;
  }
  if (!next->is("}") && !(next->starts_line && (next->is_word() || next->kind == Token::Kind::End)))
    return false;
  report({next[-1].span.end, next[-1].span.end}, fmt::format("expected ';' after '{}'", next[-1].text),
         "every declaration and statement ends with a semicolon");
  return true;
}

}  // namespace stanc::syntax
