// The verdict on an approximation, from the command that made it to those that read its file.
#include "shell_test.hpp"

namespace stanc {
namespace {

class ApproximationVerdict : public ShellTest {};

TEST_F(ApproximationVerdict, IsTheSameWhereverTheDrawsAreRead) {
  folder_.write("near.stan", "parameters { real x; } model { x ~ normal(1e7, 1e5); }");
  folder_.write("two.stan", "parameters { real x; } model { abs(x) ~ normal(1, 0.01); }");
  for (const auto& [name, verdict, code] : {std::tuple{"near", "is close", 0}, {"two", "NUTS disagree", 2}}) {
    const auto command = [&, name = name](std::string_view text) {
      return fmt::format(fmt::runtime(text), name);
    };
    EXPECT_HAS(run(command("mini-stanc laplace {0}.stan --seed 1 -o {0}")), verdict);
    EXPECT_HAS(run(command("mini-stanc diagnose {0}"), code), verdict);
    EXPECT_HAS(run(command("mini-stanc generate-quantities {0}.stan --fit {0} -o {0}-again")), verdict);
    EXPECT_HAS(run(command("mini-stanc diagnose {0}-again"), code), verdict);
    EXPECT_HAS(run(command("mini-stanc report {0} --output {0}.html >/dev/null; cat {0}.html")), verdict);
  }
}

TEST_F(ApproximationVerdict, NeedsMoreThanAParetoK) {
  folder_.write("old.csv", "# method = laplace\nlog_p__,log_q__,x\n-1,-1,0.5\n-2,-2,1.5\n# pareto_k = 0.1\n");
  EXPECT_NEAR(summary("old.csv", "x").mean, 1, 1e-12);
  EXPECT_HAS(run("mini-stanc diagnose old.csv", 2), "unconfirmed");
}

TEST_F(ApproximationVerdict, PathfinderGoesOnWithoutAPathThatCannotStart) {
  folder_.write("m.stan", "parameters { real<lower=0> s; } model { s ~ lognormal(0, 0.1); }");
  folder_.write("init_1.json", R"({"s": -1})");
  folder_.write("init_2.json", R"({"s": 2})");
  run("mini-stanc cmdstan-home home; make -C home \"$PWD/m\"");
  const std::string pathfinder = "./m random seed=1 init=init.json pathfinder num_paths=2";
  EXPECT_HAS(run(pathfinder), "path 1 is left out");
  EXPECT_EQ(column("output.csv", "path__"), std::vector(1000, 2.0));
  EXPECT_HAS(run("cp init_1.json init_2.json; " + pathfinder, 1), "-1");
}

}  // namespace
}  // namespace stanc
