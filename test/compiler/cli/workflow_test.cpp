// The commands around sampling, run as a user runs them.
#include <algorithm>
#include <cmath>

#include <unistd.h>

#include "shell_test.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

using Workflow = ShellTest;

TEST_F(Workflow, TutorialRunsAsWritten) {
  const std::string tutorial = read_file("docs/tutorial.md");
  std::string script;
  for (std::size_t start = 0; (start = tutorial.find("```sh\n", start)) != std::string::npos;) {
    start += 6;
    script += tutorial.substr(start, tutorial.find("```", start) - start);
  }
  EXPECT_HAS(run(script), "elpd_diff");
  EXPECT_NEAR(summary("fit-bh", "sigma").mean, 0.4, 0.1);
  EXPECT_EQ(draws("fit-predictions").columns, (std::vector<std::string>{"recruits.1", "recruits.2"}));
  EXPECT_NEAR(summary("fit-laplace", "alpha").mean, summary("fit-pathfinder", "alpha").mean, 0.05);
}

TEST_F(Workflow, MethodsAgreeWithAGammaPosterior) {
  folder_.write("m.stan", "parameters { real<lower=0> x; } model { x ~ gamma(100, 50); }");
  run("mini-stanc optimize m.stan --seed 1 -o mode\n"
      "mini-stanc optimize m.stan --seed 1 --jacobian -o jacobian\n"
      "mini-stanc sample m.stan --seed 1 --init pathfinder -o sample\n"
      "for method in laplace pathfinder variational; do mini-stanc $method m.stan --seed 1 --draws 4000 -o "
      "$method; done");
  EXPECT_NEAR(column("mode", "x")[0], 99.0 / 50, 1e-6);
  EXPECT_NEAR(column("jacobian", "x")[0], 100.0 / 50, 1e-6);
  for (const char* fit : {"sample", "laplace", "pathfinder", "variational"}) {
    EXPECT_NEAR(summary(fit, "x").mean, 2, 0.025) << fit;
    EXPECT_NEAR(summary(fit, "x").sd, 0.2, 0.015) << fit;
  }
  EXPECT_EQ(column("variational", "x").size(), 4000U);
}

TEST_F(Workflow, SaysWhenAnAnswerIsNotToBeTrusted) {
  folder_.write("none.stan", "parameters { real x; } model { target += x; }");
  EXPECT_HAS(run("mini-stanc optimize none.stan --seed 1", 1), "not a mode");
  folder_.write("heavy.stan", "parameters { vector[30] x; } model { x ~ cauchy(0, 1); }");
  EXPECT_HAS(run("mini-stanc laplace heavy.stan --seed 1 -o heavy"), "approximation is poor");
  EXPECT_HAS(run("mini-stanc diagnose heavy", 2), "approximation is poor");
  run("mini-stanc sample models/logistic/model.stan --data models/logistic/data.json --seed 1 -o cut\n"
      "head -c 20000 cut/chain-1.csv >part.csv");
  EXPECT_HAS(run("mini-stanc diagnose part.csv", 2), "part.csv is truncated");
}

TEST_F(Workflow, SimulatesAProgramWithoutParameters) {
  folder_.write("m.stan", "generated quantities { real y = normal_rng(3, 2); }");
  run("mini-stanc pathfinder m.stan --seed 1 -o fit\nmini-stanc generate-quantities m.stan --seed 2 --fit "
      "fit -o again");
  EXPECT_NEAR(summary("fit", "y").sd, 2, 0.2);
  EXPECT_EQ(column("again", "y").size(), 1000U);
}

TEST_F(Workflow, SavingFewerVariablesChangesNoDraw) {
  folder_.write("m.stan", R"(parameters { vector[2] x; } model { x ~ std_normal(); }
      generated quantities { real a = normal_rng(0, 1); real b = normal_rng(x[1], 1); if (a > 1) reject("high"); })");
  run("mini-stanc sample m.stan --seed 1 -o all\nmini-stanc sample m.stan --seed 1 --save 'b,x[2]' -o some");
  EXPECT_EQ(draws("some").columns.size(), 7U + 2);
  EXPECT_EQ(column("some", "x.2"), column("all", "x.2"));
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  EXPECT_TRUE(std::ranges::equal(column("some", "b"), column("all", "b"), same));
  EXPECT_HAS(run("mini-stanc sample m.stan --save c", 1), "no variable 'c'");
}

TEST_F(Workflow, GeneratesQuantitiesFromRoundedDraws) {
  const std::string fitted = R"(data { int K; }
      parameters { simplex[K] p; cholesky_factor_corr[3] L; sum_to_zero_vector[3] z; array[2] tuple(real<lower=0>, vector[2]) t; }
      model { L ~ lkj_corr_cholesky(2); z ~ std_normal(); for (i in 1:2) { t[i].1 ~ exponential(1); t[i].2 ~ std_normal(); } })";
  folder_.write("fit.stan", fitted);
  folder_.write(
      "new.stan",
      fitted +
          "generated quantities { real w = p[2] + L[3, 2] + z[1] + t[2].2[1]; int k = categorical_rng(p); }");
  run("mini-stanc sample fit.stan --set K=4 --seed 1 --digits 6 --draws 100 -o fit\n"
      "mini-stanc generate-quantities new.stan --set K=4 --fit fit -o new");
  std::vector<double> rest = column("new", "w");
  for (const char* term : {"p.2", "L.3.2", "z.1", "t.2:2.1"})
    std::ranges::transform(rest, column("fit", term), rest.begin(), std::minus());
  EXPECT_EQ(rest.size(), 400U);
  for (const double error : rest) ASSERT_NEAR(error, 0, 1e-4);

  EXPECT_HAS(run("mini-stanc generate-quantities new.stan --set K=3 --fit fit", 1), "p has another shape");
  EXPECT_HAS(run("mini-stanc generate-quantities new.stan --set K=4 --fit fit -o fit --overwrite", 1),
             "this run reads");
  folder_.write("p.stan", "parameters { simplex[2] p; }");
  folder_.write("p.csv", "p.1,p.2\n0.5,0.6\n");
  EXPECT_HAS(run("mini-stanc generate-quantities p.stan --fit p.csv", 1), "draw 1 of chain 1");
}

}  // namespace
}  // namespace stanc
