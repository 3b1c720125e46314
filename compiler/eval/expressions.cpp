// The interpreter's walk over expressions.
#include <array>

#include <fmt/format.h>

#include "eval/branches.hpp"
#include "eval/calls.hpp"
#include "eval/indexing.hpp"
#include "eval/interpreter.hpp"
#include "eval/messages.hpp"
#include "eval/observer.hpp"
#include "graph/adjoint_stack.hpp"

namespace stanc::eval {

using namespace checked;

namespace {

constexpr std::size_t kMaxScalarArguments = 6;

bool takes_scalars(const BuiltinCall& call) {
  return call.overload->on_scalars != nullptr && call.arguments.size() <= kMaxScalarArguments &&
         !call.adds_jacobian;
}

/// Rethrows the exception being handled, with the function's name in front if it is a failure.
[[noreturn]] void rethrow_from(const std::string& function) {
  try {
    throw;
  } catch (const Rejection& rejection) {
    throw Rejection(fmt::format("{}: {}", function, rejection.what()));
  } catch (const EvaluationError& error) {
    throw EvaluationError(fmt::format("{}: {}", function, error.what()));
  }
}

Value apply(const std::string& name, const Implementation& implementation, const Call& call) {
  try {
    return implementation(call);
  } catch (const EvaluationError&) {
    rethrow_from(name);
  }
}

Value scalar_value(Kind kind, Real scalar) { return kind == Kind::Int ? Value::integer(scalar) : scalar; }

[[gnu::noinline]] Real scalar_sum(Interpreter& interpreter, std::span<const Summand> summands) {
  return add_up(interpreter, summands, Kind::Real).scalar();
}

}  // namespace

Real Interpreter::scalar(const Expression& expression) {
  return storage() != nullptr || settings_.observer != nullptr ? scalar_by_value(expression)
                                                               : own_scalar(expression);
}

Real Interpreter::own_scalar(const Expression& expression) {
  const auto& node = expression.node;
  if (const auto* read = std::get_if<Read>(&node)) return frame()[read->slot].scalar();
  if (const auto* literal = std::get_if<Literal>(&node)) return literal->value;
  if (const auto* indexing = std::get_if<Indexing>(&node)) return scalar_element(*indexing, expression);
  if (const auto* promotion = std::get_if<Promotion>(&node)) return scalar(*promotion->operand);
  if (const auto* call = std::get_if<BuiltinCall>(&node); call && takes_scalars(*call)) {
    return scalar_builtin(*call, expression);
  }
  if (const auto* logic = std::get_if<ShortCircuit>(&node)) {
    const Real left = settle(scalar(*logic->left));
    if (!left.is_constant()) return short_circuit(*this, left, *logic, expression.id);
    if (left.is(0) == logic->is_and) return logic->is_and ? 0.0 : 1.0;
    const Real right = scalar(*logic->right);
    current_site = expression.id;
    return not_equal(right, 0.0);
  }
  return scalar_by_value(expression);
}

Real Interpreter::scalar_builtin(const BuiltinCall& call, const Expression& expression) {
  if (const auto summands = long_sums_.summands(call, expression.id); !summands.empty())
    return scalar_sum(*this, summands);
  std::array<Real, kMaxScalarArguments> arguments;
  const std::size_t count = call.arguments.size();
  for (std::size_t k = 0; k < count; ++k) arguments[k] = scalar(call.arguments[k]);
  current_site = expression.id;
  try {
    const Real result = call.overload->on_scalars({arguments.data(), count});
    return expression.type.kind == Kind::Int && !result.is_constant() ? int_result(result) : result;
  } catch (const EvaluationError&) {
    rethrow_from(call.name);
  }
}

/// An int has no derivative, so a stack has no use for it.
Real Interpreter::int_result(Real result) const {
  if (!is_recording()) return decide(result);
  if (settings_.storage != nullptr && !result.is_constant()) settings_.storage->note_int(result);
  return result;
}

// The next two are kept apart from scalar() so that its stack frame, which recursion repeats, stays small.
[[gnu::noinline]] Real Interpreter::scalar_element(const Indexing& indexing, const Expression& expression) {
  std::optional<Value> kept;
  return element_of(*this, borrow(*indexing.base, kept), indexing, expression.id);
}

[[gnu::noinline]] Real Interpreter::scalar_by_value(const Expression& expression) {
  return evaluate(expression).scalar();
}

const Value& Interpreter::borrow(const Expression& expression, std::optional<Value>& kept) {
  if (Storage* const elsewhere = storage()) {
    if ((kept = elsewhere->read(*this, expression))) return *kept;
  }
  if (const auto* read = std::get_if<Read>(&expression.node)) return frame()[read->slot];
  if (const auto* access = std::get_if<FieldAccess>(&expression.node)) {
    return borrow(*access->base, kept).fields()[access->field];
  }
  return kept.emplace(evaluate(expression));
}

std::vector<Value> Interpreter::evaluate_all(std::span<const Expression> expressions) {
  std::vector<Value> values;
  values.reserve(expressions.size());
  for (const Expression& expression : expressions) values.push_back(evaluate(expression));
  return values;
}

/// Nodes that are always scalars.
template <class Node>
Value Interpreter::value_of(const Node&, const Expression& expression) {
  static_assert(std::is_same_v<Node, Literal> || std::is_same_v<Node, ShortCircuit>);
  return scalar_value(expression.type.kind, own_scalar(expression));
}

template <>
Value Interpreter::value_of(const ImaginaryLiteral& literal, const Expression&) {
  return Value::complex(0.0, literal.value);
}

template <>
Value Interpreter::value_of(const Read& read, const Expression&) {
  return frame()[read.slot];
}

template <>
Value Interpreter::value_of(const Promotion& promotion, const Expression& expression) {
  if (is_scalar(expression.type)) return scalar(*promotion.operand);
  return promote(evaluate(*promotion.operand), expression.type);
}

template <>
Value Interpreter::value_of(const BuiltinCall& call, const Expression& expression) {
  if (takes_scalars(call)) return scalar_value(expression.type.kind, scalar_builtin(call, expression));
  if (const auto summands = long_sums_.summands(call, expression.id); !summands.empty())
    return add_up(*this, summands, expression.type.kind);
  const std::vector<Value> arguments = evaluate_all(call.arguments);
  Real log_jacobian = 0.0;
  current_site = expression.id;
  Value result =
      apply(call.name, *call.overload->implementation, {arguments, expression.type, {}, &log_jacobian});
  if (call.adds_jacobian && settings_.jacobian) add_to_target(log_jacobian, true);
  if (result.kind() == Kind::Int && (current_stack != nullptr || settings_.storage != nullptr) &&
      !result.is_constant()) {
    for (Real& element : result.mutable_reals()) element = int_result(element);
  }
  return result;
}

template <>
Value Interpreter::value_of(const UserCall& call, const Expression& expression) {
  return invoke(*this, call, expression.span);
}

template <>
Value Interpreter::value_of(const HigherOrderCall& call, const Expression& expression) {
  const std::vector<Value> arguments = evaluate_all(call.arguments);
  std::vector<Callback> callbacks;
  for (const FunctionIndex index : call.callbacks)
    callbacks.push_back(make_callback(*this, program_.functions[index]));
  current_site = expression.id;
  return apply(call.name, *call.implementation, {arguments, expression.type, callbacks});
}

template <>
Value Interpreter::value_of(const Conditional& choice, const Expression& expression) {
  const Real condition = settle(scalar(*choice.condition));
  if (!condition.is_constant()) return choose(*this, condition, choice, expression.id);
  return evaluate(condition.is(0) ? *choice.if_false : *choice.if_true);
}

template <>
Value Interpreter::value_of(const Indexing& indexing, const Expression& expression) {
  if (is_scalar(expression.type)) {
    return scalar_value(expression.type.kind, scalar_element(indexing, expression));
  }
  std::optional<Value> kept;
  return part_of(*this, borrow(*indexing.base, kept), indexing, expression.id);
}

template <>
Value Interpreter::value_of(const FieldAccess&, const Expression& expression) {
  std::optional<Value> kept;
  return borrow(expression, kept);
}

template <>
Value Interpreter::value_of(const ArrayLiteral& literal, const Expression&) {
  return Value::array(evaluate_all(literal.elements));
}

template <>
Value Interpreter::value_of(const RowLiteral& literal, const Expression& expression) {
  const std::vector<Value> elements = evaluate_all(literal.elements);
  if (elements.empty()) return {expression.type.kind, Shape{0}};
  for (const Value& element : elements) {
    if (element.shape() == elements.front().shape()) continue;
    throw EvaluationError(fmt::format("a matrix's rows must have one size, but here are {} and {}",
                                      sizes_text(elements.front()), sizes_text(element)));
  }
  const Value array = Value::array(elements);
  return array.reshaped(expression.type.kind, array.shape());
}

template <>
Value Interpreter::value_of(const TupleLiteral& literal, const Expression&) {
  return Value::tuple(evaluate_all(literal.fields));
}

template <>
Value Interpreter::value_of(const TargetValue&, const Expression& expression) {
  current_site = expression.id;
  return progress_.target.read();
}

Value Interpreter::evaluate(const Expression& expression) {
  if (Storage* const elsewhere = storage()) {
    if (std::optional<Value> value = elsewhere->read(*this, expression)) return std::move(*value);
  }
  if (settings_.observer != nullptr) {
    if (std::optional<Value> value = settings_.observer->call(*this, expression)) return std::move(*value);
  }
  return std::visit([&](const auto& node) { return value_of(node, expression); }, expression.node);
}

DataType Interpreter::evaluate_sizes(const SizedType& type, const Shape& outer) {
  DataType sizes{type.type.kind, outer};
  for (const Expression& expression : type.sizes) {
    const int size = decide_int(scalar(expression));
    if (size < 0) {
      throw EvaluationError(
          fmt::format("the size {} is {}, but cannot be negative", excerpt(program_, expression.span), size));
    }
    sizes.shape.push_back(size);
  }
  for (const SizedType& field : type.fields) sizes.fields.push_back(evaluate_sizes(field, sizes.shape));
  return sizes;
}

}  // namespace stanc::eval
