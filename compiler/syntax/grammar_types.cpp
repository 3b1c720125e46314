#include <fmt/core.h>

#include "syntax/grammar.hpp"

namespace stanc::syntax::grammar {
namespace {

using ast::SizedType;
using ast::TypeName;
using ast::UnsizedType;

struct SizeCount {
  std::size_t least;
  std::size_t most;
};

SizeCount size_count(TypeName name) {
  using enum TypeName;
  switch (name) {
    case Int:
    case Real:
    case Complex:
    case Tuple:
      return {0, 0};
    case Matrix:
    case ComplexMatrix:
    case SumToZeroMatrix:
    case ColumnStochasticMatrix:
    case RowStochasticMatrix:
      return {2, 2};
    case CholeskyFactorCov:
      return {1, 2};
    default:
      return {1, 1};
  }
}

void check_sizes(ParserState& state, const SizedType& type) {
  const auto [least, most] = size_count(type.name);
  if (type.sizes.size() >= least && type.sizes.size() <= most) return;
  const std::string_view name = spelling(type.name);
  if (most == 0) {
    state.report(type.span, fmt::format("'{}' takes no size", name),
                 fmt::format("for an array, write array[N] {} x;", name));
  } else {
    const char* wanted = least == 2 ? "two sizes" : most == 2 ? "one or two sizes" : "one size";
    state.report(type.span, fmt::format("'{}' takes {}", name, wanted),
                 fmt::format("write {}[{}] x;", name, least == 2 ? "M, N" : "N"));
  }
}

void check_constraint(ParserState& state, const SizedType& type) {
  using enum TypeName;
  const bool bounded = type.constraint.lower || type.constraint.upper;
  const bool scaled = type.constraint.offset || type.constraint.multiplier;
  if (!bounded && !scaled) return;
  if (type.name != Int && type.name != Real && type.name != Vector && type.name != RowVector &&
      type.name != Matrix) {
    state.report(type.span,
                 fmt::format("'{}' cannot have bounds, an offset or a multiplier", spelling(type.name)),
                 "only int, real, vector, row_vector and matrix can");
  } else if (scaled && type.name == Int) {
    state.report(type.span, "an int cannot have an offset or a multiplier", "remove it, or declare a real");
  } else if (scaled && bounded) {
    state.report(type.span, "a type cannot have both bounds and an offset or a multiplier",
                 "keep the bounds, and shift or scale the variable in transformed parameters");
  }
}

void check_type(ParserState& state, const SizedType& type, x3::unused_type) {
  if (type.dimensions.size() > kMaxNesting) fail_too_deep(type.span);
  check_sizes(state, type);
  check_constraint(state, type);
}

const ConstraintPart* constraint_part(const Token& word) {
  const auto* part = std::ranges::find(kConstraintParts, word.text, &ConstraintPart::keyword);
  return part == std::end(kConstraintParts) ? nullptr : part;
}

struct Bound {
  Iterator keyword = nullptr;
  ast::ExpressionPtr value;
};

void add_bound(ParserState& state, SizedType& type, Bound& bound) {
  ast::ExpressionPtr& place = type.constraint.*constraint_part(*bound.keyword)->value;
  if (place)
    state.report(bound.keyword->span, fmt::format("'{}' is given twice", bound.keyword->text), "remove one");
  place = std::move(bound.value);
}

constexpr auto set_name = [](auto& context) { x3::_val(context).name = x3::_attr(context)->type; };

void set_unconstrained_name(ParserState& state, UnsizedType& type, Iterator keyword) {
  type.name = keyword->type;
  if (type.name <= TypeName::Tuple) return;
  state.report(keyword->span,
               fmt::format("a function's signature cannot have the constrained type '{}'", keyword->text),
               type.name <= TypeName::SumToZeroVector ? "write vector" : "write matrix");
}

void add_dimension(ParserState&, UnsizedType& type, Iterator bracket_or_comma) {
  if (++type.dimensions > kMaxNesting) fail_too_deep(bracket_or_comma->span);
}

void begin_old_dimensions(ParserState& state, UnsizedType& type, Iterator bracket) {
  if (!bracket[1].is(",") && !bracket[1].is("]")) {
    fail(bracket[1].span, "a type in a function's signature has no sizes",
         "write only the type, such as 'vector' or 'array[] real'");
  }
  if (type.dimensions > 0) fail(bracket->span, "this array has its dimensions twice", "write array[,] real");
  state.old_forms.note(OldForm::ArraySyntax, bracket->span);
  type.dimensions = 1;
}

void refuse_constraint(ParserState&, UnsizedType&, Iterator bracket) {
  fail(bracket->span, "a type in a function's signature has no bounds",
       "check the value in the function, with reject()");
}

void begin_old_sizes(ParserState& state, ast::Declaration& declaration, Iterator bracket) {
  if (!declaration.type.dimensions.empty() || declaration.variables.size() > 1 ||
      bracket[bracket->to_partner + 1].is(",")) {
    fail(bracket->span, "an array's sizes go before its type", "write array[M, N] real x;");
  }
  state.old_forms.note(OldForm::ArraySyntax, bracket->span);
}

void add_old_size(ParserState&, ast::Declaration& declaration, ast::Expression& size) {
  if (declaration.type.dimensions.size() == kMaxNesting) fail_too_deep(size.span);
  declaration.type.dimensions.push_back(std::move(size));
}

void add_variable(ParserState& state, ast::Declaration& declaration, Iterator name) {
  if (name->kind == Kind::Type && !declaration.variables.empty() && !was_once_a_name(name->text)) {
    fail(name[-1].span, "a declaration has only one type", "end it with ';' before the next type");
  }
  declaration.variables.push_back({state.declare(*name), nullptr});
}

void set_value(ParserState&, ast::Declaration& declaration, ast::Expression& value) {
  declaration.variables.back().value = boxed(value);
}

}  // namespace

constexpr x3::rule<struct BoundId, Bound> bound{"'lower', 'upper', 'offset' or 'multiplier'"};
constexpr x3::rule<struct SizedTypeId, SizedType> sized_type{"a type"};

constexpr auto type_name = token(Kind::Type, "a type");
constexpr auto element_follows = named("the type of the array's elements", &type_name);
constexpr auto closing_bracket = token("]", "',' or ']'");

/// tuple(a, b), or tuple(a,) for a single member.
constexpr auto tuple_of(const auto& member) {
  return ("tuple"_t[set_name] > "("_t > nested(member) > token(",", "',' and the tuple's next type")) >>
         -nested(comma_separated(member)) > token(")", "',' or ')'");
}

constexpr TokenParser bound_keyword{[](const Token& word) { return constraint_part(word) != nullptr; },
                                    "a bound"};
constexpr auto bound_def = bound_keyword[into<&Bound::keyword>] > "="_t > arithmetic[into<&Bound::value>];
constexpr auto constraint = "<"_t > comma_separated(bound[call<add_bound>]) > token(">", "',' or '>'");
constexpr auto sizes = "["_t > comma_separated(expression[into<&SizedType::sizes>]) > closing_bracket;
constexpr auto sized_element =
    tuple_of(sized_type[into<&SizedType::members>]) | (type_name[set_name] >> -constraint >> -sizes);
constexpr auto sized_array = "array"_t > token("[", "'[' and the array's sizes") >
                             comma_separated(expression[into<&SizedType::dimensions>]) > closing_bracket;
constexpr auto sized_type_def =
    located(-(sized_array > element_follows) >> sized_element) >> x3::eps[call<check_type>];

constexpr auto old_sizes = "["_t[call<begin_old_sizes>] >
                           comma_separated(expression[call<add_old_size>]) > closing_bracket;
constexpr auto declarator = new_name[call<add_variable>] >> -old_sizes >>
                            -("="_t > expression[call<set_value>]);
constexpr auto declaration_def = sized_type[into<&ast::Declaration::type>] >
                                 comma_separated(declarator) > semicolon;

constexpr auto more_dimensions = *","_t[call<add_dimension>] >
                                 token("]", "',' or ']' (a function's signature has no sizes)");
constexpr auto unsized_array = ("array"_t > "["_t[call<add_dimension>]) >> more_dimensions;
constexpr auto unsized_element =
    tuple_of(unsized_type[into<&UnsizedType::members>]) |
    (type_name[call<set_unconstrained_name>] >> -"<"_t[call<refuse_constraint>] >>
     -("["_t[call<begin_old_dimensions>] >> more_dimensions));
constexpr auto unsized_type_def = located(-(unsized_array > element_follows) >> unsized_element);

BOOST_SPIRIT_DEFINE(bound, sized_type, declaration, unsized_type)
BOOST_SPIRIT_INSTANTIATE(DeclarationRule, Iterator, Context)
BOOST_SPIRIT_INSTANTIATE(UnsizedTypeRule, Iterator, Context)

}  // namespace stanc::syntax::grammar
