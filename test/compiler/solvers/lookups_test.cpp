// Solvers whose functions search a table or iterate. These tests attack what is assumed between two switches.
#include <fmt/core.h>

#include "compiler/solvers/closed_form.hpp"

namespace stanc {
namespace {

const std::string kTables = R"(
  vector grid(int n) { return linspaced_vector(n + 1, 0, 24); }
  int scan(real t, vector x) { int i = 1; while (i < rows(x) - 1 && t >= x[i + 1]) i += 1; return i; }
  int scan_down(real t, vector x) { int i = rows(x) - 1; while (i > 1 && t < x[i]) i -= 1; return i; }
  int bisect(real t, vector x) {
    int low = 1, high = rows(x);
    while (high - low > 1) { int mid = (low + high) %/% 2; if (t < x[mid]) high = mid; else low = mid; }
    return low;
  }
  int match(real t, vector x) {
    int i = 1;
    while (i < rows(x) - 1 && t >= x[i + 1]) { i += 1; if (t + 1e6 == x[i] + 1000000.25) return 1; }
    return i;
  }
  int leave(real t, vector x) {
    int found = rows(x) - 1;
    for (i in 2:rows(x)) if (t < x[i]) { found = i - 1; break; }
    return found;
  }
  real between(real t, int i, vector x, vector v) { return v[i] + (t - x[i]) * (v[i + 1] - v[i]) / (x[i + 1] - x[i]); }
  real line_by_while(real t, vector x, vector v) {
    int i = 1;
    while (i < rows(x) - 1) { if (t < x[i + 1]) return between(t, i, x, v); i += 1; }
    return between(t, i, x, v);
  }
  real line_by_for(real t, vector x, vector v) {
    for (i in 1:rows(x) - 2) if (t < x[i + 1]) return between(t, i, x, v);
    return between(t, rows(x) - 1, x, v);
  }
  real step_by_while(real t, vector x, vector v) {
    int i = 1;
    while (i < rows(x) - 1) { if (t < x[i + 1]) return v[i]; i += 1; }
    return v[i];
  }
  real newton(real x) {
    real r = x + 1;
    int k = 0;
    while (k < 99) { r = (r + x / r) / 2; if (abs(r * r - x) < 1e-12) return r; k += 1; }
    return r;
  }
  // Row 31 is 0.0001 long.
  vector narrow() { vector[49] x = grid(48); x[32] = x[31] + 0.0001; return x; }
  vector spike() { return one_hot_vector(49, 31); }
  vector zigzag() { vector[49] v; for (i in 1:49) v[i] = i % 2 == 0; return v; }
)";

std::string with_body(const std::string& body) {
  return kTables + "vector f(real t, vector y, real a, real b, real c) {" + body + "}";
}

/// Of the first state at time 24, from 0.
void expect_total(const std::string& body, const std::string& exact, const std::vector<Numbers>& points) {
  for (const char* name : {"ode_rk45", "ode_ckrk", "ode_adams", "ode_bdf"}) {
    expect_closed_form(with_body(body),
                       fmt::format("{}_tol(f, [0]', 0, {{24.0}}, 1e-10, 1e-11, 100000, a, b, c)[1, 1]", name),
                       exact, points, 1e-6);
  }
}

const std::vector<Numbers> kPoints{{0.7, 2, 3}, {1.3, 0.5, 1}, {0.7, 2, 3}};

TEST(Lookups, FindANarrowDose) {
  for (const char* search : {"scan", "scan_down", "bisect", "match", "leave"}) {
    expect_total(fmt::format("return [b * spike()[{}(t, narrow())]]';", search), "b * 0.0001", kPoints);
    expect_total(fmt::format("return [t * spike()[{}(t - a, narrow())]]';", search),
                 "0.0001 * (a + 15.00005)", kPoints);
  }
  expect_total("return [b * step_by_while(t, narrow(), spike())]';", "b * 0.0001", kPoints);
  expect_total("return [step_by_while(t / a, narrow(), b * spike())]';", "a * b * 0.0001", kPoints);
}

TEST(Lookups, FollowALagThatMovesFar) {
  const std::vector<Numbers> points{{0.7, 2, 0}, {8.2, 1, 0}, {-9.1, 3, 0}, {0.71, 2, 0}};
  // The last table is out of order: the search stops at its large third row until that is passed.
  for (const char* test : {"t - a >= x[i + 1]", "t >= x[i + 1] + a", "x[i + 1] - t + a < 0",
                           "t - a >= (i == 2 ? 14 : x[i + 1])"}) {
    expect_total(
        fmt::format(
            "vector[49] x = narrow(); int i = 1; while (i < 48 && {}) i += 1; return [b * t * spike()[i]]';",
            test),
        "b * 0.0001 * (a + 15.00005)", points);
  }
}

TEST(Lookups, MayYieldLines) {
  for (const std::string line : {"line_by_while", "line_by_for"}) {
    const std::string value = line + "(t, grid(48), zigzag())";
    expect_total("return [exp(a * " + value + ")]';", "24 * expm1(a) / a", kPoints);
    expect_total("return [a * sqrt(" + value + ")]';", "16 * a", kPoints);
    expect_total("return [" + value + " > 1 - a / 1000]';", "0.024 * a", kPoints);
    expect_total("return [" + line + "(t, grid(48), b * zigzag())]';", "12 * b", kPoints);
  }
}

TEST(Lookups, ThatYieldCurvesOrSearchOnOneAreNotHeld) {
  expect_total(
      "real r = 0; int k = 0; while (t > 6 * k) { r += exp(-a * (t - 6 * k)); k += 1; } return [r]';",
      "sum(-expm1(-a * [6, 12, 18, 24])) / a", kPoints);
  expect_total("return [b * spike()[scan(t^2 / a, narrow())]]';", "b * sqrt(a) * (sqrt(15.0001) - sqrt(15))",
               kPoints);
}

TEST(Lookups, DoNotStretchAnInstant) {
  // The instants are the middles of stretches, and the large term makes them hard to miss by rounding.
  expect_total("int i = scan(t, grid(48)); return [a * zigzag()[i] + (t + 1e6 == 1000012.25)]';", "12 * a",
               kPoints);
  expect_total("return [a * zigzag()[match(t, grid(48))]]';", "12 * a", kPoints);
}

TEST(Lookups, MayDependOnTheState) {
  // The state is the time until it reaches a, and then runs at double speed in every other row.
  expect_total("return [y[1] > a ? 1 + zigzag()[scan(t, grid(48))] : 1]';", "36 - (a - 0.5)",
               {{0.7, 0, 0}, {0.9, 0, 0}});
  expect_total("if (y[1] <= a) return [1]'; return [1 + line_by_while(t, grid(48), zigzag())]';", "36 - a^2",
               {{0.2, 0, 0}, {0.4, 0, 0}});
  expect_total("return [a * (1 + (scan(y[1], grid(48)) > 20))]';", "10 + 2 * (24 * a - 10)",
               {{0.7, 0, 0}, {1.3, 0, 0}});
}

TEST(Lookups, MayStartAndEndAnywhere) {
  const std::string functions = with_body("return [c * (1 + zigzag()[scan(t, grid(48))])]';");
  for (const std::string name : {"ode_rk45", "ode_bdf"}) {
    expect_closed_form(functions, name + "(f, [0]', a, {b}, a, b, c)[1, 1]",
                       "c * (1.5 * floor(b) + fmod(b, 1) - a)",
                       {{0.1, 20.3, 2}, {0.4, 20.2, 1}, {0.2, 7.4999, 3}, {0.1, 20.3, 2}}, 1e-7);
    expect_closed_form(functions, name + "(f, [0]', 0, {20.5}, a, b, c)[1, 1]", "30.5 * c", {{0, 0, 2}},
                       1e-7);
  }
}

TEST(Lookups, LeaveNoCheckOut) {
  for (const char* body : {"if (t > 23.9) reject(\"too late\"); return [a * zigzag()[scan(t, grid(48))]]';",
                           "real r = 0; for (k in 1:40) r += t > k / 2.0; if (t > 23.9) reject(\"too "
                           "late\"); return [a * r]';"}) {
    expect_rejection(with_body(body), "ode_rk45(f, [0]', 0, {24.0}, a, b, c)[1, 1]", {1, 0, 0}, "too late");
  }
}

TEST(Lookups, LeaveNoPulseAfterASwitchUnseen) {
  const std::string since = "int i = scan(t, grid(4)); real s = t - grid(4)[i];";
  const std::vector<Numbers> points{{0.7, 2, 30}, {1.3, 0.5, 20000}};
  for (const auto& [pulse, area] :
       std::vector<std::pair<std::string, std::string>>{{"c^2 * s * exp(-c * s)", "1"},
                                                        {"c * (exp(-c * s) - exp(-2 * c * s))", "0.5"},
                                                        {"c^2 * s * 2^(-c * s)", "1 / log2()^2"},
                                                        {"c^2 * s * exp(-square(c * s))", "0.5"},
                                                        {"c^2 * s / (1 + c * s)^9", "1.0 / 56"},
                                                        {"c^2 * s * inv_logit(-c * s)", "pi()^2 / 12"},
                                                        {"c^2 * s * erfc(c * s)", "0.25"}}) {
    expect_total(since + "return [i > 1 ? a * " + pulse + " : 0]';", "3 * a * " + area, points);
  }
}

TEST(Lookups, GiveTheSameDigitsWhateverCameBefore) {
  for (const char* body : {
           "return exp(0.1 * line_by_while(t, grid(48), zigzag())) - a * y;",
           "return inv_logit(b * (line_by_while(t, grid(48), zigzag()) - 0.3)) - a * y;",
           "return zigzag()[bisect(t, grid(48))] * (t > 10 * a) * exp(-b * t) - y;",
           "return exp(b * line_by_for(t, grid(48), zigzag())) * (t > 10 * a) - y;",
           "return b * zigzag()[scan(t, grid(48))] - a * y;",
           "return zigzag()[scan(t - a, grid(48))] - b * y;",
           "return zigzag()[bisect(t - b, grid(48))] * newton(t + a) - y;",
           "return a * zigzag()[scan(y[1], grid(48))] + 0.3 + 0 * y;",
           "int i = scan(t, grid(48)); if (i < 40) return exp(-c * (t - grid(48)[i])) - a * y; return -y;",
       }) {
    for (const char* call :
         {"ode_rk45(f, [1]', 0, {24.0}, a, b, c)[1, 1]", "ode_bdf(f, [1]', 0, {a, 24}, a, b, c)[2, 1]"}) {
      SCOPED_TRACE(body);
      const Compiled program = program_for(with_body(body), call);
      const std::unique_ptr<LogDensity> used = program.model->log_density(true);
      for (const Numbers& point :
           std::vector<Numbers>{{0.7, 2, 30}, {1.3, 0.5, 1}, {1.3, 9, 2}, {0.7, 2, 30}}) {
        Numbers first(3), later(3);
        const double fresh = program.model->log_density(true)->gradient(point, first, nullptr);
        ASSERT_TRUE(std::isfinite(fresh));
        EXPECT_EQ(used->gradient(point, later, nullptr), fresh);
        EXPECT_EQ(later, first);
      }
    }
  }
}

TEST(Iterations, AreNotCutAtTheirTests) {
  for (const std::string root : {
           "real r = newton(t + a);",
           "real r = t + 1; while (abs(r * r - t - a) > 1e-12) r = (r + (t + a) / r) / 2;",
           "real r = t + 1; for (k in 1:30) { if (abs(r * r - t - a) < 1e-12) break; r = (r + (t + a) / r) / "
           "2; }",
       }) {
    const std::string exact = "2 * ((24 + a)^1.5 - a^1.5) / 3";
    expect_total(root + "return [r]';", exact, kPoints);
    expect_total(root + "return [r > b]';", "24 + a - b^2", {{0.7, 2, 0}});
    expect_closed_form(
        kTables + "real g(real t, real tc, array[] real p, array[] real d, array[] int i) { real a = p[1];" +
            root + "return r; }",
        "integrate_1d(g, 0, 24, {a}, {0.0}, {0})", exact, kPoints, 1e-7);
  }
}

TEST(Iterations, StillSwitchWhereTheirPassesCount) {
  // The count falls by one every log(10) / a, from 9 at the start.
  for (const std::string count : {
           "real r = exp(-a * t), n = 0; while (r > 1e-9) { r /= 10; n += 1; }",
           "real r = exp(-a * t), n = 0; for (k in 1:12) { if (r <= 1e-9) break; r /= 10; n += 1; }",
       }) {
    expect_total(count + "return [n]';", "45 * log(10) / a", {{1.3, 0, 0}});
  }
  expect_total(
      "int k = 1; while (k < 9 && square(t - a - 2 * k) > 1e-8) k += 1; return [k < 9 ? t^2 / t : 0]';",
      "2e-4 * (8 * a + 72)", kPoints);
}

TEST(Iterations, AreNotSeenInEveryLoopWithASmallThreshold) {
  // A sawtooth with five whole teeth, and part of one.
  for (const std::string loop : {"while (r > 1e-9) r /= 10;", "for (k in 1:12) if (r > 1e-9) r /= 10;"}) {
    expect_total("real r = 1e-3 * exp(-a * t);" + loop + "return [1e9 * r]';",
                 "(5.5 - 1e5 * exp(-24 * a)) / a", {{0.5, 0, 0}});
  }
  // Narrow windows, of a countdown and of a curve that is only compared.
  expect_total(
      "real d = t^2 / t - a, r = t^2; for (k in 1:4) { d -= 2; if (d * d < 1e-6) r += 1e5 + d; } return "
      "[r]';",
      "4608 + 800", kPoints);
  expect_total(
      "real d = 1, r = t^2; for (k in 1:4) { d *= t - a; if (square(d - 1) < 1e-8) r += 1e5; } return [r]';",
      "4608 + 1e5 * sum(1.0001^(1 ./ [1, 2, 3, 4]) - 0.9999^(1 ./ [1, 2, 3, 4]))", {{0.7, 0, 0}});
}

TEST(Loops, MayReturnTheVector) {
  const std::string body = "int k = 1; while (1) { if (t < k * a) return rep_vector(k * b, SIZE); k += 1; }";
  const auto with_size = [&](const char* size) {
    return std::string(body).replace(body.find("SIZE"), 4, size);
  };
  expect_total(with_size("1"), "b * (a + 2 * a + 3 * (24 - 2 * a))", {{9, 2, 0}, {11, 1, 0}});
  expect_total("vector[scan(t, grid(2))] v; for (i in 1:rows(v)) v[i] = a; return [sum(v)]';", "36 * a",
               kPoints);
  expect_closed_form(
      "vector h(vector y, real a) { int k = 1; while (1) { if (y[1] < k) return k * y - a; k += 1; } }",
      "solve_newton(h, [1.2]', a)[1]", "a / 2", {{3, 0, 0}}, 1e-8);
  try {
    program_for(with_body(with_size("2")), "ode_rk45(f, [0]', 0, {24.0}, a, b, c)[1, 1]").lp({9, 2, 0});
    ADD_FAILURE() << "the size was accepted";
  } catch (const EvaluationError& error) {
    EXPECT_MENTIONS(error.what(), "returns 2 values, but there are 1 unknowns");
  }
}

}  // namespace
}  // namespace stanc
