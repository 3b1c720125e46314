#include "syntax/parse.hpp"

#include <utility>

#include "syntax/parser_state.hpp"

namespace stanc {
namespace {

using namespace syntax;

ast::Program read_program(ParseResult& result, const ParseOptions& options, OldForms& old_forms) {
  std::vector<Token> tokens = tokenize(result.sources, options, result.comments);
  for (const Comment& comment : result.comments) {
    if (comment.kind == Comment::Kind::Line && result.sources.text(comment.span).starts_with('#')) {
      old_forms.note(OldForm::HashComment, comment.span);
    }
  }
  ParserState state{tokens, result.diagnostics, old_forms, result.reserved_names};
  try {
    return parse_program(state);
  } catch (const Unexpected& failure) {
    throw SyntaxError{explain(failure, tokens, result.sources)};
  }
}

}  // namespace

ParseResult parse_text(std::string text, std::string name, const ParseOptions& options) {
  ParseResult result;
  result.sources.add(std::move(name), std::move(text));
  OldForms old_forms;
  try {
    result.program = read_program(result, options, old_forms);
    translate(*result.program, old_forms);
  } catch (SyntaxError& error) {
    result.diagnostics.push_back(std::move(error.diagnostic));
  }
  if (!old_forms.any()) {
    auto place = result.diagnostics.begin();
    for (const ast::Identifier& word : result.reserved_names) {
      place = result.diagnostics.insert(place, reserved_word_error(word)) + 1;
    }
  }
  if (has_errors(result.diagnostics)) {
    result.program.reset();
  } else if (old_forms.any()) {
    result.diagnostics.push_back(old_forms.summary());
  }
  return result;
}

ParseResult parse_file(const std::string& path, const ParseOptions& options) {
  try {
    return parse_text(read_source(path, {}), path, options);
  } catch (SyntaxError& error) {
    ParseResult result;
    result.sources.add(path, "");
    result.diagnostics.push_back(std::move(error.diagnostic));
    return result;
  }
}

}  // namespace stanc
