#include <charconv>
#include <limits>

#include <fmt/core.h>

#include "syntax/characters.hpp"
#include "syntax/grammar.hpp"

namespace stanc::syntax::grammar {
namespace {

using ast::Expression;

/// Puts `node` in the place of `tree`, which it may have taken as a child.
template <class Node>
void grow(Expression& tree, Node&& node, Span span) {
  tree.node.emplace<std::remove_cvref_t<Node>>(std::forward<Node>(node));
  tree.span = span;
  tree.parenthesised = false;
  int tallest = 0;
  for_each_child(tree, [&](const Expression& child) { tallest = std::max<int>(tallest, child.height); });
  if (tallest >= kMaxChain) {
    fail(span, fmt::format("this expression chains more than the limit of {} operations", kMaxChain),
         "use a loop or sum(), or split it over several statements");
  }
  tree.height = static_cast<std::uint16_t>(tallest + 1);
}

template <class Number>
std::optional<Number> number_in(std::string_view literal) {
  std::string digits(literal);
  std::erase(digits, '_');
  Number value{};
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
    return std::nullopt;
  return value;
}

void make_integer(ParserState& state, Expression& result, Iterator literal) {
  const auto value = number_in<int>(literal->text);
  if (!value) {
    state.report(literal->span,
                 fmt::format("{} is too large for an int, which is at most {}", literal->text,
                             std::numeric_limits<int>::max()),
                 fmt::format("write it as a real, {}.0", literal->text));
  }
  result.node = ast::IntLiteral{value.value_or(0)};
}

double real_value(ParserState& state, const Token& literal) {
  if (const auto value = number_in<double>(literal.text)) return *value;
  // Stan rounds a literal beyond the range of a double to 0 or infinity.
  if (const auto value = number_in<long double>(literal.text)) return static_cast<double>(*value);
  state.report(literal.span, fmt::format("{} is far outside the range of a real", literal.text),
               "write 0 or positive_infinity()");
  return 0;
}

void make_real(ParserState& state, Expression& result, Iterator literal) {
  result.node = ast::RealLiteral{real_value(state, *literal)};
}

void make_imaginary(ParserState& state, Expression& result, Iterator literal) {
  result.node = ast::ImaginaryLiteral{real_value(state, *literal)};
}

void make_variable(ParserState&, Expression& result, Iterator name) {
  result.node.emplace<ast::Variable>().name = name->text;
  result.span = name->span;
}

void make_target_call(ParserState&, Expression& result, Iterator) { result.node = ast::TargetCall{}; }

/// `callee` is the Variable that was read before the '('.
void make_call(ParserState&, Expression& callee, ast::Call& call) {
  call.function = {std::move(std::get<ast::Variable>(callee.node).name), callee.span};
  grow(callee, std::move(call), callee.span);
}

void mark_bar(ParserState&, ast::Call& call, Iterator) { call.has_bar = true; }

template <class Literal>
void make_literal(ParserState&, Expression& result, ast::Expressions& elements) {
  const Span start = elements.empty() ? Span{} : elements.front().span;
  grow(result, Literal{std::move(elements)}, start);
}

void mark_parenthesised(ParserState&, Expression& result, Iterator) { result.parenthesised = true; }

/// `first` is the expression that was read before the first comma.
void make_tuple(ParserState& state, Expression& first, ast::Expressions& rest) {
  rest.insert(rest.begin(), std::move(first));
  make_literal<ast::TupleLiteral>(state, first, rest);
}

void mark_range(ParserState&, ast::Index& index, Iterator) { index.is_range = true; }

constexpr auto make_indexed = [](auto& context) {
  Expression& base = x3::_val(context);
  std::vector<ast::Index>& indices = x3::_attr(context);
  for (ast::Index& index : indices) index.is_range |= !index.lower;
  const Span span{base.span.begin, next_token(context)[-1].span.end};
  grow(base, ast::Indexed{boxed(base), std::move(indices)}, span);
};

void make_transpose(ParserState&, Expression& operand, Iterator op) {
  const Span span{operand.span.begin, op->span.end};
  grow(operand, ast::Unary{ast::Operator::Transpose, boxed(operand)}, span);
}

void make_projection(ParserState&, Expression& base, Iterator position) {
  const Span span{base.span.begin, position->span.end};
  const int number = number_in<int>(position->text.substr(1)).value_or(std::numeric_limits<int>::max());
  grow(base, ast::Projection{boxed(base), number}, span);
}

void make_binary(Expression& left, const Token& op, Expression& right) {
  const Span span{left.span.begin, right.span.end};
  grow(left, ast::Binary{*op.infix, op.span, boxed(left), boxed(right)}, span);
}

struct Operation {
  Iterator op = nullptr;
  Expression operand;
};

void make_power(ParserState&, Expression& base, Operation& power) {
  make_binary(base, *power.op, power.operand);
}

void make_prefixed(ParserState&, Expression& result, Operation& prefixed) {
  using enum ast::Operator;
  const Span span{prefixed.op->span.begin, prefixed.operand.span.end};
  const ast::Operator op = prefixed.op->is("-") ? Negate : prefixed.op->is("+") ? Plus : Not;
  grow(result, ast::Unary{op, boxed(prefixed.operand)}, span);
}

void make_conditional(ParserState&, Expression& condition, ast::Conditional& conditional) {
  const Span span{condition.span.begin, conditional.if_false->span.end};
  conditional.condition = boxed(condition);
  grow(condition, std::move(conditional), span);
}

constexpr TokenParser prefix_operator{[](const Token& t) { return t.is("-") || t.is("!") || t.is("+"); },
                                      "a sign"};
constexpr TokenParser power_operator{[](const Token& t) { return t.is("^") || t.is(".^"); }, "'^'"};
/// The ".2" of x.2, which anywhere else is a real number.
constexpr TokenParser tuple_position{[](const Token& t) {
                                       return t.kind == Kind::Real && t.text[0] == '.' &&
                                              std::all_of(t.text.begin() + 1, t.text.end(), is_digit);
                                     },
                                     "a position"};

}  // namespace

constexpr x3::rule<struct ListId, ast::Expressions> list{"an expression"};
constexpr x3::rule<struct OptionalListId, ast::Expressions> optional_list{"an expression"};
constexpr x3::rule<struct ArgumentsId, ast::Call> arguments{"arguments"};
constexpr x3::rule<struct IndexId, ast::Index> index{"an index"};
constexpr x3::rule<struct IndicesId, std::vector<ast::Index>> indices{"indices"};
constexpr x3::rule<struct UnaryId, Expression> unary{"an expression"};
constexpr x3::rule<struct OperationId, Operation> operation{"an operator"};
constexpr x3::rule<struct BranchesId, ast::Conditional> branches{"an expression"};

/// Unary expressions joined by left-associative operators of at least the precedence `loosest`. Climbing the
/// table of precedences costs an operand one call, where a rule for each level would cost it seven.
struct Infix : x3::parser<Infix> {
  using attribute_type = x3::unused_type;
  static constexpr bool has_attribute = false;
  static constexpr bool has_action = true;

  constexpr explicit Infix(Precedence loosest) : loosest(loosest) {}

  bool parse(Iterator& first, const Iterator& last, const Context& context, Expression& tree,
             x3::unused_type) const;

  Precedence loosest;
};

constexpr auto list_def = comma_separated(expression[keep]);
constexpr auto optional_list_def = -list_def;

constexpr auto argument = expression[into<&ast::Call::arguments>];
constexpr auto arguments_def = "("_t >> -(argument >> (("|"_t[call<mark_bar>] >> -comma_separated(argument)) |
                                                       *(","_t > argument))) > token(")", "',' or ')'");

constexpr auto index_def = located(-expression[into<&ast::Index::lower>] >>
                                   -(":"_t[call<mark_range>] >> -expression[into<&ast::Index::upper>]));
constexpr auto indices_def = "["_t >> comma_separated(index[keep]) > token("]", "',' or ']'");

constexpr auto variable_or_call = token(Kind::Name, "a name")[call<make_variable>] >>
                                  -(&"("_t >> arguments[call<make_call>]);
constexpr auto number = token(Kind::Integer, "a number")[call<make_integer>] |
                        token(Kind::Real, "a number")[call<make_real>] |
                        token(Kind::Imaginary, "a number")[call<make_imaginary>];
constexpr auto group_or_tuple = "("_t > expression[keep] >
                                named("')'", ")"_t[call<mark_parenthesised>] |
                                                 (","_t >> optional_list[call<make_tuple>] >
                                                  token(")", "',' or ')'")));
constexpr auto array_literal = "{"_t > list[call<make_literal<ast::ArrayLiteral>>] > token("}", "',' or '}'");
constexpr auto row_vector_literal = "["_t >> optional_list[call<make_literal<ast::RowVectorLiteral>>] >
                                    token("]", "',' or ']'");
constexpr auto target_call = "target"_t[call<make_target_call>] > token("(", "'()' or '+='") > ")"_t;

constexpr auto postfix_def = located(variable_or_call | number | group_or_tuple | array_literal |
                                     row_vector_literal | target_call) >>
                             *((&"["_t >> indices[make_indexed]) | "'"_t[call<make_transpose>] |
                               tuple_position[call<make_projection>]);

constexpr auto operation_def = (prefix_operator[into<&Operation::op>] |
                                power_operator[into<&Operation::op>]) >
                               nested(unary[into<&Operation::operand>]);

// A power binds tighter than a sign on its left, and looser than one on its right: -a^-b is -(a^(-b)).
constexpr auto unary_def = (&prefix_operator >> operation[call<make_prefixed>]) |
                           (postfix[keep] >> -(&power_operator >> operation[call<make_power>]));

constexpr auto branches_def = expression[into<&ast::Conditional::if_true>] >
                              token(":", "the ':' of 'condition ? a : b'") >
                              expression[into<&ast::Conditional::if_false>];
constexpr auto expression_def = nested(Infix(Precedence::Or) >> -("?"_t > branches[call<make_conditional>]));
constexpr auto arithmetic_def = Infix(Precedence::Sum);

BOOST_SPIRIT_DEFINE(list, optional_list, arguments, index, indices, postfix, operation, unary, branches,
                    expression, arithmetic)
BOOST_SPIRIT_INSTANTIATE(ExpressionRule, Iterator, Context)
BOOST_SPIRIT_INSTANTIATE(ArithmeticRule, Iterator, Context)
BOOST_SPIRIT_INSTANTIATE(PostfixRule, Iterator, Context)

bool Infix::parse(Iterator& first, const Iterator& last, const Context& context, Expression& tree,
                  x3::unused_type) const {
  if (!unary.parse(first, last, context, x3::unused, tree)) return false;
  while (first->infix && precedence(*first->infix) >= loosest) {
    const Token& op = *first++;
    Expression right;
    if (!Infix(tighter(precedence(*op.infix))).parse(first, last, context, right, x3::unused)) {
      throw x3::expectation_failure<Iterator>(first, unary.name);
    }
    make_binary(tree, op, right);
  }
  return true;
}

void fail_too_deep(Span at) {
  fail(at, fmt::format("the program is nested more deeply here than the limit of {} levels", kMaxNesting),
       "give the inner parts names, as variables or functions");
}

}  // namespace stanc::syntax::grammar
