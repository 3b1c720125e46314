#include <cmath>

#include <gtest/gtest.h>

#include "stdlib/built_in.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

Value two_by_three() { return {Kind::Matrix, {2, 3}, {1, 2, 3, 4, 5, 6}}; }
Value unsorted() { return Value::vector({3, 1, 4, 1, 5}); }
Value no_reals() { return Value::vector({}); }

TEST(Containers, MatricesAreReadAndFilledByColumn) {
  const Value m = two_by_three();
  expect_results({
      {"to_vector", {m}, {1, 4, 2, 5, 3, 6}},
      {"to_array_1d", {m}, {1, 4, 2, 5, 3, 6}},
      {"to_array_1d", {m.reshaped(Kind::Real, {2, 3})}, {1, 2, 3, 4, 5, 6}},
      {"to_matrix", {m, whole(3), whole(2)}, {1, 5, 4, 3, 2, 6}},
      {"to_matrix", {m.reshaped(Kind::Vector, {6}), whole(3), whole(2), whole(0)}, {1, 2, 3, 4, 5, 6}},
      {"transpose", {Value(Kind::ComplexMatrix, {2, 2}, {1, 2, 3, 4, 5, 6, 7, 8})}, {1, 2, 5, 6, 3, 4, 7, 8}},
  });
}

TEST(Containers, SizesAndSlices) {
  const Value m = two_by_three();
  expect_results({
      {"dims", {unsorted()}, {5, 1}},
      {"size", {m}, {6}},
      {"size", {m.reshaped(Kind::Vector, {2, 3})}, {2}},
      {"col", {m, whole(2)}, {2, 5}},
      {"sub_row", {m, whole(2), whole(2), whole(2)}, {5, 6}},
      {"block", {m, whole(1), whole(2), whole(2), whole(2)}, {2, 3, 5, 6}},
      {"diagonal", {m}, {1, 5}},
      {"tail", {unsorted(), whole(2)}, {1, 5}},
      {"tail", {unsorted(), whole(0)}, {}},
      {"segment", {unsorted(), whole(2), whole(3)}, {1, 4, 1}},
  });
}

TEST(Containers, BuildingAndJoining) {
  const Value pair = Value::vector({7, 8});
  expect_results({
      {"rep_matrix", {pair, whole(2)}, {7, 7, 8, 8}},
      {"rep_array", {pair, whole(2)}, {7, 8, 7, 8}},
      {"append_col", {pair, two_by_three()}, {7, 1, 2, 3, 8, 4, 5, 6}},
      {"append_row", {real(0), pair}, {0, 7, 8}},
      {"add_diag", {two_by_three(), pair}, {8, 2, 3, 4, 13, 6}},
      {"diag_matrix", {pair}, {7, 0, 0, 8}},
      {"reverse", {two_by_three().reshaped(Kind::Vector, {2, 3})}, {4, 5, 6, 1, 2, 3}},
      {"one_hot_vector", {whole(3), whole(2)}, {0, 1, 0}},
      {"linspaced_vector", {whole(3), real(1), real(2)}, {1, 1.5, 2}},
      {"linspaced_vector", {whole(1), real(1), real(2)}, {2}},
      {"linspaced_int_array", {whole(3), whole(1), whole(6)}, {1, 3, 5}},
      {"linspaced_int_array", {whole(5), whole(2), whole(3)}, {2, 2, 2, 3, 3}},
  });
}

TEST(Containers, ReductionsAndOrder) {
  const Value x = unsorted();
  expect_results({
      {"prod", {x}, {60}},
      {"max", {x}, {5}},
      {"variance", {Value::vector({1e9 + 1, 1e9 + 2, 1e9 + 3})}, {1}},
      {"sd", {Value::vector({2})}, {0}},
      {"cumulative_sum", {x}, {3, 4, 8, 9, 14}},
      {"sort_desc", {x}, {5, 4, 3, 1, 1}},
      {"sort_indices_asc", {x}, {2, 4, 1, 3, 5}},
      {"rank", {x, whole(1)}, {2}},
      {"quantile", {x, Value(Kind::Real, {3}, {0, 0.625, 1})}, {1, 3.5, 5}},
      {"quantile", {no_reals(), real(0.3)}, {0}},
      {"quantile", {no_reals(), Value(Kind::Real, {2}, {0.1, 0.9})}, {}},
      {"prod", {no_reals()}, {1}},
      {"min", {no_reals()}, {INFINITY}},
      {"log_sum_exp", {no_reals()}, {-INFINITY}},
  });
}

TEST(Containers, LengthsOfZeroHaveAGradientOfZero) {
  const Formula lengths = [](Reals inputs) {
    const Value x = Value::vector({inputs.begin(), inputs.end()});
    return std::vector{built_in("norm2", {x}).scalar() + built_in("sd", {x}).scalar() +
                       built_in("distance", {x, x}).scalar()};
  };
  Workspace workspace(Tape(record(2, lengths), TapeMode::LogDensity));
  Numbers gradient(2, NAN);
  EXPECT_EQ(workspace.gradient(Numbers{0, 0}, gradient), 0);
  EXPECT_EQ(gradient, (Numbers{0, 0}));
}

TEST(Containers, BadArgumentsAreRefused) {
  expect_refusals({
      {"mean", {no_reals()}},
      {"max", {Value(Kind::Int, {0})}},
      {"head", {unsorted(), whole(6)}},
      {"tail", {unsorted(), whole(-1)}},
      {"segment", {unsorted(), whole(0), whole(1)}},
      {"row", {two_by_three(), whole(3)}},
      {"rank", {unsorted(), whole(6)}},
      {"rep_vector", {real(1), whole(-1)}},
      {"append_col", {unsorted(), two_by_three()}},
      {"to_matrix", {unsorted(), whole(2), whole(3)}},
      {"distance", {unsorted(), no_reals()}},
      {"symmetrize_from_lower_tri", {two_by_three()}},
      {"one_hot_array", {whole(2), whole(3)}},
      {"linspaced_array", {whole(2), real(1), real(0)}},
      {"sort_asc", {Value::vector({1, NAN})}},
      {"quantile", {unsorted(), real(1.5)}},
      {"quantile", {no_reals(), real(1.5)}},
  });
}

}  // namespace
}  // namespace stanc
