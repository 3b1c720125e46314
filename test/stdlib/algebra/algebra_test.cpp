#include "algebra/dense_kernels.hpp"
#include "algebra/packed_product.hpp"
#include "algebra/sparse_rows.hpp"
#include "algebra/tiled_matrix.hpp"
#include "graph/adjoint_stack.hpp"
#include "graph/graph.hpp"
#include "math/special.hpp"
#include "parallel/threads.hpp"
#include "stdlib/matrices.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

/// Both sides of the limits of formulas, and every remainder of a tile and of a group of tiles.
constexpr int kSizes[] = {1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16, 22, 29, 33, 39, 40, 67};

RealMatrix matrix_function(const std::string& name, const RealMatrix& a) {
  return RealMatrix(built_in(name, {a.as()}));
}

/// Gives the columns of `parts` to the real and imaginary parts in turn.
Value complex_from(const RealMatrix& parts) {
  return parts.as().reshaped(Kind::ComplexMatrix, {parts.rows(), parts.cols() / 2});
}
Value times(const Value& a, const Value& b) { return built_in("multiply", {a, b}); }
Value star(const Value& a) { return built_in("conj", {built_in("transpose", {a})}); }
Value scale_columns(const Value& a, const Value& scales) {
  return built_in("diag_post_multiply", {a, promote(scales, {Kind::ComplexVector})});
}

TEST(Products, MatchTheDefinitionAtEverySize) {
  for (const int rows : {0, 1, 3, 9}) {
    for (const int inner : {0, 1, 6}) {
      for (const int cols : {1, 2, 10}) {
        const RealMatrix a = random_matrix(rows, inner, 1);
        const RealMatrix b = random_matrix(inner, cols, 2);
        const auto element = [&](int i, int j) {
          return sum_over(inner, [&](int k) { return a(i, k) * b(k, j); });
        };
        expect_close(a * b, tabulate(rows, cols, element));
        if (rows == 0 || inner == 0) continue;
        expect_derivatives([&](const RealMatrix& x) { return (x * b).as(); }, a);
        expect_derivatives([&](const RealMatrix& x) { return (a * x).as(); }, b);
        expect_derivatives([&](const RealMatrix& x) { return (x * (x[0] * b)).as(); }, a);
      }
    }
  }
}

std::vector<Real> run_tape(const Formula& formula, const RealMatrix& inputs) {
  const Tape tape(record(inputs.reals().size(), formula), TapeMode::Pullback);
  Numbers outputs(tape.output_count());
  EXPECT_TRUE(Workspace(tape).forward(as_doubles(inputs.reals()), outputs));
  return {outputs.begin(), outputs.end()};
}

RealMatrix product_by_definition(const RealMatrix& a, const RealMatrix& b) {
  const RealMatrix columns = transposed(b);
  return tabulate(a.rows(), b.cols(), [&](int i, int j) { return dot(a.row(i), columns.row(j)); });
}

TEST(Products, TakeOperandsThatLieByRowsOrByColumns) {
  const RealMatrix dense = random_matrix(10, 7, 1);
  const RealMatrix sparse =
      tabulate(10, 7, [&](int i, int j) { return (i + j) % 4 == 0 ? dense(i, j) : 0.0; });
  const RealMatrix numbers = random_matrix(1, 133);
  // Bit 0 turns the left operand and bit 1 the right; cases from 4 on have data on the left.
  for (const int layout : {0, 1, 2, 3, 4, 6, 8, 10}) {
    SCOPED_TRACE(layout);
    const auto product = [&](const RealMatrix& x, auto multiply) {
      const auto operand = [&](int bit, int rows, int cols, Reals elements) {
        return (layout & bit) != 0 ? transposed(RealMatrix(cols, rows, elements))
                                   : RealMatrix(rows, cols, elements);
      };
      const RealMatrix left = layout >= 8   ? sparse
                              : layout >= 4 ? dense
                                            : operand(1, 10, 7, x.reals().first(70));
      return multiply(left, operand(2, 7, 9, x.reals().last(63)));
    };
    const Formula formula = [&](Reals x) {
      return concatenated(product(RealMatrix(1, 133, x), std::multiplies<>()).reals(), {});
    };
    expect_close(RealMatrix(10, 9, run_tape(formula, numbers)), product(numbers, product_by_definition));
    expect_derivatives([&](const RealMatrix& x) { return product(x, std::multiplies<>()).as(); }, numbers);
  }
}

TEST(Products, RunAlongLongColumns) {
  for (const int cols : {2, 9}) {
    const auto product = [&](const RealMatrix& x, auto multiply) {
      return multiply(transposed(RealMatrix(3, 37, x.reals().first(111))),
                      RealMatrix(3, cols, x.reals().subspan(111)));
    };
    const RealMatrix at = random_matrix(3, 37 + cols);
    const Formula formula = [&](Reals x) {
      return concatenated(product({3, at.cols(), x}, std::multiplies<>()).reals(), {});
    };
    expect_close(RealMatrix(37, cols, run_tape(formula, at)), product(at, product_by_definition));
    expect_derivatives([&](const RealMatrix& x) { return product(x, std::multiplies<>()).as(); }, at);
  }
}

TEST(Products, CoverEveryRemainderOfATileAndOfAPanel) {
  std::vector<std::array<int, 3>> sizes = {{131, 5, 9},   {3, 200, 14}, {2, 3100, 5},
                                           {2, 1600, 19}, {2, 5200, 3}, {1, 90, 70},
                                           {50, 9, 1},    {9, 1, 9},    {7, 0, 5}};
  for (int inner = 11; inner <= 33; ++inner) {
    for (int cols = 1; cols <= 9; ++cols) sizes.push_back({1 + inner % 9, inner, cols});
  }

  for (int cols = 1; cols <= 73; ++cols) {
    for (int rows = 1; rows <= 7; ++rows) sizes.push_back({rows, 3, cols});
  }
  for (const auto& [rows, inner, cols] : sizes) {
    const RealMatrix a = random_matrix(rows, inner, 1);
    const RealMatrix b = random_matrix(inner, cols, 2);
    const RealMatrix start = random_matrix(rows, cols, 3);
    for (const Transpose which : {Transpose::Neither, Transpose::Left, Transpose::Right}) {
      const RealMatrix left = which == Transpose::Left ? transposed(a) : a;
      const RealMatrix right = which == Transpose::Right ? transposed(b) : b;
      Numbers result = numbers("to_matrix", {start.as()});
      add_product(result.data(), -2, as_doubles(left.reals()).data(), as_doubles(right.reals()).data(), rows,
                  inner, cols, which);
      expect_close(RealMatrix(rows, cols, std::vector<Real>(result.begin(), result.end())),
                   start - 2.0 * product_by_definition(a, b));
    }
  }
}

TEST(Products, WhenPackedCoverEveryRemainderOfATileAndOfASlab) {
  std::vector<std::array<int, 3>> sizes = {{1030, 2, 5}, {9, 515, 26}, {205, 3, 205}, {1040, 1, 1040}};
  for (int cols = 1; cols <= 49; ++cols) sizes.push_back({1 + cols % 17, 5, cols});
  for (const auto& [rows, inner, cols] : sizes) {
    const RealMatrix a = random_matrix(rows, inner, 1), a_turned = transposed(a);
    const RealMatrix b = random_matrix(inner, cols, 2), b_turned = transposed(b);
    const auto data = [](const RealMatrix& x) { return as_doubles(x.reals()).data(); };
    const StridedMatrix lefts[] = {{data(a), inner, 1}, {data(a_turned), 1, rows}};
    const StridedMatrix rights[] = {{data(b), cols, 1}, {data(b_turned), 1, inner}};
    for (const Wanted wanted : {Wanted::Whole, Wanted::Upper}) {
      const int side = wanted == Wanted::Upper ? 1 : 0;
      // One more row and column show whatever is written outside the result.
      const std::ptrdiff_t step = cols + 1;
      Numbers result((rows + 1) * step, 0.5);
      add_packed_product(result.data(), step, -2, lefts[side], rights[(side + cols) % 2], rows, inner, cols,
                         wanted);
      double worst = 0;
      for (int i = 0; i <= rows; ++i) {
        for (int j = wanted == Wanted::Upper ? i : 0; j <= cols; ++j) {
          double error = result[i * step + j] - 0.5;
          for (int k = 0; k < inner && i < rows && j < cols; ++k)
            error += 2 * lefts[0].data[i * inner + k] * rights[0].data[k * cols + j];
          if (!(std::abs(error) <= worst)) worst = std::isnan(error) ? kInfinity : std::abs(error);
        }
      }
      ASSERT_LT(worst, 1e-12) << rows << " x " << inner << " x " << cols;
    }
  }
}

TEST(Products, OfLargeMatricesAreAssociative) {
  const RealMatrix a = random_matrix(211, 203), b = random_matrix(203, 217), x = random_matrix(217, 1);
  for (const Transpose which : {Transpose::Neither, Transpose::Left, Transpose::Right}) {
    const RealMatrix left = which == Transpose::Left ? transposed(a) : a;
    const RealMatrix right = which == Transpose::Right ? transposed(b) : b;
    Numbers result(std::size_t{211} * 217);
    add_product(result.data(), 1, as_doubles(left.reals()).data(), as_doubles(right.reals()).data(), 211, 203,
                217, which);
    expect_close(RealMatrix(211, 217, std::vector<Real>(result.begin(), result.end())) * x, a * (b * x));
  }
}

TEST(Products, RoundTheSameWhereverTheResultLies) {
  const Numbers operands = numbers("to_vector", {random_matrix(40, 40).as()});
  for (const Transpose which : {Transpose::Neither, Transpose::Left, Transpose::Right}) {
    for (const int rows : {1, 2, 5, 23}) {
      for (const int inner : {1, 3, 7, 23}) {
        for (const int cols : {1, 2, 3, 4, 7, 23}) {
          const auto product_at = [&](std::ptrdiff_t offset) {
            Numbers memory(offset + std::ptrdiff_t{rows} * cols, 0.3);
            add_product(&memory[offset], -1, &operands[0], &operands[800], rows, inner, cols, which);
            return Numbers(memory.begin() + offset, memory.end());
          };
          for (const int offset : {1, 2, 3})
            ASSERT_EQ(product_at(offset), product_at(0)) << rows << " x " << inner << " x " << cols;
        }
      }
    }
  }
}

TEST(Products, WithTheOwnTransposeMatchTheDefinition) {
  for (const auto& [rows, cols] : {std::pair{3, 9}, {9, 2}, {5, 14}, {14, 5}}) {
    const RealMatrix a = random_matrix(rows, cols);
    expect_close(times_own_transpose(a), product_by_definition(a, transposed(a)));
    expect_derivatives([](const RealMatrix& x) { return times_own_transpose(x).as(); }, a);
  }
}

TEST(Products, SkipTheZerosOfSparseData) {
  const RealMatrix dense = random_matrix(9, 7);
  const RealMatrix data = tabulate(
      9, 7, [&](int i, int j) { return i % 4 != 2 && (i * j + i + j) % 3 == 0 ? dense(i, j) : 0.0; });
  for (const int cols : {9, 12, 13, 17, 22}) {
    const RealMatrix b = random_matrix(7, cols, 1);
    const Formula formula = [&](Reals x) {
      const RealMatrix varying(7, cols, x);
      EXPECT_TRUE(product_with_sparse_data(data, varying));
      return concatenated((data * varying).reals(),
                          transposed(transposed(varying) * transposed(data)).reals());
    };
    const RealMatrix expected = product_by_definition(data, b);
    expect_close(RealMatrix(18, cols, run_tape(formula, b)),
                 RealMatrix(18, cols, concatenated(expected.reals(), expected.reals())));
    expect_derivatives([&](const RealMatrix& x) { return (data * x).as(); }, b);
  }
}

TEST(Products, OfSparseRowsCoverEveryRemainderOfAPanel) {
  const RealMatrix dense = random_matrix(5, 6);
  const RealMatrix a = tabulate(5, 6, [&](int i, int j) { return j < i ? dense(i, j) : 0.0; });
  for (int cols = 2; cols <= 70; ++cols) {
    const RealMatrix b = random_matrix(6, cols + 3, 1);
    Numbers result(5 * cols + 1, 7.0);
    SparseRows(a).multiply(as_doubles(b.reals()).data(), cols + 3, cols, result.data());
    EXPECT_EQ(result.back(), 7);
    expect_close(std::vector<Real>(result.begin(), result.end() - 1),
                 product_by_definition(a, submatrix(b, 0, 0, 6, cols)).reals());
  }
}

TEST(Products, WithADiagonalOnlyScale) {
  const RealMatrix b = random_matrix(9, 9, 1);
  for (const double corner : {0.0, 0.5}) {
    const auto product = [&](const RealMatrix& x) {
      RealMatrix diagonal = tabulate(9, 9, [&](int i, int j) { return i == j ? x[i] : 0.0; });
      diagonal.set(8, 0, corner);
      return (diagonal * (x[0] * b) * diagonal).as();
    };
    expect_derivatives(product, random_matrix(9, 1));
    const Recording recording = record(9, [&](Reals x) { return flattened(product({9, 1, x})); });
    EXPECT_EQ(recording.graph->block_calls().empty(), corner == 0);
  }
}

TEST(Products, WithATriangleKeepAnInfinityToTheRowsThatUseIt) {
  constexpr int kSize = 19;
  const std::vector<Real> lower = pack_lower(random_matrix(kSize, kSize));
  for (int place = 0; place < kSize; ++place) {
    Numbers x(kSize, 1.0), result(kSize);
    x[place] = kInfinity;
    add_lower_product(result.data(), as_doubles(lower).data(), x.data(), kSize);
    substitute_forward(as_doubles(lower).data(), x.data(), kSize);
    for (int i = 0; i < kSize; ++i) {
      EXPECT_EQ(std::isfinite(result[i]), i < place);
      EXPECT_EQ(std::isfinite(x[i]), i < place);
    }
  }
}

TEST(Products, OnlyTheDotProductConjugates) {
  const Value row(Kind::ComplexRowVector, {1}, {0, 1});
  const Value column(Kind::ComplexVector, {1}, {0, 1});
  EXPECT_EQ(numbers("multiply", {row, column}), (std::vector<double>{-1, 0}));
  EXPECT_EQ(numbers("dot_product", {row, column}), (std::vector<double>{1, 0}));
}

TEST(Cholesky, FactorsSolvesAndDifferentiates) {
  for (const int size : kSizes) {
    SCOPED_TRACE(size);
    const RealMatrix root = random_matrix(size, size);
    const RealMatrix factor = cholesky_factor(positive_definite(root), "a");
    EXPECT_TRUE(is_lower_triangular(factor));
    expect_close(factor * transposed(factor), positive_definite(root));
    for (const int cols : {1, 2, 17}) {
      const RealMatrix b = random_matrix(size, cols, 1);
      expect_close(factor * solve_lower(factor, b), b);
      expect_close(transposed(factor) * solve_lower_transposed(factor, b), b);
      expect_derivatives(
          [&](const RealMatrix& x) {
            const RealMatrix l = cholesky_factor(positive_definite(x), "a");
            const RealMatrix y = x[0] * b;
            return (l * y + solve_lower(l, y) - solve_lower_transposed(l, y)).as();
          },
          root);
    }
  }
}

TEST(Cholesky, HandlesRowsTooLongForTheCache) {
  constexpr int kSize = 263;
  const RealMatrix a = positive_definite(random_matrix(kSize, 9));
  expect_close(a * matrix_function("inverse_spd", a), identity(kSize));
}

TEST(Cholesky, FactorsSolvesAndDifferentiatesByHalves) {
  // One matrix serves every size, as a thread's does, and starts full of NaN.
  TiledMatrix adjoint;
  adjoint.resize(450, 450);
  adjoint.load(Numbers(std::size_t{450} * 450, kNaN).data());
  expect_complaint("not positive definite", [] {
    cholesky_factor(RealMatrix(Value(Kind::Matrix, {700, 700}, kNaN)), "a");
  });
  for (const int size : {61, 129, 321, 447, 288, 650}) {
    SCOPED_TRACE(size);
    const RealMatrix a = positive_definite(random_matrix(size, 9));
    const RealMatrix factor = cholesky_factor(a, "a");
    expect_close(factor * transposed(factor), a);
    for (const int cols : {3, 150, 350}) {
      const RealMatrix b = random_matrix(size, cols, 1);
      expect_close(factor * solve_lower(factor, b), b);
      expect_close(transposed(factor) * solve_lower_transposed(factor, b), b);
    }

    // The sum of W * (L L') has the adjoint (W + W') L in L, and so W + W' in A, with half that on the
    // diagonal.
    RealMatrix weights = mirrored(random_matrix(size, size, 2));
    TiledMatrix tiles;
    tiles.resize(size, size);
    tiles.load_triangle(as_doubles(pack_lower(factor)).data());
    adjoint.resize(size, size);
    adjoint.load_triangle(as_doubles(pack_lower(weights * factor)).data());
    adjoint.pull_back_factorisation(tiles);
    Numbers result(triangle_size(size));
    adjoint.store_triangle(result.data());
    for (int i = 0; i < size; ++i) weights.set(i, i, 0.5 * weights(i, i));
    expect_close(std::vector<Real>(result.begin(), result.end()), pack_lower(weights));
  }
}

TEST(Cholesky, GivesTheSameDigitsOnAnyNumberOfThreads) {
  constexpr int kSize = 811;
  const std::vector<Real> a = pack_lower(positive_definite(random_matrix(kSize, 9)));
  const auto on_threads = [&](int threads) {
    TiledMatrix factor, adjoint;
    Numbers result(a.size());
    with_threads(threads, [&] {
      for (TiledMatrix* tiles : {&factor, &adjoint}) {
        tiles->resize(kSize, kSize);
        tiles->load_triangle(as_doubles(a).data());
      }
      factor.factorise();
      adjoint.pull_back_factorisation(factor);
      adjoint.store_triangle(result.data());
    });
    return result;
  };
  EXPECT_TRUE(on_threads(1) == on_threads(4));
}

TEST(Cholesky, SolvesOnAnAdjointStackWithConstantsAnywhere) {
  constexpr int kSize = 40;
  const RealMatrix factor = cholesky_factor(positive_definite(random_matrix(kSize, 9)), "a");
  const RealMatrix b = random_matrix(kSize, 1), weights = random_matrix(kSize, 1, 1);
  const RealMatrix expected = solve_lower_transposed(factor, weights);
  const int varying[] = {2, 3, 11};
  AdjointStack stack;
  std::vector<Real> variables, outputs;
  {
    const ImmediateScope scope({}, &stack);
    RealMatrix x = b;
    for (const int i : varying) {
      variables.push_back(Real::of_node(stack.add_variables(as_doubles(b.row(i)))));
      x.set(i, 0, variables.back());
    }
    outputs = concatenated(solve_lower(factor, x).reals(), {});
  }
  // A second sweep finds the first one's scratch space.
  for (int sweep = 0; sweep < 2; ++sweep) {
    const Doubles adjoints = stack.sweep(outputs, as_doubles(weights.reals()));
    for (int k = 0; k < 3; ++k)
      EXPECT_NEAR(adjoints[variables[k].node()], expected[varying[k]].constant(), 1e-12);
  }
}

TEST(Cholesky, RejectsALargeMatrixForOneElement) {
  const RealMatrix a = positive_definite(random_matrix(150, 9));
  for (const auto& [i, j] : {std::pair{0, 0}, {70, 70}, {149, 149}, {64, 63}, {149, 0}, {130, 148}}) {
    RealMatrix spoilt = a;
    spoilt.set(i, j, -20.0);
    expect_complaint(i == j ? "not positive definite" : "not symmetric",
                     [&] { cholesky_factor(spoilt, "a"); });
  }
}

TEST(Cholesky, RejectsABadPivotAnywhere) {
  for (const int size : {3, 8, 9, 12, 13, 16, 19}) {
    const Recording recording = record(size, [&](Reals x) {
      cholesky_factor(tabulate(size, size, [&](int i, int j) { return i == j ? x[i] : 0.0; }), "a");
      return std::vector<Real>{};
    });
    for (int place = 0; place < size; ++place) {
      for (const double pivot : {-1.0, 0.0, kNaN, 2.0}) {
        std::vector<double> diagonal(size, 1);
        diagonal[place] = pivot;
        PlainEvaluator evaluator(*recording.graph, diagonal);
        evaluator.catch_up();
        EXPECT_EQ(evaluator.passes_checks(), pivot > 0);
      }
    }
  }
}

TEST(Division, InvertsProducts) {
  const RealMatrix a = random_matrix(6, 6);
  const Value spd = positive_definite(a).as();
  const Value b = random_matrix(6, 6, 1).as();
  for (const std::string suffix : {"", "_spd"}) {
    expect_close(times(spd, built_in("mdivide_left" + suffix, {spd, b})).reals(), b.reals());
    expect_close(times(built_in("mdivide_right" + suffix, {b, spd}), spd).reals(), b.reals());
    expect_close(times(built_in("inverse" + suffix, {spd}), spd).reals(), identity(6).reals());
  }
  expect_close(a * matrix_function("inverse", a), identity(6));
  const Value z = complex_from(random_matrix(3, 6));
  const Value w = complex_from(random_matrix(2, 6));
  expect_close(times(built_in("mdivide_right", {w, z}), z).reals(), w.reals());
  EXPECT_NEAR(numbers("determinant", {matrix_of(2, 2, {1, 2, 3, 4})})[0], -2, 1e-14);
  EXPECT_NEAR(numbers("log_determinant", {spd})[0], numbers("log_determinant_spd", {spd})[0], 1e-12);
  for (const char* name : {"inverse", "determinant", "log_determinant", "matrix_exp"}) {
    expect_derivatives([&](const RealMatrix& x) { return built_in(name, {x.as()}); }, a);
  }
}

TEST(Division, PivotsAtEverySize) {
  for (const int size : {1, 2, 3, 9, 24, 25}) {
    SCOPED_TRACE(size);
    // The large elements lie one place right of the diagonal, which holds zeros.
    const RealMatrix noise = random_matrix(size, size);
    const RealMatrix a = tabulate(size, size, [&](int i, int j) -> Real {
      return j == (i + 1) % size ? 1.0 : j == i ? 0.0 : noise(i, j) / (4.0 * size);
    });
    EXPECT_NEAR(determinant(a).constant(), size % 2 == 0 ? -1 : 1, 0.2);
    for (const int cols : {1, 8, 11}) {
      const RealMatrix b = random_matrix(size, cols, 1);
      expect_close(a * solve_general(a, b), b);
      expect_derivatives(
          [&](const RealMatrix& x) {
            return (log_abs_determinant(2.0 * x) * solve_general(x, x[0] * b + b)).as();
          },
          a);
    }
  }
}

TEST(MatrixExponential, OfASkewMatrixIsARotation) {
  expect_close(built_in("matrix_exp", {matrix_of(2, 2, {0, -20, 20, 0})}).reals(),
               std::vector<Real>{std::cos(20), -std::sin(20), std::sin(20), std::cos(20)});
  EXPECT_TRUE(std::isnan(numbers("matrix_exp", {matrix_of(1, 1, {kInfinity})})[0]));
}

TEST(Decompositions, QrIsOrthogonalTimesTriangular) {
  const RealMatrix reduced(matrix_of(3, 2, {1, 2, 0, 3, 0, 0}));
  for (const RealMatrix& a : {random_matrix(7, 3), random_matrix(4, 4), random_matrix(2, 5), reduced}) {
    for (const std::string name : {"qr", "qr_thin"}) {
      const RealMatrix q = matrix_function(name + "_Q", a);
      const RealMatrix r = matrix_function(name + "_R", a);
      expect_close(q * r, a);
      expect_close(transposed(q) * q, identity(q.cols()));
      EXPECT_TRUE(is_lower_triangular(transposed(r)));
      EXPECT_GT(r(1, 1).constant(), 0);
      expect_derivatives([&](const RealMatrix& x) { return built_in(name, {x.as()}); }, a, Pullback::Absent);
    }
  }
}

TEST(Decompositions, SpectralFactorsRebuildTheMatrix) {
  const Value z = complex_from(random_matrix(4, 8));
  const Value hermitian = built_in("add", {z, star(z)});
  for (const auto& [name, a] : {std::pair{"eigendecompose", z}, std::pair{"eigendecompose_sym", hermitian}}) {
    const Value eigen = built_in(name, {a});
    expect_close(times(a, eigen.fields()[0]).reals(),
                 scale_columns(eigen.fields()[0], eigen.fields()[1]).reals());
  }
  const std::vector<Value> schur = built_in("complex_schur_decompose", {z}).fields();
  expect_close(times(times(schur[0], schur[1]), star(schur[0])).reals(), z.reals());
  const Value wide = complex_from(random_matrix(2, 8));
  const std::vector<Value> svd = built_in("svd", {wide}).fields();
  expect_close(times(scale_columns(svd[0], svd[1]), star(svd[2])).reals(), wide.reals());

  const RealMatrix symmetric = mirrored(random_matrix(9, 9));
  const auto [vectors, values] = symmetric_eigensystem(symmetric);
  expect_close((symmetric * vectors).reals(),
               built_in("diag_post_multiply", {vectors.as(), values.as(Kind::Vector)}).reals());
  const RealMatrix singular = random_matrix(5, 2) * random_matrix(2, 3);
  expect_close(singular * matrix_function("generalized_inverse", singular) * singular, singular);
}

TEST(Decompositions, SymmetricEigenvectorsAreOrthogonalEvenWhereValuesRepeatOrUnderflow) {
  for (const int size : kSizes) {
    const RealMatrix noise = mirrored(random_matrix(size, size));
    const auto symmetric = [&](auto element) { return tabulate_symmetric(size, element); };
    for (const RealMatrix& a :
         {noise, RealMatrix(size, size), symmetric([](int i, int j) { return i == j ? 3.0 : 1.0; }),
          symmetric([](int i, int j) { return i == j + 1 ? 1.0 : 0.0; }),
          symmetric([](int i, int j) { return std::exp(-0.01 * (i - j) * (i - j)); }),
          symmetric([&](int i, int j) { return noise(i, j) * std::pow(1e-9, i + j); }),
          symmetric([&](int i, int j) { return noise(i, j) * std::pow(1e-9, 2 * size - 2 - i - j); })}) {
      const SymmetricEigensystem system = symmetric_eigensystem(a);
      EXPECT_TRUE(std::ranges::is_sorted(as_doubles(system.values.reals())));
      expect_close(transposed(system.vectors) * system.vectors, identity(size));
      expect_close(a * system.vectors, tabulate(size, size, [&](int i, int j) {
                     return system.vectors(i, j) * system.values[j];
                   }));
    }
  }
}

TEST(Decompositions, SymmetricEigenvectorsHaveTheSameDigitsOnAnyNumberOfThreads) {
  const RealMatrix a = mirrored(random_matrix(171, 171));
  const auto [vectors, values] = symmetric_eigensystem(a);
  expect_close((a * vectors).reals(),
               built_in("diag_post_multiply", {vectors.as(), values.as(Kind::Vector)}).reals());
  with_threads(4, [&, alone = vectors] { expect_close(symmetric_eigensystem(a).vectors, alone, 0); });
}

TEST(Decompositions, HaveDerivativesEvenOfPhases) {
  const auto check = [](const char* name, const RealMatrix& at, Value (*argument)(const RealMatrix&)) {
    SCOPED_TRACE(name);
    expect_derivatives([&](const RealMatrix& x) { return built_in(name, {argument(x)}); }, at,
                       Pullback::Absent);
  };
  const auto real = [](const RealMatrix& x) { return x.as(); };
  for (const char* name : {"eigendecompose", "complex_schur_decompose", "svd"}) {
    check(name, random_matrix(4, 4), real);
    check(name, random_matrix(4, 8), complex_from);
  }
  for (const RealMatrix& at : {random_matrix(5, 2), random_matrix(2, 6)}) {
    check("svd", at, real);
    check("svd", at, complex_from);
    check("generalized_inverse", at, real);
  }
  check("generalized_inverse", random_matrix(4, 2),
        [](const RealMatrix& x) { return times_own_transpose(x).as(); });
  check("eigendecompose_sym", random_matrix(7, 7), [](const RealMatrix& x) { return mirrored(x).as(); });
  check("eigendecompose_sym", random_matrix(3, 6), [](const RealMatrix& x) {
    return built_in("add", {complex_from(x), star(complex_from(x))});
  });
  check("eigenvalues_sym", random_matrix(1, 1),
        [](const RealMatrix& x) { return (x[0] * identity(3)).as(); });
}

TEST(Fourier, MatchesTheDefinitionAndInverts) {
  expect_close(built_in("fft", {Value(Kind::ComplexVector, {4}, {0, 0, 1, 0, 0, 0, 0, 0})}).reals(),
               std::vector<Real>{1, 0, 0, -1, -1, 0, 0, 1});
  const RealMatrix parts = random_matrix(7, 12);
  expect_close(built_in("inv_fft2", {built_in("fft2", {complex_from(parts)})}).reals(), parts.reals());
  expect_derivatives([](const RealMatrix& x) { return built_in("inv_fft2", {complex_from(x)}); }, parts);
}

TEST(Sparse, AgreesWithDense) {
  const Value dense = matrix_of(3, 2, {0, 2, 0, 0, 3, 4});
  std::vector<Value> arguments{Value::integer(3), Value::integer(2)};
  const Value parts = built_in("csr_extract", {dense});
  arguments.insert(arguments.end(), parts.fields().begin(), parts.fields().end());
  expect_close(arguments.back().reals(), std::vector<Real>{1, 2, 2, 4});
  expect_close(built_in("csr_to_dense_matrix", arguments).reals(), dense.reals());
  arguments.push_back(Value::vector({10, 1}));
  EXPECT_EQ(numbers("csr_matrix_times_vector", arguments), (std::vector<double>{2, 0, 34}));
}

TEST(Covariances, MatchTheirFormulas) {
  const Value points(Kind::Vector, {2, 2}, {0, 0, 3, 4});
  const Value two = Real(2.0);
  const Value five = Real(5.0);
  const double root3 = std::sqrt(3.0);
  const double root5 = std::sqrt(5.0);
  for (const auto& [name, correlation] : {std::pair{"gp_exp_quad_cov", std::exp(-0.5)},
                                          {"gp_exponential_cov", std::exp(-1.0)},
                                          {"gp_matern32_cov", (1 + root3) * std::exp(-root3)},
                                          {"gp_matern52_cov", (1 + root5 + 5.0 / 3) * std::exp(-root5)}}) {
    const std::vector<Real> expected{4, 4 * correlation, 4 * correlation, 4};
    expect_close(built_in(name, {points, two, five}).reals(), expected);
    expect_close(built_in(name, {points, points, two, Value(Kind::Real, {2}, 5.0)}).reals(), expected);
  }
  EXPECT_NEAR(numbers("gp_periodic_cov", {points, two, five, Real(10.0)})[1], 4 * std::exp(-2.0 / 25), 1e-14);
  EXPECT_EQ(numbers("gp_dot_prod_cov", {points, two}), (std::vector<double>{4, 4, 4, 29}));
}

TEST(Covariances, OfManyPointsAreThoseOfEachPair) {
  constexpr int kPoints = 1031;
  const int chosen[] = {0, 1, 7, 127, 128, 129, 640, 902, 903, 1029, 1030};
  for (const auto& kernel : {std::tuple{"gp_exp_quad_cov", 1, 1},
                             {"gp_exponential_cov", 3, 3},
                             {"gp_matern32_cov", 1, 1},
                             {"gp_matern52_cov", 2, 1},
                             {"gp_periodic_cov", 2, 1}}) {
    const std::string name = std::get<0>(kernel);
    const int dimension = std::get<1>(kernel), scales = std::get<2>(kernel);
    SCOPED_TRACE(name);
    const RealMatrix noise = random_matrix(kPoints, dimension);
    // The last point repeats the first.
    const RealMatrix many = tabulate(kPoints, dimension, [&](int i, int j) { return noise(i % 1030, j); });
    const RealMatrix few =
        tabulate(std::size(chosen), dimension, [&](int i, int j) { return many(chosen[i], j); });
    const auto values_and_slopes = [&](const RealMatrix& points, double scale) {
      AdjointStack stack;
      const ImmediateScope scope({}, &stack);
      const NodeId first = stack.add_variables(Numbers{1.3, scale, 0.8, 2.1});
      const auto x = [&](int k) { return Real::of_node(first + k); };
      std::vector<Value> arguments{points.as().reshaped(Kind::Vector, {points.rows(), points.cols()}), x(0),
                                   scales == 1 ? Value(x(1)) : Value(Kind::Real, {3}, {x(1), x(2), x(3)})};
      if (name == "gp_periodic_cov") arguments.emplace_back(x(2));
      const RealMatrix whole(built_in(name, arguments));
      const RealMatrix part =
          points.rows() < kPoints
              ? whole
              : tabulate(few.rows(), few.rows(), [&](int i, int j) { return whole(chosen[i], chosen[j]); });
      std::vector<Real> result;
      for (const Real element : part.reals()) result.emplace_back(stack.value(element));
      const Doubles slopes =
          stack.sweep(part.reals(), as_doubles(random_matrix(few.rows(), few.rows()).reals()));
      result.insert(result.end(), &slopes[first], &slopes[first + 4]);
      return result;
    };
    expect_close(values_and_slopes(many, 0.6), values_and_slopes(few, 0.6), 1e-13);
  }
  // The rate overflows, and only equal points are left.
  const RealMatrix narrow(
      built_in("gp_exp_quad_cov",
               {random_matrix(kPoints, 1).as().reshaped(Kind::Real, {kPoints}), Real(1.0), Real(1e-200)}));
  expect_close(narrow, identity(kPoints), 0);
}

TEST(Algebra, InvalidArgumentsAreRefused) {
  const Value wide = random_matrix(2, 3).as();
  const Value square = matrix_of(2, 2, {1, 2, 3, 4});
  const Value three = Value::vector({1, 2, 3});
  const Value points(Kind::Real, {2}, {0, 1});
  const Value one = Real(1.0);
  const Value two = Value::integer(2);
  expect_refused({
      {"multiply", {square, three}, "size"},
      {"dot_product", {three, Value::vector({1})}, "size"},
      {"rows_dot_product", {square, wide}, "must match"},
      {"diag_pre_multiply", {three, wide}, "size"},
      {"diag_post_multiply", {square, three}, "size"},
      {"quad_form", {wide, three}, "square"},
      {"quad_form_sym", {square, wide}, "not symmetric"},
      {"quad_form_diag", {square, three}, "size"},
      {"trace_dot", {square, wide}, "size"},
      {"matrix_power", {square, Value::integer(-1)}, "power"},
      {"matrix_exp", {wide}, "square"},
      {"cholesky_decompose", {square}, "not symmetric"},
      {"inverse_spd", {matrix_of(2, 2, {1, 2, 2, 1})}, "not positive definite"},
      {"chol2inv", {square}, "lower triangular"},
      {"mdivide_left", {square, three}, "size"},
      {"mdivide_left_tri_low", {wide, three}, "square"},
      {"determinant", {wide}, "square"},
      {"eigenvalues", {wide}, "square"},
      {"eigenvalues_sym", {square}, "not symmetric"},
      {"eigenvalues_sym", {Value(Kind::ComplexMatrix, {2, 2}, 1.0)}, "Hermitian"},
      {"csr_to_dense_matrix", {two, two, three, ints({1, 2, 3}), ints({1, 2, 4})}, "v[3] is 3"},
      {"csr_to_dense_matrix", {two, two, three, ints({1, 1, 2}), ints({1, 2, 3})}, "u[3] is 3"},
      {"gp_exp_quad_cov", {points, Real(-1.0), one}, "magnitude"},
      {"gp_matern32_cov", {points, one, Real(0.0)}, "length scale"},
      {"gp_exponential_cov", {Value(Kind::Real, {1}, kNaN), one, one}, "points"},
      {"gp_exp_quad_cov", {Value(Kind::Vector, {2, 3}), one, Value(Kind::Real, {2}, 1.0)}, "length scales"},
      {"gp_periodic_cov", {points, one, one, Real(0.0)}, "period"},
      {"gp_dot_prod_cov", {points, Real(-1.0)}, "sigma"},
  });
}

}  // namespace
}  // namespace stanc
