#include "shell_test.hpp"

namespace stanc {
namespace {

using LogProbCommand = ShellTest;

TEST_F(LogProbCommand, AnswersEachPointOrSaysWhyNot) {
  folder_.write("m.stan", R"(parameters { real x; } model { if (x > 5) reject("far"); target += -x * x; }
      generated quantities { real y = 1 / x; })");
  folder_.write("p.json", "[[1.5], [6]]");
  const std::string json = run("mini-stanc log-prob m.stan --points p.json --time 0");
  EXPECT_HAS(json,
             R"({"names": ["x", "y"], "points": [{"lp": -2.25, "gradient": [-3], "values": [1.5, 0.66)");
  EXPECT_HAS(json, R"(]}, {"lp": "-Inf", "error": ")");
  EXPECT_HAS(json, R"("}], "ns_per_gradient": )");
  folder_.write("p.json", "[[1, 2]]");
  EXPECT_HAS(run("mini-stanc log-prob m.stan --points p.json", 1), "p.json");
}

}  // namespace
}  // namespace stanc
