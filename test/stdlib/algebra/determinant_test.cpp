#include "stdlib/matrices.hpp"

namespace stanc {
namespace {

Real cofactor(const RealMatrix& a, int row, int col) {
  const RealMatrix minor =
      tabulate(a.rows() - 1, a.rows() - 1, [&](int i, int j) { return a(i + (i >= row), j + (j >= col)); });
  return ((row + col) % 2 == 0 ? 1.0 : -1.0) * determinant(minor);
}

/// Both the block's own reverse pass and its formula.
void expect_cofactors(const RealMatrix& a) {
  const Recording recording = record(a.reals().size(), [&](Reals x) {
    const std::vector<Real> result{determinant({a.rows(), a.cols(), x})};
    return concatenated(result, differentiate(result[0], x));
  });
  PlainEvaluator evaluator(*recording.graph, as_doubles(a.reals()));
  evaluator.catch_up();
  std::vector<double> gradient(a.reals().size());
  evaluator.reverse(Reals(recording.outputs).first(1), std::vector{1.0}, gradient);
  const RealMatrix expected = tabulate(a.rows(), a.cols(), [&](int i, int j) { return cofactor(a, i, j); });
  double size = 0;
  for (const double element : as_doubles(a.reals())) size = std::max(size, std::abs(element));
  const double tolerance = 1e-12 * std::pow(size, a.rows() - 1);
  for (std::size_t k = 0; k < gradient.size(); ++k) {
    EXPECT_NEAR(gradient[k], expected[k].constant(), tolerance) << k;
    EXPECT_NEAR(evaluator.value(recording.outputs[k + 1]), expected[k].constant(), tolerance) << k;
  }
}

TEST(Determinant, HasItsCofactorsAsGradientAtAnyRank) {
  for (int size = 1; size <= 5; ++size) {
    for (int rank = 0; rank <= size; ++rank) {
      for (int seed = 0; seed < 4; ++seed) {
        SCOPED_TRACE(testing::Message() << "size " << size << ", rank " << rank << ", seed " << seed);
        // Whole numbers make pivots that are exactly zero.
        const auto whole_numbers = [&](int rows, int cols, int stream) {
          const RealMatrix x = random_matrix(rows, cols, 2 * seed + stream);
          return tabulate(rows, cols, [&](int i, int j) { return std::round(2 * x(i, j).constant()); });
        };
        expect_cofactors(rank == 0 ? RealMatrix(size, size)
                                   : whole_numbers(size, rank, 0) * whole_numbers(rank, size, 1));
      }
    }
  }
}

TEST(Determinant, KeepsItsGradientWhereItUnderflowsOrOverflows) {
  for (const double scale : {1e-120, 1e120}) expect_cofactors(scale * random_matrix(3, 3));
}

TEST(Determinant, HasSecondDerivatives) {
  const auto slope = [](const RealMatrix& x) {
    std::vector<Real> terms;
    for (int j = 0; j < x.cols(); ++j) terms.push_back((j + 1.0) * cofactor(x, 1, j));
    return sum(terms);
  };
  const RealMatrix a = random_matrix(3, 3);
  const Recording recording = record(9, [&](Reals x) {
    const std::vector<Real> gradient = differentiate(determinant({3, 3, x}), x);
    return std::vector{gradient[3] + 2.0 * gradient[4] + 3.0 * gradient[5] - slope({3, 3, x})};
  });
  PlainEvaluator evaluator(*recording.graph, as_doubles(a.reals()));
  evaluator.catch_up();
  std::vector<double> difference(9);
  evaluator.reverse(recording.outputs, std::vector{1.0}, difference);
  for (const double element : difference) EXPECT_NEAR(element, 0, 1e-11);
}

}  // namespace
}  // namespace stanc
