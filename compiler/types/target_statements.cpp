// Statements that add to the log density: target +=, jacobian +=, and ~ with its truncation.
#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "distributions/truncation.hpp"
#include "types/rules.hpp"

namespace stanc::checker {
namespace {

void require_target_access(const Context& context, std::string_view statement, Span span) {
  if (context.in_block(Origin::Model) || context.in_function(Suffix::Lp)) return;
  const char* hint = "move it to the model block";
  if (context.in_function(Suffix::Density)) {
    hint = "a density returns its value: add up the terms in a local variable";
  } else if (context.function) {
    hint = "only functions whose names end in _lp may change the target";
  } else if (context.block == Origin::TransformedParameters) {
    hint = "move it to the model block; for a change of variables, use 'jacobian +='";
  } else {
    hint = "move it to the model block; to draw a value here, assign from an _rng function";
  }
  fail(span,
       fmt::format("'{}' adds to the model's log density, so it cannot be used in {}", statement,
                   context.here()),
       hint);
}

Expression check_term(Context& context, const ast::Expression& source) {
  Expression value = check_expression(context, source);
  if (is_complex(value.type.kind) || value.type.kind == Kind::Tuple) {
    fail(value.span, fmt::format("cannot add {} to the log density", with_article(value.type)),
         "it takes ints, reals and containers of them");
  }
  return value;
}

bool is_container(const Expression& value) { return dimension_count(value.type) > 0; }

/// Writes out -log Pr[lower <= Y <= upper] for each term of a truncated density.
class Truncator {
 public:
  /// `operands` are the variate and then the arguments, each of them a variable or a literal.
  Truncator(Context& context, const ast::Tilde& source, std::span<const Expression> operands,
            bool is_discrete)
      : context_(context),
        distribution_(source.distribution.name),
        source_(*source.truncation),
        variate_(operands[0]),
        arguments_(operands.subspan(1)),
        is_discrete_(is_discrete) {}

  void append_to(Statements& out) {
    if (dimension_count(variate_.type) > 1 || is_complex(variate_.type.kind) ||
        variate_.type.kind == Kind::Tuple)
      fail(source_.span, fmt::format("cannot truncate the distribution of {}", with_article(variate_.type)));
    lower_ = check_bound(source_.lower, out);
    upper_ = check_bound(source_.upper, out);
    if (!lower_ && !upper_) return;
    // Stan asks for both functions, whichever of them the bounds need.
    for (const char* suffix : {"_lcdf", "_lccdf"})
      tail(suffix, context_.repeat(lower_ ? *lower_ : *upper_), nullptr);
    const auto again = [&](const ExpressionPtr& bound) {
      return bound ? boxed(context_.repeat(*bound)) : nullptr;
    };
    out.push_back(context_.statement(
        TruncationBounds{context_.repeat(variate_), again(lower_), again(upper_)}, source_.span));

    const auto container = std::ranges::find_if(arguments_, is_container);
    if (container != arguments_.end() && lower_ && upper_ && has_elementwise("_lcdf")) {
      // A vectorised _lcdf sums its terms, but the difference must be taken for each of them.
      const Expression position =
          context_.expression(Read{context_.temporary({Kind::Int}, source_.span)}, {Kind::Int}, source_.span);
      Statements body;
      Expression term = log_mass(&position, body);
      body.push_back(subtraction(std::move(term)));
      auto scope = std::make_unique<Statement>(context_.statement(Scope{std::move(body)}, source_.span));
      out.push_back(context_.statement(
          For{std::get<Read>(position.node).slot, one(), size_of(*container), std::move(scope)},
          source_.span));
      return;
    }
    Expression whole = log_mass(nullptr, out);
    // One term stands for every element of the variate.
    if (container == arguments_.end() && is_container(variate_))
      whole = call("multiply", std::move(whole), boxed(size_of(variate_)));
    out.push_back(subtraction(std::move(whole)));
  }

 private:
  ExpressionPtr check_bound(const ast::ExpressionPtr& source, Statements& out) const {
    if (!source) return nullptr;
    Expression bound = check_expression(context_, *source);
    if (is_discrete_ ? !is_int(bound.type) : !is_int_or_real(bound.type)) {
      fail(bound.span, fmt::format("a bound that truncates '{}' must be {}, but {} is {}", distribution_,
                                   is_discrete_ ? "an int" : "a real", context_.quote(bound.span),
                                   with_article(bound.type)));
    }
    return boxed(context_.evaluated_once(std::move(bound), out));
  }

  Expression one() const { return context_.expression(Literal{1}, {Kind::Int}, source_.span); }
  Expression call(const std::string& name, Expression first, ExpressionPtr second = nullptr) const {
    return call_builtin(context_, name, source_.span, std::move(first), std::move(second));
  }
  Expression size_of(const Expression& container) const { return call("size", context_.repeat(container)); }
  Statement subtraction(Expression term) const {
    return context_.statement(TargetIncrement{call("minus", std::move(term))}, source_.span);
  }

  /// A bound, then the arguments: whole, or their elements at `position`.
  Expressions operands_at(Expression bound, const Expression* position) const {
    Expressions operands;
    operands.push_back(std::move(bound));
    for (const Expression& argument : arguments_) {
      operands.push_back(context_.repeat(argument));
      if (position == nullptr || !is_container(argument)) continue;
      std::vector<Index> indices;
      indices.push_back({Index::Form::Single, boxed(context_.repeat(*position)), nullptr});
      operands.back() = indexed(context_, std::move(operands.back()), std::move(indices), argument.span);
    }
    return operands;
  }

  /// Not so for a user's distribution whose parameter is itself a container.
  bool has_elementwise(const char* suffix) const {
    const std::string name = distribution_ + suffix;
    const Expression position = one();
    return find_overload(context_, {&name, 1}, Lookup::Everything,
                         operands_at(context_.repeat(*upper_), &position), source_.span)
        .has_value();
  }

  Expression tail(const char* suffix, Expression bound, const Expression* position) const {
    const std::string name = distribution_ + suffix;
    Expressions operands = operands_at(std::move(bound), position);
    const std::optional<Callee> callee =
        find_overload(context_, {&name, 1}, Lookup::Everything, operands, source_.span);
    if (!callee) {
      fail(source_.span,
           fmt::format("this truncation needs a function {}{}, and there is none", name,
                       type_list(types_of(operands))),
           "define it; or, if the bounds and the distribution's arguments are all data, leave out T[...] and "
           "declare the bounds on the variable");
    }
    return make_call(context_, *callee, std::move(operands), source_.span);
  }

  /// The lower bound is included, and for ints Pr[Y >= a] is Pr[Y > a - 1].
  Expression below() const {
    Expression bound = context_.repeat(*lower_);
    return is_discrete_ ? call("subtract", std::move(bound), boxed(one())) : std::move(bound);
  }

  /// Appends to `out` what must run first.
  Expression log_mass(const Expression* position, Statements& out) const {
    if (!lower_) return tail("_lcdf", context_.repeat(*upper_), position);
    if (!upper_) return tail("_lccdf", below(), position);
    Expression up_to = tail("_lcdf", context_.repeat(*upper_), position);
    const Overload* built_in = log_mass_between(distribution_);
    if (built_in == nullptr || !std::holds_alternative<BuiltinCall>(up_to.node))
      return log_mass_from_tails(std::move(up_to), position, out);
    Expressions operands = operands_at(context_.repeat(*upper_), position);
    operands.insert(operands.begin(), below());
    return make_call(context_, {std::get<BuiltinCall>(up_to.node).name, built_in}, std::move(operands),
                     source_.span);
  }

  /// Stan calls only a user's _lcdf here. So the _lccdf takes over only where the _lcdf is too near 0 to have
  /// kept its digits.
  Expression log_mass_from_tails(Expression up_to, const Expression* position, Statements& out) const {
    constexpr double kNearlyCertain = -1e-5;
    const Expression excluded = context_.evaluated_once(tail("_lcdf", below(), position), out);
    Expression from_below = call("log_diff_exp", std::move(up_to), boxed(context_.repeat(excluded)));
    if (position != nullptr && !has_elementwise("_lccdf")) return from_below;
    Expression from = tail("_lccdf", below(), position);
    Expression from_above =
        call("log_diff_exp", std::move(from), boxed(tail("_lccdf", context_.repeat(*upper_), position)));
    Expression is_high =
        call("logical_gt", context_.repeat(excluded),
             boxed(context_.expression(Literal{kNearlyCertain}, {Kind::Real}, source_.span)));
    const bool is_data = from_below.is_data;
    return context_.expression(
        Conditional{boxed(std::move(is_high)), boxed(std::move(from_above)), boxed(std::move(from_below))},
        {Kind::Real}, source_.span, is_data);
  }

  Context& context_;
  const std::string& distribution_;
  const ast::Truncation& source_;
  const Expression& variate_;
  std::span<const Expression> arguments_;
  bool is_discrete_;
  ExpressionPtr lower_, upper_;
};

}  // namespace

Statement check_target_increment(Context& context, const ast::Expression& value, Span span) {
  require_target_access(context, "target +=", span);
  return context.statement(TargetIncrement{check_term(context, value)}, span);
}

Statement check_jacobian_increment(Context& context, const ast::Expression& value, Span span) {
  if (!context.in_block(Origin::TransformedParameters) && !context.in_function(Suffix::Jacobian)) {
    fail(span, fmt::format("'jacobian +=' cannot be used in {}", context.here()),
         "it belongs in the transformed parameters block, and in functions whose names end in _jacobian");
  }
  return context.statement(TargetIncrement{check_term(context, value), true}, span);
}

Statement check_tilde(Context& context, const ast::Tilde& source, Span span) {
  require_target_access(context, "~", span);
  const std::array<std::string, 2> names = {source.distribution.name + "_lpmf",
                                            source.distribution.name + "_lpdf"};
  if (!is_function(context, names[0]) && !is_function(context, names[1]))
    fail_unknown_distribution(context, source.distribution);

  std::vector<const ast::Expression*> sources = {&source.variate};
  for (const ast::Expression& argument : source.arguments) sources.push_back(&argument);
  if (is_higher_order(context, names[0])) {
    if (source.truncation) fail(source.truncation->span, "a Laplace approximation cannot be truncated");
    return context.statement(TargetIncrement{check_higher_order(context, names[0], sources, span)}, span);
  }

  Expressions operands;
  for (const ast::Expression* operand : sources) operands.push_back(check_expression(context, *operand));
  const std::optional<Callee> density = find_overload(context, names, Lookup::Everything, operands, span);
  if (!density) fail_to_match(context, names, operands, source.distribution.span, true);
  if (!source.truncation)
    return context.statement(TargetIncrement{make_call(context, *density, std::move(operands), span)}, span);

  Statements statements;
  Expressions arguments;
  for (Expression& operand : operands) {
    operand = context.evaluated_once(std::move(operand), statements);
    arguments.push_back(context.repeat(operand));
  }
  statements.push_back(
      context.statement(TargetIncrement{make_call(context, *density, std::move(arguments), span)}, span));
  Truncator(context, source, operands, density->name == names[0]).append_to(statements);
  return context.statement(Scope{std::move(statements)}, span);
}

}  // namespace stanc::checker
