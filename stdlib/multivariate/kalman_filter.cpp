#include "multivariate/kalman_filter.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <span>

#include "algebra/dense_kernels.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using enum Transpose;

/// Below this, skipping zeros saves less than it costs.
constexpr int kFewestSparseStates = 10;

void set_product(double* result, const double* left, const double* right, int rows, int inner, int cols,
                 Transpose which = Neither) {
  std::fill_n(result, rows * cols, 0.0);
  add_product(result, 1, left, right, rows, inner, cols, which);
}

/// Rounding leaves an antisymmetric part, which the recursions need not damp.
void symmetrise(double* a, int size) {
  for (int i = 1; i < size; ++i) {
    for (int j = 0; j < i; ++j) a[j * size + i] = a[i * size + j];
  }
}

/// Whether they differ by no more than the rounding of a sum of products, whose terms the diagonal bounds.
bool agree(const double* a, const double* b, int size) {
  constexpr double kTolerance = 4 * DBL_EPSILON;
  for (int i = 0; i < size; ++i) {
    for (int j = i; j >= 0; --j) {
      const double gap = std::abs(a[i * size + j] - b[i * size + j]) / kTolerance;
      if (gap != 0 && !(gap / a[i * size + i] * (gap / a[j * size + j]) <= 1 && a[i * size + i] > 0 &&
                        a[j * size + j] > 0))
        return false;
    }
  }
  return true;
}

void add_matrix(double* result, double factor, const std::vector<double>& x) {
  add_multiple(result, factor, x.data(), static_cast<int>(x.size()));
}

}  // namespace

KalmanFilter::KalmanFilter(const RealMatrix& evolution, const RealMatrix& design, int times)
    : states_(design.cols()),
      series_(design.rows()),
      times_(times),
      evolution_varies_(!evolution.is_constant()),
      design_varies_(!design.is_constant()),
      keeps_covariances_(evolution_varies_ || design_varies_) {
  if (states_ >= kFewestSparseStates && is_sparse_data(evolution)) {
    sparse_evolution_ = std::make_shared<SparseRows>(evolution);
    sparse_transpose_ = std::make_shared<SparseRows>(transposed(evolution));
  }
  for (Matrix* a : {&predicted_, &previous_, &curvature_, &filtered_curvature_, &evolution_transpose_,
                    &square_, &turned_})
    a->resize(evolution.reals().size());
  for (Matrix* a : {&gain_curvature_, &design_transpose_, &wide_, &other_wide_})
    a->resize(design.reals().size());
  for (Matrix* a : {&forecast_curvature_, &small_}) a->resize(Shape{series_, series_}.count());
}

/// result += G C G', or G' C G
void KalmanFilter::add_congruence(const double* evolution, bool transposed, const double* covariance,
                                  double* result) {
  const int n = states_;
  if (sparse_evolution_ != nullptr) {
    const SparseRows& rows = transposed ? *sparse_transpose_ : *sparse_evolution_;
    rows.multiply(covariance, n, n, square_.data());
    transpose(square_.data(), n, n, n, turned_.data(), n);
    rows.multiply(turned_.data(), n, n, square_.data());
    return add_matrix(result, 1, square_);
  }
  const double* turned = evolution_transpose_.data();
  if (transposed) std::swap(evolution, turned);
  set_product(square_.data(), evolution, covariance, n, n, n);
  add_product(result, 1, square_.data(), turned, n, n, n);
}

double KalmanFilter::log_likelihood(const StateSpace<const double>& model) {
  transpose(model.evolution, states_, states_, states_, evolution_transpose_.data(), states_);
  transpose(model.design, states_, series_, states_, design_transpose_.data(), series_);
  const double log_determinants = filter_covariances(model);
  if (std::isnan(log_determinants)) return kNaN;
  return -0.5 * (log_determinants + filter_means(model)) - kLogSqrtTwoPi * series_ * times_;
}

/// Returns the sum of the log determinants of S.
double KalmanFilter::filter_covariances(const StateSpace<const double>& model) {
  const int n = states_;
  filtered_.resize(1, n * n);
  std::copy_n(model.initial_covariance, n * n, filtered_[0]);
  double total = 0, log_determinant = 0;
  for (unsettled_steps_ = 0; unsettled_steps_ < times_ && !std::isnan(total);) {
    const int step = unsettled_steps_;
    std::swap(predicted_, previous_);
    std::copy_n(model.state_noise, n * n, predicted_.data());
    add_congruence(model.evolution, false, filtered(step), predicted_.data());
    symmetrise(predicted_.data(), n);
    if (step > 0 && agree(predicted_.data(), previous_.data(), n)) break;
    ++unsettled_steps_;
    total += log_determinant = condition(model, step);
  }
  return total + (times_ - unsettled_steps_) * log_determinant;
}

/// From the predicted covariance to the filtered one. Returns the log determinant of S.
double KalmanFilter::condition(const StateSpace<const double>& model, int step) {
  const int n = states_, p = series_;
  whiteners_.resize(step + 1, p * p);
  gains_.resize(step + 1, p * n);
  if (keeps_covariances_) filtered_.resize(step + 2, n * n);
  double* const whitener = whiteners_[step];
  double* const cross = wide_.data();
  set_product(cross, model.design, predicted_.data(), p, n, n);
  std::copy_n(model.observation_noise, p * p, small_.data());
  add_product(small_.data(), 1, cross, design_transpose_.data(), p, n, p);
  const double log_determinant = invert_factor(whitener);
  double* const whitened = other_wide_.data();
  set_product(whitened, whitener, cross, p, p, n);
  set_product(gains_[step], whitener, whitened, p, p, n, Left);
  double* const covariance = filtered(step + 1);
  std::ranges::copy(predicted_, covariance);
  add_product(covariance, -1, whitened, whitened, n, p, n, Left);
  return log_determinant;
}

/// From S, which it overwrites, to L^-1. Returns the log determinant, or NaN unless S is positive definite.
double KalmanFilter::invert_factor(double* whitener) {
  const int p = series_;
  double* const forecast = small_.data();
  std::fill_n(whitener, p * p, 0.0);
  double log_determinant = 0;
  for (int k = 0; k < p; ++k) {
    const double pivot = forecast[k * p + k];
    if (!(pivot > 0)) return kNaN;
    log_determinant += std::log(pivot);
    whitener[k * p + k] = 1;
    for (int i = k + 1; i < p; ++i) {
      const double ratio = forecast[k * p + i] / pivot;
      add_multiple(whitener + i * p, -ratio, whitener + k * p, k + 1);
      add_multiple(forecast + i * p + i, -ratio, forecast + k * p + i, p - i);
    }
    const double scale = 1 / std::sqrt(pivot);
    for (int j = 0; j <= k; ++j) whitener[k * p + j] *= scale;
  }
  return log_determinant;
}

/// Calls visit(time, count) for each run of steps that share their covariances.
void KalmanFilter::for_each_stretch(const auto& visit) const {
  for (int t = 0; t < unsettled_steps_; ++t) visit(t, t + 1 < unsettled_steps_ ? 1 : times_ - t);
}

/// Returns the sum of the squared whitened errors.
double KalmanFilter::filter_means(const StateSpace<const double>& model) {
  const int n = states_, p = series_;
  means_.assign_zeros(times_ + 1, n);
  errors_.resize(times_, p);
  std::copy_n(model.initial_mean, n, means_[0]);
  std::copy_n(model.observations, errors_[times_] - errors_[0], errors_[0]);
  for (int t = 0; t < times_; ++t) {
    add_product(means_[t + 1], 1, means_[t], evolution_transpose_.data(), 1, n, n);
    add_product(errors_[t], -1, means_[t + 1], design_transpose_.data(), 1, n, p);
    add_product(means_[t + 1], 1, errors_[t], gains_[settled(t)], 1, p, n);
  }
  whitened_errors_.assign_zeros(times_, p);
  for_each_stretch([&](int t, int count) {
    add_product(whitened_errors_[t], 1, errors_[t], whiteners_[t], count, p, p, Right);
  });
  double total = 0;
  for (const double z : std::span(whitened_errors_[0], whitened_errors_[times_])) total += z * z;
  return total;
}

// Let r be the derivative in a predicted mean, and -N the second derivative. That in its covariance is then
// (r r' - N) / 2. The same holds for s and M at a filtered mean, and u and D at a forecast. The two halves
// run apart, since N, M and D do not depend on y either.
void KalmanFilter::gradient(const StateSpace<const double>& model, const StateSpace<double>& result) {
  smooth_means(model, result);
  smooth_covariances(model, result);
}

void KalmanFilter::smooth_means(const StateSpace<const double>& model, const StateSpace<double>& result) {
  const int n = states_, p = series_;
  Series &r = predicted_slopes_, &s = filtered_slopes_, &u = forecast_slopes_;
  r.assign_zeros(times_, n);
  s.assign_zeros(times_ + 1, n);
  u.assign_zeros(times_, p);
  for_each_stretch(
      [&](int t, int count) { add_product(u[t], 1, whitened_errors_[t], whiteners_[t], count, p, p); });
  for (int t = times_ - 1; t >= 0; --t) {
    add_product(u[t], -1, gains_[settled(t)], s[t + 1], p, n, 1);
    std::copy_n(s[t + 1], n, r[t]);
    add_product(r[t], 1, u[t], model.design, 1, p, n);
    add_product(s[t], 1, r[t], model.evolution, 1, n, n);
  }
  std::transform(u[0], u[times_], result.observations, std::negate());
  std::copy_n(s[0], n, result.initial_mean);
  add_product(result.initial_covariance, 0.5, s[0], s[0], n, 1, n);
  add_product(result.state_noise, 0.5, r[0], r[0], n, times_, n, Left);
  add_product(result.observation_noise, 0.5, u[0], u[0], p, times_, p, Left);
  if (!keeps_covariances_) return;

  // The smoothed means are m + C s.
  smoothed_ = means_;
  add_product(smoothed_[0], 1, s[0], filtered(0), 1, n, n);
  for_each_stretch(
      [&](int t, int count) { add_product(smoothed_[t + 1], 1, s[t + 1], filtered(t + 1), count, n, n); });
  if (evolution_varies_) add_product(result.evolution, 1, r[0], smoothed_[0], n, times_, n, Left);
  if (design_varies_) add_product(result.design, 1, u[0], smoothed_[1], p, times_, n, Left);
}

void KalmanFilter::smooth_covariances(const StateSpace<const double>& model,
                                      const StateSpace<double>& result) {
  const int n = states_;
  std::ranges::fill(filtered_curvature_, 0.0);
  for (int t = times_ - 1; t >= 0; --t) {
    std::swap(curvature_, previous_);
    smooth_step(model, t);
    // From the first settled step on, this recursion has constant coefficients, and so it settles too.
    const bool repeats =
        t > unsettled_steps_ && t + 1 < times_ && agree(curvature_.data(), previous_.data(), n);
    add_step(result, model.evolution, t, repeats ? t + 1 - unsettled_steps_ : 1);
    if (repeats) t = unsettled_steps_;
    std::ranges::fill(filtered_curvature_, 0.0);
    add_congruence(model.evolution, true, curvature_.data(), filtered_curvature_.data());
    symmetrise(filtered_curvature_.data(), n);
  }
  add_matrix(result.initial_covariance, -0.5, filtered_curvature_);
}

/// From M to J M, D = S^-1 + J M J' and N = Z' S^-1 Z + (I - Z' J) M (I - J' Z), where J is the gain.
void KalmanFilter::smooth_step(const StateSpace<const double>& model, int time) {
  const int n = states_, p = series_;
  const double* const gain = gains_[settled(time)];
  const double* const whitener = whiteners_[settled(time)];
  set_product(gain_curvature_.data(), gain, filtered_curvature_.data(), p, n, n);
  set_product(forecast_curvature_.data(), whitener, whitener, p, p, p, Left);
  set_product(wide_.data(), forecast_curvature_.data(), model.design, p, p, n);
  add_product(forecast_curvature_.data(), 1, gain_curvature_.data(), gain, p, n, p, Right);
  curvature_ = filtered_curvature_;
  add_product(curvature_.data(), -1, gain_curvature_.data(), model.design, n, p, n, Left);
  add_product(wide_.data(), -1, gain, curvature_.data(), p, n, n);
  add_product(curvature_.data(), 1, model.design, wide_.data(), n, p, n, Left);
}

/// Adds what smooth_step() found, for `count` steps that are alike.
void KalmanFilter::add_step(const StateSpace<double>& result, const double* evolution, int time,
                            double count) {
  const int n = states_, p = series_;
  add_matrix(result.state_noise, -0.5 * count, curvature_);
  add_matrix(result.observation_noise, -0.5 * count, forecast_curvature_);
  if (evolution_varies_) {
    set_product(square_.data(), evolution, filtered(time), n, n, n);
    add_product(result.evolution, -count, curvature_.data(), square_.data(), n, n, n);
  }
  if (design_varies_) {
    std::copy_n(gains_[settled(time)], p * n, wide_.data());
    add_product(wide_.data(), -1, gain_curvature_.data(), filtered(time + 1), p, n, n);
    add_matrix(result.design, -count, wide_);
  }
}

}  // namespace stanc
