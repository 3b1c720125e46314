#include "transforms/transforms.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include <fmt/core.h>

#include "graph/errors.hpp"
#include "transforms/maps.hpp"

namespace stanc {
namespace {

Shape array_shape(Kind kind, const Shape& shape) { return shape.first(shape.rank() - rank_of(kind)); }

std::size_t width_of(Kind kind) { return is_complex(kind) ? 2 : 1; }

/// Reorders consecutive matrices from rows to columns. Their elements are `width` Reals each.
std::vector<Real> transpose_each(Reals source, Extent extent, std::size_t width) {
  std::vector<Real> result;
  result.reserve(source.size());
  const std::size_t rows = extent.rows;
  const std::size_t cols = extent.cols;
  for (std::size_t start = 0; start < source.size(); start += rows * cols * width) {
    for (std::size_t j = 0; j < cols; ++j) {
      for (std::size_t i = 0; i < rows; ++i) {
        for (std::size_t part = 0; part < width; ++part)
          result.push_back(source[start + (i * cols + j) * width + part]);
      }
    }
  }
  return result;
}

void append(std::vector<Real>& to, Reals more) { to.insert(to.end(), more.begin(), more.end()); }

/// Whether mapping constants to coordinates and back changes them by no more than rounding can.
bool survives_round_trip(const StructureMap& map, const Value& value, double rounding) try {
  // Other programs, and people, write numbers more roughly than they say.
  const double tolerance = std::max(1e-4, 2 * rounding);
  JacobianTerms unused;
  for (std::size_t k = 0, count = array_shape(value.kind(), value.shape()).count(); k < count; ++k) {
    const RealMatrix before = matrix_at(value, k);
    const RealMatrix after =
        map.constrain(map.unconstrain(before), extent_of(value.kind(), value.shape()), unused);
    double size = 0;
    for (const double element : as_doubles(before.reals())) size += std::abs(element);
    const auto is_close = [&](double a, double b) { return std::abs(a - b) <= tolerance * size; };
    if (!std::ranges::equal(as_doubles(before.reals()), as_doubles(after.reals()), is_close)) return false;
  }
  return true;
} catch (const Rejection&) {
  return false;
}

}  // namespace

Extent extent_of(Kind kind, const Shape& shape) {
  const int last = shape.rank() - 1;
  if (rank_of(kind) == 2) return {shape[last - 1], shape[last]};
  return {rank_of(kind) == 1 ? shape[last] : 1, 1};
}

std::string element_name(std::string_view name, const Shape& shape, std::size_t index) {
  if (shape.rank() == 0) return std::string(name);
  std::string indices;
  for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--]) {
    indices = fmt::format("{}{}{}", index % shape[axis] + 1, indices.empty() ? "" : ", ", indices);
  }
  return fmt::format("{}[{}]", name, indices);
}

RealMatrix matrix_at(const Value& array, std::size_t index) {
  const auto [rows, cols] = extent_of(array.kind(), array.shape());
  const std::size_t count = Shape{rows, cols}.count();
  return {rows, cols, array.reals().subspan(index * count, count)};
}

std::size_t unconstrained_size(ConstraintKind constraint, Kind kind, const Shape& shape) {
  const std::size_t count = shape.count() * width_of(kind);
  const StructureMap* map = structure_map(constraint, kind);
  if (!map) return count;
  const Extent free = map->free_extent(extent_of(kind, shape));
  if (constraint == ConstraintKind::UnitVector && free.rows < 2) {
    throw EvaluationError(
        fmt::format("the size is {}, but a unit vector parameter needs at least 2", free.rows));
  }
  return (array_shape(kind, shape) + Shape{free.rows, free.cols}).count();
}

Value constrain(const Constraint& constraint, Kind kind, const Shape& shape, Reals& coordinates,
                Real* log_jacobian) {
  const Reals own = coordinates.first(unconstrained_size(constraint.kind, kind, shape));
  coordinates = coordinates.subspan(own.size());
  const StructureMap* map = structure_map(constraint.kind, kind);
  const Extent extent = extent_of(kind, shape);
  const Extent free_extent = map ? map->free_extent(extent) : extent;
  std::vector<Real> by_rows = transpose_each(own, {free_extent.cols, free_extent.rows}, width_of(kind));
  JacobianTerms terms;
  Value result;
  if (map) {
    const Shape array = array_shape(kind, shape);
    const Value free(Kind::Matrix, array + Shape{free_extent.rows, free_extent.cols}, std::move(by_rows));
    std::vector<Real> elements;
    for (std::size_t k = 0, count = array.count(); k < count; ++k) {
      append(elements, map->constrain(matrix_at(free, k), extent, terms).reals());
    }
    result = Value(kind, shape, std::move(elements));
  } else {
    result = constrain_elements(constraint, Value(kind, shape, std::move(by_rows)), terms);
  }
  if (log_jacobian) *log_jacobian += sum(terms);
  return result;
}

void unconstrain(const Constraint& constraint, const Value& value, std::string_view name,
                 std::vector<Real>& coordinates, double rounding) {
  const StructureMap* map = structure_map(constraint.kind, value.kind());
  if (!map || rounding == 0 || !survives_round_trip(*map, value, rounding))
    check_constraint(constraint, value, name);
  if (!map) {
    append(coordinates, transpose_each(unconstrain_elements(constraint, value).reals(),
                                       extent_of(value.kind(), value.shape()), width_of(value.kind())));
    return;
  }
  for (std::size_t k = 0, count = array_shape(value.kind(), value.shape()).count(); k < count; ++k) {
    append(coordinates, transposed(map->unconstrain(matrix_at(value, k))).reals());
  }
}

Value move_inside(const Constraint& constraint, const Value& value, double rounding,
                  std::span<const Constraint> possible) {
  if (!structure_map(constraint.kind, value.kind()))
    return move_elements_inside(constraint, value, rounding, possible);
  std::vector<Real> elements;
  for (std::size_t k = 0, count = array_shape(value.kind(), value.shape()).count(); k < count; ++k)
    append(elements, move_structure_inside(constraint.kind, matrix_at(value, k), rounding).reals());
  return {value.kind(), value.shape(), std::move(elements)};
}

void check_constraint(const Constraint& constraint, const Value& value, std::string_view name) {
  const StructureMap* map = structure_map(constraint.kind, value.kind());
  if (!map) return check_elements(constraint, value, name);
  const Shape array = array_shape(value.kind(), value.shape());
  for (std::size_t k = 0, count = array.count(); k < count; ++k) {
    map->check(matrix_at(value, k), element_name(name, array, k));
  }
}

}  // namespace stanc
