#include <fmt/core.h>

#include "syntax/grammar.hpp"

namespace stanc::syntax::grammar {
namespace {

using ast::Expression;
using ast::Statement;

constexpr auto as_node = into<&Statement::node>;

template <class Node>
void make(ParserState&, Statement& statement, Iterator) {
  statement.node.emplace<Node>();
}

// Statements that begin with an expression

bool is_place(const Expression& expression) {
  if (expression.parenthesised) return false;
  if (const auto* indexed = std::get_if<ast::Indexed>(&expression.node)) return is_place(*indexed->base);
  if (const auto* projection = std::get_if<ast::Projection>(&expression.node))
    return is_place(*projection->base);
  return std::holds_alternative<ast::Variable>(expression.node);
}

void check_target(ParserState& state, const Expression& target) {
  if (const auto* tuple = std::get_if<ast::TupleLiteral>(&target.node)) {
    for (const Expression& element : tuple->elements) check_target(state, element);
  } else if (!is_place(target)) {
    state.report(target.span, "only a variable, or a part of one, can be assigned to",
                 "to give an expression a distribution, use '~'");
  }
}

/// The expression that a statement begins with waits in a CallStatement for what follows it.
void hold(ParserState&, Statement& statement, Expression& first) {
  statement.node = ast::CallStatement{std::move(first)};
}
Expression& held(Statement& statement) { return std::get<ast::CallStatement>(statement.node).call; }

void hold_jacobian(ParserState& state, Statement& statement, Iterator keyword) {
  Expression jacobian{keyword->span, ast::Variable{std::string(keyword->text)}};
  hold(state, statement, jacobian);
}

void make_assignment(ParserState& state, Statement& statement, ast::Assignment& assignment) {
  assignment.target = std::move(held(statement));
  check_target(state, assignment.target);
  statement.node = std::move(assignment);
}

void make_tilde(ParserState&, Statement& statement, ast::Tilde& tilde) {
  tilde.variate = std::move(held(statement));
  statement.node = std::move(tilde);
}

constexpr auto is_call = [](auto& context) {
  const Expression& first = held(x3::_val(context));
  x3::_pass(context) = std::holds_alternative<ast::Call>(first.node) && !first.parenthesised;
};

std::optional<ast::Operator> compound_operator(const Token& symbol) {
  using enum ast::Operator;
  if (symbol.kind != Kind::Symbol || !symbol.text.ends_with('=')) return std::nullopt;
  for (const ast::Operator op : {Add, Subtract, Multiply, Divide, ElementMultiply, ElementDivide}) {
    if (symbol.text.substr(0, symbol.text.size() - 1) == spelling(op)) return op;
  }
  return std::nullopt;
}

void set_operator(ParserState&, ast::Assignment& assignment, Iterator symbol) {
  assignment.op = compound_operator(*symbol);
}

void set_distribution(ParserState&, ast::Tilde& tilde, Iterator name) {
  tilde.distribution = {std::string(name->text), name->span};
}

bool is_arrow(Iterator at) { return at->is("<") && at[1].is("-") && at->span.end == at[1].span.begin; }

/// `x[i] <- ...;` assigns, but in `x<-1 ~ bernoulli(p);` the same symbols compare.
bool begins_arrow_assignment(Iterator at, ParserState&) {
  if (at->kind != Kind::Name) return false;
  for (++at; at->is("[") && at->to_partner > 0;) at += at->to_partner + 1;
  if (!is_arrow(at)) return false;
  while (at->kind != Kind::End && !at->is(";") && !at->is("~")) ++at;
  return !at->is("~");
}

bool step_over_arrow(Iterator& next, ParserState& state) {
  if (!is_arrow(next)) return false;
  state.old_forms.note(OldForm::Arrow, next->span);
  next += 2;
  return true;
}

bool may_follow_operand(const Token& token) {
  return token.infix || token.is("~") || token.is("[") || token.is("'") || token.is("?") ||
         token.text.starts_with('.');
}

/// A statement that begins with '{' is a block, except in such as `{a, b} ~ ...` and `{a, b}[i] ~ ...`.
bool begins_block(Iterator at, ParserState&) {
  if (!at->is("{")) return false;
  Iterator last = at + at->to_partner;
  if (last == at || !may_follow_operand(last[1])) return true;
  while (last->is("}")) --last;
  return last->is(";") || last->is("{");
}

// Other statements

void set_print_kind(ParserState&, ast::Print& print, Iterator keyword) {
  print.kind =
      static_cast<ast::Print::Kind>(std::ranges::find(kPrintKeywords, keyword->text) - kPrintKeywords);
}

void add_string(ParserState&, ast::Print& print, Iterator string) {
  print.arguments.push_back({string->span, ast::StringLiteral{unquoted(*string)}});
}

bool end_print(Iterator& next, ParserState& state) {
  if (next->is(";") || !(next->starts_line || next->is("}"))) return state.end_statement(next);
  state.old_forms.note(OldForm::PrintWithoutSemicolon, next[-1].span);
  return true;
}

void set_profile_name(ParserState&, ast::Profile& profile, Iterator string) {
  profile.name = unquoted(*string);
}

struct Loop {
  ast::Identifier variable;
  Expression first;
  std::optional<Expression> last;
  ast::StatementPtr body;
};

void make_loop(ParserState&, Statement& statement, Loop& loop) {
  if (loop.last) {
    statement.node = ast::For{std::move(loop.variable), std::move(loop.first), std::move(*loop.last),
                              std::move(loop.body)};
  } else {
    statement.node = ast::ForEach{std::move(loop.variable), std::move(loop.first), std::move(loop.body)};
  }
}

/// An `if` and its `else if`s are read as a list, so that a long chain needs no stack.
struct Branches {
  ast::Statements conditionals;
  ast::StatementPtr otherwise;
};

void open_branch(ParserState& state, Branches& branches, Iterator keyword) {
  if (++state.open_branches > kMaxChain) {
    fail(keyword->span, fmt::format("this chain of 'else if' is longer than the limit of {}", kMaxChain),
         "look the value up in an array");
  }
  branches.conditionals.push_back({keyword->span, ast::If{}});
}

template <auto Member>
constexpr auto into_branch = [](auto& context) {
  store(std::get<ast::If>(x3::_val(context).conditionals.back().node).*Member, x3::_attr(context));
};

void make_if(ParserState& state, Statement& statement, Branches& branches) {
  state.open_branches -= static_cast<int>(branches.conditionals.size());
  ast::StatementPtr rest = std::move(branches.otherwise);
  for (auto link = branches.conditionals.rbegin(); link != branches.conditionals.rend(); ++link) {
    auto& branch = std::get<ast::If>(link->node);
    link->span.end = (rest ? rest : branch.then_branch)->span.end;
    branch.else_branch = std::move(rest);
    rest = boxed(*link);
  }
  statement = std::move(*rest);
}

// Functions and blocks

void mark_data_only(ParserState&, ast::Argument& argument, Iterator) { argument.data_only = true; }

void set_body(ParserState&, ast::Function& function, Statement& body) {
  if (!std::holds_alternative<ast::Skip>(body.node)) function.body = boxed(body);
}

void add_plain_declaration(ParserState& state, ast::ProgramBlock& block, Statement& statement) {
  if (std::holds_alternative<ast::Skip>(statement.node)) return;
  const auto* declaration = std::get_if<ast::Declaration>(&statement.node);
  const std::string_view heading = spelling(block.kind);
  if (declaration == nullptr) {
    state.report(statement.span, fmt::format("the {} block can hold only declarations", heading),
                 std::holds_alternative<ast::Tilde>(statement.node)
                     ? "move this statement to the model block"
                     : fmt::format("move this statement to the transformed {} block", heading));
    return;
  }
  for (const ast::Declarator& variable : declaration->variables) {
    if (!variable.value) continue;
    state.report(variable.value->span,
                 fmt::format("a variable in the {} block cannot be given a value", heading),
                 fmt::format("declare '{}' in the transformed {} block", variable.name.name, heading));
  }
  block.statements.push_back(std::move(statement));
}

void add_block(ParserState& state, ast::Program& program, ast::ProgramBlock& block) {
  const auto later =
      std::ranges::find_if(program.blocks, [&](const auto& seen) { return seen.kind >= block.kind; });
  if (later == program.blocks.end()) {
    program.blocks.push_back(std::move(block));
    return;
  }
  const std::string_view heading = spelling(block.kind);
  const Span span{block.span.begin, block.span.begin + static_cast<Offset>(heading.size())};
  if (later->kind == block.kind) {
    state.report(span, fmt::format("the program already has a {} block", heading), "merge the two");
  } else {
    state.report(span,
                 fmt::format("the {} block must come before the {} block", heading, spelling(later->kind)),
                 "the order is functions, data, transformed data, parameters, transformed "
                 "parameters,\nmodel, generated quantities");
  }
}

template <ast::BlockKind kKind>
constexpr auto is_block = [](auto& context) { x3::_val(context).kind = kKind; };

}  // namespace

constexpr x3::rule<struct StatementId, Statement> statement{"a statement"};
constexpr x3::rule<struct AssignmentId, ast::Assignment> assignment{"'='"};
constexpr x3::rule<struct TruncationId, ast::Truncation> truncation{"a truncation"};
constexpr x3::rule<struct TildeId, ast::Tilde> tilde{"'~'"};
constexpr x3::rule<struct TargetIncrementId, ast::TargetIncrement> target_increment{"'target'"};
constexpr x3::rule<struct PrintId, ast::Print> print{"'print'"};
constexpr x3::rule<struct ReturnId, ast::Return> return_statement{"'return'"};
constexpr x3::rule<struct IfId, Branches> if_statement{"'if'"};
constexpr x3::rule<struct WhileId, ast::While> while_loop{"'while'"};
constexpr x3::rule<struct LoopId, Loop> for_loop{"'for'"};
constexpr x3::rule<struct BracedId, ast::Statements> braced{"'{'"};
constexpr x3::rule<struct ProfileId, ast::Profile> profile{"'profile'"};
constexpr x3::rule<struct ArgumentId, ast::Argument> formal{"the type of an argument"};
constexpr x3::rule<struct FunctionId, ast::Function> function{"a function"};
constexpr x3::rule<struct BlockId, ast::ProgramBlock> block{"a block"};
constexpr x3::rule<struct ProgramId, ast::Program> program{"a program"};

constexpr auto end_of_list = token(")", "',' or ')'");
constexpr auto end_of_statements = token("}", "a statement or '}'");

constexpr TokenParser assignment_operator{[](const Token& t) { return t.is("=") || compound_operator(t); },
                                          "'='"};
constexpr auto assignment_def =
    (assignment_operator[call<set_operator>] | StepParser{step_over_arrow, "'<-'"}) >
    expression[into<&ast::Assignment::value>] > semicolon;

constexpr TokenParser truncation_mark{[](const Token& t) { return t.is("T") && (&t)[1].is("["); }, "'T'"};
constexpr auto truncation_def =
    located((truncation_mark >> "["_t >> -expression[into<&ast::Truncation::lower>] >
             token(",", "the ',' of T[lower, upper]")) >>
            -expression[into<&ast::Truncation::upper>] > "]"_t);
constexpr auto tilde_def =
    (("~"_t > token(Kind::Name, "the name of a distribution")[call<set_distribution>] > "("_t) >>
     -comma_separated(expression[into<&ast::Tilde::arguments>]) > end_of_list) >>
    -truncation[into<&ast::Tilde::truncation>] > semicolon;

constexpr auto leading_expression = (StepParser{begins_arrow_assignment, "a name"} >> postfix[call<hold>]) |
                                    ("jacobian"_t[call<hold_jacobian>] > named("'+='", &"+="_t)) |
                                    expression[call<hold>];
constexpr auto expression_statement = leading_expression >
                                      named("an assignment or '~'", (&"~"_t >> tilde[call<make_tilde>]) |
                                                                        assignment[call<make_assignment>] |
                                                                        (x3::eps[is_call] > semicolon));

constexpr auto target_increment_def =
    "target"_t >> "+="_t > expression[into<&ast::TargetIncrement::value>] > semicolon;

constexpr auto print_keyword = "print"_t[call<set_print_kind>] | "reject"_t[call<set_print_kind>] |
                               "fatal_error"_t[call<set_print_kind>];
constexpr auto printable =
    named("a string or an expression",
          token(Kind::String, "a string")[call<add_string>] | expression[into<&ast::Print::arguments>]);
constexpr auto print_def = print_keyword > "("_t > comma_separated(printable) > end_of_list
                           > StepParser{end_print, "';'"};

constexpr auto return_statement_def = "return"_t >> -expression[into<&ast::Return::value>] > semicolon;

constexpr auto branch = "if"_t[call<open_branch>] > "("_t > expression[into_branch<&ast::If::condition>] >
                        ")"_t > statement[into_branch<&ast::If::then_branch>];
constexpr auto if_statement_def = branch >> *("else"_t >> branch) >>
                                  -("else"_t > statement[into<&Branches::otherwise>]);

constexpr auto while_loop_def =
    "while"_t > "("_t > expression[into<&ast::While::condition>] > ")"_t > statement[into<&ast::While::body>];

constexpr auto for_loop_def = ("for"_t > "("_t > new_name[declare<&Loop::variable>] > "in"_t >
                               expression[into<&Loop::first>]) >>
                              -(":"_t > expression[into<&Loop::last>]) > ")"_t > statement[into<&Loop::body>];

constexpr auto braced_def = "{"_t >> *statement[keep] > end_of_statements;

constexpr auto profile_def = "profile"_t > "("_t >
                             token(Kind::String, "a name in double quotes")[call<set_profile_name>] >
                             ")"_t > braced[into<&ast::Profile::statements>];

constexpr auto as_compound = [](auto& context) {
  x3::_val(context).node = ast::Compound{std::move(x3::_attr(context))};
};
constexpr auto keyword_statement = declaration[as_node] | for_loop[call<make_loop>] |
                                   if_statement[call<make_if>] | target_increment[as_node] |
                                   return_statement[as_node] | print[as_node] | while_loop[as_node] |
                                   profile[as_node] | ("break"_t[call<make<ast::Break>>] > semicolon) |
                                   ("continue"_t[call<make<ast::Continue>>] > semicolon);
constexpr auto statement_def =
    nested(located((!token(Kind::Name, "a name") >>
                    ((StepParser{begins_block, "'{'"} >> braced[as_compound]) | keyword_statement | ";"_t)) |
                   expression_statement));

constexpr auto formal_def = -"data"_t[call<mark_data_only>] >> unsized_type[into<&ast::Argument::type>] >
                            new_name[declare<&ast::Argument::name>];
constexpr auto function_def =
    located((("void"_t | unsized_type[into<&ast::Function::result>]) >
             new_name[declare<&ast::Function::name>] > token("(", "'(' and the function's arguments")) >>
            (")"_t | x3::expect[comma_separated(formal[into<&ast::Function::arguments>]) > end_of_list]) >
            named("the function's body", statement[call<set_body>]));

using enum ast::BlockKind;
constexpr auto functions_block = ("functions"_t[is_block<Functions>] > "{"_t) >>
                                 *function[into<&ast::ProgramBlock::functions>] >
                                 token("}", "a function's result type or '}'");
constexpr auto declarations_block = (("data"_t[is_block<Data>] | "parameters"_t[is_block<Parameters>]) >
                                     "{"_t) >>
                                    *statement[call<add_plain_declaration>] >
                                    token("}", "a declaration or '}'");
constexpr auto statements_heading =
    "model"_t[is_block<Model>] | ("generated"_t[is_block<GeneratedQuantities>] > "quantities"_t) |
    ("transformed"_t > named("'data' or 'parameters'", "data"_t[is_block<TransformedData>] |
                                                           "parameters"_t[is_block<TransformedParameters>]));
constexpr auto block_def = located(functions_block | declarations_block |
                                   (statements_heading > braced[into<&ast::ProgramBlock::statements>]));

constexpr auto program_def =
    *block[call<add_block>] >
    StepParser{[](Iterator next, ParserState&) { return next->kind == Kind::End; }, kExpectedBlock};

BOOST_SPIRIT_DEFINE(statement, assignment, truncation, tilde, target_increment, print, return_statement,
                    if_statement, while_loop, for_loop, braced, profile, formal, function, block, program)

}  // namespace stanc::syntax::grammar

namespace stanc::syntax {

ast::Program parse_program(ParserState& state) {
  namespace x3 = boost::spirit::x3;
  Iterator first = state.tokens.data();
  const Iterator last = first + state.tokens.size();
  ast::Program program;
  try {
    grammar::program.parse(first, last, grammar::Context(state), x3::unused, program);
  } catch (const x3::expectation_failure<Iterator>& failure) {
    throw Unexpected{failure.where(), failure.which()};
  }
  return program;
}

}  // namespace stanc::syntax
