// Calls by name, and where a function's suffix allows it to be called.
#include <fmt/core.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

void check_bar(const ast::Call& source, Span span) {
  const std::string& name = source.function.name;
  const bool wants_bar = is_probability(suffix_of(name));
  if (source.has_bar && !wants_bar) {
    fail(span,
         fmt::format("'{}' is not a probability function, so its arguments are separated by commas", name),
         "'|' is for names that end in _lpdf, _lpmf, _lupdf, _lupmf, _cdf, _lcdf or _lccdf");
  }
  if (!source.has_bar && wants_bar && source.arguments.size() > 1) {
    fail(source.arguments[0].span,
         fmt::format("'{}' needs a '|' after its first argument, not a comma", name),
         fmt::format("write {}(y | ...)", name));
  }
}

bool passes_function(Context& context, const ast::Call& source) {
  const auto* first =
      source.arguments.empty() ? nullptr : std::get_if<ast::Variable>(&source.arguments[0].node);
  return first != nullptr && context.find_variable(first->name) == nullptr;
}

}  // namespace

bool is_function(const Context& context, std::string_view name) {
  return !context.find_functions(name).empty() || context.registry.contains(name);
}

void check_suffix_allowed(const Context& context, std::string_view name, Span span) {
  const auto refuse = [&](std::string_view reason, std::string hint) {
    fail(span, fmt::format("'{}' {}, so it cannot be used in {}", name, reason, context.here()),
         std::move(hint));
  };
  const bool in_model = context.in_block(Origin::Model);
  const bool in_transformed_parameters = context.in_block(Origin::TransformedParameters);
  switch (suffix_of(name)) {
    case Suffix::Rng:
      if (context.in_fixed_size) {
        fail(span, fmt::format("the size of a variable in {} cannot be a random draw", context.here()),
             "draw it into an int in the transformed data block first");
      }
      if (context.in_block(Origin::TransformedData) || context.in_block(Origin::GeneratedQuantities) ||
          context.in_function(Suffix::Rng))
        return;
      return refuse("draws random numbers",
                    context.function
                        ? "end the function's own name in _rng"
                        : "_rng functions belong in transformed data and generated quantities; to "
                          "give a parameter a distribution, use '~' in the model block");
    case Suffix::Lp:
      if (in_model || in_transformed_parameters || context.in_function(Suffix::Lp)) return;
      return refuse("may change the target",
                    "_lp functions belong in the model and transformed parameters blocks, and in other _lp "
                    "functions");
    case Suffix::Jacobian:
      if (in_transformed_parameters || context.in_function(Suffix::Jacobian)) return;
      return refuse("may change the Jacobian",
                    "_jacobian functions belong in the transformed parameters block, and in other _jacobian "
                    "functions");
    case Suffix::Unnormalised:
      if (in_model || context.in_function(Suffix::Density)) return;
      return refuse("is an unnormalised density", fmt::format("use '{}'", normalised(name)));
    default:
      return;
  }
}

Expression check_call(Context& context, const ast::Call& source, Span span, Use use) {
  const std::string name = normalised(source.function.name);
  if (const Binding* variable = context.find_variable(name); variable && !context.registry.contains(name)) {
    const Variable& declared = context.frame()[variable->slot];
    fail(source.function.span,
         fmt::format("'{}' is the variable declared on {}, not a function", name,
                     context.line_of(declared.span)),
         is_function(context, name)           ? "it hides the function of that name: rename one of them"
         : dimension_count(declared.type) > 0 ? fmt::format("index it with brackets: {}[...]", name)
                                              : fmt::format("to multiply, write {} * (...)", name));
  }
  if (!is_function(context, name)) fail_unknown_function(context, source.function);
  check_bar(source, span);
  check_suffix_allowed(context, source.function.name, source.function.span);

  const auto require_use = [&](bool has_result) {
    if (has_result && use == Use::Statement)
      fail(span, fmt::format("the result of '{}' is not used", name), "assign it, or add it to the target");
    if (!has_result && use == Use::Value)
      fail(span, fmt::format("'{}' is void, so it has no value", name), "call it as a statement of its own");
  };
  if (is_higher_order(context, name) &&
      (context.find_functions(name).empty() || passes_function(context, source))) {
    require_use(true);
    std::vector<const ast::Expression*> arguments;
    for (const ast::Expression& argument : source.arguments) arguments.push_back(&argument);
    return check_higher_order(context, name, arguments, span);
  }
  Expressions arguments = check_expressions(context, source.arguments);
  const std::optional<Callee> callee =
      find_overload(context, {&name, 1}, Lookup::Everything, arguments, span);
  if (!callee) fail_to_match(context, {&name, 1}, arguments, span);
  require_use(callee->builtin || context.functions[callee->function].result);
  return make_call(context, *callee, std::move(arguments), span);
}

}  // namespace stanc::checker
