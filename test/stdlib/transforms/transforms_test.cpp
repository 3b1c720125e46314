#include "transforms/transforms.hpp"

#include "math/special.hpp"
#include "stdlib/matrices.hpp"

namespace stanc {
namespace {

using enum ConstraintKind;

struct Declaration {
  Constraint constraint;
  Kind kind;
  Shape shape;
  /// Which elements determine the others; all of them if null.
  bool (*is_free)(int row, int col, const Shape& shape) = nullptr;

  RealMatrix point() const {
    return random_matrix(static_cast<int>(unconstrained_size(constraint.kind, kind, shape)), 1);
  }
  Value at(Reals coordinates, Real* log_jacobian = nullptr) const {
    Value value = constrain(constraint, kind, shape, coordinates, log_jacobian);
    EXPECT_TRUE(coordinates.empty());
    return value;
  }
};

bool above_last_row(int row, int, const Shape& shape) { return row + 1 < shape[0]; }
bool below_diagonal(int row, int col, const Shape&) { return col < row; }
bool in_triangle(int row, int col, const Shape&) { return col <= row; }

std::vector<Declaration> with_jacobians() {
  const Value lowers = Value::vector({-kInfinity, -kInfinity, 1.0, 2.0});
  const Value uppers = Value::vector({kInfinity, 3.0, kInfinity, 5.0});
  return {{{Bounds, lowers, uppers}, Kind::Vector, {4}},
          {{.kind = Bounds, .lower = Real(1.0)}, Kind::Matrix, {2, 3}},
          {{.kind = Affine, .offset = Real(1.0), .multiplier = Value::vector({2.0, 3.0})}, Kind::Vector, {2}},
          {{Ordered}, Kind::Vector, {4}},
          {{PositiveOrdered}, Kind::Vector, {3}},
          {{Simplex}, Kind::Vector, {4}, above_last_row},
          {{Simplex}, Kind::Vector, {12}, above_last_row},
          {{ColumnStochastic}, Kind::Matrix, {3, 2}, above_last_row},
          {{RowStochastic}, Kind::Matrix, {2, 4}, [](int, int col, const Shape&) { return col < 3; }},
          {{CholeskyFactorCorr}, Kind::Matrix, {5, 5}, below_diagonal},
          {{CorrMatrix}, Kind::Matrix, {5, 5}, below_diagonal},
          {{CholeskyFactorCorr}, Kind::Matrix, {7, 7}, below_diagonal},
          {{CorrMatrix}, Kind::Matrix, {6, 6}, below_diagonal},
          {{CholeskyFactorCov}, Kind::Matrix, {4, 2}, in_triangle},
          {{CovMatrix}, Kind::Matrix, {3, 3}, in_triangle}};
}

TEST(Transforms, RoundTripAndDifferentiateAloneAndInArrays) {
  std::vector<Declaration> declarations = with_jacobians();
  declarations.push_back({{SumToZero}, Kind::Vector, {11}});
  declarations.push_back({{SumToZero}, Kind::Matrix, {3, 12}});
  declarations.push_back({{None}, Kind::ComplexMatrix, {2, 3}});
  for (Declaration& declaration : declarations) {
    for (const Shape& outer : {Shape{}, Shape{2, 3}}) {
      SCOPED_TRACE(static_cast<int>(declaration.constraint.kind));
      declaration.shape = outer + declaration.shape;
      const RealMatrix point = declaration.point();
      std::vector<Real> back;
      unconstrain(declaration.constraint, declaration.at(point.reals()), "x", back);
      expect_close(back, point.reals(), 1e-9);
      expect_derivatives([&](const RealMatrix& y) { return declaration.at(y.reals()); }, point);
    }
  }
}

TEST(Transforms, JacobiansMatchFiniteDifferences) {
  constexpr double kStep = 1e-6;
  for (const Declaration& declaration : with_jacobians()) {
    const RealMatrix point = declaration.point();
    const int size = point.rows();
    std::vector<Real> slopes;
    for (int k = 0; k < size; ++k) {
      const RealMatrix step = kStep * submatrix(identity(size), 0, k, size, 1);
      const RealMatrix rise = RealMatrix(declaration.at((point + step).reals())) -
                              RealMatrix(declaration.at((point - step).reals()));
      for (int e = 0; e < rise.rows() * rise.cols(); ++e) {
        if (!declaration.is_free ||
            declaration.is_free(e / rise.cols(), e % rise.cols(), declaration.shape)) {
          slopes.push_back(rise[e] / (2 * kStep));
        }
      }
    }
    Real log_jacobian = 0.0;
    declaration.at(point.reals(), &log_jacobian);
    EXPECT_NEAR(log_jacobian.constant(), log_abs_determinant({size, size, slopes}).constant(), 1e-6)
        << static_cast<int>(declaration.constraint.kind);
  }
}

TEST(Transforms, CoordinatesRunDownColumns) {
  const std::vector<Real> y{1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0};
  expect_close(Declaration{{None}, Kind::Matrix, {2, 2, 2}}.at(y).reals(),
               std::vector<Real>{1, 3, 2, 4, 5, 7, 6, 8});
  expect_close(Declaration{{None}, Kind::ComplexMatrix, {2, 2}}.at(y).reals(),
               std::vector<Real>{1, 2, 5, 6, 3, 4, 7, 8});
}

TEST(Transforms, SumsToZeroUseStansBases) {
  const double a = 1 / std::sqrt(2.0);
  const double b = 1 / std::sqrt(6.0);
  const std::vector<Real> y{0, 1};
  expect_close(Declaration{{SumToZero}, Kind::Vector, {3}}.at(y).reals(), std::vector<Real>{b, b, -2 * b});
  expect_close(Declaration{{SumToZero}, Kind::Matrix, {2, 3}}.at(y).reals(),
               std::vector<Real>{-a * b, 2 * a * b, -a * b, a * b, -2 * a * b, a * b});
}

TEST(Transforms, UnitVectorsHaveANormalRadius) {
  Real log_jacobian = 0.0;
  const Declaration declaration{{UnitVector}, Kind::Vector, {2}};
  expect_close(declaration.at(std::vector<Real>{3, 4}, &log_jacobian).reals(), std::vector<Real>{0.6, 0.8});
  EXPECT_EQ(log_jacobian.constant(), -12.5);
  EXPECT_THROW(declaration.at(std::vector<Real>{0, 0}), Rejection);
}

TEST(Transforms, ABoundThatVariesMayBeInfinite) {
  const Recording recording = record(2, [](Reals x) {
    return flattened(Declaration{{Bounds, x[0], Real(1.0)}, Kind::Real, {}}.at(x.last(1)));
  });
  for (const auto& [lower, expected] : {std::pair{-kInfinity, 0.0}, std::pair{0.0, 0.5}}) {
    const std::vector<double> inputs{lower, 0};
    PlainEvaluator evaluator(*recording.graph, inputs);
    evaluator.catch_up();
    EXPECT_EQ(evaluator.value(recording.outputs[0]), expected);
  }
}

TEST(Transforms, ChecksNameTheElement) {
  const auto said = [](const Constraint& constraint, const Value& value) {
    return complaint([&] { check_constraint(constraint, value, "x"); });
  };
  const Value square = matrix_of(2, 2, {1, 2, -3, 4});
  EXPECT_EQ(said({Bounds, Real(0.0)}, square), "x[2, 1] is -3, but must be at least 0");
  EXPECT_EQ(said({Bounds, {}, Real(3.0)}, square), "x[2, 2] is 4, but must be at most 3");
  EXPECT_EQ(said({Simplex}, Value(Kind::Vector, {2, 2}, {0.5, 0.5, 1, 1})),
            "x[2] is not a simplex: its sum is 2, but must be 1");
  EXPECT_NE(said({Bounds, Real(0.0)}, Real(kNaN)), "");
}

TEST(Transforms, InvalidArgumentsAreRefused) {
  const Value falling = Value::vector({2, 1});
  const Value one = Real(1.0);
  expect_refused({
      {"lower_upper_bound_constrain", {one, one, one}, "less than the upper bound"},
      {"lower_bound_constrain", {falling, Value::vector({1})}, "has size 1"},
      {"offset_multiplier_constrain", {one, one, Real(0.0)}, "multiplier"},
      {"offset_multiplier_constrain", {one, Real(kInfinity), one}, "offset"},
      {"upper_bound_unconstrain", {falling, one}, "at most 1"},
      {"ordered_unconstrain", {falling}, "not ordered"},
      {"positive_ordered_unconstrain", {Value::vector({-1, 1})}, "-1"},
      {"simplex_unconstrain", {Value::vector({2, -1})}, "-1"},
      {"unit_vector_unconstrain", {falling}, "squared length"},
      {"sum_to_zero_unconstrain", {falling}, "the sum of"},
      {"sum_to_zero_unconstrain", {matrix_of(2, 2, {1, -1, 1, -1})}, "column 1"},
      {"stochastic_row_unconstrain", {matrix_of(2, 2, {1, 1, 0, 0})}, "[1] is not a simplex"},
      {"stochastic_column_unconstrain", {matrix_of(2, 2, {1, 0, 1, 0})}, "[:, 1] is not a simplex"},
      {"cholesky_factor_cov_unconstrain", {matrix_of(2, 2, {1, 1, 0, 1})}, "lower triangular"},
      {"cholesky_factor_cov_unconstrain", {matrix_of(2, 2, {1, 0, 0, -1})}, "positive"},
      {"cholesky_factor_corr_unconstrain", {matrix_of(2, 2, {1, 0, 1, 1})}, "row 2"},
      {"corr_matrix_unconstrain", {matrix_of(2, 2, {1, 0, 0, 2})}, "correlation matrix"},
      {"cov_matrix_unconstrain", {matrix_of(2, 2, {1, 2, 2, 1})}, "not positive definite"},
      {"cov_matrix_constrain", {falling, Value::integer(2)}, "free elements, 3"},
      {"cholesky_factor_cov_constrain", {falling, Value::integer(1), Value::integer(2)}, "wider"},
  });
  EXPECT_THROW(unconstrained_size(Simplex, Kind::Vector, {0}), EvaluationError);
  EXPECT_THROW(unconstrained_size(UnitVector, Kind::Vector, {1}), EvaluationError);
}

}  // namespace
}  // namespace stanc
