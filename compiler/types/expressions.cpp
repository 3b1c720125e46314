// Literals, variables, indexing and the conditional operator.
#include <algorithm>

#include <fmt/core.h>

#include "types/rules.hpp"

namespace stanc::checker {
namespace {

bool is_single(const Index& index) { return index.form == Index::Form::Single; }

Type indexed_type(Type type, std::span<const Index> indices) {
  const auto array_indices = indices.first(std::min<std::size_t>(indices.size(), type.array_rank));
  type.array_rank -= static_cast<int>(std::ranges::count_if(array_indices, is_single));
  const auto inner = indices.subspan(array_indices.size());
  const auto dropped = std::ranges::count_if(inner, is_single);
  if (dropped == 0) return type;
  const bool complex = is_complex(type.kind);
  if (dropped == rank_of(type.kind)) {
    type.kind = scalar_kind(type.kind);
  } else if (is_single(inner[0])) {
    type.kind = complex ? Kind::ComplexRowVector : Kind::RowVector;
  } else {
    type.kind = complex ? Kind::ComplexVector : Kind::Vector;
  }
  return type;
}

class ExpressionRules {
 public:
  ExpressionRules(Context& context, Span span) : context_(context), span_(span) {}

  Expression operator()(const ast::IntLiteral& source) const {
    return make(Literal{static_cast<double>(source.value)}, {Kind::Int});
  }
  Expression operator()(const ast::RealLiteral& source) const {
    return make(Literal{source.value}, {Kind::Real});
  }
  Expression operator()(const ast::ImaginaryLiteral& source) const {
    return make(ImaginaryLiteral{source.value}, {Kind::Complex});
  }
  Expression operator()(const ast::StringLiteral&) const {
    fail(span_, "a string can only be an argument of print, reject or fatal_error");
  }
  Expression operator()(const ast::Call& source) const {
    return check_call(context_, source, span_, Use::Value);
  }
  Expression operator()(const ast::Unary& source) const { return check_unary(context_, source, span_); }
  Expression operator()(const ast::Binary& source) const { return check_binary(context_, source, span_); }

  Expression operator()(const ast::Variable& source) const {
    Binding* binding = context_.find_variable(source.name);
    if (binding == nullptr) fail_unknown_variable(context_, source.name, span_);
    const Variable& variable = context_.frame()[binding->slot];
    if (context_.in_fixed_size && variable.origin > Origin::TransformedData) {
      fail(
          span_,
          fmt::format("the size of a variable in {} cannot depend on '{}', which is declared in the {} block",
                      context_.here(), source.name, block_name(variable.origin)),
          "compute the size in the transformed data block");
    }
    binding->was_read = true;
    return make(Read{binding->slot}, variable.type,
                binding->is_data || context_.in_block(Origin::GeneratedQuantities));
  }

  Expression operator()(const ast::TargetCall&) const {
    if (!context_.in_block(Origin::Model) && !context_.in_block(Origin::TransformedParameters) &&
        !context_.in_function(Suffix::Lp)) {
      fail(span_, fmt::format("target() cannot be used in {}", context_.here()),
           "it is available in the model and transformed parameters blocks, and in functions whose names end "
           "in _lp");
    }
    return make(TargetValue{}, {Kind::Real}, false);
  }

  Expression operator()(const ast::Conditional& source) const {
    Expression condition = check_int(context_, *source.condition, "the condition before '?'");
    Expression if_true = check_expression(context_, *source.if_true);
    Expression if_false = check_expression(context_, *source.if_false);
    const std::optional<Type> type = common_type(if_true.type, if_false.type);
    if (!type) {
      fail(span_,
           fmt::format("the two results of '?:' must have the same type, but they are {} and {}",
                       with_article(if_true.type), with_article(if_false.type)),
           conversion_hint(if_false.type, if_true.type));
    }
    const bool is_data = condition.is_data && if_true.is_data && if_false.is_data;
    return make(Conditional{boxed(std::move(condition)), boxed(context_.promoted(std::move(if_true), *type)),
                            boxed(context_.promoted(std::move(if_false), *type))},
                *type, is_data);
  }

  Expression operator()(const ast::Indexed& source) const {
    Expression base = check_expression(context_, *source.base);
    const auto dimensions = static_cast<std::size_t>(dimension_count(base.type));
    if (source.indices.size() > dimensions) {
      const std::string subject = fmt::format("{} is {}", context_.quote(base.span), with_article(base.type));
      if (dimensions == 0) {
        fail(span_, subject + ", so it cannot be indexed",
             base.type.kind == Kind::Tuple ? "a tuple's fields are written x.1, x.2 and so on"
                                           : "remove the index, or declare it as a vector or an array");
      }
      fail(source.indices[dimensions].span,
           fmt::format("{}, so it takes at most {} {}, not {}", subject, dimensions,
                       dimensions == 1 ? "index" : "indices", source.indices.size()));
    }
    std::vector<Index> indices;
    for (const ast::Index& index : source.indices) indices.push_back(check_index(index));
    return indexed(context_, std::move(base), std::move(indices), span_);
  }

  Expression operator()(const ast::Projection& source) const {
    Expression base = check_expression(context_, *source.base);
    if (!is_lone(base.type, Kind::Tuple)) {
      fail(span_,
           fmt::format("only a tuple has numbered fields, but {} is {}", context_.quote(base.span),
                       with_article(base.type)),
           base.type.kind == Kind::Tuple ? "index the array first, as in x[i].1"
                                         : "elements are written with brackets, as in x[1]");
    }
    const auto position = static_cast<std::size_t>(source.position);
    if (position < 1 || position > base.type.fields.size()) {
      fail(span_, fmt::format("{} has no field {}: its fields are numbered from 1 to {}",
                              with_article(base.type), source.position, base.type.fields.size()));
    }
    return field_of(context_, std::move(base), position - 1, span_);
  }

  Expression operator()(const ast::ArrayLiteral& source) const {
    Expressions elements = check_expressions(context_, source.elements);
    Type type = unify(elements, elements.front().type, "an array");
    ++type.array_rank;
    const bool is_data = all_data(elements);
    return make(ArrayLiteral{std::move(elements)}, std::move(type), is_data);
  }

  Expression operator()(const ast::RowVectorLiteral& source) const {
    Expressions elements = check_expressions(context_, source.elements);
    for (const Expression& element : elements) {
      const Kind kind = element.type.kind;
      if (element.type.array_rank > 0 ||
          (kind > Kind::Complex && kind != Kind::RowVector && kind != Kind::ComplexRowVector)) {
        fail(element.span,
             fmt::format("[...] holds numbers, or row vectors for a matrix, but {} is {}",
                         context_.quote(element.span), with_article(element.type)),
             is_lone(element.type, Kind::Vector) ? "transpose it with ', or join vectors with append_row"
                                                 : "an array is written with braces: {...}");
      }
    }
    const bool is_matrix = !elements.empty() && rank_of(elements.front().type.kind) == 1;
    const Type element = is_matrix ? unify(elements, {Kind::RowVector}, "a matrix")
                                   : unify(elements, {Kind::Real}, "a row vector");
    const Kind real_kind = is_matrix ? Kind::Matrix : Kind::RowVector;
    const Kind complex_kind = is_matrix ? Kind::ComplexMatrix : Kind::ComplexRowVector;
    const bool is_data = all_data(elements);
    return make(RowLiteral{std::move(elements)}, {is_complex(element.kind) ? complex_kind : real_kind},
                is_data);
  }

  Expression operator()(const ast::TupleLiteral& source) const {
    Expressions fields = check_expressions(context_, source.elements);
    Type type{Kind::Tuple, 0, types_of(fields)};
    const bool is_data = all_data(fields);
    return make(TupleLiteral{std::move(fields)}, std::move(type), is_data);
  }

 private:
  Expression make(decltype(Expression::node) node, Type type, bool is_data = true) const {
    return context_.expression(std::move(node), std::move(type), span_, is_data);
  }

  Index check_index(const ast::Index& source) const {
    if (source.is_range || !source.lower) {
      const auto bound = [&](const ast::ExpressionPtr& end) {
        return end ? boxed(check_int(context_, *end, "the end of a range")) : nullptr;
      };
      return {Index::Form::Range, bound(source.lower), bound(source.upper)};
    }
    Expression index = check_expression(context_, *source.lower);
    if (index.type.kind != Kind::Int || index.type.array_rank > 1) {
      fail(index.span,
           fmt::format("an index must be an int or an array[] int, but {} is {}", context_.quote(index.span),
                       with_article(index.type)),
           conversion_hint(index.type, {Kind::Int, std::min(dimension_count(index.type), 1)}));
    }
    const Index::Form form = is_int(index.type) ? Index::Form::Single : Index::Form::Multiple;
    return {form, boxed(std::move(index)), nullptr};
  }

  /// Promotes the elements to the least type that covers them all and `type`, and returns that.
  Type unify(Expressions& elements, Type type, std::string_view container) const {
    for (const Expression& element : elements) {
      std::optional<Type> common = common_type(type, element.type);
      if (!common) {
        fail(element.span,
             fmt::format("the elements of {} must have one type, but this is {} and those before it are {}",
                         container, with_article(element.type), to_string(type)),
             conversion_hint(element.type, type));
      }
      type = std::move(*common);
    }
    for (Expression& element : elements) element = context_.promoted(std::move(element), type);
    return type;
  }

  Context& context_;
  Span span_;
};

}  // namespace

Expression check_expression(Context& context, const ast::Expression& source) {
  return std::visit(ExpressionRules(context, source.span), source.node);
}

Expressions check_expressions(Context& context, std::span<const ast::Expression> sources) {
  Expressions expressions;
  expressions.reserve(sources.size());
  for (const ast::Expression& source : sources) expressions.push_back(check_expression(context, source));
  return expressions;
}

Expression check_int(Context& context, const ast::Expression& source, std::string_view role) {
  Expression value = check_expression(context, source);
  if (!is_int(value.type)) {
    fail(value.span,
         fmt::format("{} must be an int, but {} is {}", role, context.quote(value.span),
                     with_article(value.type)),
         conversion_hint(value.type, {Kind::Int}));
  }
  return value;
}

Expression check_condition(Context& context, const ast::Expression& source) {
  Expression value = check_expression(context, source);
  if (is_int(value.type)) return value;
  const std::string problem = fmt::format("a condition must be an int, but {} is {}",
                                          context.quote(value.span), with_article(value.type));
  if (!is_int_or_real(value.type))
    fail(value.span, problem, "Stan has no conditions on whole containers: test one element at a time");
  context.report({Severity::Warning, value.span, problem,
                  "it counts as true unless it is zero, as in older Stan; write '!= 0' after it to say so"});
  return call_builtin(context, "logical_neq", source.span, std::move(value),
                      boxed(context.expression(Literal{0}, {Kind::Real}, source.span)));
}

Expression check_conversion(Context& context, Expression value, const Type& to, std::string_view action,
                            const std::string& destination) {
  if (!promotion_cost(value.type, to)) {
    fail(value.span, fmt::format("cannot {} {} {}", action, with_article(value.type), destination),
         conversion_hint(value.type, to));
  }
  return context.promoted(std::move(value), to);
}

Expression indexed(Context& context, Expression base, std::vector<Index> indices, Span span) {
  Type type = indexed_type(base.type, indices);
  const bool is_data =
      base.is_data && std::ranges::all_of(indices, [](const Index& index) {
        return (!index.first || index.first->is_data) && (!index.last || index.last->is_data);
      });
  if (auto* inner = std::get_if<Indexing>(&base.node);
      inner && std::ranges::all_of(inner->indices, is_single)) {
    for (Index& index : indices) inner->indices.push_back(std::move(index));
    return context.expression(std::move(*inner), std::move(type), span, is_data);
  }
  return context.expression(Indexing{boxed(std::move(base)), std::move(indices)}, std::move(type), span,
                            is_data);
}

Expression field_of(Context& context, Expression tuple, std::size_t field, Span span) {
  Type type = tuple.type.fields[field];
  const bool is_data = field_is_data(tuple, field);
  return context.expression(FieldAccess{boxed(std::move(tuple)), field}, std::move(type), span, is_data);
}

}  // namespace stanc::checker
