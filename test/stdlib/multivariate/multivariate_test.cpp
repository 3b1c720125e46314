#include <numbers>

#include "math/special.hpp"
#include "stdlib/matrices.hpp"

namespace stanc {
namespace {

Value single(double x) { return matrix_of(1, 1, {x}); }
Value factor_of(const Value& a) { return built_in("cholesky_decompose", {a}); }
Value covariance() { return matrix_of(3, 3, {2, 0.5, -0.3, 0.5, 1, 0.2, -0.3, 0.2, 1.5}); }

/// The mean of the statistic is within five standard errors of `expected`.
void expect_mean(const std::function<Value()>& statistic, Reals expected) {
  constexpr int kDraws = 4000;
  Rng rng(1);
  const ImmediateScope scope({&rng});
  std::vector<double> sums(expected.size());
  std::vector<double> squares(expected.size());
  for (int n = 0; n < kDraws; ++n) {
    const Value x = statistic();
    for (std::size_t k = 0; k < expected.size(); ++k) {
      const double error = (x.reals()[k] - expected[k]).constant();
      sums[k] += error;
      squares[k] += error * error;
    }
  }
  for (std::size_t k = 0; k < expected.size(); ++k)
    EXPECT_LE(std::abs(sums[k]), 5 * std::sqrt(squares[k])) << k;
}

TEST(Multivariate, OneDimensionGivesTheUnivariateDensities) {
  const Value y = Value::vector({0.7});
  const Value mu = Value::vector({-0.2});
  EXPECT_NEAR(number("multi_normal_lpdf", {y, mu, single(4)}), number("normal_lpdf", {y, mu, real(2)}),
              1e-12);
  EXPECT_NEAR(number("multi_student_t_lpdf", {y, real(3), mu, single(4)}),
              number("student_t_lpdf", {y, real(3), mu, real(2)}), 1e-12);
  EXPECT_NEAR(number("wishart_lpdf", {single(0.7), real(3), single(4)}),
              number("gamma_lpdf", {y, real(1.5), real(0.125)}), 1e-12);
  EXPECT_NEAR(number("inv_wishart_lpdf", {single(0.7), real(3), single(4)}),
              number("inv_gamma_lpdf", {y, real(1.5), real(2)}), 1e-12);
  EXPECT_NEAR(number("lkj_corr_lpdf", {matrix_of(2, 2, {1, 0.4, 0.4, 1}), real(3)}),
              number("beta_lpdf", {y, real(3), real(3)}) - std::numbers::ln2, 1e-12);
  const Value split = Value::vector({0.7, 0.3});
  const Value alpha = Value::vector({2, 3});
  const Value four = Value::integer(4);
  const Value five = Value::integer(5);
  EXPECT_NEAR(number("dirichlet_lpdf", {split, alpha}), number("beta_lpdf", {y, real(2), real(3)}), 1e-12);
  EXPECT_NEAR(number("multinomial_lpmf", {ints({4, 1}), split}), number("binomial_lpmf", {four, five, y}),
              1e-12);
  EXPECT_NEAR(number("dirichlet_multinomial_lpmf", {ints({4, 1}), alpha}),
              number("beta_binomial_lpmf", {four, five, real(2), real(3)}), 1e-12);
  EXPECT_EQ(number("multinomial_lpmf", {ints({4, 0}), Value::vector({1, 0})}), 0);
}

TEST(Multivariate, EveryFormOfTheNormalAgrees) {
  const Value rows = random_matrix(9, 3).as();
  const Value y = rows.reshaped(Kind::Vector, {9, 3});
  const Value mu(Kind::Vector, {3});
  double total = 0;
  for (int k = 0; k < y.size(); ++k) total += number("multi_normal_lpdf", {y[k], mu, covariance()});
  EXPECT_NEAR(number("multi_normal_lpdf", {y, mu, covariance()}), total, 1e-11);
  EXPECT_NEAR(number("multi_normal_cholesky_lpdf", {mu, y, factor_of(covariance())}), total, 1e-11);
  EXPECT_NEAR(number("multi_normal_prec_lpdf", {y, mu, built_in("inverse_spd", {covariance()})}), total,
              1e-11);
  EXPECT_NEAR(
      number("multi_gp_lpdf", {rows, (2.0 * RealMatrix(covariance())).as(), Value(Kind::Vector, {9}, 2.0)}),
      total, 1e-11);
  EXPECT_EQ(number("multi_normal_lpdf", {Value(Kind::Vector, {0, 3}), mu, covariance()}), 0);
}

TEST(Multivariate, ALoopFactorsItsCovarianceOnce) {
  const Recording recording = record(36, [](Reals x) {
    const RealMatrix sigma = mirrored({6, 6, x});
    return std::vector{cholesky_factor(sigma, "a")(5, 5), cholesky_factor(sigma, "b")(5, 5)};
  });
  EXPECT_EQ(recording.outputs[0].bits(), recording.outputs[1].bits());
}

TEST(Multivariate, UniformCorrelationsHaveTheElliptopesVolume) {
  EXPECT_NEAR(number("lkj_corr_lpdf", {identity(3).as(), real(1)}),
              -std::log(std::pow(std::numbers::pi, 2) / 2), 1e-12);
}

TEST(Multivariate, DrawsHaveTheRightMoments) {
  const Value sigma = covariance();
  const RealMatrix s(sigma);
  const Value mu = Value::vector({1, 2, 3});
  const auto scatter = [&](const Value& y) {
    return times_own_transpose(RealMatrix(y) - RealMatrix(mu)).as();
  };
  expect_mean([&] { return built_in("multi_normal_rng", {mu, sigma}); }, mu.reals());
  expect_mean(
      [&] {
        return scatter(built_in("multi_normal_cholesky_rng", {mu, factor_of(sigma)}));
      },
      s.reals());
  expect_mean(
      [&] {
        return scatter(built_in("multi_student_t_rng", {real(10), mu, sigma}));
      },
      (1.25 * s).reals());
  expect_mean([&] { return built_in("wishart_rng", {real(2.5), sigma}); }, (2.5 * s).reals());
  expect_mean([&] { return built_in("inv_wishart_rng", {real(9), sigma}); }, (0.2 * s).reals());
  expect_mean(
      [&] {
        return built_in("square", {built_in("lkj_corr_rng", {Value::integer(4), real(1.5)})});
      },
      tabulate(4, 4, [](int i, int j) { return i == j ? 1 : 1.0 / 6; }).reals());
  const Value shares = Value::vector({1.0 / 6, 2.0 / 6, 3.0 / 6});
  const Value six = Value::integer(6);
  expect_mean([&] { return built_in("dirichlet_rng", {(1e-3 * RealMatrix(mu)).as(Kind::Vector)}); },
              shares.reals());
  expect_mean([&] { return built_in("multinomial_rng", {shares, six}); }, mu.reals());
  expect_mean([&] { return built_in("multinomial_logit_rng", {built_in("log", {mu}), six}); }, mu.reals());
  expect_mean([&] { return built_in("dirichlet_multinomial_rng", {mu, six}); }, mu.reals());
  expect_mean(
      [&] {
        return built_in("multinomial_rng", {Value::vector({0, 1, 0, 0}), six});
      },
      std::vector<Real>{0, 6, 0, 0});
}

TEST(HiddenMarkov, AgreesWithEnumeration) {
  const RealMatrix log_likelihoods = random_matrix(2, 3);
  const Value transitions = matrix_of(2, 2, {0.9, 0.1, 0.3, 0.7});
  const Value initial = Value::vector({0.4, 0.6});
  Real total = 0.0;
  RealMatrix mass(2, 3);
  for (int path = 0; path < 8; ++path) {
    const auto state = [&](int t) { return path >> t & 1; };
    Real weight =
        initial.reals()[state(0)] * transitions(state(0), state(1)) * transitions(state(1), state(2));
    for (int t = 0; t < 3; ++t) weight *= exp(log_likelihoods(state(t), t));
    for (int t = 0; t < 3; ++t) mass.set(state(t), t, mass(state(t), t) + weight);
    total += weight;
  }
  const RealMatrix posterior = 1.0 / total * mass;
  const std::vector<Value> arguments{log_likelihoods.as(), transitions, initial};
  EXPECT_NEAR(number("hmm_marginal", arguments), log(total).constant(), 1e-12);
  expect_close(built_in("hmm_hidden_state_prob", arguments).reals(), posterior.reals());
  expect_mean([&] { return built_in("hmm_latent_rng", arguments); },
              tabulate(3, 1, [&](int t, int) { return 1.0 + posterior(1, t); }).reals());
  expect_derivatives(
      [](const RealMatrix& x) {
        return built_in("hmm_marginal",
                        {x.as(), built_in("stochastic_row_constrain", {submatrix(x, 0, 0, 3, 2).as()}),
                         built_in("softmax", {submatrix(x, 0, 2, 3, 1).as(Kind::Vector)})});
      },
      random_matrix(3, 6));
}

TEST(HiddenMarkov, AnyNumberOfStatesFollowsTheForwardAlgorithm) {
  constexpr int kTimes = 7;
  for (const int states : {2, 4, 5, 9}) {
    // Each row of x: the state's log likelihoods, the logits of its moves, and that of starting in it.
    const RealMatrix x = random_matrix(states, kTimes + states + 1);
    const auto moves = [&](const RealMatrix& all, int from) {
      return softmax(all.row(from).subspan(kTimes, states));
    };
    const auto initial = [&](const RealMatrix& all) {
      return softmax(submatrix(all, 0, kTimes + states, states, 1).reals());
    };
    const auto marginal = [&](const RealMatrix& all) {
      return built_in("hmm_marginal",
                      {submatrix(all, 0, 0, states, kTimes).as(),
                       tabulate(states, states, [&](int i, int j) { return moves(all, i)[j]; }).as(),
                       Value::vector(initial(all))});
    };
    std::vector<Real> mass = initial(x);
    for (int t = 0; t < kTimes; ++t) {
      std::vector<Real> next(states);
      for (int i = 0; i < states; ++i) {
        for (int j = 0; j < states; ++j) next[j] += mass[i] * exp(x(i, t)) * moves(x, i)[j];
      }
      mass = next;
    }
    EXPECT_NEAR(marginal(x).scalar().constant(), log(sum(mass)).constant(), 1e-12);
    expect_derivatives(marginal, x);
  }
}

TEST(HiddenMarkov, KeepsAStateThatTheEvidenceHasAllButRuledOut) {
  // No state can be left, so there are two paths, and the one that starts 900 behind ends 10 ahead.
  const RealMatrix log_likelihoods(matrix_of(2, 3, {0, -500, -410, -900, 0, 0}));
  const Value stay = identity(2).as();
  const Value even = Value::vector({0.5, 0.5});
  const double second = inv_logit(10).constant();
  const std::vector<Value> arguments{log_likelihoods.as(), stay, even};
  EXPECT_NEAR(number("hmm_marginal", arguments), -900 - std::log(2 * second), 1e-10);
  expect_close(built_in("hmm_hidden_state_prob", arguments).reals(),
               tabulate(2, 3, [&](int state, int) { return state == 0 ? 1 - second : second; }).reals());
  expect_mean(
      [&] {
        return built_in("hmm_latent_rng", {matrix_of(2, 2, {0, -2000, -900, 0}), stay, even});
      },
      std::vector<Real>{2, 2});
  expect_derivatives(
      [&](const RealMatrix& x) {
        return built_in("hmm_marginal", {x.as(), stay, even});
      },
      log_likelihoods);
}

TEST(HiddenMarkov, IgnoresAStateThatFitsWellButCannotBeReached) {
  const auto marginal = [](const RealMatrix& x) {
    return built_in("hmm_marginal", {x.as(), identity(2).as(), Value::vector({1, 0})});
  };
  for (const double gap : {200.0, 900.0}) {
    const RealMatrix log_likelihoods = tabulate(2, 5, [&](int state, int) { return state * gap - 1; });
    EXPECT_NEAR(marginal(log_likelihoods).scalar().constant(), -5, 1e-10);
    expect_derivatives(marginal, log_likelihoods);
  }
  expect_refused({{"hmm_hidden_state_prob",
                   {matrix_of(2, 1, {-kInfinity, 0}), identity(2).as(), Value::vector({1, 0})},
                   "log likelihood of the observations"}});
}

TEST(DynamicLinearModel, ARandomWalkIsJointlyNormal) {
  const RealMatrix y = random_matrix(1, 4);
  const RealMatrix joint =
      tabulate(4, 4, [](int i, int j) { return 3 + 2 * (std::min(i, j) + 1) + (i == j ? 0.5 : 0); });
  EXPECT_NEAR(
      number("gaussian_dlm_obs_lpdf",
             {y.as(), single(1), single(1), Value::vector({0.5}), single(2), Value::vector({1}), single(3)}),
      number("multi_normal_lpdf", {y.as(Kind::Vector), Value(Kind::Vector, {4}, 1.0), joint.as()}), 1e-12);
}

TEST(Multivariate, InvalidArgumentsAreRefused) {
  const Value unit = identity(2).as();
  const Value indefinite = matrix_of(2, 2, {1, 2, 2, 1});
  const Value half = Value::vector({0.5, 0.5});
  const Value zeros = Value::vector({0, 0});
  const Value unknown = Value::vector({kNaN, 0});
  const Value three = Value::vector({1, 1, 1});
  expect_refused({
      {"multi_normal_lpdf", {half, half, indefinite}, "not positive definite"},
      {"multi_normal_lpdf", {unknown, half, unit}, "variate"},
      {"multi_normal_lpdf", {half, unknown, unit}, "location"},
      {"multi_normal_lpdf", {half, three, unit}, "size"},
      {"multi_normal_lpdf", {Value(Kind::Vector, {3, 2}), Value(Kind::Vector, {2, 2}), unit}, "array"},
      {"multi_normal_rng", {three, unit}, "size"},
      {"multi_normal_cholesky_lpdf", {half, half, indefinite}, "lower triangular"},
      {"multi_student_t_lpdf", {half, real(0), half, unit}, "degrees of freedom"},
      {"multi_gp_lpdf", {unit, unit, zeros}, "weights"},
      {"wishart_lpdf", {unit, real(1), unit}, "degrees of freedom"},
      {"inv_wishart_lpdf", {indefinite, real(3), unit}, "variate"},
      {"wishart_cholesky_lpdf", {unit, real(3), single(1)}, "size"},
      {"lkj_corr_lpdf", {single(2), real(1)}, "correlation"},
      {"lkj_corr_cholesky_lpdf", {unit, real(0)}, "shape"},
      {"lkj_corr_cholesky_lpdf", {indefinite, real(1)}, "lower triangular"},
      {"lkj_cov_lpdf", {unit, zeros, zeros, real(1)}, "scale"},
      {"dirichlet_lpdf", {zeros, half}, "simplex"},
      {"dirichlet_lpdf", {half, zeros}, "prior sample sizes"},
      {"multinomial_lpmf", {ints({-1, 1}), half}, "counts"},
      {"multinomial_lpmf", {ints({1}), half}, "size"},
      {"multinomial_logit_lpmf", {ints({1, 1}), unknown}, "log odds"},
      {"multinomial_rng", {half, Value::integer(-1)}, "trials"},
      {"hmm_marginal", {unit, indefinite, half}, "transition matrix"},
      {"hmm_marginal", {unit, unit, zeros}, "initial distribution"},
      {"gaussian_dlm_obs_lpdf", {unit, unit, unit, unit, indefinite, zeros, unit}, "W is not positive"},
      {"gaussian_dlm_obs_lpdf", {unit, unit, unit, three, unit, zeros, unit}, "size of V"},
  });
}

}  // namespace
}  // namespace stanc
