#include "multivariate/kalman_filter.hpp"
#include "stdlib/matrices.hpp"

namespace stanc {
namespace {

struct Model {
  Model(int states, int series, int times, int seed = 0)
      : evolution(0.9 / std::sqrt(states) * random_matrix(states, states, seed)),
        design(random_matrix(series, states, seed + 1)),
        observation_noise(positive_definite(random_matrix(series, 2, seed + 2))),
        state_noise(times_own_transpose(random_matrix(states, 2, seed + 3))),
        initial_mean(random_matrix(states, 1, seed + 4)),
        initial_covariance(positive_definite(random_matrix(states, 2, seed + 5))),
        observations(random_matrix(times, series, seed + 6)) {}

  Value log_density() const {
    return built_in("gaussian_dlm_obs_lpdf", {transposed(observations).as(), transposed(design).as(),
                                              evolution.as(), observation_noise.as(), state_noise.as(),
                                              initial_mean.as(Kind::Vector), initial_covariance.as()});
  }

  /// The textbook's filter, which takes every step.
  Real by_steps() const {
    RealMatrix mean = initial_mean, covariance = initial_covariance;
    return sum_over(observations.rows(), [&](int t) {
      mean = evolution * mean;
      covariance = mirrored(evolution * covariance * transposed(evolution) + state_noise);
      const RealMatrix forecast = mirrored(design * covariance * transposed(design) + observation_noise);
      const RealMatrix y(design.rows(), 1, observations.row(t)), expected = design * mean;
      const RealMatrix gain = transposed(solve_general(forecast, design * covariance));
      mean = mean + gain * (y - expected);
      covariance = covariance - gain * design * covariance;
      return built_in("multi_normal_lpdf", {y.as(Kind::Vector), expected.as(Kind::Vector), forecast.as()})
          .scalar();
    });
  }

  /// Each part moves with one element of x. Unless `moves_maps`, G and Z stay constants.
  Model moved(Reals x, bool moves_maps) const {
    Model model = *this;
    const auto move = [&](RealMatrix& part, int k) {
      part = part + x[k] * random_matrix(part.rows(), part.cols(), 20 + k);
    };
    const auto widen = [&](RealMatrix& part, int k) {
      part = part + x[k] * positive_definite(random_matrix(part.rows(), 2, 20 + k));
    };
    if (moves_maps) {
      move(model.evolution, 0);
      move(model.design, 1);
    }
    widen(model.observation_noise, 2);
    widen(model.state_noise, 3);
    move(model.initial_mean, 4);
    widen(model.initial_covariance, 5);
    move(model.observations, 6);
    return model;
  }

  int unsettled_steps() const {
    std::vector<Real> inputs;
    for (const RealMatrix& part :
         {evolution, design, observation_noise, state_noise, initial_mean, initial_covariance, observations})
      inputs = concatenated(inputs, part.reals());
    KalmanFilter filter(evolution, design, observations.rows());
    filter.log_likelihood({as_doubles(inputs).data(), design.cols(), design.rows()});
    return filter.unsettled_steps();
  }

  RealMatrix evolution, design, observation_noise, state_noise, initial_mean, initial_covariance,
      observations;
};

constexpr int kParts = 7;

/// The value, and then the gradient at zero.
std::vector<Real> value_and_slopes(const std::function<Real(Reals)>& function) {
  const Recording recording = record(kParts, [&](Reals x) { return std::vector{function(x)}; });
  const Numbers origin(kParts);
  PlainEvaluator evaluator(*recording.graph, origin);
  evaluator.catch_up();
  EXPECT_TRUE(evaluator.passes_checks());
  Numbers result(1 + kParts, evaluator.value(recording.outputs[0]));
  evaluator.reverse(recording.outputs, std::vector{-2.0}, MutableDoubles(result).subspan(1));
  return {result.begin(), result.end()};
}

void expect_as_by_steps(const Model& model, double tolerance = 1e-10) {
  for (const bool moves_maps : {false, true}) {
    expect_close(value_and_slopes([&](Reals x) { return model.moved(x, moves_maps).log_density().scalar(); }),
                 value_and_slopes([&](Reals x) { return model.moved(x, moves_maps).by_steps(); }), tolerance);
  }
}

TEST(DynamicLinearModel, MatchesTheFilterBeforeAndAfterItSettles) {
  for (const auto& [states, series] : {std::pair{1, 1}, {1, 3}, {2, 1}, {3, 2}, {5, 5}, {9, 2}, {3, 10}}) {
    const int settles = Model(states, series, 150).unsettled_steps();
    ASSERT_LT(settles, 70);
    for (const int times : {1, 2, settles, settles + 1, settles + 2, 2 * settles, 150}) {
      SCOPED_TRACE(testing::Message() << states << " states, " << series << " x " << times);
      expect_as_by_steps(Model(states, series, times));
    }
  }
}

TEST(DynamicLinearModel, SkipsTheZerosOfASeasonalModel) {
  Model model(13, 1, 40);
  model.evolution = tabulate(13, 13, [](int i, int j) { return i == 0 ? -1.0 : i == j + 1 ? 1.0 : 0.0; });
  expect_as_by_steps(model);
}

// The covariances stand still from the start, but their derivatives do not.
TEST(DynamicLinearModel, DifferentiatesAStateThatIsKnown) {
  Model model(3, 2, 60);
  model.state_noise = model.initial_covariance = RealMatrix(3, 3);
  for (const RealMatrix& evolution : {model.evolution, identity(3), 1.05 * identity(3)}) {
    model.evolution = evolution;
    EXPECT_EQ(model.unsettled_steps(), 1);
    expect_as_by_steps(model);
  }
}

TEST(DynamicLinearModel, WaitsForAStateOfAnotherScale) {
  for (const double scale : {1e-150, 1e-20, 1e20}) {
    // The first state soon settles. The second is a constant, and so its variance never does.
    Model model(2, 2, 120);
    const auto diagonal = [](double a, double b) { return RealMatrix(matrix_of(2, 2, {a, 0, 0, b})); };
    model.evolution = diagonal(0.1, 1);
    model.design = diagonal(1, 1 / scale);
    model.observation_noise = identity(2);
    model.state_noise = diagonal(1, 0);
    model.initial_mean = RealMatrix(2, 1);
    model.initial_covariance = diagonal(1, scale * scale);
    EXPECT_EQ(model.unsettled_steps(), 120);
    EXPECT_NEAR(model.log_density().scalar().constant(), model.by_steps().constant(), 1e-9);
  }
}

TEST(DynamicLinearModel, SettlesSlowlyFromAVagueStart) {
  Model model(2, 1, 3000);
  model.evolution = RealMatrix(matrix_of(2, 2, {1, 1, 0, 1}));
  model.state_noise = 1e-6 * identity(2);
  model.initial_covariance = 1e6 * identity(2);
  EXPECT_GT(model.unsettled_steps(), 300);
  EXPECT_LT(model.unsettled_steps(), 2000);
  expect_as_by_steps(model, 1e-7);
}

TEST(DynamicLinearModel, HasHigherDerivatives) {
  const Model model(3, 2, 6);
  expect_derivatives([&](const RealMatrix& x) { return model.moved(x.reals(), true).log_density(); },
                     RealMatrix(Value(Kind::Vector, {kParts}, 0.1)));
}

TEST(DynamicLinearModel, RejectsACertainForecast) {
  Model model(2, 2, 5);
  model.observation_noise = RealMatrix(2, 2);
  model.design.set(1, 0, 0.0);
  model.design.set(1, 1, 0.0);
  expect_complaint("forecast's covariance is not positive definite", [&] { model.log_density(); });
}

}  // namespace
}  // namespace stanc
