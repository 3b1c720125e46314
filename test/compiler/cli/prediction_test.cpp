// predict, simulate, calibrate and sample --prior-only, as a user runs them.
#include "shell_test.hpp"

namespace stanc {
namespace {

class Prediction : public ShellTest {
 protected:
  Prediction() {
    folder_.write("m.stan", R"(
      data { int N; vector[N] x; vector<lower=0>[N] y; }
      transformed data { vector[N] centred = x - mean(x); vector[N] log_y = log(y); }
      parameters { real a; real b; }
      model { a ~ normal(0, 1); b ~ normal(0, 1); log_y ~ normal(a + b * centred, 0.001); })");
    folder_.write("fitted.json", R"({"N": 3, "x": [1, 2, 3], "y": [2, 4, 8]})");
    folder_.write("new.csv", "x\n4\n5\n");
  }

  /// A variable's mean in a folder.
  double mean(const std::string& folder, const std::string& variable) {
    return std::stod(run("mini-stanc summary " + folder + " --format csv --vars '" + variable +
                         "' | tail -1 | cut -d, -f2"));
  }
};

TEST_F(Prediction, PredictsNewRowsFromTheFitAlone) {
  run("mini-stanc sample m.stan --data fitted.json --seed 1 -o fit; rm m.stan");
  EXPECT_HAS(run("mini-stanc predict fit --data new.csv --seed 2 -o one --threads 1"),
             "keeps its value from the fitted data");
  EXPECT_NEAR(mean("one", "y[2]"), 32, 0.02);
  run("mini-stanc predict fit -o own");
  EXPECT_NEAR(mean("own", "y[1]"), 2, 0.01);

  EXPECT_HAS(run("mv fitted.json moved.json; mini-stanc predict fit --data new.csv -o two", 1),
             "--fitted-data");
  EXPECT_HAS(run("mini-stanc predict fit --data new.csv --fitted-data moved.json --seed 2 -o two --threads 2;"
                 "diff -r one two && echo same"),
             "same");
  EXPECT_HAS(run("mini-stanc predict fit --fitted-data moved.json -o fit --overwrite", 1),
             "which this run reads");
  EXPECT_HAS(run("mini-stanc predict fit --fitted-data moved.json -o one", 1), "--overwrite");
}

TEST_F(Prediction, SimulatesDataSetsThatCanBeFitted) {
  run("mini-stanc simulate m.stan --data new.csv --data-sets 2 --seed 1 -o fake");
  EXPECT_NEAR(mean("fake", "a"), 0, 0.13);
  run("mini-stanc sample m.stan --data fake/data-2.json --init fake/truth-2.json --seed 1 -o refit");
  EXPECT_NEAR(mean("refit", "b"), std::stod(run(R"(sed -n 's/.*"b": //p' fake/truth-2.json)")), 0.01);
  EXPECT_HAS(run("mini-stanc simulate m.stan --data fake/data-1.json -o fake --overwrite", 1),
             "which this run reads");
  EXPECT_HAS(run("mini-stanc simulate m.stan --set N=2", 1), "x has no value");
}

TEST_F(Prediction, SamplesThePriorAloneAndResumesOnlyThat) {
  const std::string sample = "mini-stanc sample m.stan --data fitted.json --seed 1 ";
  EXPECT_HAS(run(sample + "--prior-only -o prior; grep prior_only prior/chain-1.csv"), "# prior_only = 1");
  EXPECT_NEAR(mean("prior", "a"), 0, 0.1);
  EXPECT_HAS(run(sample + "--prior-only -o prior --resume"), "Chains finished: 4");
  EXPECT_HAS(run(sample + "-o prior --resume", 1), "differs from this one in --prior-only");
  EXPECT_HAS(run(sample + "-o fit; " + sample + "--prior-only -o fit --resume", 1),
             "differs from this one in --prior-only");
  EXPECT_HAS(run("sed -i 's/b ~ normal(0, 1);//' m.stan; " + sample + "--prior-only", 1),
             "the prior of b is improper");
}

TEST_F(Prediction, CalibratesAndReplacesOnlyItsOwnPage) {
  const std::string calibrate = "mini-stanc calibrate m.stan --data new.csv --seed 1 --simulations 20";
  const std::string printed = run(calibrate + "; " + calibrate + "; head -c 15 calibration.html");
  for (const char* part : {"log likelihood", "Calibration passed in 20 simulations.", "html>"})
    EXPECT_HAS(printed, part);
  EXPECT_HAS(run(calibrate + " -o new.csv", 1), "is not a report");
  EXPECT_HAS(run("cat new.csv"), "x\n4\n5\n");
}

}  // namespace
}  // namespace stanc
