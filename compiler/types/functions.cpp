// The functions block: signatures, overloading, and whether every path returns.
#include <algorithm>

#include <fmt/core.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

/// Each definition and each call looks at them all.
constexpr std::size_t kMaxOverloads = 1000;

/// How control can leave a statement.
struct Flow {
  enum class End : std::uint8_t {
    Reached,
    /// Only past a loop that would return if it ran at all. Stan takes it on trust that it does.
    ReachedIfLoopIsEmpty,
    NeverReached,
  };
  End end = End::Reached;
  bool may_break = false;
};

Flow flow_of(const ast::Statement& statement);

Flow flow_of(std::span<const ast::Statement> statements) {
  Flow flow;
  for (const ast::Statement& statement : statements) {
    const Flow next = flow_of(statement);
    flow = {std::max(flow.end, next.end), flow.may_break || next.may_break};
    if (flow.end == Flow::End::NeverReached) break;
  }
  return flow;
}

Flow flow_of_loop(const ast::Statement& body, bool is_endless) {
  const Flow flow = flow_of(body);
  if (flow.may_break) return {};
  return {is_endless ? Flow::End::NeverReached : std::min(flow.end, Flow::End::ReachedIfLoopIsEmpty)};
}

Flow flow_of(const ast::Statement& statement) {
  const ast::Statement::Node& node = statement.node;
  const auto* message = std::get_if<ast::Print>(&node);
  if (std::holds_alternative<ast::Return>(node) || (message && message->kind != ast::Print::Kind::Print))
    return {Flow::End::NeverReached};
  if (std::holds_alternative<ast::Break>(node)) return {Flow::End::NeverReached, true};
  if (const auto* compound = std::get_if<ast::Compound>(&node)) return flow_of(compound->statements);
  if (const auto* profile = std::get_if<ast::Profile>(&node)) return flow_of(profile->statements);
  if (const auto* loop = std::get_if<ast::For>(&node)) return flow_of_loop(*loop->body, false);
  if (const auto* loop = std::get_if<ast::ForEach>(&node)) return flow_of_loop(*loop->body, false);
  if (const auto* loop = std::get_if<ast::While>(&node)) {
    const auto* literal = std::get_if<ast::IntLiteral>(&loop->condition.node);
    return flow_of_loop(*loop->body, literal && literal->value != 0);
  }
  if (const auto* branch = std::get_if<ast::If>(&node)) {
    const Flow then = flow_of(*branch->then_branch);
    const Flow otherwise = branch->else_branch ? flow_of(*branch->else_branch) : Flow{};
    return {std::min(then.end, otherwise.end), then.may_break || otherwise.may_break};
  }
  return {};
}

UserFunction signature_of(const ast::Function& source) {
  UserFunction function{&source, {}, std::nullopt};
  if (source.result) function.result = type_from(*source.result);
  for (const ast::Argument& argument : source.arguments)
    function.parameters.push_back({type_from(argument.type), argument.data_only, argument.name.name});
  return function;
}

void check_name_and_suffix(const UserFunction& function) {
  const auto& [name, span] = function.source->name;
  if (!may_be_overloaded(name))
    fail(span, fmt::format("the built-in '{}' cannot be overloaded", name), "choose another name");
  const Suffix suffix = suffix_of(name);
  if (suffix == Suffix::Unnormalised) {
    fail(span, fmt::format("'{}' cannot be defined directly", name),
         fmt::format("define '{}', which can then be called by either name", normalised(name)));
  }
  if (!is_probability(suffix)) return;
  if (function.result != Type{Kind::Real})
    fail(span, fmt::format("'{}' is a probability function, so it must return a real", name));
  if (suffix != Suffix::Density) return;
  if (function.parameters.empty())
    fail(span, fmt::format("'{}' needs an outcome as its first argument", name));
  const bool is_mass = name.ends_with("_lpmf");
  if (is_discrete(function.parameters[0].type) != is_mass) {
    fail(function.source->arguments[0].type.span,
         fmt::format("the outcome of '{}' must be {}, not {}", name, is_mass ? "made of ints" : "continuous",
                     with_article(function.parameters[0].type)),
         fmt::format("change its type, or name the function {}_{}", stem(name), is_mass ? "lpdf" : "lpmf"));
  }
}

/// Adds a function to those that can be called, or joins a definition to its forward declaration.
void introduce(Context& context, UserFunction function) {
  const auto& [name, span] = function.source->name;
  for (const Overload& overload : context.registry.overloads(name)) {
    if (std::ranges::equal(overload.signature.arguments, function.parameters, {}, {}, &Parameter::type)) {
      fail(span,
           fmt::format("{}{} is already a built-in function", name, type_list(overload.signature.arguments)),
           "remove this definition, or give it another name");
    }
  }
  for (const FunctionIndex index : context.find_functions(name)) {
    UserFunction& earlier = context.functions[index];
    if (!std::ranges::equal(earlier.parameters, function.parameters, {}, &Parameter::type, &Parameter::type))
      continue;
    const std::string line = context.line_of(earlier.source->name.span);
    if (earlier.source->body || !function.source->body) {
      fail(span, fmt::format("'{}' is already declared with these argument types, on {}", name, line),
           "overloads must differ in the types of their arguments");
    }
    const bool agrees =
        earlier.result == function.result && std::ranges::equal(earlier.parameters, function.parameters, {},
                                                                &Parameter::data_only, &Parameter::data_only);
    const std::string declared = describe(earlier);
    earlier = std::move(function);
    if (!agrees)
      fail(span, fmt::format("'{}' differs from its declaration on {}", name, line), "that is " + declared);
    return;
  }
  if (context.find_functions(name).size() == kMaxOverloads)
    fail(span, fmt::format("'{}' has more than the limit of {} overloads", name, kMaxOverloads));
  context.functions_by_name[name].push_back(static_cast<FunctionIndex>(context.functions.size()));
  context.functions.push_back(std::move(function));
}

void check_body(Context& context, const UserFunction& signature, Function& function) {
  const ast::Function& source = *signature.source;
  function.name = source.name.name;
  function.argument_count = signature.parameters.size();
  function.result = signature.result;
  function.span = source.span;
  if (!source.body && !context.allows_undefined) {
    fail(source.name.span, fmt::format("'{}' is declared but never defined", function.name),
         "give it a body; functions written in C++ are not supported");
  }
  const Context::NameScope scope(context);
  for (std::size_t k = 0; k < source.arguments.size(); ++k) {
    const Parameter& parameter = signature.parameters[k];
    context.declare(source.arguments[k].name, parameter.type, Origin::Argument, parameter.data_only);
  }
  if (!source.body) return;
  const auto* compound = std::get_if<ast::Compound>(&source.body->node);
  if (compound == nullptr) fail(source.body->span, "a function's body needs braces around it");
  function.body = check_statements(context, compound->statements, Origin::Local);

  const Flow::End end = flow_of(*source.body).end;
  if (!function.result || end == Flow::End::NeverReached) return;
  const Span closing_brace{source.body->span.end - 1, source.body->span.end};
  if (end == Flow::End::Reached) {
    fail(closing_brace,
         fmt::format("'{}' can reach its end without returning {}", function.name,
                     with_article(*function.result)),
         "end every path with return, reject or fatal_error; an 'if' needs an 'else' for that");
  }
  Message message{Message::Action::FatalError, {}};
  message.parts.emplace_back(fmt::format("'{}' reached its end without returning a value", function.name));
  function.body.push_back(context.statement(std::move(message), closing_brace));
}

}  // namespace

void check_functions(Context& context, std::span<const ast::Function> sources) {
  // Signatures come first, so that any function can call any other.
  for (const ast::Function& source : sources) {
    UserFunction function = signature_of(source);
    context.attempt([&] { check_name_and_suffix(function); });
    context.attempt([&] { introduce(context, std::move(function)); });
  }
  context.program.functions.resize(context.functions.size());
  for (std::size_t k = 0; k < context.functions.size(); ++k) {
    context.function = &context.program.functions[k];
    context.attempt([&] { check_body(context, context.functions[k], *context.function); });
  }
  context.function = nullptr;
}

}  // namespace stanc::checker
