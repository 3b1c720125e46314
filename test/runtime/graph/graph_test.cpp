#include <cmath>
#include <functional>
#include <numbers>

#include <gtest/gtest.h>

#include "graph/plain_evaluator.hpp"
#include "graph/value.hpp"

namespace stanc {
namespace {

TEST(Recording, FoldsConstantsAndMergesEqualNodes) {
  EXPECT_EQ((Real(2.0) * 3.0 + 1.0).constant(), 7);
  const Recording recording = record(2, [](Reals x) {
    return std::vector{exp(x[0] + x[1]), exp(x[0] + x[1])};
  });
  EXPECT_EQ(recording.outputs[0].node(), recording.outputs[1].node());
  EXPECT_EQ(recording.graph->size(), 4U);
}

TEST(Recording, MergesEqualNodesAtAnyDistance) {
  const Recording recording = record(30, [](Reals x) {
    std::vector<Real> results;
    for (int repeat = 0; repeat < 2; ++repeat) {
      for (const double factor : {2.0, 3.0, 4.0}) {
        for (const Real input : x) results.push_back(exp(factor * input));
        results.push_back(dot(std::vector<Real>(3, factor), x.first(3)));
        results.push_back(dot(std::vector<Real>(2, factor), x.first(2)));
      }
    }
    return results;
  });
  EXPECT_EQ(recording.graph->size(), 30U + 3 * 62);
}

TEST(Recording, NanIsAConstant) { EXPECT_TRUE((Real(INFINITY) - Real(INFINITY)).is_constant()); }

TEST(Recording, DecidingOnANodeNeedsARegion) {
  EXPECT_THROW(record(1, [](Reals x) { return std::vector<Real>{decide(x[0])}; }), NeedsValue);
}

TEST(Checks, NameTheElementAndItsValue) {
  try {
    check(std::vector<Real>{1.0, -2.5}, Domain::Positive, "scale");
    FAIL();
  } catch (const Rejection& rejection) {
    EXPECT_STREQ(rejection.what(), "scale[2] is -2.5, but must be positive");
  }
}

TEST(Checks, ApplyOnlyUnderTheirGuard) {
  const Recording recording = record(2, [](Reals x) {
    const GuardScope guard(x[0] > 0.0);
    check(x[1], Domain::Positive, "x");
    return std::vector<Real>();
  });
  EXPECT_TRUE(PlainEvaluator(*recording.graph, std::array{-1.0, -1.0}).passes_checks());
  EXPECT_FALSE(PlainEvaluator(*recording.graph, std::array{1.0, -1.0}).passes_checks());
}

TEST(Derivatives, MatchFiniteDifferencesToSecondOrder) {
  using Function = std::function<Real(Real, Real)>;
  const std::vector<Function> functions = {
      [](Real a, Real b) { return a / b - square(a) * sqrt(b) + abs(-a); },
      [](Real a, Real b) { return pow(a, b) + expm1(a) * log1p(b); },
      [](Real a, Real b) { return log1p_exp(a - b) * inv_logit(b) + log_sum_exp(a, b); },
      [](Real a, Real b) { return sin(a) * cos(b) + tanh(a * b) + erf(a) * erfc(b); },
      [](Real a, Real b) { return lgamma(a * b) + digamma(a) + fmin(a, b) * fmax(a, b); },
      [](Real a, Real b) {
        return log_sum_exp(std::array{a, b, a * b}) + pick(floor(b), std::vector(20, log(a)));
      },
  };
  const double a = 0.7;
  const double b = 1.9;
  const double h = 1e-4;
  for (const Function& function : functions) {
    const Recording recording = record(2, [&](Reals x) {
      std::vector<Real> derivatives = differentiate(function(x[0], x[1]), x);
      derivatives.push_back(differentiate(derivatives[0], x)[1]);
      return derivatives;
    });
    PlainEvaluator evaluator(*recording.graph, std::array{a, b});
    const auto f = [&](double da, double db) { return function(a + da, b + db).constant(); };
    EXPECT_NEAR(evaluator.value(recording.outputs[0]), (f(h, 0) - f(-h, 0)) / (2 * h), 1e-6);
    EXPECT_NEAR(evaluator.value(recording.outputs[1]), (f(0, h) - f(0, -h)) / (2 * h), 1e-6);
    EXPECT_NEAR(evaluator.value(recording.outputs[2]),
                (f(h, h) - f(h, -h) - f(-h, h) + f(-h, -h)) / (4 * h * h), 1e-5);
  }
}

TEST(LogSumExp, TakesInfiniteTerms) {
  EXPECT_EQ(log_sum_exp(-INFINITY, -INFINITY).constant(), -INFINITY);
  EXPECT_EQ(log_sum_exp(std::vector<Real>(3, -INFINITY)).constant(), -INFINITY);
  EXPECT_EQ(log_sum_exp(std::vector<Real>{1.0, INFINITY, 2.0}).constant(), INFINITY);
  EXPECT_TRUE(std::isnan(log_sum_exp(1.0, NAN).constant()));
}

TEST(Value, SharesItsBufferUntilWritten) {
  const Value matrix(Kind::Matrix, {2, 2}, std::vector<Real>{1.0, 2.0, 3.0, 4.0});
  Value row = matrix[1];
  EXPECT_EQ(row.kind(), Kind::RowVector);
  EXPECT_EQ(row.reals().data(), matrix.reals().data() + 2);
  row.mutable_reals()[0] = 9.0;
  EXPECT_EQ(matrix(1, 0).constant(), 3);
  EXPECT_EQ(row[0].scalar().constant(), 9);
}

TEST(Value, IsFilledAndCopiedAtAnySize) {
  for (const int length : {3, 600'000}) {
    for (const Real fill : {0.0, -0.0, 2.5, 0.0}) {
      const Value original(Kind::Vector, {length}, fill);
      Value copy = original;
      copy.mutable_reals().back() = 7;
      EXPECT_TRUE(std::ranges::all_of(original.reals(), [&](Real x) { return x.bits() == fill.bits(); }));
      EXPECT_EQ(copy.reals().front().bits(), fill.bits());
    }
  }
}

TEST(Value, RefusesAbsurdSizes) { EXPECT_THROW(Value(Kind::Matrix, {100'000, 100'000}), EvaluationError); }

}  // namespace
}  // namespace stanc
