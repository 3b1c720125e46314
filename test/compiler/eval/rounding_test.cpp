// Tapes against evaluation on constants, where a changed rounding would change the answer.
#include <cmath>

#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"
#include "compiler/eval/delicate_program.hpp"
#include "eval/bound_program.hpp"
#include "tape/program.hpp"

namespace stanc {
namespace {

struct Answers {
  double density = -INFINITY;
  Numbers outputs;
};

Answers on_constants(const std::string& text, const std::string& data, const Numbers& point) {
  const eval::BoundProgram program(checked_program(text), DataSet::from_json(data), {});
  const ImmediateScope scope({});
  const std::vector<Real> constants(point.begin(), point.end());
  Answers answers;
  try {
    for (const Real x : program.columns(constants, Computation::Outputs, {}))
      answers.outputs.push_back(x.constant());
    answers.density = program.log_density(constants, {}).constant();
  } catch (const Rejection&) {
    return {};
  }
  return std::isfinite(answers.density) ? answers : Answers();
}

/// Returns whether the point has a density.
bool expect_as_on_constants(const std::string& text, const std::string& data, const Numbers& point,
                            const CompileOptions& options = {}) {
  constexpr double kTolerance = 1e-7;
  SCOPED_TRACE(fmt::format("{}\n{}\nat {}", text, data, fmt::join(point, ", ")));
  const Answers want = on_constants(text, data, point);
  Compiled compiled(text, data, options);
  const std::unique_ptr<LogDensity> density = compiled.model->log_density(true);
  Numbers gradient(point.size());
  if (want.density == -INFINITY) {
    EXPECT_EQ(density->gradient(point, gradient, nullptr), -INFINITY);
    return false;
  }
  EXPECT_NEAR(density->gradient(point, gradient, nullptr), want.density,
              kTolerance * (1 + std::fabs(want.density)));
  for (const double slope : gradient) EXPECT_FALSE(std::isnan(slope));
  const Numbers outputs = compiled.outputs(point);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (!std::isfinite(want.outputs[k])) continue;
    EXPECT_NEAR(outputs[k], want.outputs[k], kTolerance * (1 + std::fabs(want.outputs[k]))) << "output " << k;
  }
  return true;
}

// --gtest_random_seed=N takes another batch of programs.
TEST(Rounding, DelicateProgramsGiveWhatTheyDoOnConstants) {
  constexpr unsigned kCount = 3000;
  const unsigned first = kCount * GTEST_FLAG_GET(random_seed);
  unsigned accepted = 0;
  for (unsigned seed = first; seed < first + kCount && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const DelicateProgram program(seed);
    accepted +=
        expect_as_on_constants(program.text, program.data, program.point,
                               {.tape = {.native_code = seed % 5 != 0},
                                .unrolling = seed % 3 == 0 ? Unrolling::Never : Unrolling::WhereItPays});
  }
  EXPECT_GT(accepted, kCount * 9 / 10);
}

/// `term` for nine values of x, so that it runs as a vector.
std::string summed(const std::string& term) {
  return fmt::format(R"(
      functions {{ real f(real a, real x) {{ return {}; }} }}
      parameters {{ real a; }}
      model {{ for (n in 1:9) target += f(a, n); }})",
                     term);
}

TEST(Rounding, AGuardOutlivesASaturatedProbability) {
  EXPECT_NEAR(Compiled(summed("log(1 - inv_logit(a * x) + 1e-20)")).lp({50}), 9 * std::log(1e-20), 1e-10);
  EXPECT_NEAR(Compiled(summed("log(Phi(a + x) - Phi(a - x) + 1e-30)")).lp({50}), 9 * std::log(1e-30), 1e-10);
  EXPECT_NEAR(Compiled(summed("log(exp(-a) + (1 - inv_logit(a * x)))")).lp({50}), -450, 1e-10);
  EXPECT_NEAR(Compiled(summed("(1 - inv_logit(a * x) + 1e-20) * exp(a)")).lp({50}), 9e-20 * std::exp(50),
              1e-10);
}

TEST(Rounding, AGuardCountsThoughOnlyAParameterMagnifiesIt) {
  const std::string guarded = "(Phi(a + x) - Phi(a - x) + 1e-30)";
  EXPECT_NEAR(Compiled(summed(guarded + " * exp(a)")).lp({70}), 9e-30 * std::exp(70), 1e-10);
  EXPECT_NEAR(Compiled(summed("square(" + guarded + " / (exp(-a * x) + 1e-30))")).lp({700}), 9, 1e-10);
}

TEST(Rounding, ARateOfExactlyZeroIsNeverRejected) {
  // The first rate is a function's value less itself, which vector and scalar code might each compute.
  for (const char* curve : {"exp", "inv_logit", "Phi", "log1p_exp", "tanh", "sinh"}) {
    Compiled compiled(fmt::format(R"(
        parameters {{ real a; }}
        model {{ for (n in 0:19) n ~ poisson({0}(a + 0.1 * n) - {0}(a)); }})",
                                  curve));
    const std::unique_ptr<LogDensity> density = compiled.model->log_density(true);
    Numbers gradient(1);
    for (int k = -100; k < 100; ++k)
      ASSERT_GT(density->gradient(Numbers{k / 77.0}, gradient, nullptr), -INFINITY) << curve << ' ' << k;
  }
}

TEST(Rounding, AnOffsetIsRemovedBeforeSmallTermsAreAdded) {
  EXPECT_NEAR(Compiled(summed("x / 64 + (a - 1e15)")).lp({1e15}), 45.0 / 64, 1e-12);
  EXPECT_NEAR(Compiled(summed("exp((a - 1e15) + 0.01 * x)")).lp({1e15}),
              std::expm1(0.09) / -std::expm1(-0.01), 1e-12);
}

TEST(Rounding, ALargeFactorIsNotSpreadOverADifference) {
  EXPECT_EQ(Compiled(summed("1e15 * (exp(a / 1e30 * x) - 1) + a")).lp({0.25}), 2.25);
  EXPECT_NEAR(Compiled(summed("1e14 * log(1 - a * x)")).lp({0x1p-50}), -45e14 * 0x1p-50, 1e-9);
}

TEST(Rounding, AQuotientOfSubnormalNumbersIsFinite) {
  EXPECT_EQ(Compiled(summed("exp(a - x) / (2 * exp(a - x))")).lp({-720}), 4.5);
}

TEST(Rounding, FactorsAreNotMultipliedOutOfRange) {
  EXPECT_NEAR(Compiled(summed("log(a * 1e200 * 1e200) + x")).lp({1e-300}), 45 + 900 * std::log(10), 1e-9);
  EXPECT_NEAR(Compiled(summed("square(sqrt(abs(a)) * 1e160) + x")).lp({1e-306}) / 9e14, 1, 1e-12);
}

TEST(Rounding, OneToAnInfinitePowerIsOne) {
  EXPECT_EQ(Compiled(summed("inv_logit(a * x) ^ exp(a)")).lp({800}), 9);
}

TEST(Rounding, ALongSumOfProductsKeepsItsOrderWhereThatMatters) {
  // In order, each small product is lost beside the first; they would count if added up beforehand.
  for (const int length : {12, 50}) {
    for (const std::string sum : {"real s = 1; for (k in 1:K) s += x[n, k] * b[k];", "real s = x[n] * b;"}) {
      const std::string text = fmt::format(R"(
          transformed data {{
            int K = {};
            matrix[20, K] x = rep_matrix(1e-16, 20, K);
            x[:, 1] = linspaced_vector(20, 1, 1.5);
            x[:, K] = -x[:, 1];
          }}
          parameters {{ vector[K] b; }}
          transformed parameters {{ vector[20] t; for (n in 1:20) {{ {} t[n] = log(abs(s - round(s)) + 1e-30); }} }}
          model {{ target += t; }})",
                                           length, sum);
      EXPECT_TRUE(expect_as_on_constants(text, "{}", Numbers(length, 1.03)));
    }
  }
}

TEST(Rounding, AGammaRegressionKeepsItsDigitsAtAnyShape) {
  const std::string text = R"(
      transformed data {
        vector[9] x = linspaced_vector(9, -1, 1);
        vector[9] y = exp(0.3 + 0.7 * x) .* (1 + 1e-7 * sin(50 * x));
      }
      parameters { real shape; real a; real b; }
      model { y ~ gamma(shape, shape ./ exp(a + b * x)); })";
  for (const double shape : {2.0, std::nextafter(1e5, 0), 1e5, 1e9, 1e14})
    EXPECT_TRUE(expect_as_on_constants(text, "{}", {shape, 0.3, 0.7}));
}

TEST(Rounding, OrdinaryModelsKeepTheirShortCuts) {
  const auto tape_of = [](const std::string& statement) {
    const Compiled compiled(R"(
        transformed data { vector[200] x = linspaced_vector(200, -1, 1); vector[200] y = 1e9 * sin(x); }
        parameters { real a; real b; real<lower=0> s; }
        model { )" + statement +
                            " }");
    return Tape(compiled.model->record(Computation::LogDensity), TapeMode::LogDensity);
  };
  for (const char* gaussian : {"y ~ normal(a + b * x, s);", "target += -square((y - (a + b * x)) / s);"}) {
    const Tape tape = tape_of(gaussian);
    for (const Loop& loop : tape.program().loops) EXPECT_EQ(loop.lanes, 1U) << gaussian;
  }
  for (const char* statement :
       {"1 ~ bernoulli(inv_logit(a + b * x));", "3 ~ poisson(exp(a + b * x));",
        "x ~ student_t(3, a + b * x, s);", "target += log(fmax(exp(a + b * x), 1e-10));",
        "target += log(s + exp(a + b * x) + 1e-20);"}) {
    const Tape tape = tape_of(statement);
    for (const Loop& loop : tape.program().loops) {
      for (const Substep& substep : loop.substeps) {
        EXPECT_FALSE(substep.is_exact) << statement;
        for (const Instruction& each : substep.code)
          EXPECT_FALSE(each.op == Op::Add && each.role == Instruction::Role::AsWritten) << statement;
      }
    }
  }
}

TEST(Saturation, WhatHasSaturatedAddsNothingToAGradient) {
  for (const std::string term :
       {"1 / (1 + exp(a * x))", "exp(-exp(a * x))", "inv_cloglog(a * x)", "tanh(a * exp(a * x))",
        "cbrt(exp(-a * x))", "exp(-a * x) ^ (a / 400)", "atan(cosh(a * x))", "1 / (1 + x ^ a * 10 ^ a)"}) {
    const std::string body = fmt::format("for (n in 1:9) {{ real x = n; target += {} + a / 9; }}", term);
    for (const std::string& model :
         {body, "real left = a; while (left > 0) { left -= 1000; " + body + " }"}) {
      Compiled compiled("parameters { real a; } model { print(a); " + model + " }");
      const std::unique_ptr<LogDensity> density = compiled.model->log_density(true);
      for (int run = 0; run < 3; ++run) {
        Numbers gradient(1);
        std::string printed;
        density->gradient(Numbers{800}, gradient, &printed);
        EXPECT_NEAR(gradient[0], 1, 1e-12) << model;
        EXPECT_EQ(printed, "800\n");
      }
    }
  }
}

TEST(Saturation, ASteepSwitchInADifferentialEquationHasAGradient) {
  Compiled compiled(R"(
      functions { vector f(real t, vector y, real a) { return [a + 1 / (1 + a * exp(a * (900 + y[1])))]'; } }
      parameters { real a; }
      model { target += ode_rk45(f, [0]', 0, {2}, a)[1, 1]; })");
  EXPECT_NEAR(compiled.lp({1}), 2, 1e-9);
  EXPECT_NEAR(compiled.gradient[0], 2, 1e-9);
}

TEST(Saturation, TheSlopeOfATinyQuotientDoesNotUnderflow) {
  Compiled compiled(summed("log(x / (1 + exp(a)))"));
  compiled.lp({500});
  EXPECT_NEAR(compiled.gradient[0], -9, 1e-12);
}

TEST(Saturation, APowerOfASubnormalNumberHasItsSlope) {
  Compiled compiled(summed("exp(-a - x / 1e9) ^ 0.7"));
  const double density = compiled.lp({712});
  EXPECT_NEAR(compiled.gradient[0] / density, -0.7, 1e-9);
}

}  // namespace
}  // namespace stanc
