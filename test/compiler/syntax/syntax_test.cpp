#include <filesystem>
#include <random>

#include <gtest/gtest.h>

#include "compiler/golden.hpp"
#include "scratch_folder.hpp"
#include "syntax/dump.hpp"
#include "syntax/format.hpp"
#include "syntax/parse.hpp"

namespace stanc {
namespace {

std::string messages(const ParseResult& parsed) { return render(parsed.diagnostics, parsed.sources); }
std::string tree(const ParseResult& parsed) {
  return parsed.program ? dump(*parsed.program) : messages(parsed);
}
std::string tree(const std::string& program) { return tree(parse_text(program)); }
std::string model(const std::string& statements) { return "model { " + statements + " }"; }

std::string formatted(const ParseResult& parsed) {
  const FormatResult result = format_program(parsed);
  return render(result.diagnostics, parsed.sources) + result.text.value_or("");
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos) << text.substr(0, 500);
}

TEST(Grammar, OperatorsBindAsInStan) {
  const std::pair<std::string, std::string> cases[] = {
      {"a - b - c", "(- (- a b) c)"},
      {"a + b * c .* d % e", "(+ a (% (.* (* b c) d) e))"},
      {"a * b %/% c / d \\ e", "(/ (* a (%/% b c)) (\\ d e))"},
      {"-a ^ b .^ c", "(- (^ a (.^ b c)))"},
      {"a ^ -b * c", "(* (^ a (- b)) c)"},
      {"-a \\ b", "(\\ (- a) b)"},
      {"a' ^ b[1]'", "(^ (' a) (' (@ b 1)))"},
      {"!a == b < c + d && e || f", "(|| (&& (== (! a) (< b (+ c d))) e) f)"},
      {"a || b ? c : d ? e : f", "(? (|| a b) c (? d e f))"},
      {"a<-1", "(< a (- 1))"},
      {"a[, i, j:, :k, b ? c : d:e][]", "(@ (@ a (: _ _) i (: j _) (: _ k) (: (? b c d) e)) (: _ _))"},
      {"t.1.12[2].1 .* .5", "(.* (. (@ (. (. t 1) 12) 2) 1) 0.5)"},
      {"[1_000, 1., 2e-1, 3i, 1e-400, 1e400]", "([] 1000 1.0 0.2 3.0i 0.0 inf)"},
      {"((a), (b,), f(y | c), g())", "(, a (, b) (f| y c) (g))"}};
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(tree(model("x = " + text + ";")), "(model (= x " + expected + "))");
}

TEST(Grammar, TellsLookalikeStatementsApart) {
  EXPECT_EQ(tree(model("if (a) if (b) f(); else g();")), "(model (if a (if b (f) (g)) _))");
  EXPECT_EQ(tree(model("{a, b} ~ d(); { f(); } [a] ~ d();")), "(model (~ ({} a b) d) ({ (f)) (~ ([] a) d))");
  EXPECT_EQ(tree(model("x<-1; x<-1 ~ d();")), "(model (= x 1) (~ (< x (- 1)) d))");
  EXPECT_EQ(tree(model("T ~ d(T) T[T, ];")), "(model (~ T d T) (T[] T _))");
  EXPECT_EQ(tree("data { real<lower=a + 1, upper=(a > b)> x; }"),
            "(data (var (real (lower (+ a 1)) (upper (> a b))) x))");
}

TEST(Grammar, ReadsTextAsEditorsAndWebPagesGiveIt) {
  const std::string plain = tree("data { int N; } model { N ~ d(); }");
  EXPECT_EQ(tree("\uFEFFdata {\r\n\tint N; // größe\r\n}\r\nmodel { N ~ d(); }"), plain);
  EXPECT_EQ(tree("data { // a\rint N; }\rmodel { N ~ d(); }"), plain);
  EXPECT_EQ(tree("data {\u00A0int\u2009N;\u200B} /* \xE9 */ model { N ~ d(); }"), plain);
  EXPECT_TRUE(mentions(tree("data {\r\n\r\n/* é */ @ }"), "model.stan:3:9: error"));
  EXPECT_TRUE(mentions(tree(std::string("\xFF\xFE"
                                        "d\0",
                                        4)),
                       "UTF-8"));
}

TEST(Grammar, RefusesWhatIsPastItsLimitsAndNothingBelow) {
  const auto nested = [](const std::string& open, const std::string& inner, const std::string& close,
                         int depth) { return repeated(open, depth) + inner + repeated(close, depth); };
  for (const bool too_much : {false, true}) {
    const int depth = too_much ? 20 * kMaxNesting : kMaxNesting - 5;
    const int length = too_much ? 2 * kMaxChain : kMaxChain - 1;
    for (const std::string& statement :
         {"x = " + nested("(", "1", ")", depth) + ";", "x = " + nested("f(", "1", ")", depth) + ";",
          "x = " + nested("a[", "1", "]", depth) + ";", "x = " + repeated("-", depth) + "1;",
          "x = " + repeated("a ^ ", depth) + "1;", "x = " + repeated("a ? b : ", depth) + "1;",
          nested("{", "", "}", depth), repeated("while (1) ", depth) + ";",
          nested("tuple(", "int", ",)", depth) + " t;", "x = 1" + repeated(" + 1", length) + ";",
          "x = a" + repeated("'", length) + ";", "x" + repeated("[1]", length) + " = 1;",
          repeated("if (a) f(); else ", length) + "g();"}) {
      const ParseResult parsed = parse_text(model(statement));
      EXPECT_EQ(format_program(parsed).text.has_value(), !too_much) << statement.substr(0, 40);
      EXPECT_EQ(mentions(messages(parsed), "the limit of"), too_much) << statement.substr(0, 40);
    }
  }
}

TEST(Diagnostics, MatchTheRecordedOnes) {
  for (const auto& [title, program, expected] : golden_cases("test/compiler/syntax/mistakes.txt"))
    EXPECT_EQ(tree(program), expected) << title;
}

TEST(Diagnostics, HaveAJsonForm) {
  Sources sources;
  sources.add("a\"b.stan", "x\n yz");
  const Diagnostics diagnostics{{Severity::Warning, {4, 6}, "m", "h\n"}, {Severity::Error, {}, "n"}};
  EXPECT_EQ(render_json(diagnostics, sources),
            R"([{"severity":"warning","file":"a\"b.stan","line":2,"column":2,"end_line":2,"end_column":4,)"
            R"("message":"m","hint":"h\n"},{"severity":"error","file":"a\"b.stan","line":null,"column":null,)"
            R"("end_line":null,"end_column":null,"message":"n","hint":""}])"
            "\n");
}

TEST(Diagnostics, ShowAShortExcerptWithoutControlCharacters) {
  const std::string text = tree(model(repeated("f(); ", 500) + "/* \x1B[2J */ @" + repeated(" ", 500)));
  EXPECT_LT(text.size(), 500U);
  EXPECT_FALSE(mentions(text, "\x1B"));
  EXPECT_FALSE(mentions(tree("#include \x1B[2J"), "\x1B"));
}

TEST(OldPrograms, BecomeTheSameTreeAsTodays) {
  const std::pair<std::string, std::string> cases[] = {
      {"real<lower=0> x[2, N] = y;", "array[2, N] real<lower=0> x = y;"},
      {"lp__ <- lp__ - a + b;", "target += -a + b;"},
      {"x = normal_cdf_log(y, 0, 1) + poisson_ccdf_log(k, 1);",
       "x = normal_lcdf(y | 0, 1) + poisson_lccdf(k | 1);"},
      {"x <- poisson_log(k, 1) + poisson_log_log(k, 1);",
       "x = poisson_lpmf(k | 1) + poisson_log_lpmf(k | 1);"},
      {"x = poisson_log(k, 1) + fabs(y);", "x = poisson_lpmf(k | 1) + abs(y);"},
      {"x = multiply_log(a, binomial_coefficient_log(n, k));", "x = lmultiply(a, lchoose(n, k));"},
      {"vector<lower=fabs(a)>[2] v = cov_exp_quad(x, a, r);",
       "vector<lower=abs(a)>[2] v = gp_exp_quad_cov(x, a, r);"},
      {"x = if_else(c, 1, 0) / 2;", "x = (c ? 1.0 * 1 : 0) / 2;"},
      {"int n; real r; x = fabs(n) / 2 + fabs(r - n) / 2;",
       "int n; real r; x = abs(1.0 * n) / 2 + abs(r - n) / 2;"},
      {"for (i in 1:3) x = 1 / (1 + fabs(i));", "for (i in 1:3) x = 1 / (1 + abs(1.0 * i));"}};
  for (const auto& [old, today] : cases) {
    const ParseResult parsed = parse_text(model(old));
    EXPECT_EQ(tree(parsed), tree(model(today)));
    ASSERT_EQ(parsed.diagnostics.size(), 1U) << old;
    EXPECT_TRUE(mentions(messages(parsed), "note: translated from older Stan"));
  }
}

TEST(OldPrograms, HaveTheirOwnDistributionsRenamed) {
  EXPECT_EQ(tree("functions { real d_log(real y); real d_cdf_log(real y); real d_ccdf_log(real y); }" +
                 model("y ~ d() T[0, 1]; x = d_log(y);")),
            tree("functions { real d_lpdf(real y); real d_lcdf(real y); real d_lccdf(real y); }" +
                 model("y ~ d() T[0, 1]; x = d_lpdf(y);")));
}

TEST(OldPrograms, AreNotSeenInTodays) {
  for (const std::string& program :
       {"functions { real fabs(real x); real if_else(int c, real a, real b); }" +
            model("x = fabs(if_else(1, 2, 3));"),
        "functions { real safe_log(real x); real gamma_log(real x); }" +
            model("safe_log(y) ~ gamma(1, gamma_log(2));"),
        "functions { real d_log(real y); real d_lpdf(real y); }" + model("y ~ d();"),
        model("k ~ poisson_log(a); target += poisson_log(k, a) + normal_lpdf(y, 0, 1);")}) {
    EXPECT_EQ(messages(parse_text(program)), "") << program;
  }
}

TEST(OldPrograms, KeepNamesThatAreKeywordsToday) {
  const ParseResult parsed =
      parse_text("data { real lower; real<lower=lower> array[2]; }" + model("array[1] ~ d();"));
  EXPECT_EQ(tree(parsed),
            "(data (var (real) lower) (var (array 2) (real (lower lower)) array)) (model (~ (@ array 1) d))");
  EXPECT_TRUE(mentions(formatted(parsed), "1:13: error: 'lower' is a reserved word today"));
}

TEST(Format, MatchesTheRecordedLayouts) {
  for (const auto& [title, program, expected] : golden_cases("test/compiler/syntax/layouts.txt")) {
    EXPECT_EQ(formatted(parse_text(program)), expected) << title;
    EXPECT_EQ(formatted(parse_text(expected)), expected) << title;
  }
}

TEST(Format, IsIdempotentWhereverCommentsAre) {
  const std::string insertions[] = {" /* a */ ",          " // b\n", "\n// c\n", "\n\n",
                                    "\n /* d\n\n   e */", " # f\r\n"};
  std::mt19937 random(1);
  for (const Golden& golden : golden_cases("test/compiler/syntax/layouts.txt")) {
    if (golden.expected.find("/*") != std::string::npos || golden.expected.find("//") != std::string::npos)
      continue;
    for (int trial = 0; trial < 100; ++trial) {
      std::string program;
      for (const char c : golden.expected) {
        const bool between_tokens = std::string_view(" ()[]{},;").find(c) != std::string_view::npos;
        if (between_tokens && random() % 8 == 0) program += insertions[random() % std::size(insertions)];
        program += c;
      }
      const FormatResult once = format_program(parse_text(program));
      ASSERT_TRUE(once.text) << program;
      ASSERT_EQ(formatted(parse_text(*once.text)), *once.text) << program;
    }
  }
}

TEST(Format, TakesOddProgramsInEveryStyle) {
  for (const char* statements :
       {"while (1) real b;", "if (a) ; else ;", "if (a) { ; f(); }", "x = 1 .2 + (3).4;", "({a})' ~ d();",
        "if_else({a}, b, c) ~ d();", "{ f(); } -a ~ d();"}) {
    for (const FormatStyle& style :
         {FormatStyle{}, {.width = 30, .add_braces = true, .drop_parentheses = true}}) {
      const FormatResult once = format_program(parse_text(model(statements)), {}, style);
      ASSERT_TRUE(once.text) << statements;
      EXPECT_EQ(format_program(parse_text(*once.text), {}, style).text, once.text);
    }
  }
}

TEST(Grammar, LocatesEveryErrorInADamagedProgram) {
  std::mt19937 random(2);
  for (const Golden& golden : golden_cases("test/compiler/syntax/layouts.txt")) {
    for (int trial = 0; trial < 300; ++trial) {
      std::string program = golden.expected;
      program.erase(random() % program.size(), trial % 10 == 0 ? std::string::npos : 1 + random() % 4);
      const ParseResult parsed = parse_text(program);
      EXPECT_EQ(parsed.program.has_value(), !has_errors(parsed.diagnostics));
      for (const Diagnostic& diagnostic : parsed.diagnostics) EXPECT_TRUE(diagnostic.span.known()) << program;
      EXPECT_FALSE(mentions(messages(parsed), "boost")) << program;
    }
  }
}

class Includes : public testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(folder_ / name).parent_path());
    return folder_.write(name, text);
  }

  ScratchFolder folder_;
};

TEST_F(Includes, AreFoundInEveryPlaceAndForm) {
  write("parts/a.stan",
        "#include b.stan\n#include <c.stan> // twice\n#include c.stan\n#include \"/d e.stan\"");
  write("parts/b.stan", "near();");
  write("c.stan", "c();");
  write("library/d e.stan", "d();");
  const std::string main = write("model.stan", "model {\n#include parts/a.stan\n}");
  const ParseResult parsed = parse_file(main, {{folder_ / "library"}});
  EXPECT_EQ(tree(parsed), "(model (near) (c) (c) (d))");
  EXPECT_EQ(tree(expand_includes(parsed.sources)), tree(parsed));
  EXPECT_TRUE(
      mentions(tree(parse_file(main)), "a.stan:4:1: error: cannot find the included file '/d e.stan'"));
  EXPECT_TRUE(mentions(tree(parse_file(main)), "included from " + main + ":2:1"));
}

TEST_F(Includes, SearchThePathsThenTheModelsFolderThenTheIncluders) {
  const std::string main = write("model/m.stan", "model {\n#include x.stan\n#include parts/a.stan\n}");
  write("model/parts/a.stan", "#include x.stan");
  const ParseOptions options{{folder_ / "first", folder_ / "second"}};
  write("model/parts/x.stan", "includer();");
  for (const std::string place : {"model", "second", "first"}) {
    write(place + "/x.stan", "in_" + place + "();");
    EXPECT_EQ(tree(parse_file(main, options)), "(model (in_" + place + ") (in_" + place + "))");
  }

  const std::string absolute = write("x.stan", "absolute();");
  write("model/m.stan", "model {\n#include " + absolute + "\n}");
  EXPECT_EQ(tree(parse_file(main, options)), "(model (absolute))");
  write("second" + absolute, "below();");
  EXPECT_EQ(tree(parse_file(main, options)), "(model (below))");
}

TEST_F(Includes, RefuseCyclesAndExplosions) {
  write("a.stan", "#include ./model.stan");
  EXPECT_TRUE(
      mentions(tree(parse_file(write("model.stan", "#include a.stan"))), "model.stan' includes itself"));
  write("0", "");
  for (int i = 1; i < 40; ++i)
    write(std::to_string(i), repeated("#include " + std::to_string(i - 1) + "\n", 2));
  EXPECT_TRUE(mentions(tree(parse_file(folder_ / "39")), "the limit of"));
  EXPECT_TRUE(mentions(tree(parse_file(folder_ / "absent.stan")), "absent.stan: error"));
}

TEST_F(Includes, StayWhenFormattedUnlessThatChangesTheProgram) {
  write("old.stan", "x <- 1;");
  write("value.stan", "1");
  const std::string kept = formatted(parse_file(write("model.stan", "model{f();\n#include old.stan\ng();}")));
  EXPECT_TRUE(kept.ends_with("model {\n  f();\n  #include old.stan\n  g();\n}\n")) << kept;
  EXPECT_TRUE(mentions(kept, "warning: an included file still has old syntax"));
  EXPECT_FALSE(format_program(parse_file(write("model.stan", "model { x =\n#include value.stan\n; }"))).text);
}

}  // namespace
}  // namespace stanc
