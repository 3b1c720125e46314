// What summing out ints costs, and what it refuses.
#include <cmath>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"
#include "graph/graph.hpp"

namespace stanc {
namespace {

std::size_t node_count(const std::string& text, int size) {
  const Compiled compiled(
      "data { int N; } transformed data { vector[N] y = sin(linspaced_vector(N, 1, N)); }" + text,
      fmt::format(R"({{"N": {}}})", size));
  return compiled.model->record(Computation::LogDensity).graph->size();
}

std::string refusal(const std::string& text) {
  return complaint([&] { Compiled(text).model->log_density(true); });
}

TEST(IntParameters, TakeNodesInProportionToTheData) {
  for (const char* text :
       {"parameters { vector[2] m; int<lower=1, upper=N> z; } "
        "model { for (n in 1:N) y[n] ~ student_t(3, n < z ? m[1] : m[2], 1); }",
        "parameters { vector[2] m; int<lower=1, upper=N> z; } "
        "model { for (n in 1:N) if (n < z) y[n] ~ normal(m[1], 1); else y[n] ~ cauchy(m[2], 1); }",
        "parameters { vector[3] m; array[N] int<lower=1, upper=3> z; } model { y ~ normal(m[z], 1); }",
        "parameters { vector[3] m; array[3] simplex[3] P; array[N] int<lower=1, upper=3> z; } "
        "model { y ~ normal(m[z], 1); for (n in 2:N) z[n] ~ categorical(P[z[n - 1]]); }",
        "parameters { real m; array[N] int<lower=0, upper=1> z; } "
        "model { for (n in 2:N) z[n] ~ bernoulli_logit(m * z[n %/% 2] + y[n]); }"})
    EXPECT_LT(node_count(text, 2000), 11 * node_count(text, 200)) << text;
}

TEST(IntParameters, MayHaveBoundsThatDependOnEachOther) {
  Compiled compiled(
      "parameters { real a; int<lower=1, upper=3> i; int<lower=i, upper=3> j; } "
      "transformed parameters { int gap = j - i; } model { target += a * gap; }");
  EXPECT_NEAR(compiled.lp({1}), std::log(3 + 2 * M_E + M_E * M_E), 1e-12);
  for (int draw = 0; draw < 50; ++draw) {
    const Numbers row = compiled.outputs({0});
    EXPECT_LE(row[1], row[2]);
    EXPECT_EQ(row[3], row[2] - row[1]);
  }
}

TEST(IntParameters, ShrinkRowsThatShareThemWithoutChangingTheSum) {
  const std::string head = R"(
    transformed data { vector[40] t = linspaced_vector(40, 0, 9); matrix[40, 3] X = append_col(t, append_col(sin(t), cos(t))); }
    parameters { vector[3] b; real<lower=0> s; )";
  for (const std::string term :
       {"normal_lpdf(sqrt(t) | X * (to_vector(z) .* b), s)",
        "normal_lpdf(1e6 + t | 1e6 * b[3] + X[, 1:2] * (to_vector(z[1:2]) .* b[1:2]), 2)",
        "normal_lpdf(t | X * (to_vector(z) .* b), s + z[1])",
        "normal_lpdf(t | X * (to_vector(z) .* b), s + t)",
        "-sum(square(t - 0.1 - (X + 2) * (to_vector(z) .* b) + (t + 1) * (log(z[1]) * s)))"}) {
    Compiled summed(head + "array[3] int<lower=0, upper=1> z; } model { target += " + term + "; }");
    Compiled by_hand(head +
                     "} model { vector[8] lp; for (m in 0:7) { array[3] int z = {m % 2, m %/% 2 % 2, m %/% "
                     "4}; lp[m + 1] = " +
                     term + "; } target += log_sum_exp(lp); }");
    const Numbers point = {0.3, -0.2, 1, 0.4};
    EXPECT_NEAR(summed.lp(point), by_hand.lp(point), 1e-9 * std::abs(by_hand.lp(point))) << term;
  }
}

TEST(IntParameters, RefuseALargeTableByItsVariablesAndLine) {
  const std::string message = refusal(
      "parameters { real a; array[60] int<lower=0, upper=1> z; }\n"
      "model {\n z ~ bernoulli(0.5);\n 1.5 ~ normal(a * sum(z), 1); }");
  EXPECT_MENTIONS(message, ":4:");
  EXPECT_MENTIONS(message, "z[1], z[2], z[3] and 57 more");
}

TEST(IntParameters, DoNotTakeAnIndexOutOfRangeForAnImpossibleValue) {
  EXPECT_MENTIONS(
      refusal("parameters { vector[2] m; int<lower=1, upper=3> z; } model { 1 ~ normal(m[z], 1); }"),
      "where z is 3");
}

TEST(IntParameters, RefuseBoundsThatDependOnReals) {
  EXPECT_MENTIONS(refusal("parameters { real a; int<lower=0, upper=(a > 0)> z; } model { }"),
                  "the bounds of z");
}

}  // namespace
}  // namespace stanc
