#include "solvers/consistency.hpp"

#include <algorithm>
#include <cmath>

#include <Eigen/LU>

namespace stanc::solvers {
namespace {

using Matrix = Eigen::MatrixXd;
using MatrixView = Eigen::Map<Matrix>;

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
  double correct(const Matrix& residuals, double* state, double* rates) const {
    const Matrix correction = lu_.solve(residuals);
    MatrixView(rates, residuals.rows(), residuals.cols()) -= correction.topRows(residuals.rows());
    MatrixView(state, residuals.rows(), residuals.cols()) -=
        null_space_ * correction.bottomRows(null_space_.cols());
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
  Matrix residuals(system.states(), system.columns());
  system.evaluate(t, state.data(), rates.data(), residuals.data());
  residuals.col(0).setZero();
  Linearisation(system, t, state.data(), rates.data(), Algebraic::Move)
      .correct(residuals, state.data(), rates.data());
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
  const MatrixView y_view(y.data(), n, 1), rates_view(rates.data(), n, 1);
  for (int step = 0; step < kMostSteps; ++step) {
    const Linearisation linear(system, t, y.data(), rates.data(), algebraic);
    if (!(linear.correct(residual(t), y.data(), rates.data()) >
          kConverged * (y_view.norm() + rates_view.norm())))
      break;
  }
  // The derivative in time obeys the equation of a sensitivity: f_y y' + f_y' y'' + f_t = 0.
  const double nearby = t + direction * kRelativeTimeStep * std::max(std::abs(t), 1.0);
  const Linearisation linear(system, t, y.data(), rates.data(), Algebraic::Move);
  Matrix second = Matrix::Zero(n, 1);
  linear.correct(linear.by_state * Matrix(rates_view) + (residual(nearby) - residual(t)) / (nearby - t),
                 rates.data(), second.data());
}

}  // namespace stanc::solvers
