// Differential equations whose functions jump, in every solver.
#include "compiler/solvers/closed_form.hpp"

namespace stanc {
namespace {

/// What is left at time t of a unit infusion, with elimination at rate c.
const std::string kInfusion = R"(
  real left(real from, real to, real t, real c) { return (exp(-c * (t - to)) - exp(-c * (t - from))) / c; }
  real doses(real lag, real length, real c) {
    real total = 0;
    for (k in 0:3) total += left(6 * k + lag, 6 * k + lag + length, 24, c);
    return total;
  }
)";

/// `body` is that of a function of t, y, a, b and c. The last of its states is compared at time `end`.
void expect_solution(const std::string& body, const std::string& start, const std::string& end,
                     const std::string& exact, const std::vector<Numbers>& points, double looseness = 1) {
  const std::string functions =
      kInfusion +
      "vector g(real t, vector y, vector r, real a, real b, real c) { return r - f(t, y, a, b, c); }\n"
      "vector f(real t, vector y, real a, real b, real c) {" +
      body + "}";
  const std::string times = ", 0, {" + end + " / 3.0, " + end + "}, a, b, c)[2, rows(" + start + ")]";
  for (const std::string name : {"ode_rk45", "ode_ckrk", "ode_adams", "ode_bdf"}) {
    const double tolerance = name.find("rk") != std::string::npos ? 1e-4 : 1e-6;
    expect_closed_form(functions, name + "(f, " + start + times, exact, points, tolerance * looseness);
  }
  expect_closed_form(functions, "dae(g, " + start + ", f(0, " + start + ", a, b, c)" + times, exact, points,
                     1e-6 * looseness);
}

void expect_dosing(const std::string& body, const std::string& exact, const std::vector<Numbers>& points) {
  expect_solution(body, "[0]'", "24", exact, points);
}

TEST(Switches, OnTimeAreFoundHoweverTheyAreWritten) {
  for (const char* body : {
           "return (t > a && t < a + b) - c * y;",
           "if (t < a) return -c * y; else if (t - a <= b) return 1 - c * y; return -c * y;",
           "return step(t - a) - step(t - a - b) - c * y;",
           "return (abs(t - a - b / 2) < b / 2 ? 1 : 0) - c * y;",
           "return (square(t - a - b / 2) < square(b / 2)) - c * y;",
           "return ((t - a) * (a + b - t) > 0) - c * y;",
           "return (floor((t - a) / b) == 0) - c * y;",
           "return (round((t - a) / b + 0.5) == 1) - c * y;",
           "return int_step(fmin(t - a, a + b - t)) - c * y;",
           "return (exp(-square((t - a) / b - 0.5)) > exp(-0.25)) - c * y;",
           "array[3] real e = {a, a + b, 99}; int k = 1; while (t > e[k]) k += 1; return (k == 2) - c * y;",
       }) {
    expect_dosing(body, "left(a, a + b, 24, c)", {{12, 2, 0.1}, {17.3, 0.05, 0.2}, {8, 1, 0.05}});
  }
}

TEST(Switches, RepeatWithEachDose) {
  for (const char* body : {
           "return (t > a && fmod(t - a, 6) < b) - c * y;",
           "return (t - a - 6 * floor((t - a) / 6) < b) - c * y;",
           "real r = 0; for (k in 0:3) if (t >= 6 * k + a && t < 6 * k + a + b) r += 1; return r - c * y;",
           "for (k in 0:3) if (t >= 6 * k + a && t < 6 * k + a + b) return 1 - c * y; return -c * y;",
           "real since = t - a; while (since > 6) since -= 6; return (since > 0 && since < b) - c * y;",
           "return (cos((t - a - b / 2) * pi() / 3) > cos(b * pi() / 6)) - c * y;",
       }) {
    expect_dosing(body, "doses(a, b, c)", {{1, 1, 0.1}, {2.7, 0.1, 0.03}});
  }
}

TEST(Switches, OnDataAloneServeEveryPoint) {
  for (const char* body :
       {"return a * (fmod(t, 6) < 0.25) - c * y;",
        "int k = 0; while (t >= 6 * (k + 1)) k += 1; return a * (t < 6 * k + 0.25) - c * y;"}) {
    expect_dosing(body, "a * doses(0, 0.25, c)", {{1, 0, 0.1}, {3, 0, 0.2}, {2, 0, 0.01}});
  }
}

TEST(Switches, ThatCoincideKeepTheirOwnDerivatives) {
  expect_dosing("return (t > a && t < a + b) + 3 * (t > 4 && t < 5) + 7 * (t > 2 * a) - c * y;",
                "left(a, a + b, 24, c) + 3 * left(4, 5, 24, c) + 7 * left(2 * a, 24, 24, c)",
                {{2, 2, 0.1}, {4, 1, 0.1}});
}

TEST(Switches, MayLieAtTheStartOrAtATimeThatVaries) {
  const std::string functions =
      kInfusion + "vector f(real t, vector y, real a, real b, real c) { return (t > a && t < b) - c * y; }";
  for (const std::string name : {"ode_rk45", "ode_ckrk", "ode_adams", "ode_bdf"}) {
    expect_closed_form(functions, "sum(" + name + "(f, [0]', a, {b, b, 9}, a, b, c)[:, 1])",
                       "2 * left(a, b, b, c) + left(a, b, 9, c)", {{1, 2, 0.1}, {0.3, 4.1, 0.2}}, 1e-5);
  }
}

TEST(Switches, AreSeenByTheOlderAndTheAdjointSolvers) {
  const std::string functions =
      kInfusion +
      "vector f(real t, vector y, real a, real b, real c) { return (t > a && t < a + b) - c * y; }"
      "array[] real g(real t, array[] real y, array[] real p, array[] real r, array[] int i) {"
      "  return to_array_1d(f(t, to_vector(y), p[1], p[2], p[3])); }";
  for (const char* call : {"integrate_ode_rk45(g, {0.0}, 0, {24.0}, {a, b, c}, {0.0}, {0})",
                           "integrate_ode_bdf(g, {0.0}, 0, {24.0}, {a, b, c}, {0.0}, {0})",
                           "ode_adjoint_tol_ctl(f, [0]', 0, {24.0}, 1e-8, [1e-8]', 1e-8, [1e-8]', 1e-8, "
                           "1e-8, 9999, 9, 1, 1, 1, a, b, c)"}) {
    expect_closed_form(functions, call + std::string("[1, 1]"), "left(a, a + b, 24, c)", {{15, 0.5, 0.1}},
                       1e-4);
  }
}

TEST(Switches, OnTheStateMoveWithIt) {
  // The time above a threshold; a clock; a tank that runs dry; and a change of rate.
  expect_solution("return [-c * y[1], y[1] > b]';", "[a, 0]'", "20", "log(a / b) / c",
                  {{5, 1, 0.3}, {2, 1.9, 0.1}}, 10);
  expect_solution("return [1, (y[1] > a && y[1] < a + b) - c * y[2]]';", "[0, 0]'", "24",
                  "left(a, a + b, 24, c)", {{12, 0.1, 0.1}}, 10);
  expect_solution("return [1, (abs(y[1] - a) < b) - c * y[2]]';", "[0, 0]'", "24",
                  "left(a - b, a + b, 24, c)", {{12, 0.1, 0.1}}, 10);
  expect_solution("return [c, fmax(y[1] - b, 0) > 0]';", "[a, 0]'", "20", "20 - (b - a) / c", {{1, 3, 0.3}},
                  10);
  expect_solution("real flow = y[1] > 0 ? c : 0; return [-flow, b * flow]';", "[a, 0]'", "20", "a * b",
                  {{3, 2, 0.4}}, 10);
  expect_solution("return [y[1] < 1 ? b : c * y[1]]';", "[a]'", "3", "exp(c * (3 - (1 - a) / b))",
                  {{0.2, 2, 0.3}, {0.9, 0.05, 1.5}}, 10);
  expect_solution("int k = 0; while (y[1] > k + 1) k += 1; return [b * (k + 1)]';", "[a]'", "1.5",
                  "2 + 3 * (1.5 * b - (1 - a) - 0.5)", {{0.2, 1, 0}}, 10);
}

TEST(Switches, ThatHoldTheStateLetItSlide) {
  // The tank empties at time 1, and from then on passes on just what comes in.
  expect_closed_form(
      "vector f(real t, vector y, real b, real c) { real out = y[1] > 0 ? c : 0; return [b - out, out]'; }",
      "ode_rk45_tol(f, [a, 0]', 0, {1.2}, 1e-6, 1e-6, 1000000, b, c)[1, 2]", "a + 1.2 * b", {{1, 0.7, 1.7}},
      1e-2);
}

TEST(Switches, MoveTheAlgebraicVariablesOfADae) {
  const std::string head =
      kInfusion + "vector g(real t, vector y, vector r, real a, real b, real c) { return [r[1] - y[2], ";
  expect_closed_form(head + "y[2] + c * y[1] - (t > a && t < a + b)]'; }",
                     "sum(dae(g, [0, 0]', [0, 0]', 0, {24.0}, a, b, c)[1])",
                     "(1 - c) * left(a, a + b, 24, c)", {{12, 0.5, 0.1}}, 1e-6);
  expect_closed_form(head + "y[2] + c * y[1], r[3] - (y[2] < -b)]'; }",
                     "dae(g, [a, -c * a, 0]', [-c * a, 0, 1]', 0, {24.0}, a, b, c)[1, 3]",
                     "log(c * a / b) / c", {{12, 0.5, 0.2}}, 1e-5);
}

TEST(Pulses, AreFoundThoughSmooth) {
  const std::vector<Numbers> points{{13.3, 0.01, 0.1}, {0.02, 0.002, 0.05}};
  const std::string bell = "exp(-c * (24 - a) + square(b * c) / 2)";
  expect_dosing("return exp(normal_lpdf(t | a, b)) - c * y;", bell, points);
  expect_dosing("return exp(-0.5 * ((t - a) / b)^2) / (b * sqrt(2 * pi())) - c * y;", bell, points);
  expect_dosing("return [t > 0 ? exp(gamma_lpdf(t | a, b)) : 0]';", "1", {{40000, 3000, 0}});
  expect_dosing("return [inv_logit((t - a) / c) * inv_logit((a + b - t) / c)]';", "b", {{13.3, 0.2, 0.005}});
  expect_dosing("return [1 / (1 + exp((a - t) / c)) - (1 + tanh((t - a - b) / c)) / 2]';", "b",
                {{5.3, 0.2, 0.02}});
  expect_dosing("return [exp(b * (cos(pi() * (t - a) / 3) - 1))]';",
                "24 * exp(log_modified_bessel_first_kind(0, b) - b)", {{2, 5000, 0}});
}

TEST(Pulses, AreFoundAsTheyRiseFromASwitch) {
  expect_dosing("return [t > a ? (t - a)^b * exp(-c * (t - a)) * c^(b + 1) : 0]';", "tgamma(b + 1)",
                {{7.3, 3.6, 25}, {11, 2, 900}});
  // The derivative in the lag is singular at the switch.
  expect_closed_form(
      "vector f(real t, vector y, real a, real b, real c) { return [t > a ? exp(gamma_lpdf(t - a | b, c)) : "
      "0]'; }",
      "ode_rk45(f, [0]', 0, {14.0}, a, b, c)[1, 1]", "gamma_p(b, c * (14 - a))",
      {{12.3, 1.05, 1}, {12.3, 1.6, 1}}, 1e-3);
}

TEST(Undershoot, OfADecayedStateDoesNoHarm) {
  expect_solution("return [-a * y[1], y[1]^b]';", "[1, 0]'", "90", "1 / (a * b)",
                  {{1, 1.5, 0}, {2.5, 1.2, 0}});
  expect_solution("return [-a * sqrt(y[1]), y[1]]';", "[1, 0]'", "5", "2 / (3 * a)", {{1, 0, 0}}, 10);
  for (const std::string name : {"ode_rk45", "ode_bdf"}) {
    expect_rejection("vector f(real t, vector y, real a) { return [-a, sqrt(y[1])]'; }",
                     name + "_tol(f, [1, 0]', 0, {2.0}, 1e-6, 1e-6, 10000, a)[1, 2]", {1, 0, 0},
                     "the solver stopped at time");
  }
}

}  // namespace
}  // namespace stanc
