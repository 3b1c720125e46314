// Control flow on parameters and draws. The oracle is the interpreter on constants, which takes one path.
#include <cmath>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"
#include "eval/bound_program.hpp"
#include "graph/graph.hpp"

namespace stanc {
namespace {

void expect_tape_follows_every_path(const std::string& text, int point_count = 20) {
  SCOPED_TRACE(text);
  const Compiled compiled(text);
  const eval::BoundProgram bound(checked_program(text), {}, {});
  const auto oracle = [&](const Numbers& point) -> double {
    const ImmediateScope scope({});
    try {
      return bound.log_density(std::vector<Real>(point.begin(), point.end()), {}).constant();
    } catch (const Rejection&) {
      return -INFINITY;
    }
  };
  const auto density = compiled.model->log_density(true);
  Rng rng(5);
  Numbers point(bound.dimension()), gradient(point.size());
  for (int trial = 0; trial < point_count; ++trial) {
    for (double& x : point) x = 4 * rng.uniform() - 2;
    const double expected = oracle(point);
    const double lp = density->gradient(point, gradient, nullptr);
    if (expected == -INFINITY) {
      ASSERT_EQ(lp, expected);
      continue;
    }
    ASSERT_NEAR(lp, expected, 1e-10 * (1 + std::fabs(expected)));
    constexpr double kStep = 1e-7;
    Numbers moved = point;
    const std::size_t k = rng() % point.size();
    moved[k] += kStep;
    ASSERT_NEAR(gradient[k], (oracle(moved) - expected) / kStep, 1e-3 * (1 + std::fabs(gradient[k])));
  }
}

/// Writes functions of p that mix branches, exits, loops and indices.
class ProgramWriter {
 public:
  explicit ProgramWriter(std::uint64_t seed) : rng_(seed) {}

  std::string program() {
    const std::string scalar = body("return {};"), container = body("return v * {};");
    return fmt::format(
        "functions {{ real f_lp(vector p) {{ {} return x + k * v[1] - v[2] * v[3]; }}\n"
        "vector g_lp(vector p) {{ {} return v + k * x; }} }}\n"
        "parameters {{ vector[3] p; }} model {{ target += f_lp(p); if (p[1] > -1) target += [1, 2, 3] * "
        "g_lp(-p); }}",
        scalar, container);
  }

 private:
  int below(int count) { return static_cast<int>(rng_() % count); }

  std::string body(std::string return_pattern) {
    return_pattern_ = std::move(return_pattern);
    return "real x = 0.3; int k = 1; vector[3] v = p;" + statements(3, false);
  }

  std::string index() { return below(3) == 0 ? "k" : std::to_string(1 + below(3)); }
  std::string condition() {
    const std::string simple = fmt::format("{} > 0.{}17", real(0), below(10));
    return below(4) > 0 ? simple : simple + (below(2) == 0 ? " && " : " || ") + condition();
  }

  std::string real(int depth) {
    const int choice = below(depth == 0 ? 3 : 7);
    if (choice < 3) return choice == 0 ? "x" : (choice == 1 ? "p[" : "v[") + index() + "]";
    const std::string a = real(depth - 1), b = real(depth - 1);
    if (choice == 3) return fmt::format("({} ? {} : {})", condition(), a, b);
    if (choice == 4) return fmt::format("({0} > 0.01 ? sqrt({0}) : {1})", a, b);
    return choice == 5 ? fmt::format("sin({} - {})", a, b) : "sin(sum(v[1:k]))";
  }

  std::string statements(int depth, bool in_loop) {
    std::string text;
    for (int count = 1 + below(3); count > 0; --count) text += statement(depth, in_loop) + "\n";
    return text;
  }

  std::string exit(bool in_loop) {
    const int choice = below(in_loop ? 8 : 4);
    if (choice >= 4) return choice < 6 ? "break;" : "continue;";
    if (choice == 0) return "if (p[2] > 1.5) { x = 1; reject(x); }";
    return fmt::format(fmt::runtime(return_pattern_), real(1));
  }

  std::string statement(int depth, bool in_loop) {
    const int name = ++names_;
    const std::string test = condition(), value = real(2);
    const int choice = below(depth == 0 ? 6 : 12);
    const std::string inner = choice < 6 ? "" : statements(depth - 1, in_loop || choice > 8);
    switch (choice) {
      case 0:
        return "x = " + value + ";";
      case 1:
        return "v[" + index() + "] = " + value + ";";
      case 2:
        return "k = 1 + (k + (" + test + ")) % 3;";
      case 3:
        return "target += " + value + " + 0.1 * sin(target());";
      case 4:
        return "v = v[{k, 3, 1}];";
      case 5:
        return "if (" + test + ") " + exit(in_loop);
      case 6:
        return "if (" + test + ") {" + inner + "} else {" + statements(depth - 1, in_loop) + "}";
      case 7:
        return "if (" + test + ") {" + inner + exit(in_loop) + "}";
      case 8:
        return fmt::format("{{ vector[k] w{0} = v[1:k]; {1} x = sin(sum(w{0})); }}", name, inner);
      case 9:
        return fmt::format("for (i{0} in 1:{1}) {{ {2} x += 0.1 * i{0}; }}", name, index(), inner);
      case 10:
        return fmt::format("for (e{0} in p) {{ {1} x = sin(x + e{0}); }}", name, inner);
      default:
        return fmt::format("int n{0} = 0; while (n{0} < {1}) {{ n{0} += 1; {2} }}", name, index(), inner);
    }
  }

  Rng rng_;
  std::string return_pattern_;
  int names_ = 0;
};

TEST(ControlFlow, RandomProgramsAgreeWithTheInterpreter) {
  for (std::uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    expect_tape_follows_every_path(ProgramWriter(seed).program(), 6);
  }
}

TEST(ControlFlow, RecursionSizesAndBoundsMayVary) {
  for (const char* text : {
           "functions { real f(real x) { return abs(x) < 0.1 ? x : 1 + f(x / 2); } }"
           "parameters { real a; } model { target += f(a); }",
           "functions { vector f(real x) { if (x > 0) return [x]'; return [x, 2 * x]'; } }"
           "parameters { real a; } model { target += f(a); target += a > 1 ? {a} : {a, a}; }",
           "parameters { vector[2] v; real<lower=sum(v[1:(1 + (v[1] > 0))])> b; } model { target += b; }",
           "parameters { real a; } model { real t = 1;"
           "  for (k in 1:100000) { t *= a / k; if (abs(t) < 1e-9) break; target += t; } }",
           "parameters { matrix[2, 2] m; } model { array[2] tuple(real, row_vector[2]) t = {(1., m[1]), (2., "
           "m[2])};"
           "  int k = 1 + (m[1, 1] > 0); t[k].2[3 - k] = 5; t[3 - k] = (m[k, k], t[k].2);"
           "  target += t[1].1 * t[2].2 * m[:, k]; }",
           "parameters { vector[3] v; } model { vector[3] w = v;"
           "  for (n in 1:3) { while (abs(w[n]) > 0.3) w[n] /= 2; } target += [1, 2, 3] * w; }",
       }) {
    expect_tape_follows_every_path(text);
  }
}

std::string with_inner_loop(const std::string& body) {
  return "transformed data { matrix[3, 12] x = to_matrix(sin(linspaced_vector(36, 1, 36)), 3, 12); }"
         "parameters { vector[12] b; } model { vector[12] m = b;"
         "  for (n in 1:3) { real s = b[n]; for (k in 2:11) { " +
         body + " } target += sin(s); } target += sin(m); }";
}

TEST(ProductSums, AgreeWithTheInterpreter) {
  for (const char* body : {
           "s += x[n, k] * b[k];",
           "m[n] = m[n] - b[k + 1] * x[n][k];",
           "s += k * b[n];",
           "s += b[k] * m[k];",
           "s += x[1 + (b[1] > 0), k] * b[k];",
           "m[1 + (b[1] > 0)] += x[n, k] * (b[k] > 0 ? b[k] : 1);",
           "s += x[n, k] * sum(b[1:(k + (b[1] > 0))]);",
           "s += x[1 + k % 3, k] * b[k];",
           // These only look like sums.
           "s += x[n, k] * s;",
           "m[k] += x[n, k] * b[k];",
           "m[n] += x[n, k] * m[k];",
           "m[n] = m[n + 1] + x[n, k] * b[k];",
           "s = b[1] + x[n, k] * s;",
       }) {
    expect_tape_follows_every_path(with_inner_loop(body), 4);
  }
}

TEST(ProductSums, WrittenOutAgreeWithTheInterpreter) {
  const auto program = [](const std::string& first, const std::string& rows, const std::string& last) {
    std::string sum = first;
    for (int k = 2; k <= 9; ++k)
      sum += fmt::format(fmt::runtime(k % 3 == 0 ? " - x[{1}, {0}] * b[{0}]" : " + b[{0}] * x[{1}, {0}]"), k,
                         rows);
    return with_inner_loop("target += sin(" + sum + last + ");");
  };
  for (const std::string rows : {"n", ":", "2:1"}) {
    expect_tape_follows_every_path(program("b[1]", rows, ""), 2);
    expect_tape_follows_every_path(program("2 * b[1]", rows, " - b[2] * b[3] + k - x[1] * b"), 2);
  }
  expect_tape_follows_every_path(program("b[1:3] .* x[:, 1]", ":", " - b[4:6] .* b[7:9]"), 2);
  EXPECT_MENTIONS(complaint([&] { Compiled(program("b", ":", "")).lp(Numbers(12)); }),
                  "the sizes must match");
  EXPECT_LT(Compiled(program("b[1]", "n", "")).model->record(Computation::LogDensity).graph->size(), 50U);
}

TEST(ProductSums, KeepTheirOrderWhereTheyAreCompared) {
  // One at a time, the small terms are lost.
  Compiled program(
      "parameters { real a; vector[8] b; } model { real s = a; for (k in 1:8) s += 0.25 * b[k];"
      "target += s == a; }");
  EXPECT_EQ(program.lp({0x1p53, 1, 1, 1, 1, 1, 1, 1, 1}), 1);
}

TEST(ControlFlow, OnlyWhatMustBeIsDynamic) {
  const std::string start = "parameters { vector[3] v; } model { int k = 1 + (v[1] > 0);";
  EXPECT_EQ(Compiled(start + "for (x in v) { if (x < 0) break; target += v[k]; } }").region_count(), 0);
  EXPECT_EQ(Compiled(start + "for (i in 1:2) target += i * sum(v[1:k]); }").region_count(), 2);
}

TEST(ControlFlow, AnArmFailsOnlyWhenItIsTaken) {
  Compiled program(
      "parameters { vector[4] v; } model {\n"
      "if (v[1] < 0) fatal_error(\"got \", v[1]);\n"
      "0 ~ normal(0, v[1]);\n"
      "if (v[2] > 0) 0 ~ normal(0, -1);\n"
      "if (v[3] > 0) print(\"yes\");\n"
      "target += v[4 + (v[4] > 0)]; }");
  EXPECT_TRUE(std::isfinite(program.lp({1, -1, -1, -1})));
  EXPECT_EQ(program.printed, "");
  program.lp({1, -1, 1, -1});
  EXPECT_EQ(program.printed, "yes\n");
  EXPECT_MENTIONS(complaint([&] { program.lp({-2, -1, -1, -1}); }), "model.stan:2:15: got -2");
  EXPECT_MENTIONS(complaint([&] { program.lp({1, -1, -1, 1}); }), "model.stan:6:1: index 5 is out of range");
  EXPECT_EQ(program.lp({1, 1, -1, -1}), -INFINITY);
  EXPECT_EQ(program.lp({1, 1, -1, 1}), -INFINITY);
}

TEST(ControlFlow, TheTapeDrawsWhatTheInterpreterDraws) {
  const std::string text =
      "generated quantities { real a = std_normal_rng(); real b = a > 0 ? exponential_rng(a) : 0; real c = "
      "-1;"
      "while (c < 0) c = std_normal_rng(); real d = sum(normal_rng(rep_vector(0, poisson_rng(3)), 1)); }";
  Compiled compiled(text);
  const eval::BoundProgram bound(checked_program(text), {}, {});
  Rng rng = compiled.rng;
  for (int draw = 0; draw < 20; ++draw) {
    const Numbers values = compiled.outputs();
    const ImmediateScope scope({&rng});
    const std::vector<Real> expected = bound.columns({}, Computation::Outputs, {});
    for (std::size_t k = 0; k < values.size(); ++k) EXPECT_NEAR(values[k], expected[k].constant(), 1e-12);
  }
}

TEST(ControlFlow, ReadingTheTargetInALoopStaysLinear) {
  const auto program = [](int passes) {
    return fmt::format(
        "parameters {{ real x; }} model {{ for (n in 1:{}) {{ target += cos(n * x);"
        "if (x > 0.1 * n) {{ target += sin(target()); target += 0.1 * cos(target()); }} else target += 0.01 "
        "* target(); }} }}",
        passes);
  };
  expect_tape_follows_every_path(program(9));
  const Recording recording = Compiled(program(2000)).model->record(Computation::LogDensity);
  std::size_t operands = 0;
  for (NodeId id = 0; id < recording.graph->size(); ++id) operands += recording.graph->operands(id).size();
  EXPECT_LT(operands, 2000 * 60);
}

TEST(ControlFlow, ALargeBootstrapStaysLinear) {
  Compiled program(
      "transformed data { vector[20000] y = linspaced_vector(20000, 0, 1); } generated quantities { real m = "
      "0;"
      "for (n in 1:20000) m += y[discrete_range_rng(1, 20000)] / 20000; }");
  EXPECT_NEAR(program.outputs()[0], 0.5, 0.01);
}

}  // namespace
}  // namespace stanc
