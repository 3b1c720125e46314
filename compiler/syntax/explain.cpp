// Turns a failed expectation into a message about the mistake that most likely caused it.
#include <algorithm>

#include <fmt/core.h>

#include "syntax/parser_state.hpp"

namespace stanc::syntax {
namespace {

using Kind = Token::Kind;

std::string quoted(const Token& token) {
  if (token.kind == Kind::End) return "the end of the program";
  return token.kind == Kind::String ? "a string" : fmt::format("'{}'", token.text);
}

bool is_any(const Token& token, std::initializer_list<std::string_view> spellings) {
  return std::ranges::any_of(spellings, [&](std::string_view spelling) { return token.is(spelling); });
}

bool begins_program_block(const Token& token) {
  return is_any(token, {"functions", "data", "transformed", "parameters", "model", "generated"}) &&
         is_any((&token)[1], {"{", "data", "parameters", "quantities"});
}

class Explainer {
 public:
  Explainer(const Unexpected& failure, std::span<const Token> tokens, const Sources& sources)
      : found_(*failure.found),
        expected_(failure.expected),
        before_(tokens.data(), failure.found),
        sources_(sources) {}

  Diagnostic explain() const {
    if (expected_ == kExpectedBlock) return outside_blocks();
    if (expected_.ends_with("or '}'") && (found_.kind == Kind::End || begins_program_block(found_))) {
      return unclosed_brace();
    }
    const Token& previous = before_.back();
    if (previous.kind == Kind::Name && found_.kind == Kind::Name && !found_.starts_line &&
        begins_statement(previous)) {
      return error(previous.span, fmt::format("'{}' is not a type", previous.text),
                   advice_on_type(previous.text));
    }
    // What is missing at the end of a line belongs to that line, not to the next.
    const bool ran_on = found_.starts_line && !is_any(previous, {";", "{", "}"});
    const Span span =
        ran_on || found_.kind == Kind::End ? Span{previous.span.end, previous.span.end} : found_.span;
    const std::string place = is_any(previous, {";", "{", "}"}) ? "" : " after " + quoted(previous);
    return error(span, fmt::format("expected {}{}, but found {}", expected_, place, quoted(found_)),
                 advice());
  }

 private:
  static Diagnostic error(Span span, std::string message, std::string hint) {
    return {Severity::Error, span, std::move(message), std::move(hint)};
  }

  bool begins_statement(const Token& token) const {
    return &token != before_.data() && is_any((&token)[-1], {";", "{", "}"});
  }

  int line(const Token& token) const { return sources_.locate(token.span.begin)->line; }

  /// The first '{' whose '}' begins a line and is indented less (`sign` -1) or more (+1) than the line of the
  /// '{'.
  const Token* misaligned_brace(int sign) const {
    std::vector<std::pair<const Token*, int>> open;
    int indentation = 0;
    bool continues = false;
    for (const Token& token : before_) {
      // A heading that runs over several lines is aligned by its first.
      if (token.starts_line && !continues) indentation = sources_.locate(token.span.begin)->column;
      continues = !is_any(token, {";", "{", "}"});
      if (token.is("{")) open.emplace_back(&token, indentation);
      if (!token.is("}") || open.empty()) continue;
      if (token.starts_line && (indentation - open.back().second) * sign > 0) return open.back().first;
      open.pop_back();
    }
    return sign < 0 && !open.empty() ? open.back().first : nullptr;
  }

  Diagnostic unclosed_brace() const {
    return error(misaligned_brace(-1)->span, "this '{' has no matching '}'",
                 "add '}' where what it opens should end");
  }

  Diagnostic outside_blocks() const {
    if (const Token* brace = misaligned_brace(+1); brace != nullptr && !(&found_)[1].is("{")) {
      return error(brace[brace->to_partner].span,
                   fmt::format("this '}}' closes the '{{' of line {} too early", line(*brace)),
                   "remove it, or add the '{' that it was meant to close");
    }
    if (found_.is("}")) return error(found_.span, "this '}' closes nothing", "remove it, or add its '{'");
    return error(found_.span, fmt::format("expected {}, but found {}", expected_, quoted(found_)),
                 "everything goes inside one of the blocks functions, data, transformed data, parameters,\n"
                 "transformed parameters, model and generated quantities");
  }

  static std::string advice_on_type(std::string_view word) {
    if (word == "double" || word == "float" || word == "numeric") return "write real";
    if (word == "integer" || word == "long" || word == "bool" || word == "boolean") return "write int";
    return "a declaration begins with a type such as int, real, vector[N], matrix[M, N] or array[N] int";
  }

  std::string advice() const {
    const Token& previous = before_.back();
    if (is_any(found_, {"true", "false"})) return "write 1 for true and 0 for false";
    if (found_.is("else")) return "'else' must directly follow the statement or the '}' of an 'if'";
    if (found_.kind == Kind::String) return "only print, reject, fatal_error and profile take strings";
    if (found_.is("'") && !is_any(previous, {")", "]"})) return "a string has double quotes";
    if (previous.is("target"))
      return "add to the log density with 'target += ...;', and read it with target()";
    if (previous.is("*") && found_.is("*")) return "a power is written x ^ y";
    if (previous.is("%") && found_.is("*")) return "the matrix product is written *";
    if (previous.is("%") && found_.is("%")) return "the remainder is written %";
    if (previous.is("+") && before_[before_.size() - 2].is("+")) return "write x += 1;";
    if (expected_ == "'in'") return "a loop is written for (n in 1:N)";
    if (expected_ == "')'" && found_.is("=")) return "a comparison is written ==";
    if (expected_ == "',' or ')'" && found_.is("=")) return "arguments go by position, without names";
    if (found_.is("|"))
      return "'|' follows only the first argument of a call such as normal_lpdf(y | mu, sigma); 'or' is ||";
    if (expected_ == "',' or '>'" && (found_.infix || found_.is("?")))
      return "put a bound that has conditions in parentheses";
    if (expected_ == "';'" && found_.is("<"))
      return "bounds follow the type, as in real<lower=0> x; and a value follows '='";
    if (expected_ == "a name" && found_.is("<"))
      return "bounds come before sizes, as in vector<lower=0>[N] x;";
    if (expected_ == "';'" && is_any(found_, {")", "]"}))
      return fmt::format("this {} closes nothing", quoted(found_));
    if (expected_ == "';'" && found_.is("(") && previous.kind == Kind::Name)
      return "functions are defined in the functions block";
    if (expected_.starts_with("an assignment")) return "an expression alone is not a statement";
    if (const Token* bracket = open_bracket();
        bracket != nullptr && (found_.starts_line || is_any(found_, {";", "{"}))) {
      return fmt::format("the {} at {} is still open", quoted(*bracket), sources_.describe(bracket->span));
    }
    if (found_.is_word() && found_.kind != Kind::Name && expected_ == "an expression" &&
        !found_.starts_line) {
      return fmt::format("{} is a reserved word", quoted(found_));
    }
    const bool operands_touch =
        !found_.starts_line && !previous.infix && (found_.kind == Kind::Name || found_.is("("));
    return operands_touch && expected_.starts_with('\'') ? "an operator or some punctuation is missing here"
                                                         : "";
  }

  /// The innermost '(' or '[' that the failure is inside.
  const Token* open_bracket() const {
    int closed = 0;
    for (auto token = before_.rbegin(); token != before_.rend() && !token->is(";"); ++token) {
      if (is_any(*token, {")", "]"})) ++closed;
      if (is_any(*token, {"(", "["}) && closed-- == 0) return &*token;
    }
    return nullptr;
  }

  const Token& found_;
  std::string_view expected_;
  std::span<const Token> before_;
  const Sources& sources_;
};

}  // namespace

Diagnostic explain(const Unexpected& failure, std::span<const Token> tokens, const Sources& sources) {
  return Explainer(failure, tokens, sources).explain();
}

}  // namespace stanc::syntax
