// Int parameters, missing cells and labelled tables, as a user meets them.
#include <cmath>

#include "shell_test.hpp"

namespace stanc {
namespace {

class Tables : public ShellTest {
 protected:
  Tables() {
    folder_.write("m.stan", R"(
      data { int N; int J; array[N] int<lower=1, upper=J> site; vector[N] y; }
      parameters { vector[J] a; }
      model { a ~ normal(0, 100); y ~ normal(a[site], 0.01); })");
    folder_.write("d.csv", "Site , y\nwest,3\nEast,1\n\"north, upper\",2\nwest,3\n");
  }
};

TEST_F(Tables, CodeTextInSortedOrderAndKeepTheLabels) {
  const std::string printed = run("mini-stanc sample m.stan --data d.csv --seed 1 -o fit");
  EXPECT_HAS(printed, "site: 1 = 'East', 2 = 'north, upper', 3 = 'west'");
  EXPECT_HAS(printed, "a[north, upper]");
  EXPECT_NEAR(summary("fit", "a.2").mean, 2, 0.01);
  EXPECT_HAS(run("mini-stanc summary fit"), "a[west]");
  EXPECT_HAS(run("mini-stanc report fit -o fit.html; grep -c 'a\\[East\\]' fit.html"), "1");

  run("printf 'site\\nwest\\n' >new.csv; mini-stanc predict fit --data new.csv -o predicted");
  EXPECT_NEAR(summary("predicted", "y.1").mean, 3, 0.01);
  EXPECT_HAS(run("printf 'site\\nsouth\\n' >new.csv; mini-stanc predict fit --data new.csv", 1),
             "has not seen the level 'south'");
  EXPECT_HAS(run("sed -i s/west/wild/ d.csv; mini-stanc loo fit", 1), "--data");
}

TEST_F(Tables, TakeOneLetterInTwoSpellingsForOneLevel) {
  folder_.write("d.csv", "site,y\n\u00e9tang,1\ne\u0301tang,1\nfen,2\nFen.,2\n");
  const std::string printed = run("mini-stanc sample m.stan --data d.csv --seed 1 -o fit");
  EXPECT_HAS(printed, "site: 1 = '\u00e9tang', 2 = 'fen', 3 = 'Fen.'");
  EXPECT_HAS(printed, "'fen' and 'Fen.' look alike");
}

TEST_F(Tables, RefuseWhatIsNotClear) {
  const auto refusal = [&](const std::string& table) {
    folder_.write("d.csv", table);
    return run("mini-stanc check m.stan --data d.csv", 1);
  };
  EXPECT_HAS(refusal("site,y\n1,1\n2,2\nx,3\n"), "line 4 has the text 'x'");
  EXPECT_HAS(refusal("site,y\na,1\nb,oops\nb,3\n"), "line 3 has the text 'oops'");
  EXPECT_HAS(refusal("Site,SITE,y\na,a,1\n"), "could both fill site");
  EXPECT_HAS(refusal("site,y\na,1\nb,NA\n"), "--impute y");
  EXPECT_HAS(refusal("site,y\na,1\n,2\n"), "--impute site");
}

TEST_F(Tables, FillAMatrixFromNumberedColumns) {
  folder_.write("m.stan", "data { int N; int T; matrix[N, T] y; } transformed data { print(y); }");
  for (const char* head : {"y.2,y.1", "y[2],y[1]", "Y.2,Y.1"}) {
    folder_.write("d.csv", std::string(head) + "\n2,1\n4,3\n6,5\n");
    EXPECT_HAS(run("mini-stanc sample m.stan --data d.csv --draws 1 -o fit --overwrite"),
               "[[1,2],[3,4],[5,6]]");
  }
  folder_.write("d.csv", "y.1,y.3\n1,2\n");
  EXPECT_HAS(run("mini-stanc check m.stan --data d.csv", 1), "none for y[, 2]");
}

class Ints : public ShellTest {
 protected:
  Ints() {
    const std::string head = "data { int N; vector[N] y; } parameters { real<lower=0, upper=1> w; real m; ";
    folder_.write("ints.stan", head + R"(array[N] int<lower=0, upper=1> z; }
      model { m ~ normal(3, 1); z ~ bernoulli(w); y ~ normal(m * to_vector(z), 1); })");
    folder_.write("hand.stan", head + R"(}
      model { m ~ normal(3, 1); for (n in 1:N) target += log_mix(w, normal_lpdf(y[n] | m, 1), normal_lpdf(y[n] | 0, 1)); })");
    folder_.write("d.csv", "y\n-1\n0.2\n0.4\n-0.5\n1.5\n3\n2.5\n4\n3.3\n0.1\n2.9\n-2\n");
  }

  double elpd(const std::string& fit) {
    return std::stod(run("mini-stanc loo " + fit + " | awk '$1 == \"elpd_loo\" { print $2 }'"));
  }
};

TEST_F(Ints, GiveTheFitAndTheCrossValidationOfTheSumByHand) {
  const std::string printed =
      run("mini-stanc sample ints.stan --data d.csv --seed 1 -o ints;"
          "mini-stanc sample hand.stan --data d.csv --seed 1 -o hand; mini-stanc diagnose ints");
  EXPECT_HAS(printed, "most probable values");
  EXPECT_NEAR(summary("ints", "m").mean, summary("hand", "m").mean, 0.04);
  EXPECT_GT(summary("ints", "z.8").mean, 0.99);
  EXPECT_NEAR(elpd("ints"), elpd("hand"), 0.21);
  EXPECT_HAS(run("mini-stanc explain ints.stan --data d.csv"), "The largest table");
}

TEST_F(Ints, WorkInTheOtherCommands) {
  run("mini-stanc sample ints.stan --data d.csv --seed 1 -o fit; mini-stanc report fit -o fit.html;"
      "mini-stanc predict fit --set N=2 --set 'y=[0, 0]' --seed 1 -o new");
  EXPECT_NEAR(summary("new", "y.2").mean, summary("fit", "w").mean * summary("fit", "m").mean, 0.15);
  run("mini-stanc simulate ints.stan --set N=3 --seed 1 -o fake");
  EXPECT_NEAR(summary("fake", "y.1").mean, 1.5, 0.25);
  for (const std::string method : {"laplace", "pathfinder", "variational", "optimize"}) {
    run(fmt::format("mini-stanc {0} ints.stan --data d.csv --seed 1 -o {0} || [ $? = 2 ]", method));
    EXPECT_NEAR(summary(method, "m").mean, summary("fit", "m").mean, 0.3) << method;
    EXPECT_GT(summary(method, "z.8").mean, 0.95) << method;
  }
}

TEST_F(Ints, WarnWhenACountPilesUpAtItsBound) {
  folder_.write("m.stan", R"(data { int K; } parameters { real<lower=0, upper=1> p; int<lower=0, upper=K> n; }
                             model { n ~ poisson(10); 6 ~ binomial(n, p); })");
  EXPECT_HAS(run("mini-stanc sample m.stan --set K=12 --seed 1 -o low"), "pile up at the upper bound");
  run("mini-stanc sample m.stan --set K=40 --seed 1 -o high; mini-stanc diagnose high");
}

TEST_F(Ints, RunTheOccupancyExampleFromOneTable) {
  const std::string printed = run(
      "mini-stanc sample models/occupancy/model.stan --data models/occupancy/data.csv --impute y,elevation "
      "--seed 1 -o fit; mini-stanc diagnose fit; mini-stanc loo fit; mini-stanc report fit -o fit.html");
  EXPECT_HAS(printed, "baseline[meadow]");
  EXPECT_NEAR(summary("fit", "detection").mean, 0.45, 0.08);
  EXPECT_LT(summary("fit", "slope").mean, 0);
}

}  // namespace
}  // namespace stanc
