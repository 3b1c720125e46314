#include "shell_test.hpp"

namespace stanc {
namespace {

using CheckCommand = ShellTest;

TEST_F(CheckCommand, GoesOnPastABadProgramAndFailsOnlyForErrors) {
  folder_.write("bad.stan", "model { print(x); }");
  folder_.write("idle.stan", "parameters { real p; }");
  folder_.write("empty.stan", "model {}");
  run("mini-stanc check idle.stan");
  const std::string messages = run("mini-stanc check bad.stan idle.stan > /dev/null", 1);
  EXPECT_HAS(messages, "bad.stan:1:15: error");
  EXPECT_HAS(messages, "idle.stan:1:19: warning");

  EXPECT_EQ(run("mini-stanc check --json bad.stan empty.stan > out.json", 1), "");
  const std::string json = read_file(folder_ / "out.json");
  EXPECT_TRUE(json.starts_with(R"([{"severity":"error")") && json.ends_with("}]\n[]\n")) << json;
}

TEST_F(CheckCommand, FindsWhatTheDataMakesWrong) {
  folder_.write("model.stan",
                "data { int<lower=0> group; }\n"
                "parameters { vector[2] mu; }\n"
                "model { mu[group] ~ normal(0, 1); }");
  folder_.write("data.json", R"({"group": 2})");
  run("mini-stanc check model.stan --data data.json");
  EXPECT_HAS(run("mini-stanc check model.stan --set group=-1", 1), "group");
  EXPECT_HAS(run("mini-stanc check model.stan --set group=3 --json 2> /dev/null", 1), "model.stan:3:");
}

TEST_F(CheckCommand, BlamesTheDataForWhatFailsAtEveryPoint) {
  const std::string head =
      "functions { vector f(real t, vector y, real k) { return -k * y; }\n"
      "  real g(real x, real xc, array[] real p, array[] real r, array[] int i) { return p[1]; } }\n"
      "data { real x; } parameters { real k; real scale; } model { 1 ~ normal(k, scale - 1);\n";
  for (const auto& [statement, problem] : std::vector<std::pair<std::string, std::string>>{
           {"target += ode_rk45(f, [k]', 0, {x, 2}, k)[2];", "after the initial time"},
           {"target += ode_bdf(f, [k]', k, {1 - x, 0.5}, k)[2];", "must not decrease"},
           {"target += integrate_1d(g, 0.5, x, {k}, {1.0}, {1});", "the lower must come first"},
           {"k ~ normal(0, x);", "must be positive"},
           {"x ~ uniform(0.5, 2);", "outside the support"},
           {"target += k + log(x);", "adds -inf"}}) {
    folder_.write("model.stan", head + statement + "}");
    run("mini-stanc check model.stan --set x=1");
    for (const std::string command : {"check", "sample --chains 1"}) {
      const std::string message = run("mini-stanc " + command + " model.stan --set x=0", 1);
      EXPECT_HAS(message, "model.stan:4:");
      EXPECT_HAS(message, problem);
      EXPECT_HAS(message, "correct the data");
      EXPECT_EQ(message.find("--init"), std::string::npos) << message;
    }
  }
  folder_.write("model.stan", head + "if (k > 0) k ~ normal(0, x); if (k > 1) target += log(x); }");
  run("mini-stanc check model.stan --set x=0");
}

}  // namespace
}  // namespace stanc
