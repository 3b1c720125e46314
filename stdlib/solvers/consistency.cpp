#include "solvers/consistency.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <Eigen/LU>

namespace stanc::solvers {
namespace {

using Matrix = Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Columns = Eigen::Map<RowMajor, Eigen::Unaligned, Eigen::OuterStride<>>;

Columns first_columns(const SensitivitySystem& system, MutableDoubles z, std::size_t count) {
  return {z.data(), static_cast<Eigen::Index>(system.states()), static_cast<Eigen::Index>(count),
          Eigen::OuterStride<>(static_cast<Eigen::Index>(system.width()))};
}

/// The equations, linearised at one point.
class Linearisation {
 public:
  Linearisation(SensitivitySystem& system, double t, const double* y, const double* rates,
                Algebraic algebraic) {
    const auto n = static_cast<Eigen::Index>(system.states());
    Matrix by_rate(n, n);
    by_state.resize(n, n);
    system.jacobian(t, y, rates, 1, 0, by_state.data());
    system.jacobian(t, y, rates, 0, 1, by_rate.data());
    null_space_ = algebraic == Algebraic::Move ? Matrix(lu_.compute(by_rate).kernel()) : Matrix::Zero(n, 1);
    Matrix both(n, n + null_space_.cols());
    both << by_rate, by_state * null_space_;
    lu_.compute(both);
  }

  /// Takes from `state` and `rates` what accounts for `residuals`, and returns its size.
  double correct(const Matrix& residuals, Columns state, Columns rates) const {
    const Matrix correction = lu_.solve(residuals);
    rates -= correction.topRows(residuals.rows());
    state -= null_space_ * correction.bottomRows(null_space_.cols());
    return correction.norm();
  }

  Matrix by_state;

 private:
  Matrix null_space_;
  Eigen::FullPivLU<Matrix> lu_;
};

}  // namespace

void make_sensitivities_consistent(SensitivitySystem& system, double t, MutableDoubles state,
                                   MutableDoubles rates) {
  if (system.columns() == 1) return;
  const auto all = [&](MutableDoubles z) { return first_columns(system, z, system.columns()); };
  std::vector<double> residuals(system.size());
  system.evaluate(t, state.data(), rates.data(), residuals.data());
  all(residuals).col(0).setZero();
  Linearisation(system, t, state.data(), rates.data(), Algebraic::Move)
      .correct(all(residuals), all(state), all(rates));
}

void make_state_consistent(SensitivitySystem& system, double t, double direction, Algebraic algebraic,
                           MutableDoubles y, MutableDoubles rates) {
  constexpr int kMostSteps = 50;
  constexpr double kConverged = 1e-10;
  constexpr double kRelativeTimeStep = 1e-8;
  const auto n = static_cast<Eigen::Index>(system.states());
  const auto residual = [&](double time) -> Matrix {
    return Eigen::Map<const Matrix>(system.values(time, y.data(), rates.data()).data(), n, 1);
  };
  const Columns y_view = first_columns(system, y, 1), rates_view = first_columns(system, rates, 1);
  for (int step = 0; step < kMostSteps; ++step) {
    const Linearisation linear(system, t, y.data(), rates.data(), algebraic);
    if (!(linear.correct(residual(t), y_view, rates_view) > kConverged * (y_view.norm() + rates_view.norm())))
      break;
  }
  // The derivative in time obeys the equation of a sensitivity: f_y y' + f_y' y'' + f_t = 0.
  const double nearby = t + direction * kRelativeTimeStep * std::max(std::abs(t), 1.0);
  const Linearisation linear(system, t, y.data(), rates.data(), Algebraic::Move);
  std::vector<double> second(system.size());
  linear.correct(linear.by_state * Matrix(rates_view) + (residual(nearby) - residual(t)) / (nearby - t),
                 rates_view, first_columns(system, second, 1));
}

}  // namespace stanc::solvers
