// Declarations: sizes, constraints and initial values.
#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

struct Meaning {
  Kind kind;
  ConstraintKind constraint = ConstraintKind::None;
};

Meaning meaning_of(ast::TypeName name) {
  using enum ConstraintKind;
  // In the order of ast::TypeName.
  static constexpr auto kMeanings = std::to_array<Meaning>({
      {Kind::Int},
      {Kind::Real},
      {Kind::Complex},
      {Kind::Vector},
      {Kind::RowVector},
      {Kind::Matrix},
      {Kind::ComplexVector},
      {Kind::ComplexRowVector},
      {Kind::ComplexMatrix},
      {Kind::Tuple},
      {Kind::Vector, Ordered},
      {Kind::Vector, PositiveOrdered},
      {Kind::Vector, Simplex},
      {Kind::Vector, UnitVector},
      {Kind::Vector, SumToZero},
      {Kind::Matrix, SumToZero},
      {Kind::Matrix, CholeskyFactorCorr},
      {Kind::Matrix, CholeskyFactorCov},
      {Kind::Matrix, CorrMatrix},
      {Kind::Matrix, CovMatrix},
      {Kind::Matrix, ColumnStochastic},
      {Kind::Matrix, RowStochastic},
  });
  static_assert(kMeanings.size() == static_cast<std::size_t>(ast::TypeName::RowStochasticMatrix) + 1);
  return kMeanings[static_cast<std::size_t>(name)];
}

Type unsized(const ast::SizedType& source) {
  Type type{meaning_of(source.name).kind, static_cast<int>(source.dimensions.size())};
  for (const ast::SizedType& member : source.members) type.fields.push_back(unsized(member));
  return type;
}

bool is_local(Origin origin) { return origin == Origin::Local || origin == Origin::Model; }

ExpressionPtr check_bound(Context& context, const ast::ExpressionPtr& source, const Type& variable,
                          std::string_view role) {
  if (!source) return nullptr;
  Expression bound = check_expression(context, *source);
  if (is_complex(variable.kind))
    fail(bound.span, "complex numbers have no order, so they cannot have bounds, an offset or a multiplier");
  const Type scalar{scalar_kind(variable.kind)};
  if (!promotion_cost(bound.type, scalar) && bound.type != variable) {
    fail(bound.span,
         fmt::format("the {} of {} must be {}{}, but {} is {}", role, with_article(variable),
                     with_article(scalar), variable == scalar ? "" : " or " + with_article(variable),
                     context.quote(bound.span), with_article(bound.type)));
  }
  return boxed(std::move(bound));
}

SizedType check_sized_type(Context& context, const ast::SizedType& source, Origin origin) {
  SizedType sized{unsized(source)};
  context.in_fixed_size = !is_local(origin);
  for (const ast::Expression& size : source.dimensions)
    sized.sizes.push_back(check_int(context, size, "a size"));
  for (std::size_t axis = 0; axis < static_cast<std::size_t>(rank_of(sized.type.kind)); ++axis)
    sized.sizes.push_back(
        check_int(context, source.sizes[std::min(axis, source.sizes.size() - 1)], "a size"));
  context.in_fixed_size = false;

  const auto& [lower, upper, offset, multiplier] = source.constraint;
  sized.constraint = lower || upper         ? ConstraintKind::Bounds
                     : offset || multiplier ? ConstraintKind::Affine
                                            : meaning_of(source.name).constraint;
  if (sized.constraint != ConstraintKind::None && is_local(origin)) {
    fail(source.span,
         origin == Origin::Model ? "variables of the model block are local, so they cannot have constraints"
                                 : "a local variable cannot have constraints",
         fmt::format("declare it as a plain {}, or at the top level of another block, such as transformed "
                     "parameters",
                     to_string({sized.type.kind})));
  }
  sized.lower = check_bound(context, lower, sized.type, "lower bound");
  sized.upper = check_bound(context, upper, sized.type, "upper bound");
  sized.offset = check_bound(context, offset, sized.type, "offset");
  sized.multiplier = check_bound(context, multiplier, sized.type, "multiplier");
  for (const ast::SizedType& member : source.members)
    sized.fields.push_back(check_sized_type(context, member, origin));
  return sized;
}

void check_ints(const Context& context, const SizedType& sized, Origin origin, const ast::Identifier& name) {
  if (!contains_int(sized.type)) return;
  const auto is_int_parameter = [](const Variable& variable) {
    return variable.origin == Origin::Parameters && variable.type.kind == Kind::Int;
  };
  if (origin == Origin::TransformedParameters &&
      std::ranges::none_of(context.program.globals, is_int_parameter)) {
    fail(name.span, fmt::format("the transformed parameter '{}' cannot hold an int", name.name),
         "declare it inside braces as a local variable, or in transformed data or generated quantities");
  }
  if (origin != Origin::Parameters) return;
  if (sized.type.kind == Kind::Tuple)
    fail(name.span, fmt::format("the parameter '{}' is a tuple that holds an int", name.name),
         "declare the int by itself");
  if (!sized.lower || !sized.upper) {
    fail(name.span,
         fmt::format("the int parameter '{}' needs both bounds, since its values are summed over", name.name),
         "add them, as in int<lower=0, upper=K>");
  }
}

}  // namespace

Type type_from(const ast::UnsizedType& source) {
  Type type{meaning_of(source.name).kind, source.dimensions};
  for (const ast::UnsizedType& member : source.members) type.fields.push_back(type_from(member));
  return type;
}

void check_declaration(Context& context, const ast::Declaration& source, Span span, Origin origin,
                       Statements& out) {
  const Type type = unsized(source.type);
  for (const ast::Declarator& declarator : source.variables) {
    const ast::Identifier& name = declarator.name;
    // The variable is declared whatever else is wrong, so that its uses are not errors too.
    Declaration declaration{};
    context.attempt([&] {
      declaration.type = check_sized_type(context, source.type, origin);
      check_ints(context, declaration.type, origin, name);
    });
    const Slot slot = declaration.slot = context.declare(name, type, origin);
    ExpressionPtr initial;
    if (declarator.value) {
      context.attempt([&] {
        initial =
            boxed(check_conversion(context, check_expression(context, *declarator.value), type, "assign",
                                   fmt::format("to '{}', which is {}", name.name, with_article(type))));
      });
    }
    // A variable that its own initial value reads must exist first.
    if (!context.find_variable(name.name)->was_read) declaration.initial.swap(initial);
    out.push_back(context.statement(std::move(declaration), span));
    if (initial)
      out.push_back(context.statement(Assignment{{slot, {}, type, name.span}, std::move(*initial)}, span));
  }
}

}  // namespace stanc::checker
