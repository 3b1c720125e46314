// The likelihood of y[t] ~ N(Z x[t], V), x[t] ~ N(G x[t - 1], W) and x[0] ~ N(m0, C0) on doubles. A Kalman
// filter gives its value, and a smoother its gradient.
//
// The covariances do not depend on y, and usually settle. Once a step changes none by more than a few
// roundings, later steps reuse them. That is the exact filter for a W that differs by those roundings, which
// is also all that repeating the step would promise.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

#include "algebra/sparse_rows.hpp"

namespace stanc {

/// The arrays of a model, or their derivatives. All are row-major, and the covariances are whole and
/// symmetric.
template <class Scalar>
struct StateSpace {
  /// They lie one after another, from `first` on.
  StateSpace(Scalar* first, std::ptrdiff_t states, std::ptrdiff_t series)
      : evolution(first),
        design(evolution + states * states),
        observation_noise(design + series * states),
        state_noise(observation_noise + series * series),
        initial_mean(state_noise + states * states),
        initial_covariance(initial_mean + states),
        observations(initial_covariance + states * states) {}

  Scalar* evolution;
  Scalar* design;
  Scalar* observation_noise;
  Scalar* state_noise;
  Scalar* initial_mean;
  Scalar* initial_covariance;
  /// A row for each time.
  Scalar* observations;
};

class KalmanFilter {
 public:
  /// Only the sizes of the two matrices, and their constants, are read.
  KalmanFilter(const RealMatrix& evolution, const RealMatrix& design, int times);

  /// NaN if a forecast's covariance is not positive definite.
  double log_likelihood(const StateSpace<const double>& model);
  /// At the last model. `result` arrives as zeros, and a constant G or Z gets no derivative.
  void gradient(const StateSpace<const double>& model, const StateSpace<double>& result);

  /// For how many steps the last model needed covariances of their own.
  int unsettled_steps() const { return unsettled_steps_; }

 private:
  /// One array of a fixed length for each step.
  class Series {
   public:
    void resize(int steps, int length) {
      length_ = length;
      if (data_.size() < steps * length_) data_.resize(steps * length_);
    }
    void assign_zeros(int steps, int length) {
      length_ = length;
      data_.assign(steps * length_, 0.0);
    }
    double* operator[](int step) { return data_.data() + step * length_; }

   private:
    std::size_t length_ = 0;
    std::vector<double> data_;
  };
  using Matrix = std::vector<double>;

  double filter_covariances(const StateSpace<const double>& model);
  double condition(const StateSpace<const double>& model, int step);
  double invert_factor(double* whitener);
  void for_each_stretch(const auto& visit) const;
  double filter_means(const StateSpace<const double>& model);
  void smooth_means(const StateSpace<const double>& model, const StateSpace<double>& result);
  void smooth_covariances(const StateSpace<const double>& model, const StateSpace<double>& result);
  void smooth_step(const StateSpace<const double>& model, int time);
  void add_step(const StateSpace<double>& result, const double* evolution, int time, double count);
  void add_congruence(const double* evolution, bool transposed, const double* covariance, double* result);

  int settled(int time) const { return std::min(time, unsettled_steps_ - 1); }
  /// The covariance of x[time] given y up to that time, counting from 1.
  double* filtered(int time) { return filtered_[keeps_covariances_ ? std::min(time, unsettled_steps_) : 0]; }

  int states_, series_, times_;
  bool evolution_varies_, design_varies_, keeps_covariances_;
  /// G and G', if they are mostly zeros.
  std::shared_ptr<const SparseRows> sparse_evolution_, sparse_transpose_;
  int unsettled_steps_ = 0;

  // With R the predicted covariance of the state and S = Z R Z' + V = L L', these are C, L^-1 and S^-1 Z R.
  Series filtered_, whiteners_, gains_;
  /// The filtered means from x[0] on, the errors of the forecasts, and L^-1 times those.
  Series means_, errors_, whitened_errors_;
  /// The derivatives in the predicted means, in the filtered ones from x[0] on, and in the forecasts.
  Series predicted_slopes_, filtered_slopes_, forecast_slopes_;
  Series smoothed_;
  /// R, and the R or N of the step before.
  Matrix predicted_, previous_;
  /// N, M, D and J M of gradient().
  Matrix curvature_, filtered_curvature_, forecast_curvature_, gain_curvature_;
  Matrix evolution_transpose_, design_transpose_;
  /// Scratch space, shaped as G, Z and V.
  Matrix square_, turned_, wide_, other_wide_, small_;
};

}  // namespace stanc
