#include "inference/metric_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace stanc {
namespace {

using Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using Eigensolver = Eigen::SelfAdjointEigenSolver<Matrix>;

/// Added to both scatter matrices, so that directions which the draws miss are left alone.
constexpr double kRidge = 1e-5;
constexpr double kHeldOutShare = 0.33;
constexpr Index kFewestHeldOut = 4;
/// Directions must promise at least this share of the cost in savings.
constexpr double kWorthwhileSaving = 0.1;
/// Softening leaves this share of a log stretch undone, and at most that factor.
constexpr double kShareLeft = 0.4;
constexpr double kMostLeft = 3;
/// Of the standard normal: log(2 pi e) / 2.
constexpr double kNormalEntropy = 1.4189385332046727;

/// A column for each draw, less their mean.
Matrix centred(const std::vector<double>& values, std::size_t dimension) {
  Matrix columns = Eigen::Map<const Matrix>(values.data(), dimension, values.size() / dimension);
  const Vector mean = columns.rowwise().mean();
  columns.colwise() -= mean;
  return columns;
}

Matrix product(const Matrix& left, const Matrix& right) { return left * right; }
Matrix transposed(const Matrix& matrix) { return matrix.transpose(); }

/// Column by column, which is the order of memory.
Vector row_products(const Eigen::Ref<const Matrix>& left, const Eigen::Ref<const Matrix>& right) {
  Vector sums = Vector::Zero(left.rows());
  for (Index j = 0; j < left.cols(); ++j) sums += left.col(j).cwiseProduct(right.col(j));
  return sums;
}

Vector row_squares(const Matrix& matrix) { return row_products(matrix, matrix); }

Matrix scale_rows(const Vector& factors, Matrix matrix) {
  matrix.array().colwise() *= factors.array();
  return matrix;
}

/// Centred draws, divided by a metric's scales, and their gradients.
struct Scaled {
  Matrix positions;
  Matrix gradients;
};

Scaled scaled(const Window& draws, const Metric& metric) {
  const Vector scales = Eigen::Map<const Vector>(metric.scales.data(), draws.dimension);
  return {scale_rows(scales.cwiseInverse(), centred(draws.positions, draws.dimension)),
          scale_rows(scales, centred(draws.gradients, draws.dimension))};
}

Scaled select_draws(const Scaled& draws, Index first, Index stride, Index count) {
  Scaled chosen{Matrix(draws.positions.rows(), count), Matrix(draws.positions.rows(), count)};
  for (Index i = 0; i < count; ++i) {
    chosen.positions.col(i) = draws.positions.col(first + i * stride);
    chosen.gradients.col(i) = draws.gradients.col(first + i * stride);
  }
  return chosen;
}

Scaled in_basis(const Matrix& basis, const Scaled& draws) {
  const Matrix rows = transposed(basis);
  return {product(rows, draws.positions), product(rows, draws.gradients)};
}

Matrix scatter(const Matrix& columns) {
  Matrix result = product(columns, transposed(columns));
  result.diagonal().array() += kRidge;
  return result;
}

/// The eigenvectors of the C that solves C B C = A, for the scatters A of positions and B of gradients.
/// With B = L L', C = L'^-1 (L' A L)^(1/2) L^-1. Empty if rounding defeats it.
Matrix fisher_axes(const Scaled& draws) {
  const Eigen::LLT<Matrix> cholesky(scatter(draws.gradients));
  if (cholesky.info() != Eigen::Success) return {};
  const Matrix lower = cholesky.matrixL();
  const Eigensolver inner(product(transposed(lower), product(scatter(draws.positions), lower)));
  Matrix half = inner.eigenvectors();
  for (Index j = 0; j < half.cols(); ++j)
    half.col(j) *= std::sqrt(std::sqrt(std::abs(inner.eigenvalues()[j])));
  cholesky.matrixU().solveInPlace(half);
  const Eigensolver outer(product(half, transposed(half)));
  return outer.info() == Eigen::Success ? outer.eigenvectors() : Matrix();
}

/// The same within the span of the positions and gradients, if that is smaller than the whole space.
Matrix fisher_axes_in_span(const Scaled& draws) {
  const Index dimension = draws.positions.rows();
  const Index count = draws.positions.cols();
  if (dimension <= 2 * count) return fisher_axes(draws);
  Matrix both(dimension, 2 * count);
  both.leftCols(count) = draws.positions;
  both.rightCols(count) = draws.gradients;
  const Matrix basis =
      Eigen::HouseholderQR<Matrix>(both).householderQ() * Matrix::Identity(dimension, 2 * count);
  const Matrix axes = fisher_axes(in_basis(basis, draws));
  return axes.size() == 0 ? axes : product(basis, axes);
}

/// Estimated nanoseconds for fisher_axes_in_span().
double fit_cost(double dimension, double count) {
  const double span = std::min(dimension, 2 * count);
  const double basis = span < dimension ? 0.6 * dimension * span * span : 0;
  return basis + 0.3 * count * span * span + span * span * (150 + 2.2 * span);
}

/// The mean squares of positions and gradients along one axis, or along each of `count` alike.
struct Spread {
  double position;
  double gradient;
  /// How much wider than Fisher's choice to make the axis, as a factor on its variance.
  double widening = 1;
  double count = 1;

  double variance() const { return widening * std::sqrt(position / gradient); }
  Spread stretched(double squared_stretch) const {
    return {position / squared_stretch, gradient * squared_stretch, widening, count};
  }
};

/// Along each row. Where position and gradient are less than fully correlated, as they are in a funnel or a
/// heavy tail, Fisher's scale is narrower than the posterior and leaves that axis the slowest to mix. So it
/// may be widened to the spread of the positions.
std::vector<Spread> row_spreads(const Scaled& draws, bool widen) {
  const Vector positions = row_squares(draws.positions);
  const Vector gradients = row_squares(draws.gradients);
  const Vector products = row_products(draws.positions, draws.gradients);
  std::vector<Spread> spreads;
  for (Index i = 0; i < positions.size(); ++i) {
    // The mean product is -1 for any posterior. A larger one is chance, shared by the two squares.
    const double expected = std::max<double>(-products[i], draws.positions.cols() - 1);
    const double excess = std::max(1.0, std::sqrt(positions[i] * gradients[i]) / expected);
    spreads.push_back({positions[i], gradients[i], widen ? excess : 1});
  }
  return spreads;
}

/// The sum of the squared eigenvalues of the scatter of `all`, less its part in a basis. For independent
/// draws, the product of two differences has a mean square of 4 trace(covariance^2).
double squared_spectrum(const Matrix& all, const Matrix& in_basis) {
  const Index half = all.cols() / 2;
  const auto products_of_differences = [&](const Matrix& draws) {
    const Matrix differences = draws.leftCols(half) - draws.middleCols(half, half);
    return product(transposed(differences), differences);
  };
  const Matrix products = products_of_differences(all) - products_of_differences(in_basis);
  // Neighbouring draws are too much alike.
  Moments squares;
  for (Index lag = (half + 2) / 3; lag < half; ++lag) {
    for (const double each : products.diagonal(lag)) squares.add(each * each);
  }
  return squares.mean() / 4 * static_cast<double>(all.cols() * all.cols());
}

/// The axes that the fitted draws did not span. They cannot be corrected, and may be as uneven as those that
/// can, in which case correcting those gains nothing.
Spread remaining_spread(const Scaled& all, const Scaled& in_basis) {
  const auto count = static_cast<double>(all.positions.rows() - in_basis.positions.rows());
  const Spread mean{(all.positions.squaredNorm() - in_basis.positions.squaredNorm()) / count,
                    (all.gradients.squaredNorm() - in_basis.gradients.squaredNorm()) / count};
  // The widest is at least the sum of the squares over the sum.
  Spread spread{
      std::max(mean.position, squared_spectrum(all.positions, in_basis.positions) / (count * mean.position)),
      std::max(mean.gradient, std::sqrt(squared_spectrum(all.gradients, in_basis.gradients) / count)), 1,
      count};
  spread.widening = mean.variance() / spread.variance();
  return spread;
}

/// Steps for an effective draw, up to a factor: a trajectory must cross the widest axis, with a step that
/// keeps the energy error in bounds, whose variance goes as step^4 times the sum of curvatures squared.
double expected_steps(const std::vector<Spread>& spreads) {
  double widest = 0;
  double stiffness = 0;
  for (const Spread& spread : spreads) {
    widest = std::max(widest, spread.position);
    stiffness += spread.count * spread.gradient * spread.gradient;
  }
  return std::sqrt(widest * std::sqrt(stiffness));
}

/// The variance of the median axis, which the others are stretched to match.
double typical_variance(std::vector<Spread> spreads, double dimension) {
  std::ranges::sort(spreads, {}, &Spread::variance);
  double passed = 0;
  return std::ranges::find_if(spreads,
                              [&](const Spread& spread) { return (passed += spread.count) >= dimension / 2; })
      ->variance();
}

/// Which of the first `axis_count` spreads to stretch to the `typical` variance: the widest and the stiffest
/// in turn, whichever gains more, as far as gives the least cost.
std::vector<std::size_t> choose_axes(std::vector<Spread> spreads, std::size_t axis_count, double typical,
                                     std::size_t dimension, const DirectionBudget& budget) {
  const auto cost = [&](std::size_t rank) {
    return expected_steps(spreads) * (budget.step_cost + 2 * Stretcher::cost(dimension, rank));
  };
  std::vector<std::size_t> order(axis_count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t axis) { return spreads[axis].variance(); });
  const auto corrected = [&](std::size_t axis) {
    return spreads[axis].stretched(spreads[axis].variance() / typical);
  };
  const auto steps_if_corrected = [&](std::size_t axis) {
    const Spread original = std::exchange(spreads[axis], corrected(axis));
    const double steps = expected_steps(spreads);
    spreads[axis] = original;
    return steps;
  };

  std::vector<std::size_t> chosen;
  std::size_t best_rank = 0;
  double best_cost = (1 - kWorthwhileSaving) * cost(0);
  for (std::size_t low = 0, high = axis_count; low < high && chosen.size() < budget.max_rank;) {
    const bool stiffest = steps_if_corrected(order[low]) < steps_if_corrected(order[high - 1]);
    const std::size_t axis = stiffest ? order[low++] : order[--high];
    spreads[axis] = corrected(axis);
    chosen.push_back(axis);
    if (const double now = cost(chosen.size()); now < best_cost) {
      best_cost = now;
      best_rank = chosen.size();
    }
  }
  chosen.resize(best_rank);
  return chosen;
}

/// From the correlation of neighbouring values, as for an autoregression.
double effective_size(double squares, double neighbour_products, double count) {
  const double correlation = std::max(0.0, neighbour_products / squares);
  return count * (1 - correlation) / (1 + correlation);
}

Vector neighbour_products(const Matrix& rows) {
  return row_products(rows.leftCols(rows.cols() - 1), rows.rightCols(rows.cols() - 1));
}

}  // namespace

Metric fit_diagonal(const Window& draws, const Metric& previous, double largest_change, bool widen) {
  const std::vector<Spread> spreads = row_spreads(scaled(draws, previous), widen);
  Metric metric{previous.scales};
  for (std::size_t i = 0; i < draws.dimension; ++i) {
    const double change = std::sqrt(spreads[i].variance());
    if (change > 0) metric.scales[i] *= std::clamp(change, 1 / largest_change, largest_change);
  }
  return metric;
}

void add_directions(const Window& draws, const DirectionBudget& budget, Metric& metric) {
  const auto dimension = static_cast<Index>(draws.dimension);
  const auto size = static_cast<Index>(draws.size());
  const Index held_out_count = std::max<Index>(kFewestHeldOut, size * kHeldOutShare);
  const Index available = size - held_out_count;
  Index stride = 1;
  Index fitted = available;
  while (fitted >= kFewestHeldOut && fit_cost(dimension, fitted) > budget.fit_cost)
    fitted = available / ++stride;
  if (dimension < 2 || budget.max_rank == 0 || fitted < kFewestHeldOut) return;

  const Scaled all = scaled(draws, metric);
  const Matrix axes = fisher_axes_in_span(select_draws(all, 0, stride, available / stride));
  if (axes.size() == 0) return;
  const Scaled held_out = select_draws(all, available, 1, held_out_count);
  const Scaled projected = in_basis(axes, held_out);
  std::vector<Spread> spreads = row_spreads(projected, true);
  if (dimension > axes.cols()) spreads.push_back(remaining_spread(held_out, projected));
  if (!std::ranges::all_of(spreads, [](const Spread& spread) { return std::isnormal(spread.variance()); }))
    return;

  const double typical = typical_variance(spreads, dimension);
  for (const std::size_t axis : choose_axes(spreads, axes.cols(), typical, dimension, budget)) {
    metric.directions.insert(metric.directions.end(), axes.col(axis).data(),
                             axes.col(axis).data() + dimension);
    metric.stretches.push_back(std::sqrt(spreads[axis].variance() / typical));
  }
}

void soften_directions(Metric& metric) {
  for (double& stretch : metric.stretches) {
    stretch /= std::clamp(std::pow(stretch, kShareLeft), 1 / kMostLeft, kMostLeft);
  }
}

FitQuality assess(const Window& draws, const Metric& metric) {
  Scaled whitened = scaled(draws, metric);
  if (metric.rank() > 0) {
    const Matrix axes = Eigen::Map<const Matrix>(metric.directions.data(), draws.dimension, metric.rank());
    const Vector stretches = Eigen::Map<const Vector>(metric.stretches.data(), metric.rank());
    const Scaled along = in_basis(axes, whitened);
    whitened.positions += product(axes, scale_rows(stretches.array().inverse() - 1, along.positions));
    whitened.gradients += product(axes, scale_rows(stretches.array() - 1, along.gradients));
  }
  const auto count = static_cast<Index>(draws.size());
  const Matrix log_densities = centred(draws.log_densities, 1);
  const double log_density_squares = log_densities.squaredNorm();
  const double half_sum = std::accumulate(log_densities.data(), log_densities.data() + count / 2, 0.0);
  const double log_density_draws =
      effective_size(log_density_squares, neighbour_products(log_densities)[0], count);
  FitQuality quality{.scale_error = 0,
                     .most_unexplained = 0,
                     .mean_unexplained = 0,
                     .effective_draws = log_density_draws,
                     .drift = 4 * std::abs(half_sum) / std::sqrt(count * log_density_squares),
                     .mass = {std::reduce(draws.log_densities.begin(), draws.log_densities.end()) / count,
                              2 * std::sqrt(log_density_squares / count / log_density_draws)}};
  for (const double stretch : metric.stretches) quality.mass.estimate += std::log(stretch);

  const Vector positions = row_squares(whitened.positions);
  const Vector gradients = row_squares(whitened.gradients);
  const Vector products = row_products(whitened.positions, whitened.gradients);
  const Vector neighbours = neighbour_products(whitened.positions);
  double gap_by_correlation = 0;
  double gap_by_variance = 0;
  for (Index i = 0; i < positions.size(); ++i) {
    const double effective = effective_size(positions[i], neighbours[i], count);
    // Errors in the two variances cancel as far as position and gradient are correlated.
    const double unexplained = 1 - products[i] * products[i] / (positions[i] * gradients[i]);
    quality.scale_error = std::max(quality.scale_error, 0.5 * std::sqrt(unexplained / effective));
    quality.effective_draws = std::min(quality.effective_draws, effective);
    quality.most_unexplained = std::max(quality.most_unexplained, unexplained);
    quality.mean_unexplained += unexplained / draws.dimension;
    quality.mass.estimate +=
        kNormalEntropy + std::log(metric.scales[i]) + std::log(positions[i] / gradients[i]) / 4;
    gap_by_variance += std::log(positions[i] * gradients[i] / ((count - 1) * (count - 1))) / 4;
    gap_by_correlation -= std::log1p(-unexplained) / 4;
  }
  // The two are alike, since the covariance is -1. The first is noisy near a Gaussian, and the second cannot
  // tell a small correlation from chance.
  quality.mass.error += std::max(gap_by_variance, gap_by_correlation);
  // Chance moves both sums alike, so for a Gaussian their ratio is exact.
  Vector curvatures = gradients.cwiseQuotient(products.cwiseAbs());
  const auto middle = curvatures.begin() + curvatures.size() / 2;
  std::nth_element(curvatures.begin(), middle, curvatures.end());
  quality.frequency = std::sqrt(*middle);
  return quality;
}

Metric metric_of_covariance(Doubles covariance, std::size_t dimension) {
  const Matrix matrix = Eigen::Map<const Matrix>(covariance.data(), dimension, dimension);
  const Vector scales = matrix.diagonal().cwiseSqrt();
  const Vector inverses = scales.cwiseInverse();
  const Eigensolver correlation(scale_rows(inverses, transposed(scale_rows(inverses, matrix))));
  if (correlation.info() != Eigen::Success || !(correlation.eigenvalues()[0] > 0)) {
    throw std::invalid_argument("the inverse mass matrix is not positive definite");
  }
  const Vector stretches = correlation.eigenvalues().cwiseSqrt();
  const auto values = [](const auto& dense) {
    return std::vector(dense.data(), dense.data() + dense.size());
  };
  return {values(scales), values(correlation.eigenvectors()), values(stretches)};
}

}  // namespace stanc
