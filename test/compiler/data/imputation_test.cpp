// Imputed programs against twins that declare the missing cells by hand.
#include "data/imputation.hpp"

#include <cmath>

#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"

namespace stanc {
namespace {

constexpr const char* kGaps = R"({"x": [0.5, "NA", 2, null], "k": [1, 0, "NA", 1], "y": [3, "NA", 0, 1],
                                  "w": [0.1, 0.7, -1, 2], "M": [[1, "NA"], ["NA", 4]]})";

std::unique_ptr<CompiledModel> imputed(const std::string& text, const std::vector<std::string>& names) {
  const auto [program, data] = impute({checked_program(text), DataSet::from_json(kGaps)}, names, 0);
  return compile(program, data);
}

void expect_twins(const CompiledModel& model, const std::string& twin_text) {
  Compiled twin(twin_text, kGaps);
  ASSERT_EQ(model.dimension(), twin.model->dimension());
  Numbers point(model.dimension()), gradient(point.size());
  for (int trial = 0; trial < 5; ++trial) {
    for (double& coordinate : point) coordinate = 2 * twin.rng.uniform() - 1;
    EXPECT_NEAR(model.log_density(true)->gradient(point, gradient, nullptr), twin.lp(point), 1e-11);
    for (std::size_t k = 0; k < point.size(); ++k) EXPECT_NEAR(gradient[k], twin.gradient[k], 1e-11);
  }
}

TEST(Imputation, SamplesRealsWithinTheirBoundsThroughTransformedData) {
  const auto model = imputed(R"(
    data { vector<lower=0>[4] x; vector[4] w; }
    transformed data { int N = rows(x); vector[N] c = x - mean(x); real spread = sd(w); }
    parameters { real b; }
    model { x ~ exponential(1); w ~ normal(b * c, spread); })",
                             {"x"});
  EXPECT_EQ(model->columns(), (std::vector<std::string>{"b", "x.2", "x.4"}));
  expect_twins(*model, R"(
    data { vector[4] w; }
    parameters { real b; vector<lower=0>[2] gaps; }
    model { vector[4] x = [0.5, gaps[1], 2, gaps[2]]'; x ~ exponential(1); w ~ normal(b * (x - mean(x)), sd(w)); })");
}

TEST(Imputation, NamesTheCellsOfAMatrixInColumnOrder) {
  const auto model = imputed(
      "data { matrix[2, 2] M; } model { M[, 1] ~ normal(0, 1); M[, 2] ~ normal(M[, 1], 2); "
      "target += -square(M[1, 2]); }",
      {"M"});
  EXPECT_EQ(model->columns(), (std::vector<std::string>{"M.2.1", "M.1.2"}));
  expect_twins(*model,
               "parameters { real a; real b; } "
               "model { [1, a] ~ normal(0, 1); [b, 4] ~ normal([1, a], 2); target += -square(b); }");
}

TEST(Imputation, SumsBoundedIntsOut) {
  expect_twins(*imputed(R"(
    data { array[4] int<lower=0, upper=1> k; vector[4] w; }
    parameters { real a; real b; }
    model { k ~ bernoulli_logit(a); w ~ normal(b * to_vector(k), 1); })",
                        {"k"}),
               R"(
    data { vector[4] w; }
    parameters { real a; real b; }
    model {
      {1, 0, 1} ~ bernoulli_logit(a);
      w[{1, 2, 4}] ~ normal([b, 0, b], 1);
      target += log_mix(inv_logit(a), normal_lpdf(w[3] | b, 1), normal_lpdf(w[3] | 0, 1));
    })");
}

TEST(Imputation, DrawsAnUnboundedOutcomeAfterwards) {
  const auto model = imputed(R"(
    data { array[4] int<lower=0> y; vector[4] w; }
    parameters { real a; }
    model { y ~ poisson_log(a + w); }
    generated quantities { int total = sum(y); })",
                             {"y"});
  expect_twins(
      *model,
      "data { vector[4] w; } parameters { real a; } model { {3, 0, 1} ~ poisson_log(a + w[{1, 3, 4}]); }");
  ASSERT_EQ(model->columns(), (std::vector<std::string>{"a", "y.2", "total"}));
  const std::unique_ptr<OutputWriter> writer = model->output_writer();
  Rng rng(1);
  Numbers row(3);
  double mean = 0;
  for (int draw = 0; draw < 4000; ++draw) {
    writer->write(Numbers{1}, row, {&rng});
    ASSERT_EQ(row[2], row[1] + 4);
    mean += row[1] / 4000;
  }
  EXPECT_NEAR(mean, std::exp(1.7), 0.15);
}

TEST(Imputation, KeepsAnOutcomeThatALaterOneReads) {
  expect_twins(*imputed("data { vector[4] x; } parameters { real r; } "
                        "model { for (t in 2:4) x[t] ~ normal(r * x[t - 1], 1); }",
                        {"x"}),
               "parameters { real r; real a; real b; } model { [a, 2, b] ~ normal(r * [0.5, a, 2], 1); }");
}

TEST(Imputation, LeavesOutTheNormaliserOfAMissingOutcome) {
  const auto model = imputed(
      "data { vector<lower=0>[4] x; } parameters { real m; } model { x ~ normal(m, 1) T[0, ]; }", {"x"});
  expect_twins(*model, "parameters { real m; } model { [0.5, 2] ~ normal(m, 1) T[0, ]; }");
}

TEST(Imputation, SaysWhatItCannotDo) {
  const auto refusal = [](const std::string& text, const std::vector<std::string>& names) {
    return complaint<std::exception>([&] { imputed(text, names); });
  };
  const std::string regression =
      "data { vector[4] x; vector[4] w; } parameters { real b; } model { w ~ normal(b * x, 1); }";
  EXPECT_MENTIONS(refusal(regression, {"x"}), "x[2] is missing, and the program gives it no distribution");
  EXPECT_MENTIONS(refusal(regression, {}), "--impute x");
  EXPECT_MENTIONS(refusal(regression, {"b"}), "the data block has only x, w");
  EXPECT_MENTIONS(refusal("data { array[4] int<lower=0> y; vector[4] w; } parameters { real b; } "
                          "model { y ~ poisson(2); w ~ normal(b * to_vector(y), 1); }",
                          {"y"}),
                  "needs both bounds");
  EXPECT_MENTIONS(refusal("data { array[4] int<lower=0, upper=1> k; } parameters { vector[sum(k)] b; } "
                          "model { k ~ bernoulli(0.5); b ~ std_normal(); }",
                          {"k"}),
                  "this size must be fixed");
}

}  // namespace
}  // namespace stanc
