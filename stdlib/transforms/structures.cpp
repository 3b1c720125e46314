// The transforms of constrained vectors and matrices.
#include <cmath>
#include <numbers>

#include <fmt/core.h>

#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "graph/block.hpp"
#include "graph/checks.hpp"
#include "graph/lane_math.hpp"
#include "transforms/helmert.hpp"
#include "transforms/maps.hpp"

namespace stanc {
namespace {

Extent same_extent(Extent extent) { return extent; }

int one_fewer(int size) {
  if (size == 0)
    throw EvaluationError("the size is 0, but elements with a fixed sum need a size of at least 1");
  return size - 1;
}

Extent one_row_fewer(Extent extent) { return {one_fewer(extent.rows), extent.cols}; }

RealMatrix column_of(const std::vector<Real>& elements) {
  return {static_cast<int>(elements.size()), 1, elements};
}

// Ordered vectors: each step is an exponential.

template <bool Positive>
constexpr StructureMap kOrdered{
    same_extent,
    [](const RealMatrix& y, Extent, JacobianTerms& terms) {
      Real x = 0.0;
      return tabulate(y.rows(), 1, [&](int i, int) {
        if (i == 0 && !Positive) return x = y[0];
        terms.push_back(y[i]);
        return x += exp(y[i]);
      });
    },
    [](const RealMatrix& x) {
      return tabulate(x.rows(), 1, [&](int i, int) {
        if (i > 0) return log(x[i] - x[i - 1]);
        return Positive ? log(x[0]) : x[0];
      });
    },
    [](const RealMatrix& x, std::string_view name) {
      if (Positive && x.rows() > 0) check(x.reals().first(1), Domain::NonNegative, name);
      for (int i = 1; i < x.rows(); ++i) {
        if (require(x[i] > x[i - 1])) continue;
        throw Rejection(fmt::format("{0} is not ordered: {0}[{1}] is {2}, but must be greater than {3}", name,
                                    i + 1, to_string(x[i]), to_string(x[i - 1])));
      }
    }};

// A unit vector is the direction of a standard normal vector, whose density stands in for a Jacobian.

constexpr StructureMap kUnitVector{
    same_extent,
    [](const RealMatrix& y, Extent, JacobianTerms& terms) {
      const Real squared_norm = sum_of_squares(y.reals());
      check(squared_norm, Domain::PositiveFinite, "the squared length of an unconstrained unit vector");
      terms.push_back(-0.5 * squared_norm);
      return 1.0 / sqrt(squared_norm) * y;
    },
    [](const RealMatrix& x) { return x; },
    [](const RealMatrix& x, std::string_view name) {
      require_near(sum_of_squares(x.reals()), 1, "the squared length of the unit vector", name);
    }};

// Sums to zero: coordinates in the Helmert basis. The map is linear, and Stan leaves out its Jacobian.

RealMatrix expand_columns(const RealMatrix& y) { return transposed(expand_rows_to_zero_sum(transposed(y))); }
RealMatrix reduce_columns(const RealMatrix& x) {
  return transposed(reduce_rows_from_zero_sum(transposed(x)));
}

void require_zero_row_sums(const RealMatrix& x, std::string_view line, std::string_view name) {
  for (int i = 0; i < x.rows(); ++i) {
    require_near(sum(x.row(i)), 0, fmt::format("the sum of {} {} of", line, i + 1), name);
  }
}

constexpr StructureMap kZeroSumVector{
    one_row_fewer, [](const RealMatrix& y, Extent, JacobianTerms&) { return expand_columns(y); },
    reduce_columns,
    [](const RealMatrix& x, std::string_view name) { require_near(sum(x.reals()), 0, "the sum of", name); }};

/// Stan's matrix transform puts last the row and the column that the vector transform puts first.
RealMatrix rotated(const RealMatrix& x, int shift) {
  return tabulate(x.rows(), x.cols(), [&](int i, int j) {
    return x((i + shift + x.rows()) % x.rows(), (j + shift + x.cols()) % x.cols());
  });
}

constexpr StructureMap kZeroSumMatrix{
    [](Extent extent) {
      return Extent{one_fewer(extent.rows), one_fewer(extent.cols)};
    },
    [](const RealMatrix& y, Extent, JacobianTerms&) {
      return rotated(expand_rows_to_zero_sum(expand_columns(y)), 1);
    },
    [](const RealMatrix& x) { return reduce_columns(reduce_rows_from_zero_sum(rotated(x, -1))); },
    [](const RealMatrix& x, std::string_view name) {
      require_zero_row_sums(x, "row", name);
      require_zero_row_sums(transposed(x), "column", name);
    }};

// A simplex of K elements is the softmax of a vector that sums to zero. The Jacobian is sqrt(K) times the
// product of the elements.

RealMatrix constrain_simplex_rows(const RealMatrix& y, Extent, JacobianTerms& terms) {
  RealMatrix x = expand_rows_to_zero_sum(y);
  const double size = x.cols();
  for (int i = 0; i < x.rows(); ++i) {
    const Real log_total = log_sum_exp(x.row(i));
    terms.push_back(0.5 * std::log(size) - size * log_total);
    for (int j = 0; j < x.cols(); ++j) x.set(i, j, exp(x(i, j) - log_total));
  }
  return x;
}

RealMatrix unconstrain_simplex_rows(const RealMatrix& x) {
  return reduce_rows_from_zero_sum(tabulate(x.rows(), x.cols(), [&](int i, int j) { return log(x(i, j)); }));
}

RealMatrix constrain_simplex_columns(const RealMatrix& y, Extent extent, JacobianTerms& terms) {
  return transposed(constrain_simplex_rows(transposed(y), extent, terms));
}

RealMatrix unconstrain_simplex_columns(const RealMatrix& x) {
  return transposed(unconstrain_simplex_rows(transposed(x)));
}

constexpr StructureMap kSimplex{
    one_row_fewer, constrain_simplex_columns, unconstrain_simplex_columns,
    [](const RealMatrix& x, std::string_view name) { require_simplex(x.reals(), name); }};

constexpr StructureMap kColumnStochastic{
    one_row_fewer, constrain_simplex_columns, unconstrain_simplex_columns,
    [](const RealMatrix& x, std::string_view name) {
      const RealMatrix columns = transposed(x);
      for (int j = 0; j < x.cols(); ++j)
        require_simplex(columns.row(j), fmt::format("{}[:, {}]", name, j + 1));
    }};

constexpr StructureMap kRowStochastic{[](Extent extent) {
                                        return Extent{extent.rows, one_fewer(extent.cols)};
                                      },
                                      constrain_simplex_rows, unconstrain_simplex_rows,
                                      [](const RealMatrix& x, std::string_view name) {
                                        for (int i = 0; i < x.rows(); ++i)
                                          require_simplex(x.row(i), fmt::format("{}[{}]", name, i + 1));
                                      }};

// Correlations: the coordinates are the inverse hyperbolic tangents of canonical partial correlations.

int square_size(Extent extent) {
  require_size(extent.cols, "the column size", extent.rows, "the row size");
  return extent.rows;
}

Extent below_diagonal(Extent extent) {
  return {static_cast<int>(triangle_size(square_size(extent)) - extent.rows), 1};
}

/// log(sqrt(1 - tanh(y)^2)), without the cancellation.
Real log_sech(Real y) { return std::numbers::ln2 + y - log1p_exp(2.0 * y); }

/// The partial correlations, and then each one's sqrt(1 - x^2).
std::vector<Real> shares_of(Reals angles) {
  std::vector<Real> shares;
  for (const Real angle : angles) shares.push_back(tanh(angle));
  for (const Real angle : angles) shares.push_back(exp(log_sech(angle)));
  return shares;
}

/// From the angles to the factor's triangle, both by rows. Each element takes its share of the length that
/// its row has left.
class UnitRows final : public CopyableBlock<UnitRows> {
 public:
  explicit UnitRows(int size) : size_(size), count_(triangle_size(size) - size) {}

  std::string name() const override { return fmt::format("rows of unit length {}", size_); }
  bool mergeable() const override { return true; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    shares_.resize(2 * count_);
    const double* const angles = inputs.data();
    double* const secants = &shares_[count_];
    lanes::tanh(&angles, shares_.data(), count_);
    for (std::size_t k = 0; k < count_; ++k) secants[k] = -std::abs(angles[k]);
    lanes::exp(&secants, secants, count_);
    for (std::size_t k = 0; k < count_; ++k) secants[k] = 2 * secants[k] / (1 + secants[k] * secants[k]);
    expand(shares_.data(), outputs.data());
  }

  void reverse(Doubles, Doubles, Doubles adjoints, MutableDoubles result) override {
    pull_back(shares_.data(), adjoints.data(), result.data());
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    std::vector<Real> result(count_);
    pull_back(shares_of(inputs).data(), adjoints.data(), result.data());
    return result;
  }

  template <class Scalar>
  void expand(const Scalar* shares, Scalar* factor) const {
    for (int i = 0; i < size_; shares += i++) {
      Scalar length_left = 1.0;
      for (int j = 0; j < i; ++j) {
        *factor++ = shares[j] * length_left;
        length_left *= shares[count_ + j];
      }
      *factor++ = length_left;
    }
  }

 private:
  template <class Scalar>
  void pull_back(const Scalar* shares, const Scalar* adjoints, Scalar* result) const {
    for (int i = 0; i < size_; shares += i, result += i, adjoints += ++i) {
      Scalar length_left = 1.0;
      for (int j = 0; j < i; ++j) {
        result[j] = length_left;
        length_left *= shares[count_ + j];
      }
      Scalar adjoint_of_length = adjoints[i];
      for (int j = i - 1; j >= 0; --j) {
        const Scalar tangent = shares[j], secant = shares[count_ + j];
        result[j] *= secant * (adjoints[j] * secant - adjoint_of_length * tangent);
        adjoint_of_length = adjoint_of_length * secant + adjoints[j] * tangent;
      }
    }
  }

  int size_;
  std::size_t count_;
  std::vector<double> shares_;
};

/// The inverse of correlation_factor(), for one element. The angle's hyperbolic sine is the element over the
/// length of the rest of its row. Unlike the tangent, that loses nothing near a correlation of 1.
Real angle_of(const RealMatrix& factor, int i, int j) {
  const Real sign = select(factor(i, j) < 0.0, -1.0, 1.0);
  const Real sine = sign * factor(i, j) / sqrt(sum_of_squares(factor.row(i).subspan(j + 1, i - j)));
  return sign * log1p(sine + square(sine) / (1.0 + sqrt(1.0 + square(sine))));
}

/// Visits the elements below the diagonal: by rows for a Cholesky factor, by columns for a whole matrix.
template <bool Factor, class Visit>
void for_each_correlation(int size, const Visit& visit) {
  for (int outer = 0; outer < size; ++outer) {
    for (int inner = Factor ? 0 : outer + 1; inner < (Factor ? outer : size); ++inner) {
      Factor ? visit(outer, inner) : visit(inner, outer);
    }
  }
}

template <bool Factor>
RealMatrix constrain_correlations(const RealMatrix& y, Extent extent, JacobianTerms& terms) {
  const int size = extent.rows;
  RealMatrix angles(size, size);
  std::size_t next = 0;
  for_each_correlation<Factor>(size, [&](int i, int j) {
    angles.set(i, j, y[next++]);
    terms.push_back((Factor ? i - j + 1 : size - j) * log_sech(angles(i, j)));
  });
  const RealMatrix factor = correlation_factor(angles);
  return Factor ? factor : correlation_matrix(factor);
}

template <bool Factor>
RealMatrix unconstrain_correlations(const RealMatrix& x) {
  const RealMatrix factor = Factor ? x : cholesky_factor(x, "the correlation matrix");
  std::vector<Real> y;
  for_each_correlation<Factor>(x.rows(), [&](int i, int j) { y.push_back(angle_of(factor, i, j)); });
  return column_of(y);
}

constexpr StructureMap kCorrelationFactor{
    below_diagonal, constrain_correlations<true>, unconstrain_correlations<true>,
    [](const RealMatrix& x, std::string_view name) {
      require_square(x, name);
      require_cholesky_factor(x, name);
      for (int i = 0; i < x.rows(); ++i) {
        require_near(sum_of_squares(x.row(i)), 1, fmt::format("the squared length of row {} of", i + 1),
                     name);
      }
    }};

constexpr StructureMap kCorrelationMatrix{below_diagonal, constrain_correlations<false>,
                                          unconstrain_correlations<false>,
                                          [](const RealMatrix& x, std::string_view name) {
                                            cholesky_factor(x, name);
                                            require_unit_diagonal(x, name);
                                          }};

// Covariances: the coordinates are a Cholesky factor by rows, with the logarithm of its diagonal.

Extent trapezoid(Extent extent) {
  if (extent.cols > extent.rows) {
    throw EvaluationError(fmt::format("the size is {} x {}, but a Cholesky factor cannot be wider than tall",
                                      extent.rows, extent.cols));
  }
  return {
      static_cast<int>(triangle_size(extent.cols) + Shape{extent.rows - extent.cols, extent.cols}.count()),
      1};
}

RealMatrix constrain_factor(const RealMatrix& y, Extent extent, JacobianTerms& terms) {
  std::size_t next = 0;
  return tabulate(extent.rows, extent.cols, [&](int i, int j) -> Real {
    if (j != i) return j < i ? y[next++] : 0.0;
    terms.push_back(y[next]);
    return exp(y[next++]);
  });
}

RealMatrix unconstrain_factor(const RealMatrix& x) {
  std::vector<Real> y;
  for (int i = 0; i < x.rows(); ++i) {
    for (int j = 0; j <= i && j < x.cols(); ++j) y.push_back(j == i ? log(x(i, j)) : x(i, j));
  }
  return column_of(y);
}

constexpr StructureMap kCovarianceFactor{trapezoid, constrain_factor, unconstrain_factor,
                                         require_cholesky_factor};

constexpr StructureMap kCovarianceMatrix{
    [](Extent extent) {
      return trapezoid({square_size(extent), extent.cols});
    },
    [](const RealMatrix& y, Extent extent, JacobianTerms& terms) {
      JacobianTerms log_diagonal;
      const RealMatrix factor = constrain_factor(y, extent, log_diagonal);
      for (int k = 0; k < extent.rows; ++k) {
        terms.push_back(std::numbers::ln2 + (extent.rows - k + 1) * log_diagonal[k]);
      }
      return times_own_transpose(factor);
    },
    [](const RealMatrix& x) { return unconstrain_factor(cholesky_factor(x, "the covariance matrix")); },
    [](const RealMatrix& x, std::string_view name) { cholesky_factor(x, name); }};

}  // namespace

RealMatrix correlation_factor(const RealMatrix& angles) {
  // Beyond this size the running products would scatter the functions of the angles over many small batches.
  constexpr int kLargestUnitRowFormula = 5;
  const int size = angles.rows();
  std::vector<Real> listed;
  for_each_correlation<true>(size, [&](int i, int j) { listed.push_back(angles(i, j)); });
  auto rows = std::make_unique<UnitRows>(size);
  std::vector<Real> triangle(triangle_size(size));
  if (size > kLargestUnitRowFormula) {
    triangle = call(std::move(rows), listed, triangle.size());
  } else {
    rows->expand(shares_of(listed).data(), triangle.data());
  }
  return tabulate(size, size, [&](int i, int j) { return j <= i ? triangle[triangle_size(i) + j] : 0.0; });
}

RealMatrix correlation_matrix(const RealMatrix& factor) {
  RealMatrix x = times_own_transpose(factor);
  for (int i = 0; i < x.rows(); ++i) x.set(i, i, 1.0);
  return x;
}

const StructureMap* structure_map(ConstraintKind constraint, Kind kind) {
  switch (constraint) {
    case ConstraintKind::Ordered:
      return &kOrdered<false>;
    case ConstraintKind::PositiveOrdered:
      return &kOrdered<true>;
    case ConstraintKind::Simplex:
      return &kSimplex;
    case ConstraintKind::UnitVector:
      return &kUnitVector;
    case ConstraintKind::SumToZero:
      return kind == Kind::Matrix ? &kZeroSumMatrix : &kZeroSumVector;
    case ConstraintKind::CholeskyFactorCorr:
      return &kCorrelationFactor;
    case ConstraintKind::CholeskyFactorCov:
      return &kCovarianceFactor;
    case ConstraintKind::CorrMatrix:
      return &kCorrelationMatrix;
    case ConstraintKind::CovMatrix:
      return &kCovarianceMatrix;
    case ConstraintKind::ColumnStochastic:
      return &kColumnStochastic;
    case ConstraintKind::RowStochastic:
      return &kRowStochastic;
    default:
      return nullptr;
  }
}

}  // namespace stanc
