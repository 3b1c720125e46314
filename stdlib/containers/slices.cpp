// The sizes of containers, and their contiguous parts.
#include <fmt/format.h>

#include "containers/elements.hpp"
#include "graph/checks.hpp"

namespace stanc {
namespace {

int int_argument(const Call& call, std::size_t index) { return decide_int(call[index].scalar()); }

Value num_elements(const Call& call) { return Value::integer(static_cast<double>(call[0].shape().count())); }

/// As in Stan, a vector counts as a matrix with one column.
Value dims(const Call& call) {
  const Value& x = call[0];
  std::vector<Real> sizes(x.shape().begin(), x.shape().begin() + x.array_rank());
  if (rank_of(x.kind()) > 0) {
    sizes.emplace_back(x.rows());
    sizes.emplace_back(x.cols());
  }
  return {Kind::Int, {static_cast<int>(sizes.size())}, sizes};
}

Value segment(const Value& x, int start, int length) {
  return x.slice(checked_start(start, length, x.size(), "element"), length);
}

/// The first argument's rows x cols block at (row, col), which count from 1.
Value block(const Call& call, int row, int col, int rows, int cols) {
  const Value& x = call[0];
  const int top = checked_start(row, rows, x.rows(), "row");
  const int left = checked_start(col, cols, x.cols(), "column");
  return build_matrix(call.result_type.kind, rows, cols,
                      [&](int i, int j) { return element_at(x, top + i, left + j); });
}

Value tail(const Call& call) {
  const int length = int_argument(call, 1);
  checked_start(1, length, call[0].size(), "element");
  return call[0].slice(call[0].size() - length, length);
}

Value diagonal(const Call& call) {
  const Value& x = call[0];
  return build_matrix(call.result_type.kind, std::min(x.rows(), x.cols()), 1,
                      [&](int i, int) { return element_at(x, i, i); });
}

}  // namespace

Shape shape_from(const Call& call, std::size_t first, std::size_t count) {
  Shape shape;
  for (std::size_t k = first; k < first + count; ++k) shape.push_back(int_argument(call, k));
  return shape;
}

int checked_start(int start, int length, int size, std::string_view what) {
  if (length < 0)
    throw EvaluationError(fmt::format("the number of {}s is {}, but cannot be negative", what, length));
  if (start < 1 || start - 1 > size - length) {
    const long long outside = start < 1 || length == 0 ? start : start - 1LL + length;
    throw EvaluationError(
        fmt::format("{0} {1} is out of range: the number of {0}s is {2}", what, outside, size));
  }
  return start - 1;
}

void add_sizes(Registry& registry) {
  constexpr std::string_view kOfMatrix = "T|complex_T => int for T in vector|row_vector|matrix";
  registry.add("rows", kOfMatrix, [](const Call& call) { return Value::integer(call[0].rows()); });
  registry.add("cols", kOfMatrix, [](const Call& call) { return Value::integer(call[0].cols()); });
  registry.add("size",
               "array[0..7] T => int for T in int|real|complex;"
               "array[0..7] T|array[0..7] complex_T => int for T in vector|row_vector|matrix",
               [](const Call& call) {
                 return call[0].array_rank() > 0 ? Value::integer(call[0].size()) : num_elements(call);
               });
  registry.add("num_elements",
               "array[1..9] T => int for T in int|real|complex;"
               "array[0..9] T|array[0..9] complex_T => int for T in vector|row_vector|matrix",
               num_elements);
  registry.add("dims",
               "array[0..8] T => array[] int for T in int|real|complex;"
               "array[0..8] T|array[1..8] complex_T => array[] int for T in vector|row_vector|matrix",
               dims);
}

void add_slices(Registry& registry) {
  constexpr std::string_view kEnd =
      "T, int => T for T in array[1..3] U for U in int|real|complex|matrix|complex_matrix;"
      "T, int => T for T in array[0..3] U|array[0..3] complex_U for U in vector|row_vector";
  registry.add("head", kEnd, [](const Call& call) { return segment(call[0], 1, int_argument(call, 1)); });
  registry.add("tail", kEnd, tail);
  registry.add(
      "segment",
      "T, int, int => T for T in array[1..3] U for U in int|real|complex|matrix|complex_matrix;"
      "T, int, int => T for T in array[0..3] U|array[0..3] complex_U for U in vector|row_vector",
      [](const Call& call) { return segment(call[0], int_argument(call, 1), int_argument(call, 2)); });

  registry.add("row", "matrix, int => row_vector; complex_matrix, int => complex_row_vector",
               [](const Call& call) {
                 return call[0][checked_start(int_argument(call, 1), 1, call[0].rows(), "row")];
               });
  registry.add("col", "matrix, int => vector; complex_matrix, int => complex_vector",
               [](const Call& call) { return block(call, 1, int_argument(call, 1), call[0].rows(), 1); });
  registry.add("sub_row",
               "matrix, int, int, int => row_vector; complex_matrix, int, int, int => complex_row_vector",
               [](const Call& call) {
                 return block(call, int_argument(call, 1), int_argument(call, 2), 1, int_argument(call, 3));
               });
  registry.add("sub_col", "matrix, int, int, int => vector; complex_matrix, int, int, int => complex_vector",
               [](const Call& call) {
                 return block(call, int_argument(call, 1), int_argument(call, 2), int_argument(call, 3), 1);
               });
  registry.add("block", "T, int, int, int, int => T for T in matrix|complex_matrix", [](const Call& call) {
    return block(call, int_argument(call, 1), int_argument(call, 2), int_argument(call, 3),
                 int_argument(call, 4));
  });
  registry.add("diagonal", "matrix => vector; complex_matrix => complex_vector", diagonal);
}

}  // namespace stanc
