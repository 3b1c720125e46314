// Modelling slips that are legal Stan. Each rule stays silent unless the program's text shows the slip.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include <fmt/core.h>

#include "types/rules.hpp"
#include "types/walk.hpp"

namespace stanc::checker {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// The end of an interval that is not a literal. It compares false with everything.
constexpr double kComputed = std::numeric_limits<double>::quiet_NaN();

void warn(Context& context, Span span, std::string message, std::string hint) {
  context.report({Severity::Warning, span, std::move(message), std::move(hint)});
}

// ---- Integer division ----

/// Whether the call would take a real in place of this int.
bool accepts_real(const Context& context, const BuiltinCall& call, std::size_t position) {
  const std::vector<Type>& given = call.overload->signature.arguments;
  return std::ranges::any_of(context.registry.overloads(call.name), [&](const Overload& overload) {
    const std::vector<Type>& wanted = overload.signature.arguments;
    if (wanted.size() != given.size() || !is_lone(wanted[position], Kind::Real)) return false;
    return std::ranges::equal(given, wanted,
                              [](const Type& a, const Type& b) { return promotion_cost(a, b).has_value(); });
  });
}

/// Warns of each `/` that this int expression is computed from.
void warn_of_divisions_in(Context& context, const Expression& value) {
  const auto* call = std::get_if<BuiltinCall>(&value.node);
  if (call == nullptr || !is_int(value.type)) return;
  if (std::ranges::binary_search(context.integer_divisions, value.id)) {
    const auto* numerator = std::get_if<Literal>(&call->arguments[0].node);
    const auto* denominator = std::get_if<Literal>(&call->arguments[1].node);
    if (numerator && denominator && std::fmod(numerator->value, denominator->value) == 0) return;
    warn(context, value.span,
         fmt::format("{} divides two ints, so it drops the fraction before it is used as a real",
                     context.quote(value.span)),
         "make one side a real, as in 1.0 * a / b; or write '%/%' if rounding towards zero is meant");
  } else if (call->name == "add" || call->name == "subtract" || call->name == "multiply" ||
             call->name == "minus") {
    for (const Expression& operand : call->arguments) warn_of_divisions_in(context, operand);
  }
}

/// A quotient that stays an int, as a size or an index does, is surely meant to be one.
void check_integer_division(Context& context) {
  if (context.integer_divisions.empty()) return;
  const StatementVisitor in_statement = [&](const Statement& statement) {
    if (const auto* increment = std::get_if<TargetIncrement>(&statement.node))
      warn_of_divisions_in(context, increment->value);
    const auto* declaration = std::get_if<Declaration>(&statement.node);
    if (declaration == nullptr || declaration->type.type.kind == Kind::Int) return;
    const SizedType& type = declaration->type;
    for (const ExpressionPtr* bound : {&type.lower, &type.upper, &type.offset, &type.multiplier}) {
      if (*bound) warn_of_divisions_in(context, **bound);
    }
  };
  const ExpressionVisitor in_expression = [&](const Expression& expression) {
    if (const auto* promotion = std::get_if<Promotion>(&expression.node))
      warn_of_divisions_in(context, *promotion->operand);
    const auto* call = std::get_if<BuiltinCall>(&expression.node);
    if (call == nullptr || expression.type.kind == Kind::Int) return;
    for (std::size_t k = 0; k < call->arguments.size(); ++k) {
      const Expression& argument = call->arguments[k];
      if (is_int(argument.type) && std::holds_alternative<BuiltinCall>(argument.node) &&
          accepts_real(context, *call, k))
        warn_of_divisions_in(context, argument);
    }
  };
  for (const Function& function : context.program.functions) walk(function.body, in_statement, in_expression);
  for (const Statements& block : context.program.blocks) walk(block, in_statement, in_expression);
}

// ---- Parameters ----

struct Interval {
  double lower = -kInfinity;
  double upper = kInfinity;
};

/// What a distribution demands of its variate, and which of its arguments must be positive.
struct Demands {
  std::string_view distribution;
  Interval support;
  /// Positions from 1, as digits.
  std::string_view positive_arguments;
};

constexpr Interval kPositive{0, kInfinity};
constexpr auto kDemands = std::to_array<Demands>({
    {"normal", {}, "2"},
    {"normal_id_glm", {}, "4"},
    {"cauchy", {}, "2"},
    {"student_t", {}, "13"},
    {"double_exponential", {}, "2"},
    {"logistic", {}, "2"},
    {"gumbel", {}, "2"},
    {"skew_normal", {}, "2"},
    {"skew_double_exponential", {}, "2"},
    {"exp_mod_normal", {}, "23"},
    {"von_mises", {}, "2"},
    {"lognormal", kPositive, "2"},
    {"exponential", kPositive, "1"},
    {"gamma", kPositive, "12"},
    {"inv_gamma", kPositive, "12"},
    {"chi_square", kPositive, "1"},
    {"inv_chi_square", kPositive, "1"},
    {"scaled_inv_chi_square", kPositive, "12"},
    {"weibull", kPositive, "12"},
    {"frechet", kPositive, "12"},
    {"rayleigh", kPositive, "1"},
    {"loglogistic", kPositive, "12"},
    {"pareto", kPositive, "12"},
    {"beta", {0, 1}, "12"},
    {"beta_proportion", {0, 1}, "2"},
    {"poisson", {}, "1"},
    {"neg_binomial", {}, "12"},
    {"neg_binomial_2", {}, "12"},
    {"neg_binomial_2_log", {}, "2"},
    {"beta_binomial", {}, "23"},
});

/// Either end may be absent.
Interval between(const Expression* lower, const Expression* upper) {
  const auto value = [](const Expression& end) {
    const auto* literal = std::get_if<Literal>(&end.node);
    return literal ? literal->value : kComputed;
  };
  return {lower ? value(*lower) : -kInfinity, upper ? value(*upper) : kInfinity};
}

Interval declared_range(const SizedType& type) {
  switch (type.constraint) {
    case ConstraintKind::None:
    case ConstraintKind::Affine:
    case ConstraintKind::Ordered:
      return {};
    case ConstraintKind::PositiveOrdered:
      return kPositive;
    case ConstraintKind::Bounds:
      return between(type.lower.get(), type.upper.get());
    default:
      return {kComputed, kComputed};
  }
}

class ParameterRules {
 public:
  explicit ParameterRules(Context& context) : context_(context) {
    for (const Statement& statement : context.program.block(Origin::Parameters)) {
      const auto& declaration = std::get<Declaration>(statement.node);
      parameters_.emplace(declaration.slot, Facts{declared_range(declaration.type)});
    }
  }

  void check() {
    const StatementVisitor in_statement = [this](const Statement& statement) {
      if (const auto* branch = std::get_if<If>(&statement.node)) trust_tested(branch->condition);
      if (const auto* bounds = std::get_if<TruncationBounds>(&statement.node))
        check_truncation(*bounds, statement.span);
    };
    const ExpressionVisitor in_expression = [this](const Expression& expression) {
      if (const auto* read = std::get_if<Read>(&expression.node); read && parameters_.contains(read->slot))
        parameters_.at(read->slot).is_used = true;
      if (const auto* choice = std::get_if<Conditional>(&expression.node)) trust_tested(*choice->condition);
      const auto* call = std::get_if<BuiltinCall>(&expression.node);
      if (call && suffix_of(call->name) == Suffix::Density) check_density(*call, expression.span);
    };
    for (const Origin block : {Origin::Parameters, Origin::TransformedParameters, Origin::Model})
      walk(context_.program.block(block), in_statement, in_expression);
    for (const auto& [slot, facts] : parameters_) {
      if (!facts.is_used) warn_unused(context_.program.globals[slot], facts.range);
    }
  }

 private:
  struct Facts {
    Interval range;
    bool is_used = false;
    /// Its bounds have been warned about, or are trusted.
    bool bounds_settled = false;
  };

  /// The parameter that an expression is, or is an element of, unless its bounds are settled.
  std::optional<Slot> parameter_in(const Expression& expression) const {
    if (const auto* indexing = std::get_if<Indexing>(&expression.node)) return parameter_in(*indexing->base);
    const auto* read = std::get_if<Read>(&expression.node);
    if (!read || !parameters_.contains(read->slot) || parameters_.at(read->slot).bounds_settled)
      return std::nullopt;
    return read->slot;
  }

  /// A program that tests a parameter may well be keeping it within bounds by hand.
  void trust_tested(const Expression& condition) {
    walk(condition, [this](const Expression& part) {
      if (const std::optional<Slot> slot = parameter_in(part)) parameters_.at(*slot).bounds_settled = true;
    });
  }

  void question_bounds(Slot slot, Span span, const std::string& problem, const std::string& bounds) {
    if (context_.has_warned_enough()) return;
    const Variable& parameter = context_.program.globals[slot];
    parameters_.at(slot).bounds_settled = true;
    warn(context_, span, fmt::format("'{}' {}", parameter.name, problem),
         fmt::format("declare it with <{}> on {}, or the sampler will keep proposing impossible values",
                     bounds, context_.line_of(parameter.span)));
  }

  /// A computed end of `support` is known to be narrower only than no bound at all.
  void check_support(const Expression& variate, Interval support, const std::string& prior, Span span) {
    const std::optional<Slot> slot = parameter_in(variate);
    if (!slot) return;
    const Interval range = parameters_.at(*slot).range;
    const bool below =
        range.lower < support.lower || (std::isnan(support.lower) && range.lower == -kInfinity);
    const bool above = range.upper > support.upper || (std::isnan(support.upper) && range.upper == kInfinity);
    if (!below && !above) return;
    const auto bound = [](const char* name, double value) {
      return std::isnan(value) ? fmt::format("{}=...", name) : fmt::format("{}={}", name, value);
    };
    const std::string bounds = std::isinf(support.upper) ? bound("lower", support.lower)
                               : std::isinf(support.lower)
                                   ? bound("upper", support.upper)
                                   : bound("lower", support.lower) + ", " + bound("upper", support.upper);
    question_bounds(*slot, span, fmt::format("can take values at which {} has no density", prior), bounds);
  }

  void check_truncation(const TruncationBounds& bounds, Span span) {
    check_support(bounds.variate, between(bounds.lower.get(), bounds.upper.get()),
                  "its truncated distribution", span);
  }

  void check_density(const BuiltinCall& call, Span span) {
    const std::string_view distribution = stem(call.name);
    const std::string prior = fmt::format("this {} distribution", distribution);
    if (distribution == "uniform")
      check_support(call.arguments[0], between(&call.arguments[1], &call.arguments[2]), prior, span);
    const auto* demands = std::ranges::find(kDemands, distribution, &Demands::distribution);
    if (demands == kDemands.end()) return;
    check_support(call.arguments[0], demands->support, prior, span);
    for (const char digit : demands->positive_arguments) {
      const Expression& argument = call.arguments[digit - '0'];
      if (const std::optional<Slot> slot = parameter_in(argument);
          slot && parameters_.at(*slot).range.lower < 0) {
        question_bounds(
            *slot, argument.span,
            fmt::format("can be negative, but argument {} of '{}' must be positive", digit, distribution),
            "lower=0");
      }
    }
  }

  void warn_unused(const Variable& parameter, Interval range) const {
    if (!context_.find_variable(parameter.name)->was_read) {
      warn(context_, parameter.span, fmt::format("the parameter '{}' is never used", parameter.name),
           "use it in the model, or remove it");
    } else if (parameter.type.kind != Kind::Tuple && (std::isinf(range.lower) || std::isinf(range.upper))) {
      warn(context_, parameter.span,
           fmt::format(
               "the parameter '{}' is used only in generated quantities, so its distribution is improper",
               parameter.name),
           "give it a prior, or draw it there with an _rng function");
    }
  }

  Context& context_;
  std::map<Slot, Facts> parameters_;
};

}  // namespace

void warn_about_modelling(Context& context) {
  check_integer_division(context);
  ParameterRules(context).check();
}

}  // namespace stanc::checker
