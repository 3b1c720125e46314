// Each short cut of direct code, on a program that would expose it.
#include <fmt/format.h>

#include "compiler/eval/direct/engines.hpp"
#include "graph/graph.hpp"
#include "parallel/threads.hpp"

namespace stanc {
namespace {

std::string with_rows(int rows, const std::string& model, const std::string& functions = "") {
  return fmt::format(
      "functions {{ {2} }} transformed data {{ int N = {0}; vector[N] d = sin(linspaced_vector(N, 1, 3 * N));"
      "matrix[N, 9] X = to_matrix(cos(linspaced_vector(9 * N, 1, 17 * N)), N, 9); array[N] int g; array[N] "
      "int y;"
      "for (n in 1:N) {{ g[n] = 1 + n % 9; y[n] = d[n] > 0.2; }} }} parameters {{ vector[9] b; real a; }} "
      "model {{ {1} }}",
      rows, model, functions);
}

void expect_all_agree(std::initializer_list<const char*> models, const std::string& functions = "") {
  for (const char* model : models)
    EXPECT_GT(expect_engines_agree(with_rows(150, model, functions)), 0) << model;
}

TEST(Tiles, TakeOnlyRowsThatAreIndependent) {
  for (const char* body : {
           "w[n] = X[n] * b + w[n];",
           "w[n] = X[n] * b + w[n - 1] / 2;",
           "w[n - 1] = X[n] * b + w[n];",
           "w[g[n]] += X[n] * b;",
           "w[n] = X[n] * b + w[g[n]] / 2;",
           "w[n] = X[n] * b + w[2] / 2;",
           "w[n] = X[n] * b; w[N - n + 1] = w[n] + 1;",
           "s = sin(s + X[n] * b); w[n] = s;",
           "m[n, 1] = X[n] * b + m[1, n];",
           "m[n, g[n]] = X[n] * b + m[n, 1];",
           "if (d[n] > a) w[n] = X[n] * b; else target += w[n];",
           "if (n < N) target += X[n + 1] * b * w[n + 1];",
           "target += sin(target()) * (X[n] * b) / 9;",
       }) {
    expect_engines_agree(
        with_rows(150, fmt::format("real s = a; vector[N] w = a * d; matrix[N, N] m = rep_matrix(a, N, N);"
                                   "for (n in 2:N) {{ {} }} target += d' * sin(w) + sin(m[:, 1]);",
                                   body)),
        2);
  }
}

TEST(Tiles, OfSeveralPassesKeepTheirOrder) {
  for (const char* body :
       {"v = sin(m * v + X[n]');", "v = sin(m * v); h[n] = h[n - 1] / 2 + v';",
        "v = sin(m * v); h[n - 1] = v'; h[n] = -v';", "v = sin(m * v); h[g[n]] = v'; h[n] = X[n];",
        "v = sin(m * h[g[n]]'); h[n] = v';",
        "v = sin(m * v); d[n] ~ normal(v[1], n == 290 ? a : 1); if (v[2] > 0) continue; v[3] = n % 2;"}) {
    expect_engines_agree(
        with_rows(301, fmt::format("vector[9] v = b; matrix[9, 9] m = sin(b * b') / 9; matrix[N, 9] h = X;"
                                   "for (n in 2:N) {{ {} }} target += sum(v) + d' * h * b;",
                                   body)),
        3);
  }
}

TEST(Tiles, ServeVectorisedStatements) {
  expect_all_agree({
      "y ~ bernoulli_logit(a + X * b + b[g]);",
      "vector[N] mu = rep_vector(0, N); mu += a; for (n in 1:N) mu[n] += b[g[n]] * d[n];"
      "target += bernoulli_logit_glm_lpmf(y | X, mu, b);",
      "int k = N - (a > 0); g[1:k] ~ poisson_log(b[1] * X[1:k, 1] + b[2] * X[1:k][:, 2]);",
      "int k = N - (a > 0); g[1:k] ~ ordered_logistic_glm(X[1:k], b, cumulative_sum(exp(b)));",
      "int k = N - (a > 0); g[1:k] ~ categorical_logit_glm(X[1:k], b, b * b');",
      "int k = N - (a > 0); target += binomial_logit_glm_lpmf(y[1:k] | g[1:k], X[1:k], a, b);",
      "int k = a > 0 ? 0 : N; target += normal_lccdf(d[1:k] | rows_dot_self(a * X[1:k]), 2) + dot_self(a * "
      "d[1:k]);",
      "int k = 1 + (a > 0); target += sin(sum(exp(a * X[k:N])));",
  });
}

TEST(Tiles, RejectAndFailAsTheInterpreterDoes) {
  for (const char* model : {
           "for (n in 1:N) d[n] ~ normal(X[n] * b, n == 77 ? a : 1);",
           "for (n in 1:N) d[n] ~ normal(b[g[n] + (n == 77 && a > 0)] + b[g[n] * (1 + 9 * (n == 99))], 1);",
           "for (n in 1:N) { if (n == 140 && a > 0) fatal_error(\"row \", n); target += X[n] * b; }",
           "for (n in 1:N) target += log(a + 1 + d[n]) + X[n] * b;",
           "int k = N - (a > 0); d ~ normal(X[1:k] * b, 1);",
           "for (n in 1:N) target += b[1] * (n * (a > 0 ? 20000000 : 2) % 7);",
       }) {
    expect_engines_agree(with_rows(150, model), 6, false);
  }
}

TEST(Tiles, GiveTheSameDigitsOnAnyThreads) {
  const std::string text = with_rows(30'000, "y ~ bernoulli_logit(a + X * b + b[g]);");
  const Numbers point(10, 0.3);
  const Answer alone = Engine(text, kDirect).answer(point, 1);
  with_threads(3, [&] {
    const Answer shared = Engine(text, kDirect).answer(point, 1);
    EXPECT_EQ(shared.density, alone.density);
    EXPECT_EQ(shared.gradient, alone.gradient);
  });
}

TEST(RunningSums, LeaveCopiesOfTheTotalAlone) {
  for (const char* body : {"s += b[g[n]] * d[n];", "s += d[n];", "s += s * b[g[n]] / 99;", "s = b[g[n]] + s;",
                           "{ t = s; s += b[g[n]]; }", "s += t * b[g[n]];",
                           "s += 1 / (1 + exp(900 * d[n] * a));", "s += s > 1 ? b[1] : b[2];"}) {
    expect_engines_agree(
        with_rows(150, fmt::format("real s = a * b[1]; real t = s; int k = N - (a > 0);"
                                   "for (i in 1:2) {{ for (n in 1:k) {} target += sin(s) * t; t = s; }}",
                                   body)));
  }
}

TEST(DirectCode, KeepsTheBoundsThatRangesDoNotProve) {
  for (const char* loops : {"for (i in 0:3) for (j in 1:(9 - i)) target += b[j + i + (a > 0)];",
                            "for (i in 0:3) for (j in (1 - i):3) target += b[j];",
                            "for (i in 1:3) { int j = i; j *= 4; target += b[j]; }",
                            "for (i in 1:3) { int j = a > 0 ? i : -i; target += b[j * j + 1 - j]; }",
                            "for (i in 1:3) for (j in 1:(i * 4)) target += b[j];"}) {
    expect_engines_agree(with_rows(3, loops), 6, false);
  }
}

TEST(Folding, KeepsEveryDerivative) {
  for (const char* after : {"", "if (n == 2500) break;", "if (n % 2) continue; kept = sin(kept + s);"}) {
    expect_engines_agree(
        with_rows(3'000,
                  fmt::format("real kept = a; vector[9] c = sin(b); target += a;"
                              "for (n in 1:N) {{ real s = c[g[n]]; while (abs(s) > 0.01) s *= inv_logit(a);"
                              "target += sin(s * kept); {} }} target += kept;",
                              after)),
        2);
  }
}

TEST(DirectCode, GradientsDoNotDependOnEarlierPoints) {
  const std::string text = with_rows(3'000,
                                     "real s = 0; for (n in 1:N) { real e = exp(b[g[n]]); while (e > 0.1) e "
                                     "/= 1.5; s += e * a; } target += sin(s);");
  Engine used(text, {});
  for (const double x : {1.9, -1.0, 0.5}) {
    const Answer fresh = Engine(text, {}).answer(Numbers(10, x), 1), later = used.answer(Numbers(10, x), 1);
    EXPECT_EQ(later.density, fresh.density);
    EXPECT_EQ(later.gradient, fresh.gradient);
  }
}

TEST(DirectCode, OnlyATotalThatNothingElseReadsJoinsTheTarget) {
  const std::string functions =
      "real plain(vector y, real m) { real lp = m; for (e in y) { if (e > m) return lp - 1; lp = lp + e * m "
      "- 2; } return lp; }"
      "real tested(vector y, real m) { real lp = 0; for (e in y) { lp += e * m; if (lp > 1) break; } return "
      "lp; }"
      "real scaled(vector y, real m) { real lp = 0; for (e in y) { if (e > m) break; lp = 0.5 * lp + m; } "
      "return lp; }"
      "real dropped(vector y, real m) { real lp = 0; for (e in y) { if (e > m) return m; lp += m; } return "
      "lp; }"
      "real doubled(vector y, real m) { real lp = m; for (e in y) { if (e > m) break; lp += lp / 99; } "
      "return lp; }";
  expect_all_agree({"int k = N - (a > 0); vector[k] y2 = d[1:k]; target += plain(y2, a); target += "
                    "tested(y2, a) + scaled(y2, a);"
                    "target += dropped(y2, a); target += doubled(y2, a); target += sin(plain(y2, a));"},
                   functions);
}

TEST(DirectCode, AViewOrAnArgumentIsNotChangedByLaterWrites) {
  const std::string functions =
      "vector same(vector v) { if (v[1] > 9) print(v); return v; }"
      "vector swapped(vector u, vector v, int n) { if (n == 0) return u - 2 * v; vector[rows(u)] t = u; t[1] "
      "+= 1;"
      "return swapped(v, t, n - 1) + u; }";
  expect_all_agree(
      {"int k = 8 + (a > 0); vector[k] u = b[1:k]; vector[k] v = same(u); u[1] = a; v[2] = 0; target += u' * "
       "v;"
       "for (e in u) { u[k] += e; target += e; } target += same(same(head(u, 3)))' * same(u)[2:4];"
       "target += sin(swapped(u, v, k)); vector[0] none; none = u; none[1] = 2; target += none' * u;"},
      functions);
}

TEST(DirectCode, APreparedBuiltinSeesEachNewContainer) {
  expect_engines_agree(
      "parameters { real a; } generated quantities { real s = 0; for (i in 1:3) {"
      "vector[300] p = softmax(floor(sin(a * i * linspaced_vector(300, 1, 99)) * 9)); vector[300] q = p; "
      "vector[40] few = p[1:40];"
      "for (n in 1:40) { q[n] = n == 30 ? not_a_number() : s; few[n] += 1; vector[300] r = q;"
      "s = sin(s + categorical_rng(p) + categorical_logit_rng(p) + rank(p, n) + rank(q, n) + rank(few, n));"
      "for (k in 1:30) s += rank(r, k); } } }");
}

TEST(DirectCode, DividesIntsOfAnySize) {
  expect_engines_agree(
      "generated quantities { array[5, 7] int q; array[5] int x = {2147483647, 2147483646, -2147483647, -13, "
      "0};"
      "for (i in 1:5) q[i] = {x[i] %/% 1, x[i] %/% 2, x[i] %/% 3, x[i] % 7, x[i] %/% 2147483647, x[i] %/% "
      "1073741825, x[i] %/% -5};"
      "int wrong = 0; for (n in 2147480000:2147483646) { int seven = 7; seven += 0; wrong += n %/% 7 != n "
      "%/% seven; } }",
      1, false);
}

TEST(DirectCode, WideStatementsKeepExactDigitsIfTheyAreCompared) {
  for (const char* use :
       {"for (n in 1:N) { real e = exp(w[n]); if (e != u[n]) target += 1; }",
        "for (n in 1:N) target += floor(u[n] / exp(w[n]));",
        "target += rank(append_row(u, exp(w[N])), N + 1) - rank(append_row(u, u[N]), N + 1);"}) {
    expect_engines_agree(with_rows(300, fmt::format("vector[N] w = a * d; vector[N] u = exp(w); {}", use)),
                         8);
  }
}

TEST(DirectCode, ZeroTimesInfinityIsZeroInADerivative) {
  Engine engine(with_rows(3,
                          "real e = exp(1000 + a); target += 1 / (1 + e) + 1 / (1 + exp(999 * b[1])) + (a > "
                          "5 ? sqrt(a - 5) : a);"),
                kDirect);
  const Answer answer = engine.answer(Numbers(10, 1.0), 1);
  EXPECT_EQ(answer.gradient[0], 0);
  EXPECT_EQ(answer.gradient[9], 1);
}

TEST(HotLoops, KeepTheInterpretersDigitsDrawsAndMessages) {
  const std::string text =
      "functions { int steps(int n) { return n == 1 ? 0 : 1 + steps(n % 2 ? 3 * n + 1 : n %/% 2); }"
      "int fib(int n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); } }"
      "transformed data { vector[9000] u; int most = fib(19); for (n in 1:9000) { u[n] = log(uniform_rng(0, "
      "n)); most = max(most, steps(n)); }"
      "real s = 0; for (e in u) s += exp(e); int i = 0; while (i < 8000) { i += 1; s = sin(s) + u[i]; } }"
      "generated quantities { real total = s; int longest = most; }";
  EXPECT_EQ(Compiled(text).outputs(), Compiled(text, "{}", kInterpreted).outputs());
  for (const char* failing : {"v[n] = n;", "k = n * 300000;", "v[1] = normal_rng(0, 7000 - n);",
                              "vector[6999 - n] w;", "v = v[1:(7000 - n %/% 7000)];"}) {
    const std::string program =
        fmt::format("transformed data {{ vector[7000] v; int k; for (n in 1:9000) {{ {} }} }}", failing);
    const std::string message = complaint([&] { Compiled compiled(program); });
    EXPECT_MENTIONS(message, "model.stan:1:");
    EXPECT_EQ(message, complaint([&] { Compiled compiled(program, "{}", kInterpreted); }));
  }
}

TEST(HotLoops, MayRecurseDeeplyAndRunLong) {
  Compiled program(
      "functions { real depth(int n, real x) { return n == 0 ? x : 1 + depth(n - 1, x); } }"
      "transformed data { int i = 0; while (i < 40000000) i += 1; }"
      "parameters { real a; } model { target += i + depth(100000, a); }");
  EXPECT_EQ(program.lp({0.5}), 40'100'000.5);
  EXPECT_EQ(program.gradient[0], 1);
}

std::size_t nodes_of(const std::string& text) {
  return Compiled(text).model->record(Computation::LogDensity).graph->size();
}

TEST(Plan, RollsALongRecurrenceOfMatrices) {
  const auto filter = [](int steps, const char* start) {
    return fmt::format(
        "parameters {{ matrix[7, 7] A; }} model {{ matrix[7, 7] C = identity_matrix(7); for (t in 1:{}) {{"
        "C = add_diag(0.01 * (A * {} * A'), 1); vector[7] g = C[:, 1]; C -= g * g' / (C[1, 1] + t);"
        "sin(t) ~ normal(0, sqrt(C[2, 2])); }} }}",
        steps, start);
  };
  EXPECT_EQ(Compiled(filter(60, "C")).region_count(), 1);
  EXPECT_EQ(expect_engines_agree(filter(60, "C")), 4);
  EXPECT_EQ(Compiled(filter(20, "C")).region_count(), 0);
  EXPECT_EQ(Compiled(filter(60, "crossprod(A + t / 60.0)")).region_count(), 0);
}

TEST(Plan, RollsOnlyWhatIsLargeAndGainsNothingByUnrolling) {
  constexpr int kRows = 500'000;
  const std::string prior = "b ~ normal(0, exp(a));";
  for (const char* model :
       {"y ~ bernoulli_logit(a + X * b);", "for (n in 1:N) y[n] ~ bernoulli_logit(a + X[n] * b);",
        "vector[N] mu = a + X * b; real c = 2 * a; y ~ bernoulli_logit(mu); target += c;"}) {
    Compiled compiled(with_rows(kRows, prior + model));
    EXPECT_LT(compiled.model->record(Computation::LogDensity).graph->size(), 200U) << model;
    EXPECT_NE(compiled.model->hierarchy(), nullptr);
  }
  EXPECT_EQ(Compiled(with_rows(kRows, "d ~ normal(a + X * b, exp(a));")).region_count(), 0);
  EXPECT_EQ(Compiled(with_rows(kRows, "y ~ bernoulli_logit(a + b[g]);")).region_count(), 0);
  EXPECT_LT(nodes_of(with_rows(
                500, "for (n in 1:N) { real e = exp(a + d[n]); while (e > 1) e /= 2; target += e; }")),
            50U);
}

}  // namespace
}  // namespace stanc
