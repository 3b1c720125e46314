#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"

namespace stanc {
namespace {

/// Why the model block fails at x = 1, 2, ..., 7.
std::string failure_of(const std::string& body) {
  return Compiled("parameters { vector[7] x; } model { " + body + " }")
      .model->explain_rejection(Numbers{1, 2, 3, 4, 5, 6, 7});
}

TEST(Culprits, AnIntThatWasNeverAssignedIsNamed) {
  for (const char* use :
       {"target += 1 - k;", "target += k * 5;", "target += x[k];", "target += x[k + 1];", "vector[k] v;",
        "k -= 1;", "k ~ poisson(1);", "if (-k > 0) target += 1;", "for (i in 1:(2 * k)) target += 1;"})
    EXPECT_MENTIONS(failure_of(std::string("int k; ") + use), "k is needed here, but was never assigned")
        << use;
  const std::string partly = "array[6] int k; k[1:4] = {1, 2, 3, 4}; ";
  EXPECT_MENTIONS(failure_of(partly + "for (i in 1:3) target += x[k[2 * i]];"), "k[2 * i] is needed here");
  EXPECT_MENTIONS(failure_of(partly + "target += x[k];"), "k[5] is needed here");
  EXPECT_MENTIONS(failure_of("tuple(real, int) t; target += x[t.2];"), "t.2 is needed here");
  EXPECT_MENTIONS(complaint([] { Compiled("transformed data { array[2] int<lower=0> n; n[1] = 3; }"); }),
                  "n[2] is needed here");
}

TEST(Culprits, AnotherProblemIsNotHidden) {
  const std::string partly = "array[6] int k; k[1] = 8; ";
  EXPECT_EQ(failure_of(partly + "target += x[k[1]];").find("assigned"), std::string::npos);
  EXPECT_MENTIONS(failure_of(partly + "target += x[k[1] > 0 ? 8 : k[2]];"), "index 8 is out of range");
  EXPECT_MENTIONS(failure_of("int k; reject(\"k is \", k);"), "k is -2147483648 (k was never assigned)");
  EXPECT_MENTIONS(failure_of("int k = 2000000000; target += k + k;"), "too large for an int");
}

TEST(Culprits, TheElementThatFailedIsNamed) {
  const std::string y = "array[7] real y = rep_array(1, 7); y[6] = positive_infinity(); ";
  EXPECT_MENTIONS(failure_of(y + "y ~ normal(x, 1);"), "element 6, with y[6] = inf, x[6] = 6, adds -inf");
  EXPECT_MENTIONS(failure_of(y + "target += 0.5 * normal_lpdf(y | 0, 1);"), "element 6, with y[6] = inf,");
  EXPECT_MENTIONS(failure_of("x ~ uniform(0, 6.5);"), "element 7, with x[7] = 7,");
  EXPECT_MENTIONS(failure_of("4.5 ~ uniform(x, 9);"), "element 5, with x[5] = 5,");
  EXPECT_MENTIONS(failure_of("target += log(6 - x);"), "element 6, with (log(6 - x))[6] = -inf,");
  EXPECT_MENTIONS(failure_of("{1, 1, 2} ~ categorical([1, 0, 0]');"), "element 3,");
  EXPECT_MENTIONS(failure_of("5.5 ~ uniform(x, 6);"), "at element 6, the");
  EXPECT_MENTIONS(failure_of("x ~ normal(0, 1) T[, 5.5];"), "the variate[6] is 6");
  // A multivariate density has no such elements.
  EXPECT_MENTIONS(failure_of("[0, 1]' ~ dirichlet([2, 2]');"), "this adds -inf");
}

}  // namespace
}  // namespace stanc
