#include "eval/constraints.hpp"

#include <fmt/format.h>

#include "eval/sizes.hpp"

namespace stanc::eval {
namespace {

/// The arrangement of the coordinates of one scalar, vector or matrix.
Shape free_shape(ConstraintKind constraint, Kind kind, const Shape& shape) {
  using enum ConstraintKind;
  if (constraint == None || constraint == Bounds || constraint == Affine) return shape;
  if (constraint == ColumnStochastic) return {shape[0] - 1, shape[1]};
  if (constraint == RowStochastic) return {shape[0], shape[1] - 1};
  if (constraint == SumToZero && kind == Kind::Matrix) return {shape[0] - 1, shape[1] - 1};
  return {static_cast<int>(unconstrained_size(constraint, kind, shape))};
}

/// The dimensions before `axis` are in `name` already.
void append_names_from(int axis, const std::string& name, const checked::SizedType& type,
                       const DataType& sizes, std::vector<std::string>& names) {
  if (axis < sizes.shape.rank() - rank_of(sizes.kind)) {
    for (int index = 1; index <= sizes.shape[axis]; ++index)
      append_names_from(axis + 1, fmt::format("{}.{}", name, index), type, sizes, names);
  } else if (sizes.kind == Kind::Tuple) {
    for (std::size_t k = 0; k < type.fields.size(); ++k)
      append_names_from(axis, fmt::format("{}:{}", name, k + 1), type.fields[k], sizes.fields[k], names);
  } else {
    const Shape shape = free_shape(type.constraint, sizes.kind, sizes.shape.without_first(axis));
    append_column_names(name, {sizes.kind, shape}, names);
  }
}

DataType element_of(const DataType& array) {
  DataType element{array.kind, array.shape.without_first(1)};
  for (const DataType& field : array.fields) element.fields.push_back(element_of(field));
  return element;
}

}  // namespace

void append_coordinate_names(const std::string& name, const checked::SizedType& type, const DataType& sizes,
                             std::vector<std::string>& names) {
  append_names_from(0, name, type, sizes, names);
}

std::size_t count_coordinates(const checked::SizedType& type, const DataType& sizes) {
  if (sizes.kind != Kind::Tuple) return unconstrained_size(type.constraint, sizes.kind, sizes.shape);
  std::size_t count = 0;
  for (std::size_t k = 0; k < type.fields.size(); ++k)
    count += count_coordinates(type.fields[k], sizes.fields[k]);
  return count;
}

Constraints::Constraints(Interpreter& interpreter, const checked::SizedType& type) {
  const auto evaluate = [&](const checked::ExpressionPtr& expression) {
    return expression ? std::optional(interpreter.evaluate(*expression)) : std::nullopt;
  };
  const Site site = current_site;
  constraint_ = {type.constraint, evaluate(type.lower), evaluate(type.upper), evaluate(type.offset),
                 evaluate(type.multiplier)};
  current_site = site;
  for (const checked::SizedType& field : type.fields) fields_.emplace_back(interpreter, field);
}

void Constraints::for_each_part(const Value& value, const std::string& name, const auto& visit) const {
  if (value.kind() != Kind::Tuple) {
    visit(constraint_, value, name);
  } else if (value.shape().rank() > 0) {
    for (int k = 0; k < value.size(); ++k) for_each_part(value[k], fmt::format("{}[{}]", name, k + 1), visit);
  } else {
    for (std::size_t k = 0; k < fields_.size(); ++k) {
      fields_[k].for_each_part(value.fields()[k], fmt::format("{}.{}", name, k + 1), visit);
    }
  }
}

void Constraints::check(const Value& value, const std::string& name) const {
  for_each_part(value, name, check_constraint);
}

Value Constraints::constrain(const DataType& sizes, Reals& coordinates, Real* log_jacobian) const {
  if (sizes.kind != Kind::Tuple) {
    return stanc::constrain(constraint_, sizes.kind, sizes.shape, coordinates, log_jacobian);
  }
  std::vector<Value> parts;
  if (sizes.shape.rank() == 0) {
    for (std::size_t k = 0; k < fields_.size(); ++k) {
      parts.push_back(fields_[k].constrain(sizes.fields[k], coordinates, log_jacobian));
    }
    return Value::tuple(std::move(parts));
  }
  const DataType element = element_of(sizes);
  for (int k = 0; k < sizes.shape[0]; ++k) parts.push_back(constrain(element, coordinates, log_jacobian));
  return parts.empty() ? unassigned(sizes) : Value::array(parts);
}

void Constraints::unconstrain(const Value& value, const std::string& name, std::vector<Real>& coordinates,
                              double rounding) const {
  for_each_part(value, name,
                [&](const Constraint& constraint, const Value& part, const std::string& part_name) {
                  stanc::unconstrain(constraint, part, part_name, coordinates, rounding);
                });
}

Value Constraints::move_inside(const Value& value, double rounding,
                               std::span<const Constraints> possible) const {
  if (value.kind() != Kind::Tuple) {
    std::vector<Constraint> others;
    for (const Constraints& other : possible) others.push_back(other.constraint_);
    return stanc::move_inside(constraint_, value, rounding, others);
  }
  Value result = value;
  for (std::size_t k = 0; k < fields_.size(); ++k) {
    std::vector<Constraints> others;
    for (const Constraints& other : possible) others.push_back(other.fields_[k]);
    result.fields()[k] = fields_[k].move_inside(value.fields()[k], rounding, others);
  }
  return result;
}

bool Constraints::meets_bounds(const Value& value) const try {
  for_each_part(value, "", [](const Constraint& constraint, const Value& part, const std::string& name) {
    if (constraint.kind == ConstraintKind::Bounds) check_constraint(constraint, part, name);
  });
  return true;
} catch (const Rejection&) {
  return false;
}

}  // namespace stanc::eval
