// Cross-validation of fits that can and cannot be trusted.
#include "shell_test.hpp"

namespace stanc {
namespace {

class LooCommand : public ShellTest {
 protected:
  LooCommand() {
    // The data cannot tell the sign of `side`, and no chain changes it.
    folder_.write("m.stan", R"(
      data { real noise; real gap; }
      transformed data { vector[30] y = linspaced_vector(30, -1.5, 1.5); }
      parameters { real centre; real side; }
      model { y ~ normal(centre, noise); abs(side) ~ normal(gap, 1); }
      generated quantities {
        vector[30] log_lik;
        real never_set;
        for (n in 1:30) log_lik[n] = normal_lpdf(y[n] | centre, noise);
      })");
    run(R"sh(
      echo '{"side": -30}' >low.json; echo '{"side": 30}' >high.json
      sample="mini-stanc sample m.stan --seed 1 --chains 2 --draws 2000 --threads 1"
      $sample -o good --set noise=1 --set gap=0
      $sample -o wide --set noise=9 --set gap=0
      $sample -o split --set noise=1 --set gap=30 --init low.json --init high.json)sh");
  }
};

TEST_F(LooCommand, AnUnconvergedFitIsNeitherReliableNorAWinner) {
  EXPECT_HAS(run("mini-stanc loo good"), "estimates are reliable");
  EXPECT_HAS(run("mini-stanc compare good wide"), "good predicts best");

  const std::string printed = run(R"sh(
    mini-stanc loo split
    mini-stanc loo split --format json
    mini-stanc compare split wide
    mini-stanc report split; grep -o '"observation": *"[^"]*"\|"hasConverged": *[a-z]*' report.html)sh");
  for (const char* part :
       {"Warning: The fit has not converged", "R-hat is above 1.01 for 1 variable: side",
        "\"converged\": false", "warning: the fit has not converged",
        "split has not converged, so these figures", "\"The fit has not converged, so its LOO"})
    EXPECT_HAS(printed, part);
  for (const char* claim : {"reliable", "best", "leads", "true"})
    EXPECT_EQ(printed.find(claim), std::string::npos) << claim;
  EXPECT_HAS(run("mini-stanc compare good wide split"), "split has not converged, so these figures");

  const std::string divergent = run(R"sh(
    awk -F, -v OFS=, 'NR == 100 { $6 = 1 } 1' good/chain-1.csv >one.csv; mv one.csv good/chain-1.csv
    mini-stanc loo good
    mini-stanc compare good wide)sh");
  for (const char* part : {"The fit may be biased", "warning: good may be biased", "good predicts best"})
    EXPECT_HAS(divergent, part);
  EXPECT_EQ(divergent.find("reliable"), std::string::npos);
}

}  // namespace
}  // namespace stanc
