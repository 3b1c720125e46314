// Containers that hold the elements of others: converted, transposed, reversed or joined.
#include <fmt/format.h>

#include "algebra/real_matrix.hpp"
#include "containers/elements.hpp"
#include "graph/checks.hpp"
#include "math/elementwise.hpp"

namespace stanc {
namespace {

Value transposed(const Value& x) {
  if (x.kind() == Kind::Matrix) return stanc::transposed(RealMatrix(x)).as();
  return build_matrix(x.kind(), x.cols(), x.rows(),
                      [&](int row, int col) { return element_at(x, col, row); });
}

/// Stan reads a matrix column by column, and an array in our storage order.
Value in_reading_order(const Value& x) { return rank_of(x.kind()) == 2 ? transposed(x) : x; }

Value keep_shape(const Call& call) { return call[0].reshaped(call.result_type.kind, call[0].shape()); }

Value flatten(const Call& call) {
  return in_reading_order(call[0]).reshaped(call.result_type.kind,
                                            {static_cast<int>(call[0].shape().count())});
}

Value reshape_to_matrix(const Call& call) {
  const Shape shape = shape_from(call, 1, 2);
  if (shape.count() != call[0].shape().count()) {
    throw EvaluationError(fmt::format("the sizes must match, but {} elements are to fill a {} x {} matrix",
                                      call[0].shape().count(), shape[0], shape[1]));
  }
  const Value elements = in_reading_order(call[0]);
  const Kind kind = call.result_type.kind;
  const bool by_column = call.size() < 4 || decide(call[3].scalar()) != 0;
  return by_column ? transposed(elements.reshaped(kind, {shape[1], shape[0]}))
                   : elements.reshaped(kind, shape);
}

Value symmetrize_from_lower_tri(const Call& call) {
  const Value& x = call[0];
  if (x.rows() != x.cols())
    throw EvaluationError(fmt::format("the matrix must be square, but is {} x {}", x.rows(), x.cols()));
  return build_matrix(x.kind(), x.rows(), x.cols(), [&](int row, int col) {
    return element_at(x, std::max(row, col), std::min(row, col));
  });
}

Value reverse(const Call& call) {
  const Reals source = call[0].reals();
  Value result(call[0].kind(), call[0].shape());
  const std::size_t stride = source.empty() ? 0 : source.size() / call[0].size();
  auto out = result.mutable_reals().begin();
  for (std::size_t end = source.size(); end > 0; end -= stride)
    out = std::ranges::copy(source.subspan(end - stride, stride), out).out;
  return result;
}

/// Joins the arguments along their first dimension, taking them to have the shapes given.
Value concatenate(const Call& call, Shape first, const Shape& second) {
  check_same_shape(first.without_first(1), second.without_first(1));
  first[0] += second[0];
  Value result(call.result_type.kind, first);
  std::ranges::copy(call[1].reals(), std::ranges::copy(call[0].reals(), result.mutable_reals().begin()).out);
  return result;
}

Value append_array(const Call& call) {
  if (call[0].size() == 0) return call[1];
  if (call[1].size() == 0) return call[0];
  return concatenate(call, call[0].shape(), call[1].shape());
}

/// Joins vectors and lone numbers.
Value append_elements(const Call& call) {
  const auto length = [](const Value& x) { return Shape{static_cast<int>(x.shape().count())}; };
  return concatenate(call, length(call[0]), length(call[1]));
}

Value append_rows(const Call& call) {
  return concatenate(call, {call[0].rows(), call[0].cols()}, {call[1].rows(), call[1].cols()});
}

Value append_columns(const Call& call) {
  const Value& left = call[0];
  const Value& right = call[1];
  check_same_shape({left.rows()}, {right.rows()});
  const int split = left.cols();
  return build_matrix(call.result_type.kind, left.rows(), split + right.cols(), [&](int row, int col) {
    return col < split ? element_at(left, row, col) : element_at(right, row, col - split);
  });
}

void add_conversions(Registry& registry) {
  registry.add("to_vector",
               "vector|row_vector|matrix|array[] int|array[] real => vector;"
               "complex_vector|complex_row_vector|complex_matrix|array[] complex => complex_vector",
               flatten);
  registry.add("to_row_vector",
               "vector|row_vector|matrix|array[] int|array[] real => row_vector;"
               "complex_vector|complex_row_vector|complex_matrix|array[] complex => complex_row_vector",
               flatten);
  registry.add("to_array_1d",
               "array[1..9] T => array[] T for T in int|real; vector|row_vector|matrix => array[] real;"
               "complex_vector|complex_row_vector|complex_matrix => array[] complex",
               flatten);
  registry.add("to_array_2d", "matrix => array[,] real; complex_matrix => array[,] complex", keep_shape);
  registry.add("to_matrix",
               "matrix|array[] row_vector|array[,] int|array[,] real => matrix;"
               "complex_matrix|array[] complex_row_vector|array[,] complex => complex_matrix",
               keep_shape);
  registry.add("to_matrix",
               "vector|row_vector => matrix; complex_vector|complex_row_vector => complex_matrix",
               [](const Call& call) {
                 return call[0].reshaped(call.result_type.kind, {call[0].rows(), call[0].cols()});
               });
  registry.add(
      "to_matrix",
      "vector|row_vector|matrix|array[] int|array[] real, int, int => matrix;"
      "vector|row_vector|matrix|array[] int|array[] real, int, int, int => matrix;"
      "complex_vector|complex_row_vector|complex_matrix|array[] complex, int, int => complex_matrix;"
      "complex_vector|complex_row_vector|complex_matrix|array[] complex, int, int, int => complex_matrix",
      reshape_to_matrix);
}

void add_joins(Registry& registry) {
  registry.add("append_array",
               "T, T => T for T in array[1..7] U for U in int|real|complex;"
               "T, T => T for T in array[1..7] U|array[1..7] complex_U for U in vector|row_vector|matrix",
               append_array);
  registry.add(
      "append_row",
      "vector, vector|real => vector; real, vector => vector;"
      "complex_vector, complex_vector|complex => complex_vector; complex, complex_vector => complex_vector",
      append_elements);
  registry.add("append_row",
               "matrix|row_vector, matrix|row_vector => matrix;"
               "complex_matrix|complex_row_vector, complex_matrix|complex_row_vector => complex_matrix",
               append_rows);
  registry.add("append_col",
               "row_vector, row_vector|real => row_vector; real, row_vector => row_vector;"
               "complex_row_vector, complex_row_vector|complex => complex_row_vector;"
               "complex, complex_row_vector => complex_row_vector",
               append_elements);
  registry.add("append_col",
               "matrix|vector, matrix|vector => matrix;"
               "complex_matrix|complex_vector, complex_matrix|complex_vector => complex_matrix",
               append_columns);
}

}  // namespace

void add_rearrangements(Registry& registry) {
  add_conversions(registry);
  add_joins(registry);
  registry.add("transpose",
               "vector => row_vector; row_vector => vector;"
               "complex_vector => complex_row_vector; complex_row_vector => complex_vector",
               keep_shape);
  constexpr std::string_view kOnMatrix = "T => T for T in matrix|complex_matrix";
  registry.add("transpose", kOnMatrix, [](const Call& call) { return transposed(call[0]); });
  registry.add("symmetrize_from_lower_tri", kOnMatrix, symmetrize_from_lower_tri);
  registry.add("reverse",
               "T => T for T in array[1..7] U for U in int|real|complex|matrix|complex_matrix;"
               "T => T for T in array[0..7] U|array[0..7] complex_U for U in vector|row_vector",
               reverse);
}

}  // namespace stanc
