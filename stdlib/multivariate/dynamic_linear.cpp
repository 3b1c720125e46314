// Gaussian dynamic linear models.
#include <algorithm>
#include <cmath>
#include <unordered_set>

#include <fmt/core.h>

#include "algebra/operations.hpp"
#include "algebra/requirements.hpp"
#include "graph/block.hpp"
#include "graph/checks.hpp"
#include "graph/recording.hpp"
#include "math/special.hpp"
#include "multivariate/kalman_filter.hpp"
#include "multivariate/multivariate.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// A filter of scalars is quicker as a formula, until it is long enough to gain by settling.
constexpr int kMostFormulaSteps = 1000;
constexpr std::string_view kForecast = "the forecast's covariance";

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
  return mirrored(given);
}

struct Sizes {
  int states, series, times;
};

/// The inputs lie as in a StateSpace.
Real filter_formula(Sizes sizes, Reals inputs) {
  const int states = sizes.states, series = sizes.series, times = sizes.times;
  const StateSpace model(inputs.data(), states, series);
  const auto matrix = [](const Real* first, int rows, int cols) {
    return RealMatrix(rows, cols, Reals(first, Shape{rows, cols}.count()));
  };
  const RealMatrix evolution = matrix(model.evolution, states, states);
  const RealMatrix design = matrix(model.design, series, states);
  const RealMatrix observation_noise = matrix(model.observation_noise, series, series);
  const RealMatrix state_noise = matrix(model.state_noise, states, states);
  RealMatrix mean = matrix(model.initial_mean, states, 1);
  RealMatrix covariance = matrix(model.initial_covariance, states, states);
  return sum_over(times, [&](int t) {
    mean = evolution * mean;
    covariance = mirrored(evolution * covariance * transposed(evolution) + state_noise);
    const RealMatrix cross = design * covariance;
    const RealMatrix factor =
        cholesky_factor(mirrored(cross * transposed(design) + observation_noise), kForecast);
    const RealMatrix z = solve_lower(
        factor, matrix(model.observations + std::ptrdiff_t{t} * series, series, 1) - design * mean);
    const RealMatrix gain = transposed(solve_lower(factor, cross));
    mean = mean + gain * z;
    covariance = mirrored(covariance - times_own_transpose(gain));
    return -0.5 * (sum_of_squares(z.reals()) + log_determinant_from_factor(factor)) - series * kLogSqrtTwoPi;
  });
}

class DynamicLinearModel final : public CopyableBlock<DynamicLinearModel> {
 public:
  DynamicLinearModel(Sizes sizes, const RealMatrix& evolution, const RealMatrix& design)
      : sizes_(sizes), filter_(evolution, design, sizes.times) {}

  std::string name() const override {
    return fmt::format("Kalman filter of {} states, {}x{}", sizes_.states, sizes_.series, sizes_.times);
  }
  bool mergeable() const override { return true; }
  double cost() const override {
    return (200 + 0.2 * std::pow(sizes_.states + sizes_.series, 3)) * sizes_.times;
  }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    outputs[0] = filter_.log_likelihood({inputs.data(), sizes_.states, sizes_.series});
  }

  void reverse(Doubles inputs, Doubles outputs, Doubles adjoints, MutableDoubles result) override {
    if (std::isnan(outputs[0])) return void(std::ranges::fill(result, kNaN));
    filter_.gradient({inputs.data(), sizes_.states, sizes_.series},
                     {result.data(), sizes_.states, sizes_.series});
    for (double& slope : result) slope *= adjoints[0];
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    std::vector<Real> result = differentiate(filter_formula(sizes_, inputs), inputs);
    // A node that is given several times takes its whole derivative once.
    std::unordered_set<std::uint64_t> seen;
    for (std::size_t k = 0; k < inputs.size(); ++k)
      result[k] = seen.insert(inputs[k].bits()).second ? adjoints[0] * result[k] : 0.0;
    return result;
  }

 private:
  Sizes sizes_;
  KalmanFilter filter_;
};

/// For y[t] ~ N(F' x[t], V), x[t] ~ N(G x[t - 1], W) and x[0] ~ N(m0, C0).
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
  std::vector<Real> inputs;
  for (const RealMatrix& part : {evolution, design, checked_covariance(call[3], y.rows(), "V"),
                                 checked_covariance(call[4], states, "W"), RealMatrix(call[5]),
                                 checked_covariance(call[6], states, "C0"), transposed(y)})
    inputs.insert(inputs.end(), part.reals().begin(), part.reals().end());
  const Sizes sizes{states, y.rows(), y.cols()};
  const bool is_tiny = states <= 1 && y.rows() <= 1 && y.cols() <= kMostFormulaSteps;
  if (is_tiny || states == 0 || y.reals().empty()) return filter_formula(sizes, inputs);
  const Real result =
      stanc::call(std::make_unique<DynamicLinearModel>(sizes, evolution, design), inputs, 1)[0];
  if (result.is_constant() && std::isnan(result.constant()))
    throw Rejection(fmt::format("{} is not positive definite", kForecast));
  check(result, Domain::NotNan, kForecast);
  return result;
}

}  // namespace

void add_dynamic_linear_models(Registry& registry) {
  registry.add("gaussian_dlm_obs_lpdf",
               "matrix, matrix, matrix, vector|matrix, matrix, vector, matrix => real",
               dynamic_linear_log_density);
}

}  // namespace stanc
