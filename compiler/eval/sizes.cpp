#include "eval/sizes.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace stanc::eval {
namespace {

bool agree(const Shape& a, const Shape& b, Kind kind) {
  const int array_rank = a.rank() - rank_of(kind);
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis]) return false;
    if (a[axis] == 0 && axis < array_rank) break;
  }
  return true;
}

/// Calls visit(position, offset) with the first index fastest; the offset is that of row-major storage.
void in_column_order(const Shape& shape, const auto& visit) {
  Shape position = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) position[axis] = 0;
  for (std::size_t left = shape.count(); left > 0; --left) {
    std::size_t offset = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) offset = offset * shape[axis] + position[axis];
    visit(position, offset);
    for (int axis = 0; axis < shape.rank() && ++position[axis] == shape[axis]; ++axis) position[axis] = 0;
  }
}

/// The first `outer_rank` dimensions belong to enclosing arrays of tuples, and are in `name` already.
void append_names(const std::string& name, const DataType& sizes, int outer_rank,
                  std::vector<std::string>& names) {
  in_column_order(sizes.shape.without_first(outer_rank), [&](const Shape& position, std::size_t) {
    std::string element = name;
    for (const int index : position) (element += '.') += std::to_string(index + 1);
    if (sizes.kind == Kind::Tuple) {
      for (std::size_t k = 0; k < sizes.fields.size(); ++k) {
        append_names(element + ':' + std::to_string(k + 1), sizes.fields[k], sizes.shape.rank(), names);
      }
    } else if (is_complex(sizes.kind)) {
      names.push_back(element + ".real");
      names.push_back(element + ".imag");
    } else {
      names.push_back(std::move(element));
    }
  });
}

}  // namespace

DataType sizes_of(const Value& value) {
  DataType sizes{value.kind(), value.shape()};
  for (const Value& field : value.fields()) sizes.fields.push_back(sizes_of(field));
  return sizes;
}

bool has_sizes(const Value& value, const DataType& sizes) {
  return agree(value.shape(), sizes.shape, sizes.kind) &&
         std::ranges::equal(value.fields(), sizes.fields, has_sizes);
}

bool same_sizes(const Value& a, const Value& b) { return has_sizes(a, sizes_of(b)); }

std::size_t count_reals(const DataType& sizes) {
  if (sizes.kind != Kind::Tuple) return sizes.shape.count() * (is_complex(sizes.kind) ? 2 : 1);
  std::size_t count = 0;
  for (const DataType& field : sizes.fields) count += count_reals(field);
  return count;
}

Value unassigned(const DataType& sizes) {
  if (sizes.kind == Kind::Int) return {sizes.kind, sizes.shape, Real(kUnassignedInt)};
  if (sizes.kind != Kind::Tuple) return {sizes.kind, sizes.shape, std::numeric_limits<double>::quiet_NaN()};
  std::vector<Value> fields;
  for (const DataType& field : sizes.fields) fields.push_back(unassigned(field));
  return Value::tuple(std::move(fields), sizes.shape);
}

Value as_sequence(const Value& container) {
  if (container.array_rank() > 0 || rank_of(container.kind()) < 2) return container;
  return container.reshaped(is_complex(container.kind()) ? Kind::ComplexVector : Kind::Vector,
                            {container.rows() * container.cols()});
}

void append_column_names(const std::string& name, const DataType& sizes, std::vector<std::string>& names) {
  append_names(name, sizes, 0, names);
}

void append_columns(const Value& value, std::vector<Real>& columns) {
  const std::size_t width = is_complex(value.kind()) ? 2 : 1;
  in_column_order(value.shape(), [&](const Shape& position, std::size_t offset) {
    if (value.kind() != Kind::Tuple) {
      for (const Real part : value.reals().subspan(offset * width, width)) columns.push_back(part);
      return;
    }
    Value element = value;
    for (const int index : position) element = element[index];
    for (const Value& field : element.fields()) append_columns(field, columns);
  });
}

Value from_columns(const DataType& sizes, std::span<const double>& columns) {
  // The columns of a value that holds 0, 1, 2, ... tell where each column is stored.
  std::vector<Real> reals(count_reals(sizes)), places;
  std::iota(reals.begin(), reals.end(), 0.0);
  Reals rest = reals;
  const Value numbered = unassigned(sizes).refilled(rest);
  append_columns(numbered, places);
  for (std::size_t k = 0; k < places.size(); ++k) {
    reals[static_cast<std::size_t>(places[k].constant())] = columns[k];
  }
  columns = columns.subspan(places.size());
  rest = reals;
  return numbered.refilled(rest);
}

}  // namespace stanc::eval
