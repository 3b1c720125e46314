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

}  // namespace
}  // namespace stanc
