#include "calculus.hpp"
#include "graph/errors.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

TEST(Categorical, MassesAddToOneAndMatchTheDraws) {
  Rng rng(1);
  const ImmediateScope scope({&rng});
  const Value cutpoints = Value::vector({-1, 0.2, 1.5});
  const std::pair<std::string, std::vector<Value>> models[] = {
      {"categorical", {Value::vector({0.2, 0.5, 0.3, 0})}},
      {"categorical_logit", {Value::vector({1000, 1001, 999, 1000.5})}},
      {"ordered_logistic", {real(0.4), cutpoints}},
      {"ordered_probit", {real(0.4), cutpoints}},
  };
  constexpr int kDraws = 4000;
  for (const auto& [name, parameters] : models) {
    std::vector<double> shares(5);
    for (int i = 0; i < kDraws; ++i)
      shares.at(static_cast<int>(number(name + "_rng", parameters))) += 1.0 / kDraws;
    std::vector<Value> arguments = parameters;
    arguments.insert(arguments.begin(), Value());
    const auto mass = [&, lpmf = name + "_lpmf"](int k) {
      arguments[0] = whole(k);
      return std::exp(number(lpmf, arguments));
    };
    for (int k = 1; k <= 4; ++k) EXPECT_NEAR(shares[k], mass(k), 4 * std::sqrt(mass(k) / kDraws)) << name;
    EXPECT_NEAR(mass(1) + mass(2) + mass(3) + mass(4), 1, 1e-12) << name;
    EXPECT_THROW(mass(0), Rejection);
    EXPECT_THROW(mass(5), Rejection);
  }
}

TEST(Categorical, ADrawOfManyIsWhereTheRunningTotalPassesAUniform) {
  for (const int count : {16, 17, 64, 65, 1000}) {
    std::vector<Real> log_odds(count);
    for (int k = 0; k < count; ++k)
      log_odds[k] = k % 3 == 0 || k > 0.8 * count ? -kInfinity : 900 + std::sin(k);
    const Value shares = built_in("softmax", {Value::vector(log_odds)});
    const Numbers totals = numbers("cumulative_sum", {shares});
    Rng rng(1);
    Rng twin = rng;
    const ImmediateScope scope({&rng});
    const auto expected = [&] {
      return 1 + std::ranges::lower_bound(totals, twin.uniform()) - totals.begin();
    };
    for (int draw = 0; draw < 500; ++draw) {
      ASSERT_EQ(number("categorical_rng", {shares}), expected());
      ASSERT_EQ(number("categorical_logit_rng", {Value::vector(log_odds)}), expected());
    }
  }
}

TEST(Categorical, RejectsInvalidParameters) {
  EXPECT_THROW(number("categorical_lpmf", {whole(1), Value::vector({0.5, 0.6})}), Rejection);
  EXPECT_THROW(number("categorical_logit_lpmf", {whole(1), Value::vector({0, kNaN})}), Rejection);
  EXPECT_THROW(number("categorical_logit_rng", {Value::vector({})}), Rejection);
  EXPECT_THROW(number("ordered_probit_lpmf", {whole(1), real(kNaN), Value::vector({0})}), Rejection);
  for (const Value& cutpoints : {Value::vector({1, 1}), Value::vector({0, kInfinity}), Value::vector({})})
    EXPECT_THROW(number("ordered_logistic_lpmf", {whole(1), real(0), cutpoints}), Rejection);
}

TEST(Categorical, OrderedModelsHoldFarFromTheCutpoints) {
  const Value cutpoints = Value::vector({0, 1});
  EXPECT_NEAR(number("ordered_logistic_lpmf", {whole(2), real(-900), cutpoints}),
              std::log1p(-std::exp(-1)) - 900, 1e-10);
  EXPECT_NEAR(number("ordered_probit_lpmf", {whole(2), real(-50), cutpoints}), log_Phi(-50).constant(),
              1e-10);
  for (const std::string name : {"ordered_logistic_lpmf", "ordered_probit_lpmf"}) {
    const auto formula = [&](Reals x) {
      return built_in(name, {ints({1, 2, 3, 2}), Value::vector({x[0], x[0], x[0], x[1]}),
                             Value::vector({x[2], x[3]})})
          .scalar();
    };
    expect_right_gradient(formula, {0.3, 45, -0.5, 1});
  }
}

TEST(Categorical, AnOutcomeMayDependOnParameters) {
  const auto formula = [](Reals x) {
    return built_in("categorical_logit_lpmf",
                    {Value::integer(1.0 + (x[0] > 0.0)), Value::vector({x[0], x[1]})})
        .scalar();
  };
  expect_right_gradient(formula, {1, 2});
  expect_right_gradient(formula, {-1, 2});
}

TEST(Glm, EqualsThePlainDistributionOfItsLinearPredictor) {
  const Value x(Kind::Matrix, {3, 2}, std::vector<Real>{1, 2, 0, -1, 0.5, 0});
  const Value beta = Value::vector({2, -0.5});
  const Value alpha = real(0.25);
  const Value eta = Value::vector({1.25, 0.75, 1.25});
  const Value y = ints({1, 0, 1});
  EXPECT_DOUBLE_EQ(number("bernoulli_logit_glm_lpmf", {y, x, alpha, beta}),
                   number("bernoulli_logit_lpmf", {y, eta}));
  EXPECT_DOUBLE_EQ(number("poisson_log_glm_lpmf", {whole(3), x, alpha, beta}),
                   number("poisson_log_lpmf", {ints({3, 3, 3}), eta}));
  EXPECT_DOUBLE_EQ(number("poisson_log_glm_lpmf", {y, x[0], alpha, beta}),
                   number("poisson_log_lpmf", {y, real(1.25)}));
  EXPECT_DOUBLE_EQ(number("binomial_logit_glm_lpmf", {y, whole(4), x, alpha, beta}),
                   number("binomial_logit_lpmf", {y, whole(4), eta}));
  EXPECT_DOUBLE_EQ(number("neg_binomial_2_log_glm_lpmf", {y, x, alpha, beta, real(2)}),
                   number("neg_binomial_2_log_lpmf", {y, eta, real(2)}));
  EXPECT_DOUBLE_EQ(number("normal_id_glm_lpdf", {real(1), x, alpha, beta, real(2)}),
                   number("normal_lpdf", {real(1), eta, real(2)}));

  // With two categories, both of these are logistic regressions.
  const Value category = ints({2, 1, 2});
  const double logistic = number("bernoulli_logit_lpmf", {y, eta});
  const Value weights(Kind::Matrix, {2, 2}, std::vector<Real>{0, 2, 0, -0.5});
  EXPECT_NEAR(number("categorical_logit_glm_lpmf", {category, x, Value::vector({0, 0.25}), weights}),
              logistic, 1e-14);
  EXPECT_NEAR(number("ordered_logistic_glm_lpmf", {category, x, beta, Value::vector({-0.25})}), logistic,
              1e-14);

  Rng rng;
  const ImmediateScope scope({&rng});
  const Value draws = built_in("bernoulli_logit_glm_rng", {x, Value::vector({90, -90, 90}), beta});
  for (int i = 0; i < 3; ++i) EXPECT_EQ(draws.reals()[i].constant(), y.reals()[i].constant());

  EXPECT_THROW(number("poisson_log_glm_lpmf", {y, x, alpha, eta}), EvaluationError);
  EXPECT_THROW(number("poisson_log_glm_lpmf", {y, x, beta, beta}), EvaluationError);
  EXPECT_THROW(number("poisson_log_glm_lpmf", {ints({1}), x, alpha, beta}), EvaluationError);
  EXPECT_THROW(number("categorical_logit_glm_lpmf", {category, x, eta, weights}), EvaluationError);
}

}  // namespace
}  // namespace stanc
