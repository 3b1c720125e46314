// Hidden Markov models and Gaussian dynamic linear models.
#include <cmath>

#include <fmt/core.h>

#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "distributions/categorical.hpp"
#include "graph/block.hpp"
#include "graph/checks.hpp"
#include "math/special.hpp"
#include "multivariate/multivariate.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// The scaled forward-backward algorithm, on doubles or on Reals. Its inputs are the transition matrix, the
/// initial distribution, and for each time the states' log likelihoods.
template <class Scalar>
class ForwardBackward {
 public:
  ForwardBackward(int states, int times) : states_(states), times_(times) {}

  /// Returns the log likelihood.
  Scalar filter(std::span<const Scalar> inputs) {
    using std::exp, std::fmax, std::log;
    likelihoods_.resize(states_ * times_);
    filtered_.resize(states_ * times_);
    inverse_totals_.resize(times_);
    Scalar log_likelihood = 0.0;
    for (std::size_t t = 0; t < times_; ++t) {
      Scalar peak = inputs[likelihood_at(t, 0)];
      for (std::size_t j = 1; j < states_; ++j) peak = fmax(peak, inputs[likelihood_at(t, j)]);
      Scalar total = 0.0;
      for (std::size_t j = 0; j < states_; ++j) {
        Scalar predicted = t == 0 ? inputs[initial_at(j)] : Scalar(0.0);
        for (std::size_t i = 0; t > 0 && i < states_; ++i)
          predicted += filtered(t - 1, i) * inputs[i * states_ + j];
        likelihoods_[t * states_ + j] = exp(inputs[likelihood_at(t, j)] - peak);
        total += filtered(t, j) = predicted * likelihoods_[t * states_ + j];
      }
      inverse_totals_[t] = 1.0 / total;
      for (std::size_t j = 0; j < states_; ++j) filtered(t, j) *= inverse_totals_[t];
      log_likelihood += peak + log(total);
    }
    return log_likelihood;
  }

  /// After filter(), adds `weight` times the log likelihood's gradient to `result`.
  void add_gradient(std::span<const Scalar> inputs, Scalar weight, std::span<Scalar> result) {
    future_.assign(states_, weight);
    evidence_.resize(states_);
    for (std::size_t t = times_; t-- > 0;) {
      for (std::size_t j = 0; j < states_; ++j) {
        result[likelihood_at(t, j)] += filtered(t, j) * future_[j];
        evidence_[j] = likelihoods_[t * states_ + j] * inverse_totals_[t] * future_[j];
        if (t == 0) result[initial_at(j)] += evidence_[j];
      }
      for (std::size_t i = 0; t > 0 && i < states_; ++i) {
        future_[i] = 0.0;
        for (std::size_t j = 0; j < states_; ++j) {
          future_[i] += inputs[i * states_ + j] * evidence_[j];
          result[i * states_ + j] += filtered(t - 1, i) * evidence_[j];
        }
      }
    }
  }

  /// The probability of a state, given the observations up to its time.
  Scalar& filtered(std::size_t time, std::size_t state) { return filtered_[time * states_ + state]; }

 private:
  std::size_t initial_at(std::size_t state) const { return states_ * states_ + state; }
  std::size_t likelihood_at(std::size_t time, std::size_t state) const {
    return initial_at((time + 1) * states_ + state);
  }

  std::size_t states_;
  std::size_t times_;
  /// Relative to the largest at each time.
  std::vector<Scalar> likelihoods_;
  std::vector<Scalar> filtered_;
  std::vector<Scalar> inverse_totals_;
  std::vector<Scalar> future_;
  std::vector<Scalar> evidence_;
};

class MarkovLikelihood final : public CopyableBlock<MarkovLikelihood> {
 public:
  MarkovLikelihood(int states, int times) : states_(states), times_(times), algorithm_(states, times) {}

  std::string name() const override { return fmt::format("hidden Markov model {}x{}", states_, times_); }
  bool mergeable() const override { return true; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    outputs[0] = algorithm_.filter(inputs);
  }
  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    algorithm_.add_gradient(inputs, adjoints[0], result);
  }
  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    ForwardBackward<Real> algorithm(states_, times_);
    algorithm.filter(inputs);
    std::vector<Real> result(inputs.size());
    algorithm.add_gradient(inputs, adjoints[0], result);
    return result;
  }

 private:
  int states_;
  int times_;
  ForwardBackward<double> algorithm_;
};

/// The arguments (log likelihoods, transition matrix, initial distribution), checked.
struct MarkovModel {
  explicit MarkovModel(const Call& call)
      : states(call[0].rows()), times(call[0].cols()), transitions(call[1]) {
    require_square(transitions, "the transition matrix");
    require_size(transitions.rows(), "the size of the transition matrix", states, "the number of states");
    require_size(call[2].size(), "the size of the initial distribution", states, "the number of states");
    require_simplex(call[2].reals(), "the initial distribution");
    for (int i = 0; i < states; ++i)
      require_simplex(transitions.row(i), fmt::format("row {} of the transition matrix", i + 1));
    inputs = concatenated(transitions.reals(), call[2].reals());
    transposed(RealMatrix(call[0])).as().flatten_into(inputs);
  }

  int states;
  int times;
  RealMatrix transitions;
  std::vector<Real> inputs;
};

Value markov_marginal(const Call& call) {
  const MarkovModel model(call);
  return stanc::call(std::make_unique<MarkovLikelihood>(model.states, model.times), model.inputs, 1)[0];
}

/// A state's posterior probability is the derivative of the log likelihood in its own.
Value markov_state_probabilities(const Call& call) {
  const MarkovModel model(call);
  const Real weight = 1.0;
  const std::vector<Real> gradient =
      MarkovLikelihood(model.states, model.times).pullback(model.inputs, {}, {&weight, 1});
  return transposed(RealMatrix(model.times, model.states, Reals(gradient).last(call[0].reals().size()))).as();
}

/// Filters forward, then samples backward.
Value draw_markov_states(const Call& call) {
  const MarkovModel model(call);
  ForwardBackward<Real> algorithm(model.states, model.times);
  algorithm.filter(model.inputs);
  std::vector<Real> path(model.times);
  std::vector<Real> weights(model.states);
  for (int t = model.times - 1; t >= 0; --t) {
    for (int i = 0; i < model.states; ++i) {
      weights[i] = algorithm.filtered(t, i);
      if (t + 1 < model.times) weights[i] *= pick(path[t + 1] - 1.0, model.transitions.row(i));
    }
    check(sum(weights), Domain::Positive, "the probability of the observations");
    path[t] = draw_category(weights).scalar();
  }
  return {Kind::Int, {model.times}, std::move(path)};
}

/// A covariance argument of a dynamic linear model, which may be singular. A vector is a diagonal.
RealMatrix checked_covariance(const Value& value, int size, std::string_view name) {
  const RealMatrix given(value);
  require_size(given.rows(), fmt::format("the size of {}", name), size, "the size that F gives it");
  check(given.reals(), Domain::Finite, name);
  if (value.kind() == Kind::Vector) {
    check(given.reals(), Domain::NonNegative, name);
    return tabulate(size, size, [&](int i, int j) { return i == j ? given[i] : Real(0.0); });
  }
  require_square(given, name);
  const Real slack = kConstraintTolerance * (1.0 + sum_over(size, [&](int i) { return given(i, i); }));
  cholesky_factor(given + slack * identity(size), name);
  return given;
}

/// The Kalman filter for y[t] ~ N(F' x[t], V), x[t] ~ N(G x[t - 1], W) and x[0] ~ N(m0, C0).
Value dynamic_linear_log_density(const Call& call) {
  const RealMatrix y(call[0]);
  const RealMatrix design = transposed(RealMatrix(call[1]));
  const RealMatrix evolution(call[2]);
  const int states = design.cols();
  require_size(design.rows(), "the column size of F", y.rows(), "the variate's row size");
  require_square(evolution, "G");
  require_size(evolution.rows(), "the size of G", states, "the row size of F");
  require_size(call[5].size(), "the size of m0", states, "the row size of F");
  check(y.reals(), Domain::Finite, "the variate");
  check(call[1].reals(), Domain::Finite, "F");
  check(evolution.reals(), Domain::Finite, "G");
  check(call[5].reals(), Domain::Finite, "m0");
  const RealMatrix observation_noise = checked_covariance(call[3], y.rows(), "V");
  const RealMatrix state_noise = checked_covariance(call[4], states, "W");
  RealMatrix mean(call[5]);
  RealMatrix covariance = checked_covariance(call[6], states, "C0");
  return sum_over(y.cols(), [&](int t) {
    mean = evolution * mean;
    covariance = mirrored(evolution * covariance * transposed(evolution) + state_noise);
    const RealMatrix cross = design * covariance;
    const RealMatrix factor = cholesky_factor(mirrored(cross * transposed(design) + observation_noise),
                                              "the forecast's covariance");
    const RealMatrix z = solve_lower(factor, submatrix(y, 0, t, y.rows(), 1) - design * mean);
    const RealMatrix gain = transposed(solve_lower(factor, cross));
    mean = mean + gain * z;
    covariance = mirrored(covariance - times_own_transpose(gain));
    return -0.5 * (sum_of_squares(z.reals()) + log_determinant_from_factor(factor)) -
           y.rows() * kLogSqrtTwoPi;
  });
}

}  // namespace

void add_state_space_models(Registry& registry) {
  registry.add("hmm_marginal", "matrix, matrix, vector => real", markov_marginal);
  registry.add("hmm_hidden_state_prob", "matrix, matrix, vector => matrix", markov_state_probabilities);
  registry.add("hmm_latent_rng", "matrix, matrix, vector => array[] int", draw_markov_states);
  registry.add("gaussian_dlm_obs_lpdf",
               "matrix, matrix, matrix, vector|matrix, matrix, vector, matrix => real",
               dynamic_linear_log_density);
}

}  // namespace stanc
