#include <cmath>
#include <thread>

#include <gtest/gtest.h>
#include <pthread.h>

#include "compiler/eval/compiled.hpp"

namespace stanc {
namespace {

Numbers generated(const std::string& body) {
  return Compiled("generated quantities {" + body + "}").outputs();
}
std::string error_in(const std::string& body) {
  return complaint([&] { generated(body); });
}

TEST(Indexing, ReadsEveryForm) {
  const std::string m =
      "transformed data { matrix[2, 3] m = [[1, 2, 3], [4, 5, 6]]; } generated quantities {";
  EXPECT_EQ(Compiled(m + "vector[2] a = m[:, 2]; row_vector[2] b = m[2, 2:]; }").outputs(),
            (Numbers{2, 5, 5, 6}));
  EXPECT_EQ(Compiled(m + "matrix[2, 2] a = m[{2, 1}, {3, 3}]; }").outputs(), (Numbers{6, 3, 6, 3}));
  EXPECT_EQ(Compiled(m + "array[2] int a = dims(m[2:1]); real b = m[2:2][1][3]; }").outputs(),
            (Numbers{0, 3, 6}));
}

TEST(Indexing, ReadsTheColumnsOfTallDataInAnyOrder) {
  std::string rows;
  for (int row = 0; row < 530'000; ++row) rows += "[1,2,3,4,5,6,7,8,9],";
  const std::string json = R"({"X": [)" + rows + "[0,0,0,0,0,0,0,0,7]]}";
  Compiled compiled(
      "data { matrix[530001, 9] X; } transformed data { array[13] real sums; int k = 1;"
      "  for (j in {1, 1, 2, 3, 2, 4, 5, 9, 6, 7, 8, 9}) {"
      "    vector[530001] column = X[, j]; sums[k] = sum(column); column[1] = -100; k += 1; }"
      "  sums[k] = sum(X[2:, 9]); }"
      "generated quantities { array[13] real totals = sums; }",
      json);
  Numbers expected;
  for (const int j : {1, 1, 2, 3, 2, 4, 5, 9, 6, 7, 8, 9}) expected.push_back(530'000 * j + (j == 9 ? 7 : 0));
  expected.push_back(expected.back() - 9);
  EXPECT_EQ(compiled.outputs(), expected);
}

TEST(Assignment, EvaluatesTheRightSideFirstAndCopies) {
  EXPECT_EQ(generated("vector[3] v = [1, 2, 3]'; vector[3] w = v; v[2:3] = v[1:2]; w[{3, 1, 2}] = w;"),
            (Numbers{1, 1, 2, 2, 3, 1}));
  EXPECT_EQ(generated("array[2] tuple(int, vector[2]) t = {(1, [2, 3]'), (4, [5, 6]')};"
                      "t[1] = t[2]; t[2].2[1] = 7;"),
            (Numbers{4, 5, 6, 4, 7, 6}));
}

TEST(Assignment, WritesColumns) {
  EXPECT_EQ(generated("matrix[2, 3] m = [[1, 2, 3], [4, 5, 6]]; m[:, 1] = m[{2, 1}, 3];"),
            (Numbers{6, 3, 2, 5, 3, 6}));
  EXPECT_EQ(generated("array[2] complex_vector[2] z = {[1, 2i]', [3, 4i]'}; z[:, 1] = z[{2, 1}, 2];"),
            (Numbers{0, 4, 0, 2, 0, 2, 0, 4}));
}

TEST(Assignment, ChecksSizesUnlessTheVariableIsEmpty) {
  EXPECT_MENTIONS(error_in("vector[3] v; v[1:2] = v;"),
                  "v[1:2] has size 2, but the value assigned to it has size 3");
  EXPECT_EQ(generated("int n; { vector[0] v; v = append_row(v, 1); n = size(v); }"), Numbers{1});
  EXPECT_MENTIONS(error_in("vector[0] v = [1]';"), "v is declared empty");
}

TEST(Loops, VisitAMatrixRowByRow) {
  EXPECT_EQ(generated("real digits = 0; for (x in [[1, 2], [3, 4]]) digits = 10 * digits + x;"),
            Numbers{1234});
}

TEST(Columns, AreNamedAndOrderedAsInStanCsv) {
  Compiled program(
      "parameters { matrix[2, 2] m; array[2] tuple(real, complex) t; } transformed parameters { real a = 0; "
      "}");
  EXPECT_EQ(program.model->columns(),
            (std::vector<std::string>{"m.1.1", "m.2.1", "m.1.2", "m.2.2", "t.1:1", "t.1:2.real", "t.1:2.imag",
                                      "t.2:1", "t.2:2.real", "t.2:2.imag", "a"}));
  EXPECT_EQ(program.model->parameter_column_count(), 10);
  EXPECT_EQ(program.outputs({1, 2, 3, 4, 5, 6, 7, 8, 9, 10}), (Numbers{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0}));
}

TEST(Parameters, UnconstrainFromColumnsAndFromSomeValues) {
  Compiled program("parameters { real a; real<lower=a> b; array[2, 2] tuple(real<upper=b>, simplex[2]) t; }");
  const Numbers point{0.5, -1, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8};
  Numbers back(point.size());
  program.model->unconstrain(program.outputs(point), back);
  for (std::size_t k = 0; k < point.size(); ++k) EXPECT_NEAR(back[k], point[k], 1e-12);

  back = point;
  program.model->unconstrain(DataSet::from_json(R"({"b": 1.5})"), back);
  EXPECT_EQ(Numbers(back.begin(), back.begin() + 3), (Numbers{0.5, 0, 0.1}));
  EXPECT_MENTIONS(complaint([&] { program.model->unconstrain(DataSet::from_json(R"({"b": 0})"), back); }),
                  "b is 0");
}

TEST(Target, IsReadSoFarAndCanLeaveOutTheJacobian) {
  Compiled program(
      "parameters { real<lower=0> s; } transformed parameters { jacobian += 10; }"
      "model { target += 1; target += target(); }");
  EXPECT_DOUBLE_EQ(program.lp({2}), 26);
  EXPECT_DOUBLE_EQ(program.lp({2}, false), 2);
}

TEST(Target, HasAFiniteGradientAtTheRootOfZero) {
  Compiled program("parameters { real a; } model { target += sqrt(exp(-1000 * a)) + a; }");
  EXPECT_EQ(program.lp({1}), 1);
  EXPECT_EQ(program.gradient, Numbers{1});
}

TEST(Target, MeetsABoundExactly) {
  for (const std::string chance : {"0.5 + a / 3", "0.25 - (-a / 3 - 0.25)", "sum([0.5, a / 3])",
                                   "2 * (0.5 + a / 3)", "1 - (-49 * a / 1.5) / 49"}) {
    const std::string start = "parameters { real a; } model { ";
    EXPECT_EQ(Compiled(start + "1 ~ bernoulli(" + chance + "); }").lp({-1.5}), -INFINITY) << chance;
  }
}

TEST(Target, IgnoresUndefinedDataInAnArmThatIsNotTaken) {
  Compiled program(
      "parameters { vector[2] b; } model { target += b[1] > 0 ? [1, not_a_number()] * b : sum(b); }");
  EXPECT_EQ(program.lp({-1, 3}), 2);
  EXPECT_EQ(program.gradient, (Numbers{1, 1}));
}

TEST(TransformedData, DrawsFromTheSeedAndPrintsAtOnce) {
  const std::string text =
      "transformed data { real z = std_normal_rng(); print(\"at \", (1, [0.5, 2], 2i)); }"
      "generated quantities { real y = z; }";
  std::string printed;
  const CompileOptions options{.seed = 3, .print = [&](std::string_view line) { printed += line; }};
  EXPECT_EQ(Compiled(text, "{}", options).outputs(), Compiled(text, "{}", {.seed = 3}).outputs());
  EXPECT_NE(Compiled(text, "{}", {.seed = 4}).outputs(), Compiled(text, "{}", {.seed = 3}).outputs());
  EXPECT_EQ(printed, "at (1,[0.5,2],(0,2))\n");
}

TEST(Messages, NameTheStatementTheVariableAndTheValue) {
  EXPECT_MENTIONS(complaint([] { Compiled("data { array[2] int<upper=3> k; }", R"({"k": [1, 4]})"); }),
                  "k[2] is 4");
  EXPECT_EQ(
      error_in("vector[2] v = [5, 6]';\nfor (n in 1:3) v[1] = v[n];"),
      "model.stan:2:16: index 3 is out of range: v has size 2\n  in: v[1] = v[n];\n  where v = [6,6], n = 3");
  EXPECT_MENTIONS(error_in("vector[2] v;\nv[0] = 1;"), "index 0 is out of range: v has size 2");

  const Compiled program(
      "functions { real f(real s) {\nreturn normal_lpdf(0 | 0, s); } } parameters { real a; real b; }\n"
      "model { target += f(a);\nb ~ uniform(0, 1);\ntarget += acos(b); }");
  EXPECT_MENTIONS(program.model->explain_rejection(Numbers{-1, 0.5}), "model.stan:2:1: normal_lpdf: ");
  EXPECT_MENTIONS(program.model->explain_rejection(Numbers{-1, 0.5}), "reached from model.stan:3:19");
  EXPECT_MENTIONS(program.model->explain_rejection(Numbers{1, 2}), "model.stan:4:1: this adds -inf");
  EXPECT_MENTIONS(program.model->explain_rejection(Numbers{1, 1}),
                  "model.stan:5:1: the gradient with respect to b");
}

TEST(Messages, DescribeTheDrawThatFailed) {
  Compiled program(
      "parameters { real a; } generated quantities { print(a); real<lower=0> y = uniform_rng(a, a + 1); }");
  EXPECT_MENTIONS(complaint([&] { program.outputs({-3}); }), "y is -2.");
  EXPECT_EQ(program.printed, "-3\n");
}

const std::string kRecursion = "functions { int depth(int n) { return n == 0 ? 0 : 1 + depth(n - 1); } }";

std::string error_of_endless_recursion(const CompileOptions& options = {}) {
  return complaint([&] { Compiled(kRecursion + "transformed data { int n = depth(-1); }", "{}", options); });
}

TEST(Limits, StopRecursionOnAnyThread) {
  std::jthread([] {
    EXPECT_EQ(Compiled(kRecursion + "generated quantities { int n = depth(1000); }").outputs(),
              Numbers{1000});
    EXPECT_MENTIONS(error_of_endless_recursion(), "the recursion of depth is too deep");
  }).join();
}

TEST(Limits, StopRecursionBeforeASmallStackIsFull) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  // Under a quarter of the usual size, or glibc would reuse an earlier thread's stack.
  pthread_attr_setstacksize(&attributes, 1500 << 10);
  const auto recurse = [](void*) -> void* {
    EXPECT_MENTIONS(error_of_endless_recursion({.tape = {.native_code = false}}),
                    "too deep: the stack is full at");
    EXPECT_MENTIONS(error_of_endless_recursion(), "too deep: the limit is");
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, recurse, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(Limits, StopAbsurdSizes) {
  EXPECT_MENTIONS(error_in("matrix[100000, 100000] m;"), "too large");
  EXPECT_MENTIONS(error_in("vector[30000000] v;"), "the limit is");
}

}  // namespace
}  // namespace stanc
