// Reading and building containers element by element, whether the elements are real or complex.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "registry/registry.hpp"

namespace stanc {

/// The one or two Reals of an element, counting in storage order.
inline Reals element_at(const Value& value, std::size_t index) {
  const std::size_t width = is_complex(value.kind()) ? 2 : 1;
  return value.reals().subspan(index * width, width);
}

/// The same by row and column, for a matrix or either kind of vector.
inline Reals element_at(const Value& value, int row, int col) {
  return element_at(value, static_cast<std::size_t>(row) * value.cols() + col);
}

/// A matrix, vector or row vector in which `element(row, col)` gives the Reals of each element.
template <class Element>
Value build_matrix(Kind kind, int rows, int cols, Element element) {
  const bool is_row = kind == Kind::RowVector || kind == Kind::ComplexRowVector;
  Value result(kind, rank_of(kind) == 2 ? Shape{rows, cols} : Shape{is_row ? cols : rows});
  auto out = result.mutable_reals().begin();
  for (int row = 0; row < rows; ++row)
    for (int col = 0; col < cols; ++col) out = std::ranges::copy(element(row, col), out).out;
  return result;
}

/// The sizes given by the `count` int arguments that start at `first`.
Shape shape_from(const Call& call, std::size_t first, std::size_t count);

/// Checks that `length` positions from `start`, counting from 1, are among `size`. Returns the first,
/// counting from 0. `what` names a position: "row".
int checked_start(int start, int length, int size, std::string_view what);

void add_sizes(Registry& registry);
void add_slices(Registry& registry);
void add_constructors(Registry& registry);
void add_rearrangements(Registry& registry);
void add_reductions(Registry& registry);
void add_sorting(Registry& registry);

}  // namespace stanc
