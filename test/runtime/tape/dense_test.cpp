#include "tape/dense.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <gtest/gtest.h>

#include "graph/rng.hpp"

namespace stanc {
namespace {

/// Whole numbers, so that every order of summing is exact. Each row is zero outside a band.
double coefficient(std::uint32_t row, std::uint32_t column, std::uint32_t band) {
  return column >= row && column - row < band ? static_cast<double>((7 * row + 3 * column) % 11) - 5 : 0;
}

DenseMatrix banded(std::uint32_t rows, std::uint32_t columns, std::uint32_t band, bool keeps_order) {
  return {rows, columns, keeps_order, [=](std::uint32_t row, double* to) {
            for (std::uint32_t k = 0; k < columns; ++k) to[k] = coefficient(row, k, band);
          }};
}

TEST(DenseMatrix, MultipliesAnyRangeOfRowsOfAnyShape) {
  Rng rng(5);
  const auto below = [&](std::uint32_t end) { return static_cast<std::uint32_t>(rng() % end); };
  for (int trial = 0; trial < 400; ++trial) {
    const std::uint32_t rows = 1 + below(40), columns = 1 + below(90), band = 1 + below(120);
    const std::uint32_t first = below(rows) / DenseMatrix::kRowsTogether * DenseMatrix::kRowsTogether;
    DenseMatrix matrix = banded(rows, columns, band, trial % 3 == 0);
    if (trial % 2 == 0) matrix.keep_rows(first, rows);
    // The last of each is past the end, and must stay as it is.
    std::vector<double> x(columns + 1), y(rows + 1);
    std::iota(x.begin(), x.end(), -9);
    std::vector<double> want_x = x, want_y = y;
    for (std::uint32_t row = first; row < rows; ++row) {
      for (std::uint32_t k = 0; k < columns; ++k) want_y[row] += coefficient(row, k, band) * x[k];
      for (std::uint32_t k = 0; k < columns; ++k) want_x[k] += coefficient(row, k, band) * want_y[row];
    }
    matrix.multiply(first, rows, x.data(), y.data());
    ASSERT_EQ(y, want_y) << trial;
    matrix.add_transposed_product(first, rows, y.data(), x.data());
    ASSERT_EQ(x, want_x) << trial;
  }
}

TEST(DenseMatrix, AColumnOfZerosStillPassesNanOn) {
  const DenseMatrix matrix = banded(16, 64, 3, false);
  for (const double bad : {NAN, INFINITY}) {
    std::vector<double> x(64, 1), y(16);
    x[60] = bad;
    matrix.multiply(0, 16, x.data(), y.data());
    EXPECT_TRUE(std::ranges::all_of(y, [](double value) { return std::isnan(value); }));
  }
}

}  // namespace
}  // namespace stanc
