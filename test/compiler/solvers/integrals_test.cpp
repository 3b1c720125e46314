// Integrands that a fixed set of samples would get wrong.
#include "compiler/solvers/closed_form.hpp"

namespace stanc {
namespace {

const std::string kLine = "negative_infinity(), positive_infinity()";
const std::string kPositive = "0, positive_infinity()";

std::string integrand(const std::string& body) {
  const std::string head =
      "(real x, real xc, array[] real p, array[] real r, array[] int i) { real a = p[1], b = p[2], c = "
      "p[3]; ";
  return "real bell" + head + "return exp(normal_lpdf(x | a, b)); }\nreal f" + head +
         (body.ends_with(';') ? body : "return " + body + ";") + " }";
}

std::string integral(const std::string& limits) {
  return "integrate_1d(f, " + limits + ", {a, b, c}, {0.0}, {0})";
}

void expect_integral(const std::string& body, const std::string& limits, const std::string& exact,
                     const std::vector<Numbers>& points, double tolerance = 1e-7) {
  expect_closed_form(integrand(body), integral(limits), exact, points, tolerance);
}

TEST(Integrals, FindAPeakOfAnyPlaceAndWidth) {
  Rng rng(7, 0);
  std::vector<Numbers> points;
  while (points.size() < 25) {
    const double place = std::pow(10, 8 * rng.uniform() - 3);
    points.push_back({place, place * std::pow(10, -2.5 - 2 * rng.uniform()), 0.5});
  }
  for (const std::string& limits : {kLine, kPositive, std::string("-3, 1e6")}) {
    for (const char* density :
         {"exp(normal_lpdf(x | a, b))", "exp(-(x - a)^2 / (2 * b^2)) / (b * sqrt(2 * pi()))",
          "exp(double_exponential_lpdf(x | a, b))", "exp(logistic_lpdf(x | a, b))",
          "exp(student_t_lpdf(x | 30, a, b))", "exp(gumbel_lpdf(x | a, b))",
          "exp((a - x) / b) / square(1 + exp((a - x) / b)) / b", "1 / (2 * b * cosh((x - a) / b)^2)"}) {
      // A derivative is the small difference of two areas of size 1 / b.
      expect_integral(std::string("b * ") + density, limits, "b", points, 1e-4);
    }
  }
  expect_integral("x * exp(normal_lpdf(x | a, b))", kLine, "a", {{-4000, 3, 0}, {0.3, 1, 0}, {0.1, 1e4, 0}});
  expect_integral("x * exp(lognormal_lpdf(x | a, b))", kPositive, "exp(a + b^2 / 2)",
                  {{12, 0.001, 0}, {-9, 0.01, 0}, {0, 2, 0}});
  expect_integral("x * exp(gamma_lpdf(x | a, b))", kPositive, "a / b",
                  {{1e4, 0.5, 0}, {2, 1e-7, 0}, {0.3, 2, 0}});
  expect_integral("x * exp(beta_lpdf(x | a, b))", "0, 1", "a / (a + b)", {{3e3, 9e4, 0}});
  expect_integral("1 / (1 + square((x - a) / b))", kLine, "pi() * b", {{700, 0.1, 0}});
  expect_integral("exp(multi_normal_lpdf([x, 0]' | [a, 0]', [[b^2, 0], [0, 1]]))", kLine,
                  "1 / sqrt(2 * pi())", {{400, 0.5, 0}});
}

TEST(Integrals, FindEveryOneOfSeveralPeaks) {
  const std::vector<Numbers> points{{300, 0.1, -5000}, {3, 1, 4}, {77, 0.001, 0}};
  expect_integral(
      "exp(normal_lpdf(x | a, b)) + 0.001 * exp(normal_lpdf(x | c, b)) + exp(normal_lpdf(x | 0, 900))", kLine,
      "2.001", points);
  expect_integral("exp(log_mix(0.3, normal_lpdf(x | a, b), normal_lpdf(x | c, b)))", kLine, "1", points);
  expect_integral("exp(log_sum_exp({normal_lpdf(x | a, b), normal_lpdf(x | c, b), normal_lpdf(x | 150, b)}))",
                  kLine, "3", points);
  expect_integral("exp(normal_lpdf(x^2 | a^2, b)) * abs(x)", kLine, "1", {{30, 0.5, 0}});
  expect_integral("real s = 0; for (k in 1:40) s += exp(normal_lpdf(x | a * k, k == 23 ? c : b)); return s;",
                  kLine, "40", {{0.1, 1, 1e-4}});
}

TEST(Integrals, PassOverTailsThatOverflow) {
  expect_integral("x^(a - 1) * exp(-b * x)", kPositive, "tgamma(a) / b^a",
                  {{5, 1, 0}, {0.1, 3, 0}, {121, 1, 0}, {9, 1e-6, 0}});
  expect_integral("x^(-a - 1) * exp(-b / x)", kPositive, "tgamma(a) / b^a", {{4, 2, 0}});
  expect_integral("exp(c * x) * exp(normal_lpdf(x | a, b))", kLine, "exp(c * a + square(b * c) / 2)",
                  {{1, 2, 1.5}});
  expect_integral("real d = exp(normal_lpdf(x | a, b)); return -d * log(d);", kLine,
                  "log(b * sqrt(2 * pi() * e()))", {{90, 2, 0}});
  expect_integral("exp(poisson_lpmf(3 | exp(x)) + gamma_lpdf(exp(x) | a, b) + x)", kLine,
                  "exp(neg_binomial_lpmf(3 | a, b))", {{2, 0.5, 0}});
}

TEST(Integrals, TakeSingularEnds) {
  expect_integral("a * log(2 - x)", "1, 2", "-a", {{3, 0, 0}});
  expect_integral("x^(a - 1) * (x > c ? xc : 1 - x)^(b - 1)", "0, 1", "beta(a, b)", {{0.2, 0.1, 0.6}});
  expect_integral("(xc < 0 ? -xc : x - 1)^(a - 1)", "1, 3", "2^a / a", {{0.1, 0, 0}});
  expect_integral("x > a ? sqrt(x - a) : 0", "0, 2", "(2 - a)^1.5 / 1.5", {{0.7, 0, 0}, {1.3, 0, 0}}, 1e-6);
}

TEST(Integrals, HaveTheDerivativesOfKinksAndJumps) {
  const std::vector<Numbers> points{{0.3, 0.9, 2}, {-0.7, 0, 1}, {0, 1, 3}, {0.5, 0.50001, 1}};
  expect_integral("abs(x - a)", "-1, 2", "((a + 1)^2 + (2 - a)^2) / 2", points);
  expect_integral("fmax(x, a) + c * fmin(x, b)", "-1, 2", "1.5 + (a + 1)^2 / 2 + c * (1.5 - (2 - b)^2 / 2)",
                  points);
  for (const char* body : {"c * exp(x) * (x > a && x < b)", "c * exp(x) * (step(x - a) - step(x - b))",
                           "if (x < a || x > b) return 0; return c * exp(x);",
                           "array[3] real e = {a, b, 1e301}; int k = 1; while (k < 3 && x > e[k]) k += 1; "
                           "return k == 2 ? c * exp(x) : 0;"}) {
    expect_integral(body, "-1, 2", "c * (exp(b) - exp(a))", points);
  }
  expect_integral("exp(uniform_lpdf(x | a, b)) * x", kLine, "(a + b) / 2", {{1000, 1001, 0}, {-3, 8, 0}});
  expect_integral("(x > a) + 3 * (x > b) + 9 * (x > 1)", "0, 2", "17 - a - 3 * b", {{1, 1, 0}});
  expect_integral("c * (x > a && x < b)", "a, b", "c * (b - a)", {{0.3, 0.9, 2}});
  expect_integral("x > a", "0, 1", "0", {{1.5, 0, 0}});
  expect_integral("floor(x / a) * exp(-b * x)", kPositive, "1 / (b * expm1(a * b))", {{0.7, 1, 0}});
  expect_integral("(fmod(x, 1) < a) * exp(-b * x)", kPositive, "expm1(-a * b) / expm1(-b) / b",
                  {{0.01, 0.5, 0}});
  expect_integral("round(x) * exp(normal_lpdf(x | a, b))", kLine, "a", {{-2000.3, 3, 0}});
  expect_integral("sort_asc({x, a})[2]", "0, 1", "(1 + a^2) / 2", {{0.37, 0, 0}}, 1e-6);
}

TEST(Integrals, Nest) {
  expect_integral("return integrate_1d(bell, 0, x, p, {0.0}, {0});", "0, 10", "10 - a", {{4, 0.3, 0}});
  expect_rejection(integrand("return integrate_1d(bell, x, x + 1e-6, p, {0.0}, {0});"), integral(kPositive),
                   {3e4, 1e-6, 0}, "narrow peak");
}

TEST(Integrals, RefuseWhatTheyCannotKnow) {
  const auto expect_refusal = [](const std::string& body, const std::string& limits,
                                 const std::string& words) {
    expect_rejection(integrand(body), integral(limits), {1, 1, 1}, words);
  };
  expect_refusal("a / (1 + x)", kPositive, "integral of the integrand");
  expect_refusal("a / x", "0, 1", "integral of the integrand");
  expect_refusal("a * (1 - x)^-0.9", "0, 1", "integral of the integrand");
  expect_refusal("a * sqrt(1 - x)", "0, 2", "not finite at");
  expect_refusal("(a - x)^2.5", "0, 2", "not finite at");
  expect_refusal("sqrt(-a * x^3)", "0, 2", "not finite at");
  expect_refusal("x < 1 ? exp(-1000 * x) : log(-a)", "0, 2", "not finite at");
  expect_refusal("exp(1e-6 * x^4 - a * x^2)", kPositive, "integrand");
  expect_refusal("exp(normal_lpdf(x | 0, -a))", kLine, "must be positive");
  expect_refusal("exp(normal_lpdf(0 | 0, a - x))", "0, 2", "must be positive");
}

}  // namespace
}  // namespace stanc
