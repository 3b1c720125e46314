// The Spirit X3 grammar works on tokens and never backtracks over more than a few of them. This header has
// its primitives, and the rules that grammar_expressions.cpp, grammar_types.cpp and grammar_statements.cpp
// share.
//
// `a > b` is an expectation point: once `a` has matched, a missing `b` is an error that quotes b's name, so
// every name here is written for a Stan user.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include <boost/spirit/home/x3/auxiliary/eps.hpp>
#include <boost/spirit/home/x3/core.hpp>
#include <boost/spirit/home/x3/directive/expect.hpp>
#include <boost/spirit/home/x3/nonterminal.hpp>
#include <boost/spirit/home/x3/operator.hpp>

#include "syntax/parser_state.hpp"
#include "syntax/tree.hpp"

namespace stanc::syntax::grammar {

namespace x3 = boost::spirit::x3;
using Kind = Token::Kind;
using Context = x3::context<ParserState, ParserState>;

ParserState& state(const auto& context) { return x3::get<ParserState>(context); }

/// In an action, the token after those that matched.
Iterator next_token(const auto& context) { return x3::_where(context).begin(); }

// Primitives. No test accepts the End token, so none needs to compare with `last`.

/// One token that passes a test. Its attribute points to the token.
template <class Test>
struct TokenParser : x3::parser<TokenParser<Test>> {
  using attribute_type = Iterator;
  static constexpr bool has_attribute = true;

  constexpr TokenParser(Test test, const char* name) : test(test), name(name) {}

  template <class Attribute>
  bool parse(Iterator& first, Iterator, const auto&, const auto&, Attribute& attribute) const {
    if (!test(*first)) return false;
    if constexpr (std::is_same_v<Attribute, Iterator>) attribute = first;
    ++first;
    return true;
  }

  Test test;
  const char* name;
};

struct IsSpelt {
  std::string_view text;
  bool operator()(const Token& token) const { return token.is(text) && token.kind != Kind::Name; }
};

struct IsOfKind {
  Kind kind;
  bool operator()(const Token& token) const { return token.kind == kind; }
};

/// A symbol or keyword.
constexpr TokenParser<IsSpelt> operator""_t(const char* text, std::size_t size) {
  return {{{text, size}}, nullptr};
}
/// The same, where an error should say more than its spelling.
constexpr TokenParser<IsSpelt> token(std::string_view text, const char* name) { return {{text}, name}; }
constexpr TokenParser<IsOfKind> token(Kind kind, const char* name) { return {{kind}, name}; }

/// Matches where `step(next, state)` returns true, which may move `next` on.
template <class Step>
struct StepParser : x3::parser<StepParser<Step>> {
  using attribute_type = x3::unused_type;
  static constexpr bool has_attribute = false;

  constexpr StepParser(Step step, const char* name) : step(step), name(name) {}

  bool parse(Iterator& first, Iterator, const auto& context, const auto&, const auto&) const {
    return step(first, state(context));
  }

  Step step;
  const char* name;
};

inline constexpr StepParser semicolon{[](Iterator& next, ParserState& s) { return s.end_statement(next); },
                                      "';'"};

// Directives

/// Runs a parser through `around(run, next, state, value of the rule)`.
template <class Subject, class Around>
struct Directive : x3::unary_parser<Subject, Directive<Subject, Around>> {
  static constexpr bool is_pass_through_unary = true;

  constexpr Directive(const Subject& subject, Around around, const char* name = nullptr)
      : x3::unary_parser<Subject, Directive>(subject), around(around), name(name) {}

  bool parse(Iterator& first, const Iterator& last, const auto& context, auto& value, auto& attribute) const {
    const auto run = [&] { return this->subject.parse(first, last, context, value, attribute); };
    return around(run, first, state(context), value);
  }

  Around around;
  const char* name;
};

/// Gives a parser the name by which an expectation point reports it.
constexpr auto named(const char* name, const auto& subject) {
  return Directive(
      subject, [](const auto& run, auto&&...) { return run(); }, name);
}

/// Gives the rule's value the span of what matched.
constexpr auto located(const auto& subject) {
  return Directive(subject, [](const auto& run, const Iterator& next, ParserState&, auto& value) {
    const Iterator start = next;
    if (!run()) return false;
    value.span = {start->span.begin, next == start ? start->span.begin : next[-1].span.end};
    return true;
  });
}

[[noreturn]] void fail_too_deep(Span at);

/// Every cycle in the grammar passes through this, which bounds the depth of the stack.
constexpr auto nested(const auto& subject) {
  return Directive(subject, [](const auto& run, const Iterator& next, ParserState& s, auto&) {
    if (++s.nesting > kMaxNesting) fail_too_deep(next->span);
    const bool matched = run();
    --s.nesting;
    return matched;
  });
}

constexpr auto comma_separated(const auto& item) { return item >> *(","_t > item); }

// Actions

template <class T>
std::unique_ptr<T> boxed(T& value) {
  return std::make_unique<T>(std::move(value));
}

template <class Place, class T>
void store(Place& place, T& value) {
  if constexpr (std::is_same_v<Place, std::unique_ptr<T>>) {
    place = boxed(value);
  } else if constexpr (std::is_same_v<Place, std::vector<T>>) {
    place.push_back(std::move(value));
  } else {
    place = std::move(value);
  }
}

/// Moves what matched into a member of the rule's value, boxing or appending as the member requires.
template <auto Member>
inline constexpr auto into = [](auto& context) { store(x3::_val(context).*Member, x3::_attr(context)); };

/// Moves what matched into the rule's value itself.
inline constexpr auto keep = [](auto& context) { store(x3::_val(context), x3::_attr(context)); };

/// Calls `function(state, value of the rule, what matched)`, which keeps the work out of templates.
template <auto Function>
inline constexpr auto call =
    [](auto& context) { Function(state(context), x3::_val(context), x3::_attr(context)); };

/// A word that is being declared. A keyword on a new line more likely begins the next statement.
inline constexpr TokenParser new_name{
    [](const Token& word) { return word.kind == Kind::Name || (word.is_word() && !word.starts_line); },
    "a name"};

template <auto Member>
inline constexpr auto declare =
    [](auto& context) { x3::_val(context).*Member = state(context).declare(*x3::_attr(context)); };

inline std::string unquoted(const Token& string) {
  return std::string(string.text.substr(1, string.text.size() - 2));
}

// Shared rules

using ExpressionRule = x3::rule<struct ExpressionId, ast::Expression>;
using ArithmeticRule = x3::rule<struct ArithmeticId, ast::Expression>;
using PostfixRule = x3::rule<struct PostfixId, ast::Expression>;
using DeclarationRule = x3::rule<struct DeclarationId, ast::Declaration>;
using UnsizedTypeRule = x3::rule<struct UnsizedTypeId, ast::UnsizedType>;
BOOST_SPIRIT_DECLARE(ExpressionRule, ArithmeticRule, PostfixRule, DeclarationRule, UnsizedTypeRule)

inline constexpr ExpressionRule expression{"an expression"};
/// An expression without comparisons, which would swallow the '>' that ends a constraint.
inline constexpr ArithmeticRule arithmetic{"an expression"};
/// An operand with its indices.
inline constexpr PostfixRule postfix{"an expression"};
inline constexpr DeclarationRule declaration{"a declaration"};
inline constexpr UnsizedTypeRule unsized_type{"a type"};

}  // namespace stanc::syntax::grammar

// The names that expectation points report. A composite goes by the name of what it begins with.
namespace boost::spirit::x3 {

template <class Test>
struct get_info<stanc::syntax::grammar::TokenParser<Test>> {
  std::string operator()(const auto& parser) const {
    if constexpr (requires { parser.test.text; }) {
      if (parser.name == nullptr) return '\'' + std::string(parser.test.text) + '\'';
    }
    return parser.name;
  }
};

template <class Step>
struct get_info<stanc::syntax::grammar::StepParser<Step>> {
  std::string operator()(const auto& parser) const { return parser.name; }
};

template <class Subject, class Around>
struct get_info<stanc::syntax::grammar::Directive<Subject, Around>> {
  std::string operator()(const auto& parser) const {
    return parser.name ? parser.name : what(parser.subject);
  }
};

template <class Subject, class Action>
struct get_info<action<Subject, Action>> {
  std::string operator()(const auto& parser) const { return what(parser.subject); }
};

template <class Left, class Right>
struct get_info<sequence<Left, Right>> {
  std::string operator()(const auto& parser) const { return what(parser.left); }
};

}  // namespace boost::spirit::x3
