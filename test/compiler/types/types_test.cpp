#include <set>
#include <sstream>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "compiler/golden.hpp"
#include "types/front_end.hpp"
#include "types/higher_order.hpp"
#include "types/type_rules.hpp"
#include "types/walk.hpp"

namespace stanc::checked {
namespace {

std::string messages(const FrontEndResult& result) { return render(result.diagnostics, *result.sources); }

std::shared_ptr<const Program> program_of(const std::string& text) {
  const FrontEndResult result = check_text(text);
  if (!result.program) throw std::runtime_error(messages(result));
  return result.program;
}

/// The calls and promotions in the model block, parents first.
std::string operations(const std::string& text) {
  const auto program = program_of(text);
  std::string names;
  walk(
      program->block(Origin::Model),
      [&](const Statement& statement) {
        if (std::holds_alternative<For>(statement.node)) names += " for";
        if (std::holds_alternative<Let>(statement.node)) names += " let";
        if (std::holds_alternative<TruncationBounds>(statement.node)) names += " within";
      },
      [&](const Expression& expression) {
        if (const auto* call = std::get_if<BuiltinCall>(&expression.node)) names += " " + call->name;
        if (const auto* call = std::get_if<UserCall>(&expression.node))
          names += " #" + std::to_string(call->function);
        if (std::holds_alternative<Promotion>(expression.node)) names += " to:" + to_string(expression.type);
      });
  return names.substr(1);
}

/// Each line is a program. An indented line after it is its first error; without one it is valid.
void expect_verdicts(const std::string& path, const FrontEndOptions& options) {
  std::istringstream lines(read_file(path));
  for (std::string program; std::getline(lines, program);) {
    std::string error;
    if (lines.peek() == ' ') std::getline(lines >> std::ws, error);
    const FrontEndResult result = check_text(program, "model.stan", options);
    EXPECT_EQ(result.program ? "" : result.diagnostics.at(0).message, error) << program;
  }
}

TEST(Checker, AppliesTheLanguagesRules) { expect_verdicts("test/compiler/types/rules.txt", {}); }

TEST(Checker, AppliesTheRulesOfFunctionsThatTakeFunctions) {
  // Typing needs no implementations.
  Registry registry;
  const Implementation unused = [](const Call&) { return Value(); };
  registry.add("transpose", "row_vector => vector", unused);
  registry.add("sum", "vector => real", unused);
  registry.add("hmm_marginal", "matrix, matrix, vector => real", unused);
  for (const char* name :
       {"reduce_sum", "map_rect", "ode_rk45", "ode_bdf_tol", "dae", "integrate_1d", "algebra_solver",
        "solve_newton", "laplace_marginal", "laplace_marginal_poisson_log_lpmf",
        "laplace_marginal_tol_poisson_log_lpmf", "laplace_marginal_neg_binomial_2_log_lpmf"})
    registry.add_higher_order(name, unused);
  expect_verdicts("test/compiler/types/higher_order.txt", {.registry = &registry});
}

TEST(Checker, ExplainsMistakesAndSlips) {
  for (const auto& [title, program, expected] : golden_cases("test/compiler/types/messages.txt"))
    EXPECT_EQ(messages(check_text(program)), expected) << title;
}

TEST(Checker, ResolvesEverySignatureToItself) {
  for (const std::string& name : standard_library().names()) {
    const std::span<const Overload> overloads = standard_library().overloads(name);
    const checker::Suffix suffix = checker::suffix_of(name);
    std::string text = "functions {";
    for (const Overload& overload : overloads) {
      std::string parameters, arguments;
      for (std::size_t k = 0; k < overload.signature.arguments.size(); ++k) {
        const std::string variable = " a" + std::to_string(k);
        parameters += (k == 0 ? "data " : ", data ") + to_string(overload.signature.arguments[k]) + variable;
        arguments += (k == 0 ? "" : k == 1 && checker::is_probability(suffix) ? " |" : ",") + variable;
      }
      text += to_string(overload.signature.result) + " f" + std::to_string(&overload - overloads.data()) +
              (suffix == checker::Suffix::Rng ? "_rng(" : "_jacobian(") + parameters + ") { return " + name +
              "(" + arguments + "); }";
    }
    const auto program = program_of(text + "}");
    for (std::size_t k = 0; k < overloads.size(); ++k) {
      const Expression& result = *std::get<Return>(program->functions[k].body[0].node).value;
      ASSERT_EQ(std::get<BuiltinCall>(result.node).overload, &overloads[k]) << name << " " << k;
    }
  }
}

TEST(Checker, GivesUpOnAProgramFullOfErrors) {
  std::string text = "model {";
  for (int k = 0; k < 1000; ++k) text += "print(x" + std::to_string(k) + ");";
  const Diagnostics diagnostics = check_text(text + "}").diagnostics;
  ASSERT_EQ(diagnostics.size(), 21U);
  EXPECT_EQ(diagnostics.back().severity, Severity::Note);
}

/// `pattern` for each k from 1 to `count`, with k for {0} and k - 1 for {1}.
std::string numbered(std::string_view pattern, int count) {
  std::string text;
  for (int k = 1; k <= count; ++k) text += fmt::format(fmt::runtime(pattern), k, k - 1);
  return text;
}

TEST(Checker, RefusesWhatWouldOutgrowItsText) {
  const std::string doubling = numbered("for (x{0} in {{(x{1}, x{1})}}) ", 60);
  const std::string wide_tuple = "tuple(int" + numbered(", int", 2000) + ") ";
  const std::string many_names = "x0" + numbered(", x{0}", 2000) + ";";
  for (const std::string& program :
       {"model { int x0; " + doubling + "; }", "data { " + wide_tuple + many_names + " }",
        "model { " + wide_tuple + "t; " + numbered("print(t);", 2000) + " }",
        "data { real<lower=sum({1" + numbered(", 1", 2000) + "})> " + many_names + " }"}) {
    const FrontEndResult result = check_text(program);
    ASSERT_FALSE(result.program) << program.substr(0, 50);
    EXPECT_NE(result.diagnostics[0].message.find("the limit of"), std::string::npos) << messages(result);
  }
}

TEST(Checker, LimitsTheOverloadsOfOneName) {
  std::string text = "functions {";
  for (int k = 0; k <= 1000; ++k) {
    const auto commas = [](int count) { return std::string(count, ','); };
    text += "void f(array[" + commas(k / 40) + "] int a, array[" + commas(k % 40) + "] int b) {}";
  }
  EXPECT_EQ(check_text(text + "}").diagnostics.at(0).message,
            "'f' has more than the limit of 1000 overloads");
}

TEST(Checker, StopsWarningAfterAHundred) {
  const FrontEndResult result = check_text("parameters {" + numbered("real x{0};", 500) + "}");
  EXPECT_TRUE(result.program);
  ASSERT_EQ(result.diagnostics.size(), 101U);
  EXPECT_EQ(result.diagnostics[99].message, "the parameter 'x100' is never used");
  EXPECT_EQ(result.diagnostics[100].severity, Severity::Note);
}

TEST(Checker, TakesTheLongestChainsThatParse) {
  std::string sum = "1", branches;
  for (int k = 0; k < 1990; ++k) {
    sum += " + 1";
    branches += "if (1) print(1); else ";
  }
  EXPECT_TRUE(check_text("model {" + branches + "target += " + sum + "; }").program);
}

TEST(Lowering, IndexingDropsTheDimensionsOfSingleIndices) {
  const std::pair<std::string, std::string> cases[] = {
      {"[1]", "array[] matrix"},         {"[:, 1]", "array[] matrix"},  {"[1, 1, 1]", "row_vector"},
      {"[1][1][:, 1]", "vector"},        {"[1, 1, {1}, 2:]", "matrix"}, {"[1, 1, 1, :]", "row_vector"},
      {"[:, :, 1, 1]", "array[,] real"}, {"[:][1]", "array[] matrix"},
  };
  for (const auto& [indices, type] : cases) {
    const auto program = program_of("model { array[2, 2] matrix[2, 2] a; print(a" + indices + "); }");
    const auto& message = std::get<Message>(program->block(Origin::Model)[1].node);
    EXPECT_EQ(to_string(std::get<Expression>(message.parts[0]).type), type) << indices;
  }
}

TEST(Lowering, ChoosesTheOverloadWithLeastPromotion) {
  EXPECT_EQ(operations("functions { void f(complex x) {} void f(real x) {} void f(array[] real x) {} }"
                       "model { int n; f(n); f(2i); f({n}); }"),
            "#1 to:real #0 #2 to:array[] real");
  EXPECT_EQ(operations("model { int n; matrix[1, 1] m; real x = n / 2; m = m / m; m /= n; }"),
            "to:real divide mdivide_right divide to:real");
}

TEST(Lowering, TruncationSubtractsTheMassOfEachTerm) {
  const auto lowered = [](const std::string& statement) {
    return operations("model { int n; real x; vector[2] v; " + statement + "; }");
  };
  EXPECT_EQ(lowered("x ~ normal(exp(x), 1) T[0, ]"), "let exp normal_lpdf within minus normal_lccdf");
  EXPECT_EQ(lowered("n ~ poisson(x) T[1, ]"), "poisson_lpmf within minus poisson_lccdf subtract");
  EXPECT_EQ(lowered("n ~ poisson(x) T[, 5]"), "poisson_lpmf within minus poisson_lcdf");
  EXPECT_EQ(lowered("v ~ normal(x, 1) T[, 0]"), "normal_lpdf within minus multiply normal_lcdf to:real size");
  EXPECT_EQ(lowered("v ~ normal(v, 1) T[, 0]"), "normal_lpdf within minus normal_lcdf");
  EXPECT_EQ(lowered("v ~ normal(v, 1) T[0, 1]"), "normal_lpdf within for size minus normal_lcdf");
}

TEST(Lowering, EffectsPassToCallersThroughRecursion) {
  const auto program = program_of(R"(functions {
    void a_lp() { b_lp(); }
    void b_lp() { a_lp(); say(); target += target(); }
    void say() { print(1); }
    real c_rng() { return normal_rng(0, 1); }
    real d_jacobian() { return lower_bound_jacobian(0, 1); }
    void pure() { reject(1); }
  })");
  const std::vector<Function>& functions = program->functions;
  EXPECT_EQ(functions[0].effects, (SideEffects{.prints = true, .reads_target = true, .adds_target = true}));
  EXPECT_EQ(functions[2].effects, SideEffects{.prints = true});
  EXPECT_EQ(functions[3].effects, SideEffects{.draws = true});
  EXPECT_EQ(functions[4].effects, SideEffects{.adds_jacobian = true});
  EXPECT_EQ(functions[5].effects, SideEffects{});
}

TEST(Lowering, AFunctionThatTrustsALoopToReturnEndsInAnError) {
  const auto program = program_of("functions { int f(int n) { for (i in 1:n) return i; } }");
  EXPECT_EQ(std::get<Message>(program->functions[0].body.back().node).action, Message::Action::FatalError);
}

TEST(Lowering, EveryNodeHasItsOwnSite) {
  const auto program = program_of(
      "model { vector[2] a, b; int i; a[i] += 1; (a, b) = (b, a); a ~ normal(b, 1) T[0, i + 1]; }");
  std::multiset<SiteId> sites;
  const auto note = [&](const auto& node) { sites.insert(node.id); };
  walk(program->block(Origin::Model), note, note);
  for (const SiteId site : sites) {
    EXPECT_EQ(sites.count(site), 1U);
    EXPECT_TRUE(program->sites.at(site).known());
  }
}

TEST(HigherOrder, EveryBuiltInHasASignature) {
  for (const std::string& name : standard_library().names())
    EXPECT_NE(higher_order_signatures(name).empty(), standard_library().overloads(name).empty()) << name;
  EXPECT_EQ(higher_order_signatures("solve_newton").at(0),
            "((vector, ...) => vector, vector, ...) => vector");
  EXPECT_EQ(higher_order_signatures("laplace_latent_rng").at(0),
            "((vector, ...) => real, tuple(...), int, (...) => matrix, tuple(...)) => vector");
}

}  // namespace
}  // namespace stanc::checked
