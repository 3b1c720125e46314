// Roots of equations on any scale, and equations that only seem to have one.
#include "compiler/solvers/closed_form.hpp"

namespace stanc {
namespace {

std::string equations(const std::string& elements) {
  return "vector f(vector y, real a, real b, real c) { real x = y[1]; return [" + elements + "]'; }";
}

std::string solution(const std::string& name, const std::string& guess) {
  return name + "(f, [" + guess + "]', a, b, c)[1]";
}

void expect_root(const std::string& elements, const std::string& guess, const std::string& exact,
                 const std::vector<Numbers>& points) {
  for (const char* name : {"solve_newton", "solve_powell"})
    expect_closed_form(equations(elements), solution(name, guess), exact, points, 1e-9);
}

TEST(Roots, DoNotDependOnTheScaleOfAnEquation) {
  std::vector<Numbers> points;
  for (const double b : {1e-200, 1e-12, 1.0, 1e15}) {
    for (const double c : {1e-12, 1.0, 1e15}) points.push_back({3, b, c});
  }
  for (const char* name : {"solve_newton", "solve_powell"}) {
    Compiled solver =
        program_for(equations("b * (atan(x - a) - y[2] / 9), c * (exp(y[2] + 0.1 * x) - exp(0.1 * a))"),
                    solution(name, "9, 1"));
    for (const Numbers& point : points) {
      EXPECT_NEAR(solver.lp(point), 3, 1e-12) << name << testing::PrintToString(point);
      EXPECT_NEAR(solver.gradient[0], 1, 1e-9);
    }
  }
}

TEST(Roots, AreFoundFromAPoorGuess) {
  expect_root("normal_cdf(x | a, b) - c", "0", "a + b * inv_Phi(c)",
              {{9, 1, 0.5}, {-300, 2, 0.9}, {0, 1, 1e-12}});
  expect_root("weibull_cdf(x | a, b) - c", "1", "b * (-log1m(c))^(1 / a)", {{9, 30, 0.5}, {4, 1e-3, 0.2}});
  expect_root("exp(-x) - a", "0", "-log(a)", {{1e-30, 0, 0}, {1e30, 0, 0}});
  expect_root("log(x) - a", "1", "exp(a)", {{-40, 0, 0}, {40, 0, 0}});
  expect_root("x^2 - a", "1", "sqrt(a)", {{1e-20, 0, 0}, {2e24, 0, 0}});
}

TEST(Roots, MayBeZeroOrMultiple) {
  for (const char* name : {"solve_newton", "solve_powell"}) {
    for (const auto& [elements, guess] : std::vector<std::pair<std::string, std::string>>{
             {"(x + 0.1 * a) * 3 - 0.3", "1"},
             {"exp(x) - a", "2"},
             {"x^2 * a", "1"},
             {"x^2 * a", "0"},
             {"x^3 * a", "1"},
             {"(x + 1)^2 - 2 * (x + 1) + a", "1"},
             {"x + y[2] - 0.3, x - y[2] + 0.1 * a + 0.2", "0, 0"}}) {
      EXPECT_NEAR(program_for(equations(elements), solution(name, guess)).lp({1, 0, 0}), 0, 1e-7)
          << name << elements;
    }
  }
}

TEST(Roots, AreNotClaimedWhereTheFunctionIsOnlySmall) {
  for (const char* name : {"solve_newton", "solve_powell"}) {
    for (const char* elements : {"a * exp(-x)", "a / x", "x^2 + 1e-9 * a", "1e-9 * (2 + sin(a * x))",
                                 "a * exp(-1000 * x^2)", "x + (x > 0 ? a : -a)"})
      expect_rejection(equations(elements), solution(name, "1"), {1, 0, 0}, "no solution was found");
    expect_rejection(equations("gamma_cdf(x | a, 1)"), solution(name, "-1"), {1, 0, 0},
                     "must not be negative");
  }
}

}  // namespace
}  // namespace stanc
